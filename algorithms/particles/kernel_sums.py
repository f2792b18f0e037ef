"""Sums of the kernel k(x, y) = exp(−|x − y|²/ℓ) over all pairs, in memory linear in the points."""

import numpy as np
from scipy.spatial.distance import pdist

from samplerbench.algorithms.particles.base import finite
from samplerbench.core.arrays import Array

_TILE = 256  # a tile of the kernel stays in the cache
_NEGLIGIBLE = -300.0  # exponents are cut here, since underflow is slow


def kernel_sums(x: Array, values: Array, ell: float, y: Array | None = None) -> Array:
    """Σⱼ k(xᵢ, yⱼ)·valuesⱼ for each i. Without y the sum is over x, and each pair is computed once."""
    # ⟨leftᵢ, rightⱼ⟩ = −|xᵢ − yⱼ|²/ℓ. The median keeps the bulk accurate beside a distant outlier.
    centre = np.median(x[:: max(1, len(x) // 16)], axis=0)
    a = (x - centre) / np.sqrt(ell)
    b = a if y is None else (y - centre) / np.sqrt(ell)
    left = np.column_stack([2 * a, -np.einsum("ij,ij->i", a, a), np.ones(len(a))])
    right = np.column_stack([b, np.ones(len(b)), -np.einsum("ij,ij->i", b, b)])

    sums = np.zeros((len(x), values.shape[1]))
    for first in range(0, len(a), _TILE):
        rows = slice(first, first + _TILE)
        for other in range(first if y is None else 0, len(b), _TILE):
            columns = slice(other, other + _TILE)
            tile = left[rows] @ right[columns].T
            np.exp(tile.clip(_NEGLIGIBLE, 0, out=tile), out=tile)
            if y is None and other == first:
                np.fill_diagonal(tile, 1.0)
            elif y is None:
                sums[columns] += tile.T @ values[rows]
            sums[rows] += tile @ values[columns]
    return sums


def kernel_offsets(x: Array, ell: float, y: Array | None = None) -> Array:
    """The mean over j of k(xᵢ, yⱼ)(xᵢ − yⱼ), which is −ℓ/2 times that of ∇k."""
    centre = x.mean(axis=0)
    others = (x if y is None else y) - centre
    sums = kernel_sums(x, np.column_stack([np.ones(len(others)), others]), ell, y)
    offsets: Array = (sums[:, :1] * (x - centre) - sums[:, 1:]) / len(others)
    return offsets


def squared_distances(x: Array, most: int) -> Array:
    """Between the pairs of at most this many particles, evenly chosen. Zeros are left out."""
    chosen = x if len(x) <= most else x[np.arange(most) * len(x) // most]
    squares = finite(pdist(chosen, "sqeuclidean"))
    positive = squares[squares > np.finfo(float).tiny]
    return positive if positive.size else np.ones(1)
