"""The limiting slope of a curve, with an interval that covers both its noise and its bending."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from samplerbench.core.arrays import Array

LEAST_POINTS = 3
_SIGMAS = 2.5
_USUAL_DECAY = 1 / 2  # corrections are taken to fade no faster than this power of the variable
_SLOWEST_DECAY = 1 / 8  # and a bend that is not seen to fade, at this one
_FASTEST_DECAY = 3
_PRECISE = 5e-4  # a relative error that moves a slope by about 0.001, too little to blur a bend


class Slope(NamedTuple):
    value: float
    low: float
    high: float
    first: int  # the points from this one on are the asymptotic range

    @property
    def width(self) -> float:
        return self.high - self.low


def _line(x: Array, y: Array, sigma: Array) -> tuple[float, float]:
    """The weighted least-squares slope and its standard error."""
    weights = sigma**-2.0
    centred = x - np.average(x, weights=weights)
    spread = float(weights @ centred**2)
    return float(weights * centred @ (y - np.average(y, weights=weights))) / spread, spread**-0.5


def _from_windows(x: Array, y: Array, sigma: Array, scale: Array, span: int) -> tuple[Slope, bool]:
    """Fit the last window of `span` gaps, and extrapolate the change of slope from the windows before it.

    Also says whether that change stands clear of the noise.
    """
    ends = range(len(x) - 1, span - 1, -span)[:3]
    windows = [slice(end - span, end + 1) for end in ends]
    slopes, errors = zip(*(_line(x[w], y[w], sigma[w]) for w in windows), strict=True)
    bend, bend_error = slopes[0] - slopes[1], math.hypot(errors[0], errors[1])
    stride = abs(scale[-1] - scale[windows[1].start]) / 2
    # Each further window changes the slope by `ratio` times as much as the last.
    ratio = math.exp(-_USUAL_DECAY * stride)
    if len(slopes) == 3 and abs(bend) > _SIGMAS * bend_error:
        seen = math.sqrt(abs(bend) / max(abs(slopes[1] - slopes[2]), 1e-300))
        ratio = min(max(ratio, seen), math.exp(-_SLOWEST_DECAY * stride))
    ahead = bend * max(1.0, ratio / (1 - ratio))
    # The slope may also turn back, and a bend as large as the noise may lie hidden.
    margin = _SIGMAS * errors[0] + (abs(bend) + bend_error) / 2
    if len(slopes) == 3 and abs(earlier := slopes[1] - slopes[2]) > 2 * _SIGMAS * math.hypot(*errors[1:]):
        # A bend that stops or reverses abruptly may only be passing a turning point.
        expected = earlier * math.exp(-_FASTEST_DECAY * stride)
        margin += max(abs(expected) - bend * math.copysign(1, earlier), 0.0) / (1 - ratio)
    low, high = slopes[0] + min(ahead, 0.0) - margin, slopes[0] + max(ahead, 0.0) + margin
    return Slope(slopes[0], low, high, windows[0].start), abs(bend) > 2 * _SIGMAS * bend_error


def limiting_slope(x: ArrayLike, y: ArrayLike, sigma: ArrayLike, scale: ArrayLike | None = None) -> Slope:
    """The slope that y(x) tends to beyond its last point. `sigma` holds the standard errors of y.

    Corrections fade exponentially in `scale`, which is x unless given. Short windows follow a smooth curve
    closely and long ones average noise, so the narrowest interval that agrees with the last points is taken.
    """
    x, y = np.asarray(x, dtype=np.float64), np.asarray(y, dtype=np.float64)
    sigma = np.maximum(np.broadcast_to(np.asarray(sigma, dtype=np.float64), y.shape), 1e-9)
    scale = x if scale is None else np.asarray(scale, dtype=np.float64)
    if len(x) < LEAST_POINTS:
        raise ValueError(f"A slope and its bend need {LEAST_POINTS} points.")
    local, noise = np.diff(y) / np.diff(x), np.hypot(sigma[1:], sigma[:-1]) / np.abs(np.diff(x))
    fits = []
    for count in range(len(x), LEAST_POINTS - 1, -1):
        later, margin = local[count - 2 :], _SIGMAS * noise[count - 2 :]
        for span in range(1, (count - 1) // 2 + 1):
            fit, is_bent = _from_windows(x[:count], y[:count], sigma[:count], scale[:count], span)
            if ((fit.low - margin <= later) & (later <= fit.high + margin)).all():
                fits.append(fit)
            if is_bent and fits:  # a longer window would only smooth over what this one has seen
                break
        # Only points that are noisy, and much more so than the ones before them, may be set aside.
        if sigma[count - 1] < max(2 * sigma[count - 2], _PRECISE):
            break
    return min(fits, key=lambda fit: fit.width)


def _decay_of_bend(x: Array, slopes: Array, errors: Array, bend: float, noise: float, stride: float) -> float:
    """The power at which a bend that follows the last x fades: the usual one, unless another is seen."""
    if (last := len(x) - 1) == 0:
        return _USUAL_DECAY
    before, spacing = abs(slopes[last] - slopes[last - 1]), max(abs(x[last] - x[last - 1]), 1e-9)

    def seen(sigmas: float) -> float:
        earlier = max(before + sigmas * math.hypot(errors[last], errors[last - 1]), 1e-9) / spacing
        later = max(abs(bend) - sigmas * noise, 1e-9) / max(stride, 1e-9)
        return 2 * math.log(earlier / later) / (stride + spacing)

    return max(min(0.75 * seen(-2), 1.0), min(seen(2), _USUAL_DECAY), _SLOWEST_DECAY)


def limit_of_slopes(x: Array, slopes: Array, errors: Array) -> Slope:
    """The limit beyond the last x of slopes that were each measured at one point, with these errors.

    The last slopes are pooled as far as they agree. What is still to come is extrapolated from the nearest
    earlier slope that differs from them or, if none does, from the first.
    """
    errors, fits = np.maximum(errors, 1e-4), []
    for first in range(len(x) - 1, 0, -1):
        weights = errors[first:] ** -2.0
        value, place = (float(np.average(each[first:], weights=weights)) for each in (slopes, x))
        error = float(weights.sum() ** -0.5)
        if (np.abs(slopes[first:] - value) > _SIGMAS * errors[first:]).any():
            break
        noises = np.hypot(errors[:first], error)
        differing = np.flatnonzero(np.abs(value - slopes[:first]) > _SIGMAS * noises)
        earlier = int(differing[-1]) if len(differing) else 0
        bend, stride = value - slopes[earlier], abs(place - x[earlier])
        decay = (
            _decay_of_bend(x[: earlier + 1], slopes, errors, bend, noises[earlier], stride)
            if len(differing)
            else 1.0
        )
        gain = 1 / math.expm1(max(decay * stride, 1e-3))
        ahead, margin = gain * bend, _SIGMAS * error + min(gain, 1.0) * (noises[earlier] / 2 + abs(bend) / 4)
        # A bend that clears the noise will go on. `ahead` is a cautious guess at how far, so half is taken.
        limit = value + ahead / 2 if len(differing) else value
        fits.append(Slope(limit, value + min(ahead, 0.0) - margin, value + max(ahead, 0.0) + margin, first))
    return min(fits, key=lambda fit: fit.width)
