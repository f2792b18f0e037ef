"""Weighted point sets, and the checks on those that users supply."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from samplerbench.core.arrays import Array, Indices, as_floats
from samplerbench.core.errors import Error

_WEIGHT_UNITS = 2**52  # float64 adds whole numbers exactly up to twice this


class WeightedPoints(NamedTuple):
    points: Array  # (n, dim)
    weights: Array | None = None  # (n,), summing to 1; None where all are equal

    @property
    def shares(self) -> Array:
        return np.full(len(self.points), 1 / len(self.points)) if self.weights is None else self.weights


def as_point_sets(
    x: ArrayLike, y: ArrayLike, x_weights: ArrayLike | None, y_weights: ArrayLike | None
) -> tuple[WeightedPoints, WeightedPoints]:
    """Two finite sets of one dimension. Shape (n,) is n points on a line."""
    first, second = _as_point_set(x, x_weights, "x"), _as_point_set(y, y_weights, "y")
    if first.points.shape[1] != second.points.shape[1]:
        raise Error(
            f"x has shape {first.points.shape} and y has shape {second.points.shape}, "
            "but both must have the same number of columns: points are rows."
        )
    return first, second


def as_order(p: object) -> float:
    """The p of W_p."""
    order = as_floats(p, "p")
    if order.ndim or not 1 <= order < np.inf:
        raise Error(f"p must be a finite number of at least 1, not {p!r}.")
    return float(order)


def unit_of(x: Array, y: Array, p: float) -> float:
    """A power of two to divide both sets by, which is exact. It puts the largest cost just short of overflow.

    That leaves the most room for small costs: 1e-550 of the largest still counts.
    """
    largest = max(x.max(), -x.min(), y.max(), -y.min())
    exponent = math.frexp(largest)[1] + math.ceil(math.log2(4 * x.shape[1]) / 2) - int(850 / max(p, 2))
    return math.ldexp(1.0, min(max(exponent, -1022), 1023))


def whole_masses(x: WeightedPoints, y: WeightedPoints) -> tuple[Indices, Indices]:
    """The weights as whole numbers with one total, so that no mass is lost to rounding as it is moved."""
    n, m = len(x.points), len(y.points)
    if x.weights is None and y.weights is None:
        total = math.lcm(n, m)
        return np.full(n, total // n), np.full(m, total // m)
    return _apportioned(x.shares), _apportioned(y.shares)


def _apportioned(shares: Array) -> Indices:
    # Aiming just under the total leaves a remainder that is never negative.
    ideal = shares * (_WEIGHT_UNITS - 2)
    masses = ideal.astype(np.int64)
    claimants = np.flatnonzero(masses)
    claimants = claimants[np.argsort((masses - ideal)[claimants])]
    each, extra = divmod(_WEIGHT_UNITS - int(masses.sum()), len(claimants))
    masses[claimants] += each
    masses[claimants[:extra]] += 1
    return masses


def _as_point_set(values: ArrayLike, weights: ArrayLike | None, name: str) -> WeightedPoints:
    points = as_floats(values, name)
    if points.ndim not in (1, 2) or not points.size:
        raise Error(f"{name} must hold at least one point, as (n, dim) or (n,), not shape {points.shape}.")
    points = points.reshape(len(points), -1)
    if not (finite := np.isfinite(points)).all():
        row, column = np.unravel_index(finite.argmin(), points.shape)
        raise Error(f"{name}[{row}, {column}] is {points[row, column]}. A distance needs finite points.")
    if weights is None:
        return WeightedPoints(points)
    masses = as_floats(weights, f"{name}_weights")
    if masses.shape != points.shape[:1]:
        raise Error(f"{name}_weights has shape {masses.shape}, but {name} has {len(points):,} points.")
    if not (valid := np.isfinite(masses) & (masses >= 0)).all():
        row = valid.argmin()
        raise Error(
            f"{name}_weights[{row}] is {masses[row]}. Weights must be finite and not negative; "
            "take the exponential of log weights."
        )
    if not masses.any():
        raise Error(f"{name}_weights are all 0. Give at least one point a positive weight.")
    masses = masses / masses.max()
    return WeightedPoints(points, None if (masses == 1).all() else masses / math.fsum(masses))
