"""Squared distances between two samples whose bias falls as 1/n, and so can be extrapolated away."""

import math
from collections.abc import Callable

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.metric import Estimate, Metric, Sample
from samplerbench.core.target import Target
from samplerbench.metrics.estimation.floors import kept_for, spread
from samplerbench.metrics.estimation.pairing import paired_draws
from samplerbench.metrics.estimation.reference import exact_samples
from samplerbench.metrics.estimation.squares import root_interval, widened

Square = Callable[[Array, Array], float]

_GROUPS = 16
_FLOOR_POINTS = 2**17  # small samples can afford a steadier floor
_MOST_FLOOR_SAMPLES = 199


class Extrapolated(Metric):
    """Half the points have twice the bias, and the little that this leaves is measured on exact draws.

    The error comes from a jackknife over groups of points.
    """

    needs = frozenset({"draws"})

    def square(self, target: Target, seed: int) -> Square:
        """The raw squared distance between points of the sample and as many draws from the target."""
        raise NotImplementedError

    def describe(self, target: Target) -> tuple[str, str]:
        """The method and the note."""
        raise NotImplementedError

    def other_error(self, x: Array, y: Array, seed: int) -> float:
        """A standard error of the square that does not come from the points."""
        return 0.0

    def estimate(self, sample: Sample, target: Target, seed: int) -> Estimate:
        x, square = sample.points, self.square(target, seed)
        y, group = paired_draws(x, target, seed), np.arange(len(x)) % _GROUPS
        without = np.array([square(x[group != k], y[group != k]) for k in range(_GROUPS)])
        jackknife = widened(spread(without) * (_GROUPS - 1) / math.sqrt(_GROUPS), _GROUPS)
        error = math.hypot(jackknife, self.other_error(x, y, seed))
        exact = self._on_exact_draws(target, len(x), seed)
        debiased = _extrapolated(square, x, y) - float(exact.mean())
        return Estimate(*root_interval(debiased, error, spread(exact)), *self.describe(target))

    def floor_values(self, sample: Sample, target: Target, size: int, seed: int) -> Array:
        exact = self._on_exact_draws(target, size, seed)
        return np.asarray(np.sqrt((exact - exact.mean()).clip(0)))

    def _on_exact_draws(self, target: Target, size: int, seed: int) -> Array:
        def measure() -> Array:
            square = self.square(target, seed)
            count = min(max(_FLOOR_POINTS // size, self.floor_samples), _MOST_FLOOR_SAMPLES)
            cases = exact_samples(target, size, count, seed)
            return np.array([_extrapolated(square, x, paired_draws(x, own, seed)) for x, own in cases])

        return kept_for(target, (self.spec, size, seed), measure)


def _extrapolated(square: Square, x: Array, y: Array) -> float:
    half = len(x) // 2
    return 2 * square(x, y) - (square(x[:half], y[:half]) + square(x[half:], y[half:])) / 2
