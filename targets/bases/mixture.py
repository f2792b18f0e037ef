"""Mixtures of Gaussians with diagonal covariances."""

import math
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, softmax

from samplerbench.core.arrays import Array
from samplerbench.core.target import Target
from samplerbench.targets.bases.table import TabulatedLaw


class Components(NamedTuple):
    weights: Array  # (component,)
    means: Array  # (component, dim)
    variances: Array  # (component, dim)


class _Energies(NamedTuple):
    """V = −log Σₖ exp(−Eₖ), where Eₖ = lowestₖ + ½ Σᵢ precisionsₖᵢ (xᵢ − meansₖᵢ)²."""

    lowest: Array
    means: Array
    precisions: Array

    @classmethod
    def of(cls, log_weights: Array, means: Array, variances: Array) -> "_Energies":
        return cls(np.log(variances).sum(axis=1) / 2 - log_weights, means, 1 / variances)

    def _terms(self, x: Array) -> tuple[Array, Array, Array]:
        """The least Eₖ, each exp(−Eₖ) relative to the largest, and each ∇Eₖ."""
        offsets = x[:, None] - self.means
        pulls = self.precisions * offsets
        energies = self.lowest + 0.5 * np.sum(pulls * offsets, axis=2)
        least = np.min(energies, axis=1, keepdims=True)
        return least[:, 0], np.exp(np.where(least == np.inf, 0.0, least - energies)), pulls

    def potential(self, x: Array) -> Array:
        least, shares, _ = self._terms(x)
        return least - np.log(np.sum(shares, axis=1))

    def gradient(self, x: Array) -> Array:
        _, shares, pulls = self._terms(x)
        return np.einsum("nk,nki->ni", shares * (1 / np.sum(shares, axis=1, keepdims=True)), pulls)


@lru_cache(maxsize=32)
def _tabulate(rows: tuple[tuple[float, float, float], ...]) -> TabulatedLaw:
    log_weights, means, variances = np.array(rows).T
    line = _Energies.of(log_weights, means[:, None], variances[:, None])
    narrowest = np.array([variances[means == mean].min() for mean in means])
    landmarks = means + np.outer(np.linspace(-8, 8, 129), np.sqrt(narrowest))
    return TabulatedLaw(lambda x: line.potential(x[:, None]), landmarks)


def mixture_table(log_weights: Array, means: Array, variances: Array) -> TabulatedLaw:
    """The table of a mixture of normals on the line."""
    return _tabulate(tuple(zip(log_weights.tolist(), means.tolist(), variances.tolist(), strict=True)))


class GaussianMixture(Target):
    """V(x) = −log Σ wₖ N(x; μₖ, Σₖ) − (d/2) log 2π.

    Where every Σₖ is I and the means have diameter D, ∇V(x) = x − E[μ | x] and ∇²V = I − Cov[μ | x], with
    0 ≤ Cov ≤ D²/4. So L = max(1, D²/4 − 1), and m = ½ holds from R = 2D. With unequal Σₖ the Hessian has
    no lower bound in general, and no constants are declared.
    """

    family = "multimodal"

    @property
    def components(self) -> Components:
        raise self.lacks("components")

    @cached_property
    def _energies(self) -> _Energies:
        weights, means, variances = self.components
        return _Energies.of(np.log(weights), means, variances)

    @property
    def numbers_per_point(self) -> float:
        return self._energies.means.size

    def potential(self, x: Array) -> Array:
        return self._energies.potential(x)

    def gradient(self, x: Array) -> Array:
        return self._energies.gradient(x)

    def hessian(self, x: Array) -> Array:
        """The mean of the components' precisions, less the covariance of their gradients, given x."""
        weights, means, variances = self.components
        offsets = x[:, None] - means
        slopes = offsets / variances
        shares = softmax(np.log(weights) - (offsets * slopes + np.log(variances)).sum(axis=2) / 2, axis=1)
        slopes -= shares[:, None] @ slopes
        covariance = (slopes * shares[:, :, None]).transpose(0, 2, 1) @ slopes
        hessian: Array = (shares @ (1 / variances))[:, :, None] * np.eye(self.dim) - covariance
        return hessian

    def compute_draws(self, n: int, rng: np.random.Generator) -> Array:
        weights, means, variances = self.components
        chosen = rng.choice(len(weights), n, p=weights)
        draws = rng.standard_normal((n, self.dim))
        draws *= np.sqrt(variances)[chosen]
        draws += means[chosen]
        return draws

    def quantiles(self, levels: Array) -> Array:
        weights, means, variances = self.components
        marginals, of_coordinate = np.unique(np.vstack([means, variances]), axis=1, return_inverse=True)
        tables = [mixture_table(np.log(weights), *marginal.reshape(2, -1)) for marginal in marginals.T]
        return np.column_stack([table.quantiles(levels) for table in tables])[:, of_coordinate]

    def mass_of_box(self, low: ArrayLike, high: ArrayLike) -> float:
        """The mass between these corners."""
        weights, means, variances = self.components
        below, above = (ndtr((np.asarray(corner) - means) / np.sqrt(variances)) for corner in (low, high))
        return float(weights @ (above - below).prod(axis=1))

    @cached_property
    def _diameter(self) -> float | None:
        """Of the means, if every covariance is the identity."""
        _, means, variances = self.components
        if (variances != 1).any():
            return None
        return max(float(np.linalg.norm(means - mean, axis=1).max()) for mean in means)

    @property
    def m(self) -> float | None:
        return None if self._diameter is None else 0.5

    @property
    def R(self) -> float | None:
        return None if self._diameter is None else 2 * self._diameter

    @property
    def L(self) -> float | None:
        return None if self._diameter is None else max(1.0, self._diameter**2 / 4 - 1)

    @property
    def curvature(self) -> float:
        # This bounds the Hessian from above. L is set by the concave ridges, which make no step unstable.
        return float(1 / self.components.variances.min())

    @property
    def log_normaliser(self) -> float:
        return self.dim * math.log(math.tau) / 2

    @cached_property
    def _minimisers(self) -> Array:
        """The lowest of the local minima that descent reaches from the means, and those that tie with it."""
        from scipy.optimize import minimize

        def value_and_gradient(x: Array) -> tuple[float, Array]:
            return self.potential(x[None])[0], self.gradient(x[None])[0]

        minima = [
            minimize(value_and_gradient, mean, jac=True, method="L-BFGS-B", tol=1e-15)
            for mean in self.components.means
        ]
        minima.sort(key=lambda found: found.fun)
        return np.array([found.x for found in minima if found.fun - minima[0].fun < 1e-13])

    @property
    def minimiser(self) -> Array:
        return np.asarray(self._minimisers[0])

    def nearest_minimiser(self, x: Array) -> Array:
        from scipy.spatial.distance import cdist

        return np.asarray(self._minimisers[cdist(x, self._minimisers).argmin(axis=1)])

    @property
    def mean(self) -> Array:
        return self.components.weights @ self.components.means

    @property
    def variance(self) -> Array:
        weights, means, variances = self.components
        variance: Array = weights @ (variances + (means - self.mean) ** 2)
        return variance
