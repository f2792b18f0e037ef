"""y ~ θ·N(μ₁, σ₁²) + (1 − θ)·N(μ₂, σ₂²) with μ₁ < μ₂. Each μ and σ is N(0, 2²), and θ ~ Beta(5, 5)."""

import numpy as np
from scipy.special import expit

from samplerbench.core.arrays import Array
from samplerbench.formats.model_data import ModelData
from samplerbench.targets.posteriors.model import PosteriorModel
from samplerbench.targets.posteriors.transforms import FRACTION, POSITIVE, REAL, above

_PRIOR = 1 / 2**2
_PRIOR_COUNT = 4.0  # Beta(5, 5) is worth this many data in each component


class NormalMixture(PosteriorModel):
    def __init__(self, y: Array) -> None:
        means = {"mu[1]": REAL, "mu[2]": above("mu[1]")}
        super().__init__(means | {"sigma[1]": POSITIVE, "sigma[2]": POSITIVE, "theta": FRACTION}, y)

    def _component(self, x: Array, k: int) -> tuple[Array, Array]:
        """Each datum's standard score in component k, and the log of the weighted density there."""
        mu, sigma, weight = x[:, k, None], x[:, 2 + k, None], 1 - x[:, 4:] if k else x[:, 4:]
        score = (self.data - mu) * (1 / sigma)
        return score, np.log(weight / sigma) - 0.5 * score**2

    def potential(self, x: Array) -> Array:
        (_, first), (_, second), theta = self._component(x, 0), self._component(x, 1), x[:, 4]
        prior = 0.5 * _PRIOR * np.sum(x[:, :4] ** 2, axis=1) - _PRIOR_COUNT * np.log(theta * (1 - theta))
        return prior - np.sum(np.logaddexp(first, second), axis=1)

    def gradient(self, x: Array) -> Array:
        (first_score, first), (second_score, second) = self._component(x, 0), self._component(x, 1)
        first_share = expit(first - second)
        gradient, counts = _PRIOR * x, []
        for k, (share, score) in enumerate([(first_share, first_score), (1 - first_share, second_score)]):
            counts.append(np.sum(share, axis=1))
            gradient[:, k] -= np.sum(share * score, axis=1) / x[:, 2 + k]
            gradient[:, 2 + k] += (counts[k] - np.sum(share * score**2, axis=1)) / x[:, 2 + k]
        gradient[:, 4] = (counts[1] + _PRIOR_COUNT) / (1 - x[:, 4]) - (counts[0] + _PRIOR_COUNT) / x[:, 4]
        return gradient


def normal_mixture_from(data: ModelData) -> PosteriorModel:
    return NormalMixture(data.array("y", data.count("N")))
