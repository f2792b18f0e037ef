"""The diffusion on a Gaussian target, in closed form."""

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.normal_law import GaussianForm
from samplerbench.laws.interface import EPSILON, Distance, Evolution
from samplerbench.laws.normal import NormalPair, dense_distance, normal_density


class OrnsteinUhlenbeck(Evolution):
    def __init__(self, form: GaussianForm, mean: Array, variance: Array) -> None:
        self._precisions, self._variance, rotation = form.precisions, variance, form.rotation
        # All else is in the axes of the target's covariance.
        self._shift = mean - form.mean if rotation is None else (mean - form.mean) @ rotation
        self._covariance = None
        if rotation is not None and np.ptp(variance) > 0:
            self._covariance = rotation.T * variance @ rotation
        self.is_product = len(mean) > 1 and rotation is None
        self.method = "Ornstein–Uhlenbeck, product" if self.is_product else "Ornstein–Uhlenbeck"
        self._centre = form.mean

    def _moments(self, time: float) -> tuple[Array, Array]:
        """What is left of the start, and the variance that the noise has added."""
        rates = self._precisions
        return np.exp(-rates * time), -np.expm1(-2 * rates * time) / rates

    def distance(self, metric: str, time: float) -> Distance:
        left, added = self._moments(time)
        shift = left * self._shift
        if self._covariance is None:
            rounding = np.full(len(left), 2 * EPSILON)
            variance = left**2 * self._variance + added
            return NormalPair(shift, variance, 1 / self._precisions, rounding).distance(metric)
        covariance = np.outer(left, left) * self._covariance + np.diag(added)
        axes = GaussianForm(np.zeros_like(left), self._precisions, None)
        return dense_distance(metric, shift, covariance, axes, 16 * EPSILON)

    def density(self, x: Array, time: float) -> Array:
        left, added = self._moments(time)
        return normal_density(
            x, (self._centre + left * self._shift)[0], (left**2 * self._variance + added)[0]
        )

    def relaxation(self) -> float:
        return float(1 / self._precisions.min())
