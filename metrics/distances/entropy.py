"""The log density of a sample at its own points, up to a constant that depends on its size and dimension.

Nearest neighbours are badly biased beyond a few dimensions, by an amount that depends on the law. So the
points are first made nearly normal, by a map whose Jacobian is known. What bias is left is nearly the same
for every law, and the same estimate on exact draws takes it off.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv, ndtri

from samplerbench.core.arrays import Array, Indices
from samplerbench.metrics.distances.cloud import Cloud
from samplerbench.metrics.estimation.effective import most_copies
from samplerbench.metrics.rows import distinct_rows

_MOST_DIMENSIONS_FOR_TREE = 2  # here the bias is small, and bending the points would add to it
_NEIGHBOURS = 8
_FINE_KNOTS, _COARSE_KNOTS = 57, 17
_COMPARED = 4096  # points among which each finds its neighbours, so that the cost is linear
_FLAT = 1e-13  # a correlation matrix with a smaller eigenvalue is singular but for rounding


class LogDensity(NamedTuple):
    by_neighbours: Array
    by_normal_model: Array  # smoother, but blind to what the map leaves


def _decorrelated(cloud: Cloud) -> tuple[Array, float]:
    """The points after a linear map, and the log of its determinant."""
    if not cloud.has_covariance:
        return cloud.centred / cloud.deviations[:, None], -float(np.log(cloud.deviations).sum())
    rotate = cloud.has_components and cloud.dim > _MOST_DIMENSIONS_FOR_TREE
    rows = cloud.components[0] if rotate else cloud.whitening
    return rows @ cloud.centred, float(np.linalg.slogdet(rows)[1])


def _rearranged(rows: Array, levels: Array, count: int) -> tuple[Array, Array]:
    """Each row through a rising piecewise-linear map onto these quantiles, and each point's log Jacobian."""
    mapped, log_jacobian = np.empty_like(rows), np.zeros(rows.shape[1])
    marks = np.linspace(0, 2, min(count, 3 + len(levels) // 16))
    steps = (levels - levels[0]) / (levels[-1] - levels[0])
    for row, ordered, result in zip(rows, np.sort(rows, axis=1), mapped, strict=True):
        # Knots are even in level and position together, so that they resolve peaks and gaps alike.
        progress = steps + (ordered - ordered[0]) / (ordered[-1] - ordered[0])
        ranks = np.searchsorted(progress, marks).clip(max=len(row) - 1)
        knots, first = np.unique(ordered[ranks], return_index=True)
        heights = levels[ranks[first]]
        slopes = np.diff(heights) / np.diff(knots)
        piece = (row > knots[1:-1, None]).sum(axis=0, dtype=np.uint8).astype(np.intp)
        result[:] = heights[piece] + slopes[piece] * (row - knots[piece])
        log_jacobian += np.log(slopes)[piece]
    return mapped, log_jacobian


@lru_cache(maxsize=4)
def _normal_quantiles(n: int, dim: int) -> tuple[Array, Array]:
    """Those of a coordinate and of the radius."""
    shares = (np.arange(n) + 0.5) / n
    return ndtri(shares), np.sqrt(2 * gammaincinv(dim / 2, shares))


def _normalised(rows: Array) -> tuple[Array, Array]:
    """The points with normal marginals and a normal radius, and the log Jacobian of the map at each."""
    dim, n = rows.shape
    coordinate_levels, radius_levels = _normal_quantiles(n, dim)
    log_jacobian = np.zeros(n)
    # Each map disturbs the other a little. The radius comes last: near a normal law, the bias of nearest
    # neighbours depends to first order on the radius alone.
    for knots in (_FINE_KNOTS, _COARSE_KNOTS):
        rows, along_axes = _rearranged(rows, coordinate_levels, knots)
        radii = np.linalg.norm(rows, axis=0).clip(1e-12)
        mapped, along_radius = _rearranged(radii[None], radius_levels, _COARSE_KNOTS)
        stretch = (mapped[0] / radii).clip(1e-12)
        rows *= stretch
        log_jacobian += along_axes + along_radius + (dim - 1) * np.log(stretch)
    return rows, log_jacobian


def _by_tree(points: Array, copies: Indices) -> Array:
    from scipy.spatial import KDTree

    k = min(_NEIGHBOURS, len(points) - 1)
    distances, neighbours = map(np.asarray, KDTree(points, balanced_tree=False).query(points, k + 1))
    mass = copies[neighbours[:, 1:]].mean(axis=1)
    log_density: Array = np.log(mass) - points.shape[1] * np.log(distances[:, -1].clip(1e-15))
    return log_density


def _by_products(points: Array, labels: Indices) -> Array:
    """The nearest neighbour within each of several groups, which is as steady as the k-th and far faster."""
    n, dim = points.shape
    blocks = math.ceil(n / _COMPARED)
    log_density = np.empty(n)
    for block in np.array_split(np.arange(n), blocks):
        own, names = points[block].astype(np.float32), labels[block]
        lengths, ones = np.sum(own**2, axis=1, keepdims=True), np.ones((len(own), 1), np.float32)
        usable = len(own) // _NEIGHBOURS * _NEIGHBOURS
        left = np.hstack([own, lengths, ones])[:usable]
        right = np.ascontiguousarray(np.hstack([-2 * own, ones, lengths]).T)
        repeats = len(np.unique(names)) < len(names)
        for first in range(0, len(own), 64):
            squares = left @ right[:, first : first + 64]
            if repeats:
                squares[names[:usable, None] == names[first : first + 64]] = np.inf
            else:
                np.fill_diagonal(squares[first:], np.inf)
            nearest = _column_minima(squares.reshape(_NEIGHBOURS, -1, squares.shape[1]))
            log_density[block[first : first + 64]] = -dim / 2 * np.log(nearest.clip(1e-6, 1e6)).mean(axis=0)
    return log_density


def _column_minima(groups: Array) -> Array:
    """The minimum over the middle axis. Folding it in halves keeps NumPy's inner loop long."""
    while (rows := groups.shape[1]) > 1:
        half = rows // 2
        np.minimum(groups[:, :half], groups[:, rows - half :], out=groups[:, :half])
        groups = groups[:, : rows - half]
    return groups[:, 0]


def log_density(points: Array) -> LogDensity | None:
    """None for points that have no density: a coordinate has a point mass, or they lie in a subspace."""
    first, labels = distinct_rows(points)
    ordered = np.sort(points.T, axis=1)
    run = math.floor(most_copies(len(points)))
    if (ordered[:, run:] == ordered[:, :-run]).any():
        return None
    cloud = Cloud(np.ascontiguousarray(points.T))
    if cloud.has_covariance and cloud.correlation_spectrum[0][0] < _FLAT:
        return None
    rows, log_determinant = _decorrelated(cloud)
    if cloud.dim <= _MOST_DIMENSIONS_FOR_TREE:
        log_jacobian = np.zeros(cloud.size)
        neighbours = _by_tree(rows.T[first], np.bincount(labels))[labels]
    else:
        rows, log_jacobian = _normalised(rows)
        neighbours = _by_products(rows.T, labels)
    log_jacobian += log_determinant
    return LogDensity(log_jacobian + neighbours, log_jacobian - np.sum(rows**2, axis=0) / 2)
