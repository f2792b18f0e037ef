"""A target as kernels see it: the address of one function, called once for a block of chains."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.compiled import VECTOR, address, call, compiled, type_of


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


class Oracle(NamedTuple):
    kernel: int  # address of a TargetKernel
    parameters: Array
    tally: Array  # evaluations so far; calls that read the potential


TargetKernel = Callable[[Array, Query], None]
_QUERY = type_of(Query(np.empty((1, 1)), np.empty(1), np.empty((1, 1)), 1, True, True))


def make_oracle(kernel: TargetKernel, parameters: Array) -> Oracle:
    """An oracle with its own tally at zero."""
    return Oracle(address(kernel, VECTOR, _QUERY), parameters, np.zeros(2))


@compiled
def ask(target: Oracle, query: Query) -> None:
    """Evaluate the target, and charge one evaluation for each active chain."""
    target.tally[0] += query.active
    target.tally[1] += query.wants_potential
    call(target.kernel, (target.parameters, query))


@compiled
def evaluate(target: Oracle, x: Array, potential: Array, gradient: Array) -> None:
    ask(target, Query(x, potential, gradient, x.shape[1], True, True))


@compiled
def evaluate_potential(target: Oracle, x: Array, potential: Array) -> None:
    ask(target, Query(x, potential, x[:0], x.shape[1], True, False))


@compiled
def evaluate_gradient(target: Oracle, x: Array, gradient: Array) -> None:
    ask(target, Query(x, x[0, :0], gradient, x.shape[1], False, True))
