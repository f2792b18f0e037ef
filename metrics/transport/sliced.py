"""The sliced Wasserstein distance: the root mean square of W2 over projections onto lines."""

import math
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from samplerbench.core.arrays import Array, as_floats
from samplerbench.core.errors import Error
from samplerbench.core.seeds import derive_seed
from samplerbench.core.target import Target
from samplerbench.metrics.estimation.extrapolated import Extrapolated, Square
from samplerbench.metrics.estimation.floors import spread
from samplerbench.metrics.estimation.squares import widened
from samplerbench.metrics.transport.points import WeightedPoints, as_point_sets, unit_of, whole_masses
from samplerbench.metrics.transport.solver.line import line_plan, monotone_plan

_BLOCK = 2**16  # projected numbers that are sorted at once, in cache
_FEWEST_FRAMES = 8  # for the error to be read from the spread between frames


def sliced_wasserstein(
    x: ArrayLike,
    y: ArrayLike,
    directions: ArrayLike,
    x_weights: ArrayLike | None = None,
    y_weights: ArrayLike | None = None,
) -> float:
    """The root mean square of W2 between the projections of two sets of points on some lines.

    Parameters
    ----------
    x, y
        Points as rows, (n, dim) and (m, dim).
    directions
        The lines, as rows of length 1.
    x_weights, y_weights
        A weight for each point, up to a factor.

    Returns
    -------
    float
        The distance, not its square.

    Examples
    --------
    >>> x = sb.target("gaussian:dim=2").draw(100)
    >>> print(round(sb.sliced_wasserstein(x, x + [3, 4], directions=[[1, 0]]), 6))
    3.0
    """
    first, second = as_point_sets(x, y, x_weights, y_weights)
    lines, dim = as_floats(directions, "directions"), first.points.shape[1]
    if lines.shape[1:] != (dim,) or not len(lines) or not np.allclose(np.linalg.norm(lines, axis=1), 1):
        raise Error(
            f"directions must be rows of length 1, with shape (count, {dim}). They have {lines.shape}."
        )
    unit = unit_of(first.points, second.points, 2)
    first, second = (WeightedPoints(side.points / unit, side.weights) for side in (first, second))
    return unit * math.sqrt(_squares_along(lines, first, second).mean())


def random_directions(dim: int, count: int, seed: int) -> Array:
    """Uniform directions, as rows, in orthonormal frames: each whole frame measures a shift exactly."""
    frames = np.random.default_rng(seed).standard_normal((math.ceil(count / dim), dim, min(count, dim)))
    return np.linalg.qr(frames).Q.transpose(0, 2, 1).reshape(-1, dim)


def _squares_along(directions: Array, x: WeightedPoints, y: WeightedPoints) -> Array:
    """W2² along each direction."""
    x_masses, y_masses = whole_masses(x, y)
    # Projecting far from the origin would round away the differences.
    x_columns, y_columns = (np.ascontiguousarray((side.points - y.points[0]).T) for side in (x, y))
    squares = np.empty(len(directions))
    if x.weights is not None or y.weights is not None:
        for k, direction in enumerate(directions):
            ours, theirs = direction @ x_columns, direction @ y_columns
            plan = line_plan(ours, x_masses, theirs, y_masses)
            squares[k] = plan.mean((ours[plan.rows] - theirs[plan.columns]) ** 2)
        return squares

    # With equal weights, one plan serves all directions.
    plan = monotone_plan(x_masses, y_masses)
    shares, step = plan.masses / plan.masses.sum(), max(8, _BLOCK // len(plan.masses))
    for start in range(0, len(directions), step):
        ours, theirs = (directions[start : start + step] @ columns for columns in (x_columns, y_columns))
        ours.sort()
        theirs.sort()
        if ours.shape != theirs.shape:
            ours, theirs = ours.take(plan.rows, axis=1), theirs.take(plan.columns, axis=1)
        ours -= theirs
        squares[start : start + step] = np.square(ours, out=ours) @ shares
    return squares


class SlicedW2(Extrapolated):
    """The root mean square of W2 along random directions. It is W2/√dim for a shift, and less otherwise."""

    name = "sliced-w2"

    projections: Annotated[int, Field(ge=16, le=10_000)] = 128

    def most_points(self, dim: int) -> int:
        return min(2**14, max(2**9, 2**21 // dim))

    def square(self, target: Target, seed: int) -> Square:
        directions = self._directions(target.dim, seed)
        return lambda x, y: float(_squares_along(directions, WeightedPoints(x), WeightedPoints(y)).mean())

    def other_error(self, x: Array, y: Array, seed: int) -> float:
        """The error from the choice of directions."""
        if (dim := x.shape[1]) == 1:
            return 0.0
        squares = _squares_along(self._directions(dim, seed), WeightedPoints(x), WeightedPoints(y))
        if len(squares) >= _FEWEST_FRAMES * dim:
            squares = squares.reshape(-1, dim).mean(axis=1)
        return widened(spread(squares) / math.sqrt(len(squares)), len(squares))

    def describe(self, target: Target) -> tuple[str, str]:
        return "debiased random projections", ""

    def _directions(self, dim: int, seed: int) -> Array:
        return random_directions(dim, self.projections if dim > 1 else 1, derive_seed(seed, "directions"))
