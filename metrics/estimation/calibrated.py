"""Estimators that measure their own bias on exact draws of the same size, and take it off."""

import math
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.metric import Estimate, Metric, Sample
from samplerbench.core.target import Target
from samplerbench.metrics.estimation.floors import kept_for, spread
from samplerbench.metrics.estimation.reference import exact_samples

Z95 = 1.96


class Reading(NamedTuple):
    """A raw statistic, on a scale on which sampling noise adds to it: for a distance, its square."""

    raw: float
    error: Callable[[], float]  # its standard error, which is worked out only for the reading that is used
    # The noise may add to the root rather than to the square, as in an L¹ norm. `low` allows for that.
    rough: bool = False


class Calibrated(Metric):
    """A subclass gives readings that are each at most the true distance, but for noise.

    Each is reduced by its mean on exact draws, and the one that is most surely large is the estimate.
    """

    needs = frozenset({"draws"})
    caution: ClassVar[float] = 1.0  # standard deviations by which a noisy reading must lead to be chosen

    def readings(self, points: Array, target: Target, seed: int) -> dict[str, Reading]:
        """The same names in the same order for all samples of one size."""
        raise NotImplementedError

    def distance(self, statistic: float) -> float:
        """From the scale of the readings to that of the metric."""
        return math.sqrt(max(statistic, 0))

    def describe(self, target: Target, chosen: str) -> tuple[str, str]:
        """The method, which never depends on the sample, and the note."""
        raise NotImplementedError

    def most_points(self, dim: int) -> int:
        return min(2**18, max(2**9, 2**21 // dim))

    def noise(self, target: Target, size: int, seed: int) -> Array:
        """The raw readings of exact samples, as (sample, reading)."""

        def measure() -> Array:
            samples = exact_samples(target, size, self.floor_samples, seed)
            raw = np.array([[each.raw for each in self.readings(*case, seed).values()] for case in samples])
            if not np.isfinite(raw).all():
                raise Unsupported(
                    f"{self.spec} is not finite on the target's own draws: they repeat, lie in a subspace or "
                    "have an infinite potential. Leave out columns that others determine, or use w2."
                )
            return raw

        return kept_for(target, (type(self), self.spec, size, seed), measure)

    def _choose(self, raw: Array, noise: Array) -> int:
        spreads = np.array([spread(column) for column in noise.T])
        return int(np.argmax(raw - noise.mean(axis=0) - self.caution * spreads))

    def on_exact_draws(self, target: Target, size: int, seed: int) -> Array:
        """The estimate for each exact sample, calibrated on the others."""
        noise, values = self.noise(target, size, seed), []
        for k, raw in enumerate(noise):
            others = np.delete(noise, k, axis=0)
            chosen = self._choose(raw, others)
            values.append(self.distance(raw[chosen] - others[:, chosen].mean()))
        return np.array(values)

    def estimate(self, sample: Sample, target: Target, seed: int) -> Estimate:
        noise = self.noise(target, len(sample.points), seed)
        readings = self.readings(sample.points, target, seed)
        chosen = self._choose(np.array([each.raw for each in readings.values()]), noise)
        name, reading = list(readings.items())[chosen]
        bias, error = float(noise[:, chosen].mean()), reading.error()
        centre, margin = reading.raw - bias, Z95 * math.hypot(error, spread(noise[:, chosen]))
        low = centre - margin
        if reading.rough and low > 0:
            root = math.sqrt(reading.raw)
            low = min(low, max(root - math.sqrt(bias) - Z95 * error / (2 * root), 0) ** 2)
        value, low, high = (self.distance(each) for each in (centre, low, max(centre, 0) + margin))
        return Estimate(value, low, high, *self.describe(target, name))
