"""GARCH(1, 1): yₜ ~ N(μ, vₜ), with v₁ given and vₜ = α₀ + α₁(yₜ₋₁ − μ)² + β₁vₜ₋₁.

The prior is flat on α₀ > 0, 0 < α₁ < 1 and 0 < β₁ < 1 − α₁.
"""

import math
from typing import Any

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.formats.model_data import ModelData
from samplerbench.targets.posteriors.model import PosteriorModel
from samplerbench.targets.posteriors.transforms import FRACTION, POSITIVE, REAL, below_complement
from samplerbench.tracing.indexing import take
from samplerbench.tracing.loops import repeat


class Garch(PosteriorModel):
    def __init__(self, y: Array, first_variance: float) -> None:
        weights = {"alpha0": POSITIVE, "alpha1": FRACTION, "beta1": below_complement("alpha1")}
        super().__init__({"mu": REAL} | weights, np.append(first_variance, y))
        self._y, self._first_variance = y, first_variance

    @property
    def numbers_per_point(self) -> float:
        return math.inf  # NumPy is slow over the loop even at one point

    def potential(self, x: Array) -> Array:
        mu, alpha0, alpha1, beta1 = x.T

        def observe(t: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
            (total, variance), error = state, take(self._y, t) - mu
            total = total + 0.5 * (np.log(variance) + error**2 / variance)
            return total, alpha0 + alpha1 * error**2 + beta1 * variance

        return repeat(len(self._y), observe, (np.zeros_like(mu), np.full_like(mu, self._first_variance)))[0]

    def gradient(self, x: Array) -> Array:
        """The slopes of vₜ in the four parameters are carried forwards with it."""
        mu, alpha0, alpha1, beta1 = x.T

        def observe(t: int, state: tuple[Any, Any, Array]) -> tuple[Any, Any, Array]:
            (totals, slopes, variance), error = state, take(self._y, t) - mu
            precision = 1 / variance
            by_variance = 0.5 * precision * (1 - error**2 * precision)
            by_mu, *others = (
                total + by_variance * slope for total, slope in zip(totals, slopes, strict=True)
            )
            direct = -2 * alpha1 * error, 1.0, error**2, variance
            return (
                (by_mu - error * precision, *others),
                tuple(own + beta1 * slope for own, slope in zip(direct, slopes, strict=True)),
                alpha0 + alpha1 * error**2 + beta1 * variance,
            )

        zeros, first = (np.zeros_like(mu),) * 4, np.full_like(mu, self._first_variance)
        return np.column_stack(repeat(len(self._y), observe, (zeros, zeros, first))[0])


def garch_from(data: ModelData) -> PosteriorModel:
    first_variance = data.array("sigma1", positive=True).item() ** 2
    return Garch(data.array("y", data.count("T")), first_variance)
