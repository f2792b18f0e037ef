"""The entropic mirror map of the simplex, on its first d coordinates: φ = Σ xᵢ log xᵢ + x₀ log x₀.

Here x₀ = 1 − Σ xᵢ, so that ∇φ = log(x/x₀) and ∇²φ = diag(1/x) + 11ᵀ/x₀.
"""

import math

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.compiled import compiled
from samplerbench.core.mirror import MirrorMap
from samplerbench.core.numerics import exp


@compiled
def remainders(x: Array, active: int) -> Array:
    """x₀ of each active chain."""
    rest = np.ones(active)
    for i in range(x.shape[0]):
        for c in range(active):
            rest[c] -= x[i, c]
    return rest


@compiled
def _move(x: Array, shift: Array) -> None:
    total = remainders(x, x.shape[1])
    for i in range(x.shape[0]):
        for c in range(x.shape[1]):
            x[i, c] *= exp(shift[i, c])
            total[c] += x[i, c]
    for i in range(x.shape[0]):
        for c in range(x.shape[1]):
            x[i, c] /= total[c]


@compiled
def _spread(x: Array, xi: Array) -> None:
    """B = diag(1/√x) + 1√xᵀ/(x₀ + √x₀)."""
    rest, shared = remainders(x, x.shape[1]), np.zeros(x.shape[1])
    for i in range(x.shape[0]):
        for c in range(x.shape[1]):
            shared[c] += math.sqrt(x[i, c]) * xi[i, c]
    for c in range(x.shape[1]):
        shared[c] /= rest[c] + math.sqrt(rest[c])
    for i in range(x.shape[0]):
        for c in range(x.shape[1]):
            xi[i, c] = xi[i, c] / math.sqrt(x[i, c]) + shared[c]


def entropic_map(curvature: float) -> MirrorMap:
    return MirrorMap(_move, _spread, curvature, reach=2.0)
