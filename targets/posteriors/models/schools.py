"""The hierarchical model of the eight schools.

yⱼ ~ N(θⱼ, σⱼ²), θⱼ ~ N(μ, τ²), μ ~ N(0, 5²) and τ ~ half-Cauchy(0, 5). V keeps every constant, so that the
normaliser is the evidence.
"""

import math

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.formats.model_data import ModelData
from samplerbench.targets.posteriors.model import PosteriorModel, numbered
from samplerbench.targets.posteriors.transforms import POSITIVE, REAL, non_centred

PRIOR_SCALE = 5.0  # of μ and of τ
_PRIOR = PRIOR_SCALE**-2


class Schools(PosteriorModel):
    """In the centred form, whose free coordinates are (θ, μ, log τ)."""

    effect = REAL

    def __init__(self, y: Array, sigma: Array) -> None:
        effects = numbered("theta", len(y), self.effect)
        super().__init__(effects | {"mu": REAL, "tau": POSITIVE}, np.append(y, sigma))
        self._y, self._weights = y, sigma**-2.0
        of_normals = (len(y) + 0.5) * math.log(math.tau) + np.log(sigma).sum()
        self._constant = of_normals + math.log(PRIOR_SCALE**2 * math.pi / 2)

    def _data_and_priors(self, theta: Array, mu: Array, tau: Array) -> Array:
        """All of V but the law of θ given μ and τ."""
        misfit = np.sum(self._weights * (theta - self._y) ** 2, axis=1)
        return self._constant + 0.5 * (misfit + _PRIOR * mu**2) + np.log1p(_PRIOR * tau**2)

    def potential(self, x: Array) -> Array:
        theta, mu, tau = x[:, :-2], x[:, -2], x[:, -1]
        spread = np.sum((theta - mu[:, None]) ** 2, axis=1) * tau**-2
        return self._data_and_priors(theta, mu, tau) + 0.5 * spread + len(self._y) * np.log(tau)

    def gradient(self, x: Array) -> Array:
        theta, mu, tau = x[:, :-2], x[:, -2], x[:, -1]
        spread = np.sum((theta - mu[:, None]) ** 2, axis=1) * tau**-2
        pull = (theta - mu[:, None]) * (tau**-2)[:, None]
        by_theta, by_mu = pull + self._weights * (theta - self._y), _PRIOR * mu - np.sum(pull, axis=1)
        by_tau = (len(self._y) - spread + 2 * _PRIOR / (tau**-2 + _PRIOR)) / tau
        return np.column_stack([by_theta, by_mu, by_tau])


class NonCentredSchools(Schools):
    """In (η, μ, log τ), where θ = μ + τη. V is written in those, since at a tiny τ, θ loses η."""

    effect = non_centred("mu", "tau")

    def free_potential(self, z: Array) -> Array:
        eta, mu, tau = z[:, :-2], z[:, -2], np.exp(z[:, -1])
        theta = mu[:, None] + tau[:, None] * eta
        return self._data_and_priors(theta, mu, tau) + 0.5 * np.sum(eta**2, axis=1) - z[:, -1]

    def free_gradient(self, z: Array) -> Array:
        eta, mu, tau = z[:, :-2], z[:, -2], np.exp(z[:, -1])
        pull = self._weights * (mu[:, None] + tau[:, None] * eta - self._y)
        by_log_tau = 1 - 2 / (1 + _PRIOR * tau**2) + tau * np.sum(pull * eta, axis=1)
        return np.column_stack([eta + tau[:, None] * pull, _PRIOR * mu + np.sum(pull, axis=1), by_log_tau])


def schools_from(data: ModelData) -> PosteriorModel:
    count = data.count("J")
    return NonCentredSchools(data.array("y", count), data.array("sigma", count, positive=True))
