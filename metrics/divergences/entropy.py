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
from samplerbench.metrics.diagnostics.repeated_rows import distinct_rows
from samplerbench.metrics.estimation.effective import most_copies
from samplerbench.metrics.two_sample.histograms import Singles, Whole
from samplerbench.metrics.two_sample.point_sets import PointColumns
from samplerbench.runtime.numba.compiled import compiled

_MOST_DIMENSIONS_FOR_TREE = 2  # here the bias is small, and bending the points would add to it
_NEIGHBOURS = 8
COARSER = 4  # a second estimate looks this many times as far, by mass
_TILE = 256  # points whose distances to one group stay in the cache
_FINE_KNOTS, _COARSE_KNOTS = 57, 17
_COMPARED = 4096  # points among which each finds its neighbours, so that the cost is linear
_FLAT = 1e-13  # a correlation matrix with a smaller eigenvalue is singular but for rounding


class LogDensity(NamedTuple):
    by_neighbours: Array
    by_normal_model: Array  # smoother, but blind to what the map leaves
    far_loss: float  # what the mean of the first loses when the neighbours are further off
    map_gain: float  # what the map gains in the mean over a fitted normal law


def _decorrelated(point_set: PointColumns) -> tuple[Array, float]:
    """The points after a linear map, and the log of its determinant."""
    if not point_set.has_covariance:
        return point_set.centred / point_set.deviations[:, None], -float(np.log(point_set.deviations).sum())
    rotate = point_set.has_components and point_set.dim > _MOST_DIMENSIONS_FOR_TREE
    rows = point_set.components[0] if rotate else point_set.whitening
    return rows @ point_set.centred, float(np.linalg.slogdet(rows)[1])


@compiled
def _rearrange(
    rows: Array, ordered: Array, levels: Array, knots: Array, pieces: Indices, log_jacobian: Array
) -> None:
    count, n = knots.shape[1], len(levels)
    places, heights, slopes, logs = knots[0], knots[1], knots[2], knots[3]
    for r in range(len(rows)):
        row, values = rows[r], ordered[r]
        # Knots are even in level and position together, so that they resolve peaks and gaps alike.
        rise, run = (count - 1) / 2 / (levels[-1] - levels[0]), (count - 1) / 2 / (values[-1] - values[0])
        places[0], heights[0], found, mark = values[0], levels[0], 1, 1
        for i in range(1, n):
            progress = (levels[i] - levels[0]) * rise + (values[i] - values[0]) * run
            if (progress >= mark or i == n - 1) and values[i] > places[found - 1] and found < count:
                places[found], heights[found] = values[i], levels[i]
                slopes[found - 1] = (levels[i] - heights[found - 1]) / (values[i] - places[found - 1])
                logs[found - 1] = np.log(slopes[found - 1])
                found, mark = found + 1, int(progress) + 1
        for i in range(n):
            pieces[i] = 0
        for k in range(1, found - 1):
            place = places[k]
            for i in range(n):
                pieces[i] += row[i] > place
        for i in range(n):
            piece = pieces[i]
            row[i] = heights[piece] + slopes[piece] * (row[i] - places[piece])
            log_jacobian[i] += logs[piece]


