"""Kernel Stein discrepancy with the inverse multiquadric kernel (Gorham and Mackey, 2017)."""

import math

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.component import Positive
from samplerbench.core.errors import Unsupported
from samplerbench.core.target import Target
from samplerbench.metrics.discrepancies.u_statistic import PairKernel, UStatistic, pair_products


class KSD(UStatistic):
    """Kernel Stein discrepancy, which needs the gradient alone. It is nearly blind to wrong mode weights.

    The kernel is (1 + |x − y|²)^(−1/2), with each coordinate in units of `bandwidth`. By default the unit is
    that coordinate's standard deviation: the target's where it is known, and otherwise the sample's.
    """

    name = "ksd"
    needs = frozenset({"gradient"})

    bandwidth: Positive | None = None

    def kernel(self, x: Array, target: Target, seed: int) -> PairKernel:
        gradient = target.gradient(x)
        if not (finite := np.isfinite(gradient).all(axis=1)).all():
            raise Unsupported(
                f"The gradient of {target.spec} is not finite at {np.sum(~finite):,} of {len(x):,} draws, "
                f"such as {np.array2string(x[finite.argmin()], threshold=6)}. Keep draws within the support."
            )
        units = self._units(x, target)
        points, scores = (x - np.median(x, axis=0)) / units, -gradient * units
        square_left, square_right = pair_products(points, points)
        drift_left, drift_right = pair_products(points, scores - np.median(scores, axis=0))

        def tile(rows: slice, columns: slice) -> Array:
            # With q = 1/(1 + |x − y|²), this is √q (⟨s, s′⟩ + q (⟨s − s′, x − y⟩ + dim − 3 + 3q)).
            q = 1 / (1 + (square_left[rows] @ square_right[columns].T).clip(0))
            total: Array = drift_left[rows] @ drift_right[columns].T
            total += 3 * q + (target.dim - 3)
            total *= q
            total += scores[rows] @ scores[columns].T
            total *= np.sqrt(q, out=q)
            return total

        return tile

    def method(self, target: Target) -> str:
        whose = "sample's" if _spread_of(target) is None else "target's"
        units = f"{self.bandwidth:g}" if self.bandwidth else f"the {whose} spread"
        return f"U-statistic, inverse multiquadric kernel in units of {units}"

    def _units(self, x: Array, target: Target) -> Array | float:
        if units := self.bandwidth:
            return units
        if (known := _spread_of(target)) is not None:
            return known
        spread = (x - x[0]).std(axis=0)
        return np.where(spread > 0, spread, 1.0)


def _spread_of(target: Target) -> Array | None:
    variance = target.variance
    return None if variance is None or not math.isfinite(variance.max()) else np.sqrt(variance)
