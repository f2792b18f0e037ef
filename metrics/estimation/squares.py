"""Intervals for distances whose square can be estimated without bias."""

import math

from scipy.special import stdtrit

from samplerbench.metrics.estimation.calibrated import Z95


def square_interval(square: float, error: float, noise: float) -> tuple[float, float]:
    """A 95% interval for a squared distance.

    `error` is the standard error of the estimate, and `noise` is what remains of that where the distance
    is 0. The error grows with the distance, so both ends move up, as those of a squared interval do.
    """
    margin, square_or_0 = Z95 * math.hypot(error, noise), max(square, 0.0)
    growth = (margin / 2) * (margin / 2 / (square_or_0 + noise)) if square_or_0 + noise else margin
    return max(square - margin + min(growth, margin / 2), 0.0), square_or_0 + margin + min(growth, margin)


def root_interval(square: float, error: float, noise: float) -> tuple[float, float, float]:
    """The distance and its 95% interval, from the arguments of `square_interval`."""
    low, high = square_interval(square, error, noise)
    return math.sqrt(max(square, 0.0)), math.sqrt(low), math.sqrt(high)


def widened(error: float, groups: int) -> float:
    """A standard error from few groups, scaled so that a normal interval has Student's width."""
    return error * float(stdtrit(groups - 1, 0.975)) / Z95
