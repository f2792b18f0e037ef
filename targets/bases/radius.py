"""Pieces of the kernels of targets that depend on a point through its length."""

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.compiled import compiled
from samplerbench.core.simd import each
from samplerbench.core.sums import add_up


@compiled
def sum_squares(x: Array, active: int) -> Array:
    """‖x‖² of each active chain."""
    squares = np.zeros(active)
    add_up(squares, len(x), lambda i, c: x[i, c] * x[i, c])
    return squares


@compiled
def scale_rows(x: Array, factors: Array, out: Array) -> None:
    """Multiply each active chain by its own factor."""
    for i in range(x.shape[0]):
        for c in each(len(factors)):
            out[i, c] = factors[c] * x[i, c]


def radial_hessian(x: Array, across: Array, outer: Array) -> Array:
    """across·I + outer·xxᵀ at each row of x."""
    hessian: Array = outer[:, None, None] * x[:, :, None] * x[:, None]
    hessian += across[:, None, None] * np.eye(x.shape[1])
    return hessian
