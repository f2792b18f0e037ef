"""Lower bounds on W1 and W2 from transport along lines, and between cells.

Over any orthonormal basis, or any split into orthogonal subspaces, W_p² is at least the sum of the W_p²
of the projections, for p = 1 and 2. The bound is exact where the fault acts on each part alone.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from samplerbench.core.arrays import Array, Indices
from samplerbench.metrics.transport.exact import TOLERANCE
from samplerbench.metrics.transport.solver.multiscale import optimal
from samplerbench.metrics.transport.solver.plan import Problem
from samplerbench.metrics.two_sample.cells import cells
from samplerbench.metrics.two_sample.components import nearest_rotation
from samplerbench.metrics.two_sample.histograms import binned_quantiles
from samplerbench.metrics.two_sample.point_sets import ComparisonSet, PointColumns


class SquaredDistance(NamedTuple):
    """A squared distance, and how much each point of the sample sways it."""

    square: float
    influence: Callable[[], Array]

    def plus(self, other: "SquaredDistance") -> "SquaredDistance":
        return SquaredDistance(self.square + other.square, lambda: self.influence() + other.influence())


def _quantiles(rows: Array, size: int) -> Array:
    """The mean of each row within each of `size` equal shares of its mass."""
    edges = np.arange(size + 1) * rows.shape[1] // size
    quantiles: Array = np.add.reduceat(np.sort(rows), edges[:-1], axis=1) / np.diff(edges)
    return quantiles


def _along_lines(rows: Array, quantiles: Array, p: int) -> SquaredDistance:
    moves = np.sort(rows)
    moves -= quantiles
    distances = np.abs(moves).mean(axis=1) if p == 1 else np.sqrt(np.vecdot(moves, moves) / moves.shape[1])

    def influence() -> Array:
        # The Kantorovich potential, from its slope.
        slopes = 2 * (moves if p == 2 else np.sign(moves) * distances[:, None])
        rises = (slopes[:, 1:] + slopes[:, :-1]) / 2 * np.diff(quantiles + moves, axis=1)
        owners = rows.argsort(axis=1)[:, 1:]
        return np.bincount(owners.ravel(), rises.cumsum(axis=1).ravel(), rows.shape[1]).astype(float)

    return SquaredDistance(float(np.sum(distances**2)), influence)


def _in_basis(
    basis: Array, sample: PointColumns, comparison: ComparisonSet, p: int, key: str | None = None
) -> SquaredDistance:
    """`key` names a basis that does not depend on the sample."""

    if key is None:
        quantiles = binned_quantiles(comparison.projected(basis), sample.size)
    else:
        quantiles = comparison.kept(key, lambda: _quantiles(basis @ comparison.columns, sample.size))
    return _along_lines(basis @ sample.columns, quantiles, p)


def _principal_axes(comparison: ComparisonSet) -> Array:
    return comparison.kept("principal", lambda: np.linalg.eigh(comparison.covariance)[1].T[::-1])


def along_axes(sample: PointColumns, comparison: ComparisonSet, p: int) -> SquaredDistance:
    return _along_lines(
        sample.columns, comparison.kept("axes", lambda: _quantiles(comparison.columns, sample.size)), p
    )


def along_principal_axes(sample: PointColumns, comparison: ComparisonSet, p: int) -> SquaredDistance:
    return _in_basis(_principal_axes(comparison), sample, comparison, p, "principal quantiles")


def along_gaussian_map(sample: PointColumns, comparison: ComparisonSet, p: int) -> SquaredDistance:
    """In the eigenbasis of the optimal map between the fitted Gaussians, W2 is at least theirs (Gelbrich)."""
    axes = _principal_axes(comparison)
    variances = np.vecdot(axes @ comparison.covariance, axes)
    roots = np.sqrt(variances.clip(1e-10 * variances.max() + 1e-100))
    own = axes @ sample.covariance @ axes.T
    values, vectors = np.linalg.eigh(own / (own.trace() or 1) * np.outer(roots, roots))
    transport = (vectors * np.sqrt(values.clip(0))) @ vectors.T / np.outer(roots, roots)
    return _in_basis(np.linalg.eigh(transport)[1].T @ axes, sample, comparison, p)


def along_components(sample: PointColumns, comparison: ComparisonSet, p: int) -> SquaredDistance:
    """Finds faults of shape that a rotation hides from the marginals."""
    rows, strengths = sample.components
    return _in_basis(
        nearest_rotation(rows * (strengths / np.linalg.norm(rows, axis=1))[:, None]), sample, comparison, p
    )


def along_directions(rows: Array, sample: PointColumns, comparison: ComparisonSet, p: int) -> SquaredDistance:
    """Along the orthonormal rows that are nearest to these, which need not be a whole basis."""
    return _in_basis(nearest_rotation(rows), sample, comparison, p)


def along_radius(sample: PointColumns, comparison: ComparisonSet, p: int) -> SquaredDistance:
    """The distance from a centre is 1-Lipschitz. In W2 the shift of the mean splits off exactly."""
    quantiles = comparison.kept(
        "radius", lambda: _quantiles(np.linalg.norm(comparison.columns, axis=0)[None], sample.size)
    )
    if p == 1:
        return _along_lines(np.linalg.norm(sample.columns, axis=0)[None], quantiles, p)
    shift = SquaredDistance(float(sample.mean @ sample.mean), lambda: 2 * sample.mean @ sample.centred)
    return shift.plus(_along_lines(np.linalg.norm(sample.centred, axis=0)[None], quantiles, p))


def between_cells(sample: PointColumns, comparison: ComparisonSet, p: int) -> SquaredDistance:
    """Exact transport between centroids, in all of 3 dimensions or else in the target's widest plane."""
    axes = _principal_axes(comparison)
    plane, rest = np.split(axes, [3 if sample.dim == 3 else 2])
    count = min(round(math.sqrt(2 * sample.size)), 192)

    def their_cells() -> tuple[Array, Indices]:
        centres, labels = cells(plane @ comparison.columns, 2 * count, rounds=4)
        return centres, np.bincount(labels) * sample.size

    ours, labels = cells(plane @ sample.columns, count, rounds=2)
    plan = optimal(
        Problem(ours, np.bincount(labels) * comparison.size, *comparison.kept("cells", their_cells), p),
        TOLERANCE,
    )
    slope = 1 if p == 2 else 2 * plan.cost
    part = SquaredDistance(plan.cost ** (2 / p), lambda: slope * plan.x_duals[labels])
    return part.plus(_in_basis(rest, sample, comparison, p, "beyond the plane")) if len(rest) else part
