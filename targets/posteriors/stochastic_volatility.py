import math
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.special import expit, log_expit

from samplerbench.core.arrays import Array
from samplerbench.core.component import Seed
from samplerbench.targets.bases.referenced import Referenced
from samplerbench.targets.posteriors.model import PosteriorModel, numbered
from samplerbench.targets.posteriors.posterior import Posterior
from samplerbench.targets.posteriors.transforms import FRACTION, POSITIVE, REAL

_BETA = 20.0, 1.5  # the prior of φ
_SHAPE, _SCALE = 2.5, 0.025  # the prior of σ²
_TRUE_PHI, _TRUE_SIGMA = 0.95, 0.25


def _autoregression(phi: Array, shocks: Array, backwards: bool = False) -> Array:
    """xₜ = φxₜ₋₁ + shockₜ along each row. Each round doubles the number of shocks that a sum holds."""
    x, lag = shocks, 1
    while lag < x.shape[1]:
        if backwards:
            x = np.hstack([x[:, :-lag] + phi * x[:, lag:], x[:, -lag:]])
        else:
            x = np.hstack([x[:, :lag], x[:, lag:] + phi * x[:, :-lag]])
        phi, lag = phi * phi, 2 * lag
    return x


class _Returns(PosteriorModel):
    """The free coordinates are the mean of h, logit φ, log σ and the standardised innovations.

    Given the path itself, or (h − μ)/σ, the three parameters could hardly move. The data fix the mean of h
    and not μ, which would make a funnel with the first innovation as φ nears 1.
    """

    def __init__(self, returns: Array) -> None:
        path = numbered("h", len(returns))
        super().__init__({"mu": REAL, "phi": FRACTION, "sigma": POSITIVE} | path, returns)
        self._squares, self._power = returns**2, len(returns) + 2 * _SHAPE + 1

    def _shocks(self, x: Array) -> tuple[Array, Array, Array]:
        """(h − μ)/σ, its innovations from the second day on, and their sum of squares with the first's."""
        phi, path = x[:, 1], (x[:, 3:] - x[:, :1]) * (1 / x[:, 2:3])
        shocks = path[:, 1:] - phi[:, None] * path[:, :-1]
        return path, shocks, (1 - phi**2) * path[:, 0] ** 2 + np.sum(shocks**2, axis=1)

    def potential(self, x: Array) -> Array:
        (mu, phi, sigma), h = x[:, :3].T, x[:, 3:]
        of_phi = (1 - _BETA[0]) * np.log(phi) + (0.5 - _BETA[1]) * np.log1p(-phi) - 0.5 * np.log1p(phi)
        of_sigma = self._power * np.log(sigma) + _SCALE * sigma**-2
        misfit = np.sum(h + self._squares * np.exp(-h), axis=1)
        return of_phi + of_sigma + 0.5 * (mu**2 + self._shocks(x)[2] + misfit)

    def gradient(self, x: Array) -> Array:
        (mu, phi, sigma), h = x[:, :3].T, x[:, 3:]
        path, shocks, squares = self._shocks(x)
        from_past = np.column_stack([(1 - phi**2) * path[:, 0], shocks])
        from_future = phi[:, None] * np.column_stack([shocks, np.zeros_like(phi)])
        pull = (from_past - from_future) * (1 / x[:, 2:3])
        by_phi = (1 - _BETA[0]) / phi - (0.5 - _BETA[1]) / (1 - phi) - 0.5 / (1 + phi)
        by_phi = by_phi - phi * path[:, 0] ** 2 - np.sum(shocks * path[:, :-1], axis=1)
        by_sigma = (self._power - 2 * _SCALE * sigma**-2 - squares) / sigma
        by_h = pull + 0.5 * (1 - self._squares * np.exp(-h))
        return np.column_stack([mu - np.sum(pull, axis=1), by_phi, by_sigma, by_h])

    def to_free(self, x: Array) -> Array:
        z, phi = super().to_free(x), x[..., 1:2]
        sigma = np.where(x[..., 2:3] > 0, x[..., 2:3], 1.0)  # so that only σ is at fault if it is not
        with np.errstate(all="ignore"):
            path = (x[..., 3:] - x[..., :1]) / sigma
            z[..., 0] = np.mean(x[..., 3:], axis=-1)
            z[..., 3:4] = np.sqrt(1 - phi**2) * path[..., :1]
            z[..., 4:] = path[..., 1:] - phi * path[..., :-1]
        return z

    def _path(self, z: Array) -> tuple[Array, Array, Array]:
        """μ as a column, h − μ, and the factor by which the first day's shock is wider than the others."""
        phi, sigma = expit(z[:, 1:2]), np.exp(z[:, 2:3])
        widening = 1 / np.sqrt(expit(-z[:, 1:2]) * (1 + phi))
        offsets = _autoregression(phi, sigma * np.hstack([widening * z[:, 3:4], z[:, 4:]]))
        return z[:, :1] - np.mean(offsets, axis=1, keepdims=True), offsets, widening

    def to_natural(self, z: Array) -> Array:
        rows = z.reshape(-1, self.free_dim)
        with np.errstate(all="ignore"):
            mu, offsets, _ = self._path(rows)
            return np.hstack([mu, expit(rows[:, 1:2]), np.exp(rows[:, 2:3]), mu + offsets]).reshape(z.shape)

    def free_potential(self, z: Array) -> Array:
        (mu, offsets, _), logit, log_sigma = self._path(z), z[:, 1], z[:, 2]
        of_phi = -_BETA[0] * log_expit(logit) - _BETA[1] * log_expit(-logit)
        of_sigma = 2 * _SHAPE * log_sigma + _SCALE * np.exp(-2 * log_sigma)
        h = mu + offsets
        squares = mu[:, 0] ** 2 + np.sum(z[:, 3:] ** 2 + h + self._squares * np.exp(-h), axis=1)
        return of_phi + of_sigma + 0.5 * squares

    def free_gradient(self, z: Array) -> Array:
        (mu, offsets, widening), phi, sigma = self._path(z), expit(z[:, 1:2]), np.exp(z[:, 2:3])
        by_h = 0.5 * (1 - self._squares * np.exp(-(mu + offsets)))
        by_level = mu + np.sum(by_h, axis=1, keepdims=True)
        by_offset = by_h - by_level * (1 / len(self._squares))
        by_shock = _autoregression(phi, by_offset, backwards=True)
        by_phi = np.sum(by_shock[:, 1:] * offsets[:, :-1], axis=1, keepdims=True)
        by_widening = by_shock[:, :1] * offsets[:, :1] * phi**2 / (1 + phi)
        by_logit = (1 - phi) * (phi * by_phi - _BETA[0]) + _BETA[1] * phi + by_widening
        by_log_sigma = 2 * _SHAPE - 2 * _SCALE / sigma**2 + np.sum(by_offset * offsets, axis=1, keepdims=True)
        by_innovation = z[:, 3:] + sigma * np.hstack([widening * by_shock[:, :1], by_shock[:, 1:]])
        return np.hstack([by_level, by_logit, by_log_sigma, by_innovation])


class StochasticVolatility(Referenced, Posterior):
    """Daily returns whose log variance follows an autoregression, on seeded returns.

    yₜ ~ N(0, exp hₜ), and h is stationary with hₜ ~ N(μ + φ(hₜ₋₁ − μ), σ²). The priors are μ ~ N(0, 1),
    φ ~ Beta(20, 1.5) and σ² ~ inverse gamma(2.5, 0.025). Chains move in the innovations. The
    returns come from μ = 0, φ = 0.95 and σ = 0.25.
    """

    name = "stochastic-volatility"

    days: Annotated[int, Field(ge=3, le=100_000)] = 100
    seed: Seed = 0

    @cached_property
    def model(self) -> PosteriorModel:
        rng = np.random.default_rng(self.seed)
        h = _TRUE_SIGMA * rng.standard_normal(self.days)
        h[0] /= math.sqrt(1 - _TRUE_PHI**2)
        for day in range(1, self.days):
            h[day] += _TRUE_PHI * h[day - 1]
        return _Returns(rng.normal(0, np.exp(h / 2)))
