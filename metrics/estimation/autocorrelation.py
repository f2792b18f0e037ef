"""How far apart the draws of a chain must be to count as independent."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import fft

from samplerbench.core.arrays import Array
from samplerbench.metrics.diagnostics.ess import series_ess

_SIGNIFICANT = 4.5  # standard errors: independent draws pass in thousands of features at once
_NUMBERS_AT_ONCE = 2**21
_SHORTEST_FOR_ESS = 16
_ROWS_SEARCHED = 2**16


def _features(draws: Array) -> Iterator[Array]:
    """Bounded measures of each coordinate's position and spread, standardised, a few at a time."""
    step = max(1, _NUMBERS_AT_ONCE // draws[..., 0].size)
    for first in range(0, draws.shape[2], step):
        centred = draws[..., first : first + step] - np.median(draws[..., first : first + step], axis=(0, 1))
        scale = np.abs(centred).mean(axis=(0, 1))
        position = np.tanh(centred / np.where(scale > 0, 3 * scale, 1))
        features = np.concatenate([position, position**2], axis=2)
        spread = features.std(axis=(0, 1))
        if (moving := spread > 1e-12).any():
            yield (features - features.mean(axis=(0, 1)))[..., moving] / spread[moving]


def autocorrelation_time(draws: Array) -> float:
    """Draws for each independent one in the slowest coordinate; exactly 1 where no dependence shows."""
    chains, length = draws.shape[:2]
    if length == 1:
        return 1.0
    pairs = chains * (length - 1)
    correlations, times = [], [1.0]
    for features in _features(draws):
        correlations.append((features[:, 1:] * features[:, :-1]).mean(axis=(0, 1)).max())
        if length >= _SHORTEST_FOR_ESS:
            times.append(chains * length / np.fmax(series_ess(features), 1).min())
    if not correlations:  # nothing ever moves
        return float(length)
    # The estimate of the time is noisy, and its largest value over many coordinates more so.
    if max(correlations) < _SIGNIFICANT / math.sqrt(pairs) and max(times) < 1.5 + 60 / math.sqrt(pairs):
        return 1.0
    return float(max(*times, 1.01) if length >= _SHORTEST_FOR_ESS else length)


def interleaved_chains(points: Array) -> int:
    """How many chains these rows cycle through, as when emcee flattens its walkers; 1 if they do not."""
    rows = points[None, -_ROWS_SEARCHED:, :16]
    n = rows.shape[1]
    features = next(_features(rows), None)
    if features is None:
        return 1
    size = fft.next_fast_len(2 * n, real=True)
    power = (np.abs(fft.rfft(features[0], size, axis=0)) ** 2).mean(axis=1)
    correlation = fft.irfft(power, size)[1 : n // 2 + 1] / n
    lag = int(correlation.argmax()) + 1
    stands_out = correlation[lag - 1] > max(correlation[0], 0) + 1.5 * _SIGNIFICANT / math.sqrt(n)
    return lag if stands_out else 1
