import math
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from samplerbench.core.arrays import Array
from samplerbench.targets.bases.table import TabulatedLaw
from samplerbench.targets.posteriors.model import PosteriorModel
from samplerbench.targets.posteriors.models.schools import PRIOR_SCALE, NonCentredSchools, Schools
from samplerbench.targets.posteriors.posterior import Posterior

# The estimated effects of coaching on test scores, and their standard errors (Rubin, 1981).
_EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
_ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
# In log τ the density is smooth, and negligible outside this range: the trapezoid rule is exact to 10⁻¹⁵.
_LOG_TAUS = np.linspace(-40, 12, 521)


class _GivenTau(NamedTuple):
    """Each is a column for each τ. Given μ too, θ ~ N(pooling·μ + (1 − pooling)·y, pooling·τ²)."""

    potential: Array  # −log p(log τ, y)
    mean: Array  # of μ
    variance: Array
    pooling: Array  # (τ, school)


def _given(log_tau: Array) -> _GivenTau:
    """With θ integrated out, yⱼ ~ N(μ, σⱼ² + τ²), and the prior of μ is conjugate."""
    square = np.exp(2 * log_tau[:, None])
    weights = 1 / (_ERRORS**2 + square)
    variance = 1 / (weights.sum(axis=1, keepdims=True) + PRIOR_SCALE**-2)
    mean = variance * (weights @ _EFFECTS[:, None])
    misfit = (weights * _EFFECTS**2 - np.log(weights / math.tau)).sum(
        axis=1, keepdims=True
    ) - mean**2 / variance
    prior = np.log1p(square / PRIOR_SCALE**2) + math.log(PRIOR_SCALE * math.pi / 2) - log_tau[:, None]
    potential = prior + (misfit - np.log(variance / PRIOR_SCALE**2)) / 2
    return _GivenTau(potential, mean, variance, weights * _ERRORS**2)


@cache
def _log_tau() -> TabulatedLaw:
    return TabulatedLaw(lambda log_tau: _given(log_tau).potential[:, 0], _LOG_TAUS)


@cache
def _moments() -> tuple[Array, Array]:
    (potential, mean, variance, pooling), tau = _given(_LOG_TAUS), np.exp(_LOG_TAUS[:, None])
    means = np.hstack([pooling * mean + (1 - pooling) * _EFFECTS, mean, tau])
    variances = np.hstack([pooling * tau**2 + pooling**2 * variance, variance, 0 * tau])
    weights = softmax(-potential[:, 0])
    return weights @ means, weights @ (variances + (means - weights @ means) ** 2)


class EightSchools(Posterior):
    """The eight schools of Rubin (1981), a hierarchical model whose ground truth is exact.

    The parameters are θ₁ … θ₈, μ and τ. Chains move in ((θ − μ)/τ, μ, log τ), or if `centred` in
    (θ, μ, log τ), which is a funnel. Given τ the posterior is normal, so one quadrature gives all its facts.
    """

    name = "eight-schools"

    centred: bool = False

    @cached_property
    def model(self) -> PosteriorModel:
        return (Schools if self.centred else NonCentredSchools)(_EFFECTS, _ERRORS)

    def compute_draws(self, n: int, rng: np.random.Generator) -> Array:
        log_tau = _log_tau().draw((n,), rng)
        (_, mean, variance, pooling), tau = _given(log_tau), np.exp(log_tau[:, None])
        mu = rng.normal(mean, np.sqrt(variance))
        return np.hstack(
            [rng.normal(pooling * mu + (1 - pooling) * _EFFECTS, tau * np.sqrt(pooling)), mu, tau]
        )

    @property
    def log_normaliser(self) -> float:
        return _log_tau().log_normaliser

    @property
    def mean(self) -> Array:
        return _moments()[0].copy()

    @property
    def variance(self) -> Array:
        return _moments()[1].copy()
