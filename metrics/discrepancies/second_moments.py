"""The error of the second moments, b², on which gradient-based samplers are often compared."""

import math
from typing import NamedTuple

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.metric import Estimate, Metric, Sample
from samplerbench.core.seeds import derive_seed
from samplerbench.core.target import Target
from samplerbench.metrics.diagnostics.ess import mean_ess
from samplerbench.metrics.estimation.effective import effective_points
from samplerbench.metrics.estimation.floors import kept_for
from samplerbench.metrics.estimation.reference import ReferenceTarget, comparison_draws, has_draws
from samplerbench.metrics.estimation.squares import square_interval

_NUMBERS = 2**23  # drawn from the target for moments that it does not know
_ROWS = 1024  # from which the covariance of the squares is judged
_BOOTSTRAPS = 999
_ENOUGH_DRAWS = 2**15  # for the variance of x² under exponential tails, with room to spare
_MOST_SCALE_ERROR = 0.25


class _Truth(NamedTuple):
    mean: Array  # of each coordinate's square
    deviation: Array  # its standard deviation
    mean_share: float  # 1/draws where the mean was estimated, and 0 where it is exact
    scale_error: float  # the relative error of b² from estimating the deviation
    rows: Array  # standardised squares of some of the target's draws


class B2(Metric):
    """The mean over coordinates of (mean of x² − E x²)² / Var x². Exact draws give 1/n on average."""

    name = "b2"
    reads = "chains"  # the published figure uses every draw, not a thinned set

    def estimate(self, sample: Sample, target: Target, seed: int) -> Estimate:
        truth, dim = _truth_for(sample, target), target.dim
        weights = None if sample.weights is None else sample.weights.ravel()
        with np.errstate(over="ignore", invalid="ignore"):
            errors = (np.average(sample.points**2, axis=0, weights=weights) - truth.mean) / truth.deviation
            value = float(np.mean(errors**2))
        method = f"all draws, against {'sampled' if truth.mean_share else 'exact'} moments"
        if not value < 1e100:
            return Estimate(value, 0.0, math.inf, method, "too large for an interval")

        # Scaled so that the covariance of `errors` is the sum of the rows' outer products.
        points = effective_points(sample, derive_seed(seed, "effective")).points
        ours = points[: 16 * _ROWS] ** 2 / truth.deviation
        ours = (ours - ours.mean(axis=0)) / math.sqrt(len(points) * max(len(ours) - 1, 1))
        theirs = truth.rows * math.sqrt(truth.mean_share / len(truth.rows))
        bias = float(np.sum(ours**2) + np.sum(theirs**2)) / dim
        error = 2 * math.hypot(np.linalg.norm(ours @ errors), np.linalg.norm(theirs @ errors)) / dim
        error = math.hypot(error, truth.scale_error * value)
        noise = math.sqrt(2) * (_covariance_norm(ours) + _covariance_norm(theirs)) / dim
        # Thinning leaves fewer points than the draws are worth, so `bias` errs high. Only `low` takes it off.
        low, high = square_interval(value - bias, error, noise)[0], square_interval(value, error, noise)[1]
        return Estimate(value, low, high, method)

    def floor_values(self, sample: Sample, target: Target, size: int, seed: int) -> Array:
        truth, count = _truth_for(sample, target), min(size, _ROWS)

        def resample() -> Array:
            rng, rows = np.random.default_rng(derive_seed(seed, "b2")), len(truth.rows)
            chosen = rng.multinomial(count, np.full(rows, 1 / rows), _BOOTSTRAPS)
            return np.asarray(np.mean((chosen @ truth.rows) ** 2, axis=1) / count)

        values = kept_for(target, ("b2", count, seed), resample) if has_draws(target) else resample()
        return values * (1 / size + truth.mean_share)


class SquareMoments(NamedTuple):
    """Of each coordinate's square."""

    mean: Array
    deviation: Array
    error: Array  # the standard error of `mean`

    @classmethod
    def of(cls, target: Target) -> "SquareMoments":
        """From the target's moments, or else its exact or reference draws."""
        return kept_for(target, cls, lambda: cls(*_square_moments(target)))


def _square_moments(target: Target) -> tuple[Array, Array, Array]:
    if (moments := target.truth.moments) is not None:
        return moments.square_mean, np.sqrt(moments.square_variance), moments.square_mean_error
    if "exact draws" in target.offers:
        truth = _truth_of(target)
        return truth.mean, truth.deviation, truth.deviation * math.sqrt(truth.mean_share)
    if "reference draws" not in target.offers:
        raise target.lacks("exact draws, reference draws or moments, one of which b2 needs")
    draws = target.truth.reference_draws
    truth = _measure(ReferenceTarget.of(draws.reshape(-1, target.dim)))
    return truth.mean, truth.deviation, truth.deviation / np.sqrt(mean_ess(draws**2))


def _covariance_norm(rows: Array) -> float:
    """The Frobenius norm of rowsᵀ·rows, through a matrix that is never large."""
    if rows.shape[1] <= _ROWS:
        return float(np.linalg.norm(rows.T @ rows))
    some = rows[:_ROWS]
    return float(np.linalg.norm(some @ some.T)) * len(rows) / len(some)


def _standardised(squares: Array) -> Array:
    rows = squares[: 4 * _ROWS]
    return np.asarray((rows - rows.mean(axis=0)) / np.maximum(rows.std(axis=0), 1e-3))


def _truth_for(sample: Sample, target: Target) -> _Truth:
    """Where the target has only moments, the sample shows how its squares vary together."""
    if has_draws(target):
        return _truth_of(target)
    mean, deviation, error = SquareMoments.of(target)
    points = sample.points[:: math.ceil(len(sample.points) / _ROWS)]
    rows = _standardised((points**2 / deviation).clip(max=1e100))
    return _Truth(mean, deviation, float(np.mean((error / deviation) ** 2)), 0.0, rows)


def _truth_of(target: Target) -> _Truth:
    return kept_for(target, "second moments", lambda: _measure(target))


def _measure(target: Target) -> _Truth:
    if isinstance(target, ReferenceTarget):
        squares = target.pool**2
    else:
        squares = comparison_draws(target, min(max(_NUMBERS // target.dim, _ROWS), 2**18), 0) ** 2
    mean, deviation = squares.mean(axis=0), squares.std(axis=0, ddof=1)
    if not (usable := (deviation > 1e-14 * mean) & np.isfinite(deviation)).all():
        raise Unsupported(
            f"b2 divides by the variance of x², which is 0 or overflows in column {usable.argmin()} of the "
            "target's draws. Leave that column out."
        )
    squares = (squares - mean) / deviation
    scale_errors = (squares**2).std(axis=0) / math.sqrt(len(squares))
    if len(squares) >= _ENOUGH_DRAWS and scale_errors.max() > _MOST_SCALE_ERROR:
        raise Unsupported(
            f"b2 divides by the variance of x², but the target's tails in column {scale_errors.argmax()} are "
            f"so heavy that {len(squares):,} draws do not settle it. Use mmd."
        )
    mean_share, scale_error = 1 / len(squares), float(scale_errors.mean())
    if (centre := target.truth.mean) is not None and (variance := target.truth.variance) is not None:
        mean, mean_share = centre**2 + variance, 0.0
        if target.structure.gaussian_form is not None:
            deviation, scale_error = np.sqrt(2 * variance * (variance + 2 * centre**2)), 0.0
    return _Truth(mean, deviation, mean_share, scale_error, _standardised(squares))
