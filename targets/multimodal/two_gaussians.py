from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.special import ndtr

from samplerbench.core.arrays import Array, Indices
from samplerbench.core.bias_coordinate import BiasCoordinate
from samplerbench.core.component import Probability
from samplerbench.core.target import Factor, NormalLaw
from samplerbench.targets.bases.mixture import Components, GaussianMixture
from samplerbench.targets.bases.padding import padded_factors


class TwoGaussians(GaussianMixture):
    """Two unit Gaussians of unequal weight, `separation` apart along the first coordinate.

    π = w N(−s e₁/2, I) + (1 − w) N(s e₁/2, I), where w is `weight` and s is `separation`.
    The regions of the modes are x₁ ≤ 0 and x₁ > 0.
    """

    name = "two-gaussians"

    separation: Annotated[float, Field(gt=0, le=1e6)] = 8.0
    weight: Probability = 0.8

    @cached_property
    def components(self) -> Components:
        means = np.zeros((2, self.dim))
        means[:, 0] = -self.separation / 2, self.separation / 2
        return Components(np.array([self.weight, 1 - self.weight]), means, np.ones_like(means))

    def mode_of(self, x: Array) -> Indices:
        return (self.as_points(x)[:, 0] > 0).astype(np.int64)

    @property
    def mode_weights(self) -> Array:
        weights, strayed = self.components.weights, float(ndtr(-self.separation / 2))
        return (1 - strayed) * weights + strayed * weights[::-1]

    @property
    def factors(self) -> tuple[Factor, ...]:
        return padded_factors(self, 1.0)

    @property
    def bias_coordinate(self) -> BiasCoordinate:
        return BiasCoordinate.first_axis(self.dim, -self.separation / 2 - 1, self.separation / 2 + 1)

    @property
    def start(self) -> NormalLaw:
        """The lighter component."""
        mean = self.components.means[int(self.weight >= 0.5)]
        return NormalLaw(float(mean[0]) if self.dim == 1 else mean.copy(), 1.0)
