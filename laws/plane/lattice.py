"""Evenly spaced points that hold a law in the plane, with a B-spline of degree 7 around each."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline
from scipy.special import logsumexp

from samplerbench.core.arrays import Array, Indices, Mask
from samplerbench.core.errors import Unsupported
from samplerbench.core.target import Target
from samplerbench.laws.diffusion.plane import mesh, target_box
from samplerbench.laws.grid.space import TooLarge
from samplerbench.runtime.numba.compiled import compiled

ORDER = 8  # splines that are not zero at a point, along one axis
_MOST_POINTS = 14_000
_MOST_IN_BOX = 2 * 10**6
_SPLINE = BSpline.basis_element(np.arange(ORDER + 1) - ORDER / 2)
# (power, k): the spline around the point 3 − k cells back, as a polynomial in the place within a cell.
_PLACES = (np.polynomial.chebyshev.chebpts1(ORDER) + 1) / 2
_PIECES = np.linalg.solve(
    np.vander(_PLACES, increasing=True), _SPLINE(_PLACES[:, None] + 3 - np.arange(ORDER))
)


@compiled
def _deposit(pieces: Array, places: Array, weights: Array, corners: Indices, out: Array) -> None:
    values = np.empty((2, ORDER))
    for row in range(places.shape[0]):
        for j in range(places.shape[1]):
            first, second = places[row, j, 0] - corners[row, 0] - 3, places[row, j, 1] - corners[row, 1] - 3
            if not (0 <= first < out.shape[1] - ORDER + 1 and 0 <= second < out.shape[2] - ORDER + 1):
                continue
            a, b = np.uint64(first), np.uint64(second)
            for axis, t in enumerate((first - a, second - b)):
                for k in range(ORDER):
                    value = pieces[ORDER - 1, k]
                    for power in range(ORDER - 2, -1, -1):
                        value = value * t + pieces[power, k]
                    values[axis, k] = value
            for k in range(ORDER):
                scaled = weights[row, j] * values[0, k]
                for n in range(ORDER):
                    out[row, a + np.uint64(k), b + np.uint64(n)] += scaled * values[1, n]


class PrincipalAxes(NamedTuple):
    """The principal directions of E ∇V∇Vᵀ, and how fine the target's features are along each."""

    directions: Array  # columns
    scales: Array
    lowest: float  # of V
    typical: Array  # points spread over the bulk


def axes_of(target: Target) -> PrincipalAxes:
    box = target_box(target)
    points = mesh(box, 401)
    if np.isnan(potential := target.potential(points)).any() or np.isinf(potential).any():
        raise Unsupported("the potential is not finite on the whole plane")
    weights = np.exp(-potential - logsumexp(-potential))
    points, lowest = points[weights > 1e-14], float(potential.min())
    weights, nudges = weights[weights > 1e-14], 1e-6 * np.diag(np.ptp(box, axis=0))
    slopes = np.array(
        [(target.potential(points + n) - target.potential(points - n)) / (2 * n.sum()) for n in nudges]
    )
    variances, directions = np.linalg.eigh(slopes * weights @ slopes.T)
    directions = np.eye(2) if variances[1] < 1.2 * variances[0] else directions
    scales = ((directions.T @ slopes) ** 6 @ weights / 15) ** (-1 / 6)
    typical = points[np.random.default_rng(9).choice(len(points), 64, p=weights / weights.sum())]
    return PrincipalAxes(directions, scales, lowest, typical)


class Lattice:
    """The points that lie no more than `rise` above the lowest, within the box of the target and `held`."""

    def __init__(self, target: Target, axes: PrincipalAxes, spacing: Array, rise: float, held: Array) -> None:
        self.target, self.spacing, self._directions = target, spacing, axes.directions
        outline = mesh(target_box(target, rise), 201)
        outline = np.vstack([outline[target.potential(outline) <= axes.lowest + 1.1 * rise], held])
        low, high = (end(outline @ axes.directions, axis=0) for end in (np.min, np.max))
        self._corner = low - 2 * spacing
        self.shape = tuple(math.ceil(cells) + 5 for cells in (high - low) / spacing)
        too_large = TooLarge(f"the law needs a grid of more than {_MOST_POINTS:,} points in the plane")
        if math.prod(self.shape) > _MOST_IN_BOX:
            raise too_large
        cells = np.indices(self.shape).reshape(2, -1).T
        potential = target.potential(self.points_at(cells))
        top = target.potential(held).max(initial=axes.lowest + rise)
        self.inside: Mask = (potential <= top).reshape(self.shape)
        self.cells, potential = cells[self.inside.ravel()], potential[self.inside.ravel()]
        if len(self.cells) > _MOST_POINTS:
            raise too_large
        self.size, self.points = len(self.cells), self.points_at(self.cells)
        self.log_normaliser = float(logsumexp(-potential))
        self.log_masses: Array = -potential - self.log_normaliser
        self.masses = np.exp(self.log_masses)  # the target's
        self._numbers = np.full(self.shape, -1)
        self._numbers[self.inside] = np.arange(self.size)

    def points_at(self, cells: Array | Indices) -> Array:
        return np.asarray((self._corner + cells * self.spacing) @ self._directions.T)

    def cells_of(self, points: Array) -> Array:
        return np.asarray((points @ self._directions - self._corner) / self.spacing)

    def number_of(self, cells: Indices) -> Indices:
        """−1 for a cell that is no point of the lattice."""
        within = np.asarray(((cells >= 0) & (cells < self.shape)).all(axis=-1))
        return np.where(within, self._numbers[*np.moveaxis(cells * within[..., None], -1, 0)], -1)

    def on_box(self, values: Array) -> Array:
        whole = np.zeros(self.shape)
        whole[self.inside] = values
        return whole

    @cached_property
    def rim(self) -> Mask:
        """The points that lack a neighbour."""
        neighbours = self.cells[:, None] + np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])
        return np.asarray((self.number_of(neighbours) < 0).any(axis=1))

    def means(self, places: Array, weights: Array) -> sparse.csr_array:
        """(row, spline): the weighted sum of each spline over `places`, (row, place, axis) in cells."""
        known = np.clip(np.nan_to_num(places), 0, self.shape)
        corners = np.floor(known.min(axis=1)).astype(np.int64) - 3
        window = (np.floor(known.max(axis=1)).astype(np.int64) - corners).max(axis=0) + 5
        out = np.zeros((len(places), *window))
        weights = np.ascontiguousarray(np.broadcast_to(weights, places.shape[:2]), dtype=np.float64).copy()
        _deposit(_PIECES, np.ascontiguousarray(places, dtype=np.float64), weights, corners, out)
        rows, *offsets = np.nonzero(out > 1e-15 * weights.max())
        columns = self.number_of(corners[rows] + np.column_stack(offsets))
        kept = columns >= 0
        entries = out[rows, *offsets][kept], (rows[kept], columns[kept])
        return sparse.csr_array(entries, shape=(len(places), self.size))
