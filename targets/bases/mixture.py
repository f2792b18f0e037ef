"""Mixtures of Gaussians with diagonal covariances."""

import math
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, softmax

from samplerbench.core.arrays import Array
from samplerbench.core.compiled import compiled, inlined
from samplerbench.core.numerics import exp_negative, log
from samplerbench.core.oracle import Query, TargetKernel
from samplerbench.core.simd import each
from samplerbench.core.sums import add_up
from samplerbench.core.target import CompiledTarget
from samplerbench.targets.bases.table import Table


class Components(NamedTuple):
    weights: Array  # (component,)
    means: Array  # (component, dim)
    variances: Array  # (component, dim)


@inlined
def _energy(energy: Array, component: Array, x: Array) -> None:
    means, precisions = component[1:], component[1 + len(x) :]
    energy[:] = component[0]
    add_up(energy, len(x), lambda i, c: 0.5 * precisions[i] * (x[i, c] - means[i]) * (x[i, c] - means[i]))


@compiled
def _kernel(parameters: Array, query: Query) -> None:
    """A component has its energy at its mean, then its means, then its precisions."""
    x, gradient, active, dim = query.x, query.gradient, query.active, query.x.shape[0]
    stride = 2 * dim + 1
    count = len(parameters) // stride
    # A row for each component, first its energy and then its share; two more for the lowest and the total.
    work = np.empty((count + 2, active))
    lowest, total = work[count], work[count + 1]
    for c in each(active):
        lowest[c], total[c] = math.inf, 0.0

    for k in range(count):
        _energy(work[k], parameters[k * stride :], x)
        for c in each(active):
            lowest[c] = work[k, c] if work[k, c] < lowest[c] else lowest[c]
    for k in range(count):
        for c in each(active):
            # Equal energies may both be infinite.
            work[k, c] = exp_negative(0.0 if work[k, c] == lowest[c] else lowest[c] - work[k, c])
            total[c] += work[k, c]

    if query.wants_potential:
        for c in each(active):
            query.potential[c] = lowest[c] - log(total[c])
    if query.wants_gradient:
        for k in range(count):
            means, precisions = parameters[k * stride + 1 :], parameters[k * stride + 1 + dim :]
            for c in each(active):
                work[k, c] /= total[c]
            for i in range(dim):
                mean, precision = means[i], precisions[i]
                for c in each(active):
                    pull = work[k, c] * precision * (x[i, c] - mean)
                    gradient[i, c] = gradient[i, c] + pull if k else pull


def _packed(log_weights: Array, means: Array, variances: Array) -> Array:
    return np.column_stack([np.log(variances).sum(axis=1) / 2 - log_weights, means, 1 / variances])


class _LineMixture(CompiledTarget):
    """A mixture in one dimension, given by a log weight, a mean and a variance for each component."""

    rows: tuple[tuple[float, float, float], ...]

    def kernel(self) -> tuple[TargetKernel, ArrayLike]:
        columns = np.array(self.rows)
        return _kernel, _packed(columns[:, 0], columns[:, 1:2], columns[:, 2:])


@lru_cache(maxsize=32)
def _tabulate(rows: tuple[tuple[float, float, float], ...]) -> Table:
    line, (_, means, variances) = _LineMixture(rows=rows), np.array(rows).T
    narrowest = np.array([variances[means == mean].min() for mean in means])
    landmarks = means + np.outer(np.linspace(-8, 8, 129), np.sqrt(narrowest))
    return Table(lambda x: line.potential(x[:, None]), landmarks)


def mixture_table(log_weights: Array, means: Array, variances: Array) -> Table:
    """The table of a mixture of normals on the line."""
    return _tabulate(tuple(zip(log_weights.tolist(), means.tolist(), variances.tolist(), strict=True)))


class GaussianMixture(CompiledTarget):
    """V(x) = −log Σ wₖ N(x; μₖ, Σₖ) − (d/2) log 2π.

    Where every Σₖ is I and the means have diameter D, ∇V(x) = x − E[μ | x] and ∇²V = I − Cov[μ | x], with
    0 ≤ Cov ≤ D²/4. So L = max(1, D²/4 − 1), and m = ½ holds from R = 2D. With unequal Σₖ the Hessian has
    no lower bound in general, and no constants are declared.
    """

    family = "multimodal"

    @property
    def components(self) -> Components:
        raise self.lacks("components")

    def kernel(self) -> tuple[TargetKernel, ArrayLike]:
        weights, means, variances = self.components
        return _kernel, _packed(np.log(weights), means, variances)

    def compute_hessian(self, x: Array) -> Array:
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