def _rearranged(rows: Array, levels: Array, count: int) -> tuple[Array, Array]:
    """Each row through a rising piecewise-linear map onto these quantiles, and each point's log Jacobian."""
    mapped, log_jacobian = rows.copy(), np.zeros(len(levels))
    knots = np.zeros((4, min(count, 3 + len(levels) // 16)))
    _rearrange(mapped, np.sort(rows), levels, knots, np.empty(len(levels), np.uint64), log_jacobian)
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


def _by_tree(points: Array, copies: Indices) -> tuple[Array, float]:
    """The log density, and what its mean loses with further neighbours. On a line that is next to nothing."""
    from scipy.spatial import KDTree

    tree, (n, dim) = KDTree(points, balanced_tree=False), points.shape

    def at(chosen: Indices, ranks: list[int]) -> list[Array]:
        ranks = [min(rank, n - 1) for rank in ranks]
        distances, neighbours = map(np.asarray, tree.query(points[chosen], ranks[-1] + 1))
        masses = copies[neighbours]
        return [
            np.log(masses[:, 1 : k + 1].mean(axis=1)) - dim * np.log(distances[:, k].clip(1e-15))
            for k in ranks
        ]

    # Far neighbours are dear, and every second point in the tree's order tells as much as all.
    log_density, some, rest = np.empty(n), tree.indices[::2], tree.indices[1::2]
    near, far = at(some, [_NEIGHBOURS, _NEIGHBOURS * (COARSER if dim > 1 else 1)])
    log_density[some], log_density[rest] = near, at(rest, [_NEIGHBOURS])[0]
    return log_density, float(np.average(near - far, weights=copies[some]))


@compiled
def _group_minima(squares: Singles, names: Whole, own_names: Whole, nearest: Singles) -> None:
    """For each column, the least of each group of rows. A point is no neighbour of its own copies."""
    for j in range(len(squares)):
        row, name, least = squares[j], names[j], nearest[j * len(nearest) // len(squares)]
        for i in range(len(row)):
            value, so_far = row[i], least[i]
            least[i] = value if (value < so_far) & (own_names[i] != name) else so_far


def _by_products(points: Array, labels: Indices) -> tuple[Array, float]:
    """The nearest neighbour within each of several groups, which is as steady as the k-th and far faster."""
    n, dim = points.shape
    nearest = []
    for block in np.array_split(np.arange(n), math.ceil(n / _COMPARED)):
        own, names = points[block].astype(np.float32), labels[block].astype(np.int32)
        lengths, ones = np.sum(own**2, axis=1, keepdims=True), np.ones((len(own), 1), np.float32)
        left = np.hstack([own, lengths, ones])
        right = np.hstack([-2 * own, ones, lengths])
        edges = np.arange(_NEIGHBOURS + 1) * len(own) // _NEIGHBOURS
        for first in range(0, len(own), _TILE):
            tile = slice(first, first + _TILE)
            least = np.full((_NEIGHBOURS, COARSER, len(own[tile])), 1e6, np.float32)
            for start, stop, group in zip(edges[:-1], edges[1:], least, strict=True):
                _group_minima(left[start:stop] @ right[tile].T, names[start:stop], names[tile], group)
            nearest.append(least)
    squares = np.concatenate(nearest, axis=2).clip(1e-6)
    near, far = (
        -dim / 2 * np.log(each).mean(axis=0, dtype=float)
        for each in (squares.min(axis=1), squares.reshape(-1, n))
    )
    return near, float(np.mean(near - far))


def log_density(points: Array) -> LogDensity | None:
    """None for points that have no density: a coordinate has a point mass, or they lie in a subspace."""
    first, labels = distinct_rows(points)
    ordered = np.sort(np.ascontiguousarray(points.T))
    run = math.floor(most_copies(len(points)))
    if (ordered[:, run:] == ordered[:, :-run]).any():
        return None
    point_set = PointColumns(np.ascontiguousarray(points.T))
    if point_set.has_covariance and point_set.correlation_spectrum[0][0] < _FLAT:
        return None
    rows, log_determinant = _decorrelated(point_set)
    if point_set.dim <= _MOST_DIMENSIONS_FOR_TREE:
        log_jacobian = np.zeros(point_set.size)
        neighbours, far_loss = _by_tree(rows.T[first], np.bincount(labels))
        neighbours = neighbours[labels]
    else:
        rows, log_jacobian = _normalised(rows)
        neighbours, far_loss = _by_products(rows.T, labels)
    normal = log_jacobian - np.sum(rows**2, axis=0) / 2
    map_gain = float(normal.mean()) + point_set.dim / 2
    return LogDensity(
        log_determinant + log_jacobian + neighbours, log_determinant + normal, far_loss, map_gain
    )
