"""Kernels that call back into Python, so that compiled samplers run on NumPy targets."""

from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

import numba
import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.compiled import reentering
from samplerbench.core.oracle import Query

if TYPE_CHECKING:
    from samplerbench.core.target import Target

_BRIDGED: "WeakValueDictionary[int, Target]" = WeakValueDictionary()


def handle_of(target: "Target") -> Array:
    """The parameters by which the kernels here find a target."""
    _BRIDGED[id(target)] = target
    return np.array([id(target)], dtype=np.int64).view(np.float64)


def _target_of(handle: Array) -> "Target":
    return _BRIDGED[int(handle.view(np.int64)[0])]


# Each function of the user's gets its own copy of the points, which it may change or keep.
@np.errstate(all="ignore")
def _answer_query(handle: Array, query: Query) -> None:
    target, active = _target_of(handle), query.active
    if active and query.wants_potential:
        query.potential[:active] = target.potential(query.x[:, :active].copy().T)
    if active and query.wants_gradient:
        query.gradient[:, :active] = target.gradient(query.x[:, :active].copy().T).T


@np.errstate(all="ignore")
def _answer_hessian(handle: Array, x: Array, hessian: Array) -> None:
    hessian[:] = _target_of(handle).hessian(x.copy().T)


@np.errstate(all="ignore")
def _answer_minibatch(handle: Array, x: Array, picks: Array, gradient: Array) -> None:
    target = _target_of(handle)
    gradient[:] = target.minibatch_gradient(x.copy().T, (picks.T * target.data_size).astype(np.int64)).T


@reentering
def bridged_query(handle: Array, query: Query) -> None:
    with numba.objmode():
        _answer_query(handle, query)


@reentering
def bridged_hessian(handle: Array, x: Array, hessian: Array) -> None:
    with numba.objmode():
        _answer_hessian(handle, x, hessian)


@reentering
def bridged_minibatch(handle: Array, x: Array, picks: Array, gradient: Array) -> None:
    with numba.objmode():
        _answer_minibatch(handle, x, picks, gradient)
