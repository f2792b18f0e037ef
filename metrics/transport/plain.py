"""The exact distance between the sample and as many draws from the target, as most papers report it."""

import math
from typing import ClassVar

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.metric import Estimate, Sample
from samplerbench.core.target import Target
from samplerbench.metrics.estimation.calibrated import Z95, Calibrated, RawStatistic
from samplerbench.metrics.estimation.floors import Floor, spread
from samplerbench.metrics.estimation.reference import comparison_draws
from samplerbench.metrics.transport.exact import wasserstein


class W2Plain(Calibrated):
    """Exact W2 to as many draws from the target, through POT. Its floor is high beyond two dimensions."""

    name = "w2-plain"
    order: ClassVar[int] = 2
    floor_samples = 19
    reads_density = False

    def most_points(self, dim: int) -> int:
        return 5000

    def readings(self, points: Array, target: Target, seed: int) -> dict[str, RawStatistic]:
        others = comparison_draws(target, len(points), seed)

        def error() -> float:
            # A shift sways the distance by the spread along it, at most that along the widest direction.
            widths = [np.linalg.norm(each - each.mean(axis=0), 2) / len(each) for each in (points, others)]
            return math.hypot(*widths)

        return {"plain": RawStatistic(wasserstein(points, others, p=self.order), error)}

    def on_exact_draws(self, target: Target, size: int, seed: int) -> Array:
        return self.noise(target, size, seed).raw[:, 0]

    def estimate_value(self, sample: Sample, target: Target, seed: int) -> float:
        return self.readings(sample.points, target, seed)["plain"].raw

    def estimate(self, sample: Sample, target: Target, seed: int) -> Estimate:
        exact = self.on_exact_draws(target, len(sample.points), seed)
        reading = self.readings(sample.points, target, seed)["plain"]
        margin = Z95 * math.hypot(reading.error(), spread(exact))
        # By the triangle inequality, the noise adds about a floor at most.
        low = max(reading.raw - Floor.of(exact).level - margin, 0)
        note = "upper bound: the distance between two samples, which includes the floor"
        return Estimate(reading.raw, low, reading.raw + margin, "exact transport", note)


class W1Plain(W2Plain):
    """Exact W1 to as many draws from the target, through POT. Its floor is high beyond two dimensions."""

    name = "w1-plain"
    order = 1
