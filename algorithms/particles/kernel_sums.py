"""Sums of the kernel k(x, y) = exp(−|x − y|²/ℓ) over all pairs, in memory linear in the points.

|x − y|² = |x|² + |y|² − 2x·y, so a tile of the kernel takes one matrix product, and its sums another.
"""

from typing import NamedTuple

import numpy as np

from samplerbench.core.arrays import Array, Indices, aligned_zeros, as_columns
from samplerbench.core.blas import product
from samplerbench.core.compiled import compiled
from samplerbench.core.numerics import exp
from samplerbench.core.simd import each
from samplerbench.core.sums import add_up

TILE = 128  # a tile of the kernel stays in the cache
_FEW = 8  # BLAS is slow on fewer points than fill its vectors
_NEGLIGIBLE = -300.0  # exponents are cut here, since underflow is slow


class Cloud(NamedTuple):
    points: Array  # (dim, n), about a centre
    norms: Array  # (n,), squared
    values: Array  # (k, n)
    sums: Array  # (k, n)


def empty_cloud(dim: int, count: int, rows: int) -> Cloud:
    return Cloud(*(aligned_zeros(*shape, count) for shape in ((dim,), (), (rows,), (rows,))))


@compiled
def centre(cloud: Cloud, x: Array, about: Array) -> None:
    """Take the points x, less the median of three of `about`: so one distant outlier costs no accuracy."""
    points, norms = cloud.points, cloud.norms
    for i in range(x.shape[0]):
        a, b, c = about[i, 0], about[i, about.shape[1] // 2], about[i, about.shape[1] - 1]
        median = max(min(a, b), min(max(a, b), c))
        for j in each(x.shape[1]):
            points[i, j] = x[i, j] - median
    norms[:] = 0.0
    add_up(norms, len(x), lambda i, j: points[i, j] * points[i, j])


@compiled
def inner_products(tile: Array, points: Array, others: Array, span: Indices) -> None:
    """A span is the first and the stop of some points, then those of some others."""
    rows, columns = points[:, span[0] : span[1]], others[:, span[2] : span[3]]
    product(tile[: rows.shape[1], : columns.shape[1]], rows.T, columns, 0.0)


@compiled
def add_tile(tile: Array, cloud: Cloud, other: Cloud, span: Indices, ell: float, same: bool) -> None:
    """Turn inner products into the kernel, and add to the sums: to both sides' if the clouds are the same."""
    rows, columns = slice(span[0], span[1]), slice(span[2], span[3])
    own, norms, rate = cloud.norms[rows], other.norms[columns], 1.0 / ell
    for j in range(own.size):
        row, norm = tile[j], own[j]
        for k in range(norms.size):
            row[k] = exp(max(min((2.0 * row[k] - norms[k] - norm) * rate, 0.0), _NEGLIGIBLE))
    kernel = tile[: own.size, : norms.size]
    if same and span[0] == span[2]:
        for j in range(own.size):
            kernel[j, j] = 1.0
    if same and cloud.norms.size < _FEW:
        values, sums = cloud.values, cloud.sums
        for i in range(len(sums)):
            add_up(sums[i], own.size, lambda j, k: values[i, j] * tile[j, k])  # noqa: B023 (called at once)
    elif same:
        product(cloud.sums[:, columns], cloud.values[:, rows], kernel, 1.0)
    if not same or span[0] != span[2]:
        product(cloud.sums[:, rows], other.values[:, columns], kernel.T, 1.0)


@compiled
def add_span(cloud: Cloud, other: Cloud, span: Indices, ell: float, same: bool) -> None:
    """Add the pairs of a span to the sums, a tile at a time. Within one cloud, each is computed once."""
    tile, part = np.empty((TILE, TILE)), np.empty(4, np.int64)
    for first in range(span[0], span[1], TILE):
        for begin in range(max(first, span[2]) if same else span[2], span[3], TILE):
            part[0], part[1] = first, min(first + TILE, span[1])
            part[2], part[3] = begin, min(begin + TILE, span[3])
            inner_products(tile, cloud.points, other.points, part)
            add_tile(tile, cloud, other, part, ell, same)


def kernel_sums(x: Array, values: Array, ell: float, y: Array | None = None) -> Array:
    """Σⱼ k(xᵢ, yⱼ)·valuesⱼ for each i. Without y the sum is over x."""
    columns = as_columns(x)
    cloud = other = empty_cloud(len(columns), len(x), values.shape[1])
    centre(cloud, columns, columns)
    if y is not None:
        other = empty_cloud(len(columns), len(y), values.shape[1])
        centre(other, as_columns(y), columns)
    other.values[:] = values.T
    # Compiled code cannot be interrupted, so it returns after each row of tiles.
    for first in range(0, len(x), TILE):
        span = np.array([first, min(first + TILE, len(x)), 0, len(values)])
        add_span(cloud, other, span, float(ell), y is None)
    return cloud.sums.T


def kernel_offsets(x: Array, ell: float, y: Array | None = None) -> Array:
    """The mean over j of k(xᵢ, yⱼ)(xᵢ − yⱼ), which is −ℓ/2 times that of ∇k."""
    mean = x.mean(axis=0)
    others = (x if y is None else y) - mean
    sums = kernel_sums(x, np.column_stack([np.ones(len(others)), others]), ell, y)
    offsets: Array = (sums[:, :1] * (x - mean) - sums[:, 1:]) / len(others)
    return offsets
