"""The density of a target in one or two dimensions, on a plain grid that knows its own error."""

from typing import NamedTuple

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.target import Target

_CELLS_A_SIDE = {1: 2**17, 2: 640}
_DEPTH = 45.0  # the grid ends where V is this far above its minimum
_MOST_DOUBLINGS = 16
_WORST_ERROR = 0.05


class Grid(NamedTuple):
    centres: Array  # (cell, …, dim)
    edges: Array  # (cell + 1, dim)
    masses: Array  # (cell, …), summing to 1
    errors: Array  # a generous estimate of each mass's error
    log_normaliser: float

    def average(self, values: Array) -> tuple[Array, Array]:
        """The mean of values given as (cell, …, k), and its error."""
        mean = np.tensordot(self.masses, values, self.masses.ndim)
        return mean, np.tensordot(self.errors, np.abs(values) + np.abs(mean), self.masses.ndim)

    def tail(self, axis: int, points: Array, upper: bool) -> tuple[Array, Array]:
        """The mass below or above these values of one coordinate, and its error."""
        others, sign = tuple(k for k in range(self.masses.ndim) if k != axis), -1 if upper else 1
        edges = sign * self.edges[::sign, axis]
        mass, error = (
            np.interp(sign * points, edges, np.append(0, np.cumsum(cells.sum(axis=others)[::sign])))
            for cells in (self.masses, self.errors)
        )
        return mass, error + mass * self.errors.sum()


def _evaluate(target: Target, low: Array, high: Array, cells: int) -> tuple[Array, Array, Array]:
    edges = np.linspace(low, high, cells + 1)
    centres = np.stack(np.meshgrid(*(edges[1:] + edges[:-1]).T / 2, indexing="ij"), axis=-1)
    heights = target.potential(centres.reshape(-1, target.dim).copy()).reshape(centres.shape[:-1])
    return edges, centres, np.where(np.isnan(heights), np.inf, heights)


def density_grid(target: Target, points: Array) -> Grid | None:
    """A grid over all the mass that lies around these points, or None where none resolves it."""
    if (cells := _CELLS_A_SIDE.get(target.dim)) is None:
        return None
    low, high = points.min(axis=0), points.max(axis=0)
    for _ in range(_MOST_DOUBLINGS):
        low, high = low - (high - low) / 2, high + (high - low) / 2
        edges, _, heights = _evaluate(target, low, high, cells // 2)
        occupied = np.argwhere(heights < heights.min() + _DEPTH)
        if len(occupied) and occupied.min() > 0 and occupied.max() < cells // 2 - 1:
            break
    else:
        return None
    # A coarse grid can miss a narrow mode, so points of high density stay inside.
    axes, dense = np.arange(target.dim), points[target.potential(points.copy()) < heights.min() + _DEPTH]
    corners = np.vstack([edges[occupied.min(axis=0) - 1, axes], edges[occupied.max(axis=0) + 2, axes], dense])
    low, high = corners.min(axis=0), corners.max(axis=0)
    edges, centres, heights = _evaluate(target, low, high, cells)

    masses = np.exp(heights.min() - heights)
    log_normaliser = float(np.log(masses.sum()) + np.log((high - low) / cells).sum() - heights.min())
    masses /= masses.sum()
    # The midpoint rule errs by a 24th of the second difference, or by a quarter of it at a jump.
    errors = 1e-10 * masses
    for axis in range(target.dim):
        errors += np.abs(np.diff(masses, 2, axis, prepend=0, append=0)) / 4
    return Grid(centres, edges, masses, errors, log_normaliser) if errors.sum() < _WORST_ERROR else None
