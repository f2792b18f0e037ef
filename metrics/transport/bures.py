"""The Bures–Wasserstein distance: W2 between the Gaussians that have two laws' means and covariances."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.metric import Estimate, Sample
from samplerbench.core.target import Target
from samplerbench.metrics.estimation.extrapolated import Extrapolated, Square
from samplerbench.metrics.transport.points import WeightedPoints, as_point_sets, unit_of

MOST_DIMENSIONS = 500
_POINTS_PER_DIMENSION = 8  # with fewer, the bias does not yet fall as 1/n


class _Fit(NamedTuple):
    mean: Array
    factor: Array  # F, with covariance FᵀF


def bures_wasserstein(
    x: ArrayLike, y: ArrayLike, x_weights: ArrayLike | None = None, y_weights: ArrayLike | None = None
) -> float:
    """W2 between the two normal laws that have the means and covariances of two sets of points.

    Parameters
    ----------
    x, y
        Points as rows, (n, dim) and (m, dim). Their covariances may be singular.
    x_weights, y_weights
        A weight for each point, up to a factor.

    Returns
    -------
    float
        The distance, not its square.

    Examples
    --------
    >>> x = sb.target("gaussian:dim=2").draw(100)
    >>> print(round(sb.bures_wasserstein(x, x + [3, 4]), 6))
    5.0
    """
    sides = as_point_sets(x, y, x_weights, y_weights)
    unit = unit_of(sides[0].points, sides[1].points, 4)
    first, second = (_fit(WeightedPoints(side.points / unit, side.weights)) for side in sides)
    return unit * math.sqrt(_square(first, second))


def _fit(side: WeightedPoints) -> _Fit:
    mean = side.shares @ side.points
    # Forming the covariance would square the condition number, and lose the narrow directions.
    rows = (side.points - mean) * np.sqrt(side.shares)[:, None]
    return _Fit(mean, np.asarray(np.linalg.qr(rows, mode="r")))


def _square(first: _Fit, second: _Fit) -> float:
    """The least |F − UG|² over rotations U. Unlike the trace formula, it neither inverts nor cancels."""
    rank = max(len(first.factor), len(second.factor))
    ours, theirs = (np.pad(fit.factor, ((0, rank - len(fit.factor)), (0, 0))) for fit in (first, second))
    left, _, right = np.linalg.svd(ours @ theirs.T)
    return float(np.sum((first.mean - second.mean) ** 2) + np.sum((ours - left @ right @ theirs) ** 2))


class Bures(Extrapolated):
    """W2 between Gaussian fits: a lower bound on W2 that sees the mean and the covariance only."""

    name = "bures"

    def most_points(self, dim: int) -> int:
        return min(2**17, max(_POINTS_PER_DIMENSION * dim, 2**20 // dim))

    def estimate(self, sample: Sample, target: Target, seed: int) -> Estimate:
        count, dim = sample.points.shape
        if dim > MOST_DIMENSIONS:
            raise Unsupported(f"bures takes up to {MOST_DIMENSIONS} dimensions, not {dim:,}. Use sliced-w2.")
        if count < (needed := _POINTS_PER_DIMENSION * dim):
            raise Unsupported(
                f"bures needs {needed:,} effective draws in {dim} dimensions, and twice that in a reference "
                f"sample, but can use {count:,}. Give more draws, or use sliced-w2."
            )
        return super().estimate(sample, target, seed)

    def square(self, target: Target, seed: int) -> Square:
        if (form := target.structure.gaussian_form) is None:
            return lambda x, y: _square(_fit(WeightedPoints(x)), _fit(WeightedPoints(y)))
        axes = np.eye(target.dim) if form.rotation is None else form.rotation
        exact = _Fit(form.mean, (axes / np.sqrt(form.precisions)).T)
        return lambda x, _: _square(_fit(WeightedPoints(x)), exact)

    def describe(self, target: Target) -> tuple[str, str]:
        moments = "sampled" if target.structure.gaussian_form is None else "exact"
        return f"debiased Gaussian fit, against {moments} moments", ""
