"""A target as kernels see it: addresses of functions, each called once for a block of chains."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numba
import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.compiled import MATRIX, VECTOR, address, call, compiled, inlined, type_of


class Query(NamedTuple):
    """What a target's kernel is asked for. The chain index is innermost, so that loops over it vectorise.

    Only the first `active` chains matter. The kernel may write anything into the other columns of an
    output that is wanted, and must leave alone an output that is not.
    """

    x: Array  # (dim, chains)
    potential: Array  # (chains,)
    gradient: Array  # (dim, chains)
    active: int
    wants_potential: bool
    wants_gradient: bool


class Extra(NamedTuple):
    """A further kernel of the target. An oracle holds one only if the algorithm `needs` it."""

    kernel: int
    parameters: Array
    cost: float  # in evaluations: of one Hessian, or of one datum's gradient


class Oracle(NamedTuple):
    kernel: int  # address of a TargetKernel
    parameters: Array
    tally: Array  # evaluations so far; calls that read the potential
    hessian: Extra
    minibatch: Extra


TargetKernel = Callable[[Array, Query], None]
HessianKernel = Callable[[Array, Array, Array], None]  # parameters, x, out (chains, dim, dim)
MinibatchKernel = Callable[[Array, Array, Array, Array], None]  # parameters, x, picks (batch, chains), out

_QUERY = type_of(Query(np.empty((1, 1)), np.empty(1), np.empty((1, 1)), 1, True, True))
_ABSENT = Extra(0, np.empty(0), 0.0)


@cache
def _address_of(kernel: TargetKernel) -> int:
    """Remembered, since hashing Numba's types takes longer than a small evaluation."""
    return address(kernel, VECTOR, _QUERY)


def make_oracle(kernel: TargetKernel, parameters: Array) -> Oracle:
    """An oracle with its own tally at zero."""
    return Oracle(_address_of(kernel), parameters, np.zeros(2), _ABSENT, _ABSENT)


def hessian_extra(kernel: HessianKernel, parameters: Array, dim: int) -> Extra:
    return Extra(address(kernel, VECTOR, MATRIX, numba.float64[:, :, ::1]), parameters, float(dim))


def minibatch_extra(kernel: MinibatchKernel, parameters: Array, data_size: int) -> Extra:
    return Extra(address(kernel, VECTOR, MATRIX, MATRIX, MATRIX), parameters, 1 / data_size)


@inlined
def ask(target: Oracle, query: Query) -> None:
    """Evaluate the target, and charge one evaluation for each active chain."""
    target.tally[0] += query.active
    target.tally[1] += query.wants_potential
    call(target.kernel, (target.parameters, query))


@inlined
def evaluate(target: Oracle, x: Array, potential: Array, gradient: Array) -> None:
    ask(target, Query(x, potential, gradient, x.shape[1], True, True))


@inlined
def evaluate_potential(target: Oracle, x: Array, potential: Array) -> None:
    ask(target, Query(x, potential, x[:0], x.shape[1], True, False))


@inlined
def evaluate_gradient(target: Oracle, x: Array, gradient: Array) -> None:
    ask(target, Query(x, x[0, :0], gradient, x.shape[1], False, True))


@compiled
def evaluate_hessian(target: Oracle, x: Array, hessian: Array) -> None:
    """Fill `hessian`, (chains, dim, dim): a chain's matrix is contiguous, as linear algebra wants it."""
    if not target.hessian.kernel:
        raise RuntimeError('An algorithm that asks for the Hessian must have "hessian" in its needs.')
    target.tally[0] += x.shape[1] * target.hessian.cost
    call(target.hessian.kernel, (target.hessian.parameters, x, hessian))


@compiled
def evaluate_minibatch(target: Oracle, x: Array, picks: Array, gradient: Array) -> None:
    """An unbiased estimate of ∇V. Each of `picks`, uniforms of shape (batch, chains), chooses a datum."""
    if not target.minibatch.kernel:
        raise RuntimeError('An algorithm that asks for minibatches must have "minibatches" in its needs.')
    target.tally[0] += picks.size * target.minibatch.cost
    call(target.minibatch.kernel, (target.minibatch.parameters, x, picks, gradient))
