import math
from typing import Literal, Self

import numpy as np
from scipy.spatial.distance import pdist

from samplerbench.algorithms.particles.base import Diverged, ParticleAlgorithm, finite
from samplerbench.algorithms.particles.kernel_sums import kernel_sums
from samplerbench.core.algorithm import Trial
from samplerbench.core.array_noise import ArrayNoise
from samplerbench.core.arrays import Array, Indices
from samplerbench.core.component import Positive
from samplerbench.core.engine.state import State
from samplerbench.core.target import Target

_BANDWIDTH_FROM = 128  # particles
# In full, a particle's own kernel flattens the KDE, which then favours heavy modes and their centres.
_OWN_SHARE = 0.25
_MOST_HAZARD = 0.1  # rate·h, by default


class BirthDeath(ParticleAlgorithm):
    """Langevin dynamics with birth and death, which moves mass between modes that both hold particles.

    A ULA step; then βᵢ = log KDE(xᵢ) + V(xᵢ), centred. With probability 1 − exp(−rate·|βᵢ|h), particle i
    is replaced by a random other one if βᵢ > 0, and copied over one if βᵢ < 0. The KDE is Gaussian, by
    default as wide as gives a particle n^0.4 neighbours. The published `rate` is 1, which is the default
    beside a given `step`. Otherwise it is `matched` to the diffusion within a mode, and so free of units.
    One evaluation and O(nd) arithmetic a particle and step.
    """

    name = "birth-death"
    source = "Lu, Lu and Nolen (2019)"
    conformance = Trial(approach=40)

    bandwidth: Positive | None = None
    rate: Positive | Literal["matched"] | None = None

    def default_step(self, curvature: float, dim: int) -> float:
        return min(0.1 / curvature, _MOST_HAZARD / self.rate if isinstance(self.rate, float) else math.inf)

    def with_defaults(self, target: Target) -> Self:
        if self.rate is None:
            return self.replace(rate="matched" if self.step is None else 1.0).with_defaults(target)
        return super().with_defaults(target)

    def _hazard(self, gradient: Array) -> float:
        """rate·h. Were births faster than the slowest diffusion, the KDE's bias would narrow each mode."""
        if isinstance(self.rate, float):
            return self.rate * self.h
        # At equilibrium E[∇V∇Vᵀ] is the mean Hessian.
        softest = np.linalg.svd(finite(gradient), compute_uv=False)[-1] ** 2 / len(gradient)
        return min(float(softest) * self.h, _MOST_HAZARD)

    def init(self, state: State, target: Target) -> None:
        super().init(state, target)
        state.cache = {"potential": target.potential(state.x), "gradient": target.gradient(state.x)}

    def move(self, state: State, target: Target, noise: ArrayNoise) -> Array:
        x = state.x - self.h * state.cache["gradient"] + math.sqrt(2 * self.h) * noise.normal(state.x.shape)
        potential, gradient = target.potential(x), target.gradient(x)
        outside = ~np.isfinite(potential)
        if outside.all():
            raise Diverged
        # One move out of the support would otherwise end the whole cloud.
        x[outside] = state.x[outside]
        potential[outside] = state.cache["potential"][outside]
        gradient[outside] = state.cache["gradient"][outside]

        ell = _ell_for_neighbours(x) if self.bandwidth is None else 2 * self.bandwidth * self.bandwidth
        beta = np.log(kernel_sums(x, np.ones((len(x), 1)), ell)[:, 0] - (1 - _OWN_SHARE)) + potential
        parents = _parents(self._hazard(gradient) * (beta - beta.mean()), noise)
        state.cache = {"potential": potential[parents], "gradient": gradient[parents]}  # copies are free
        moved: Array = x[parents]
        return moved


def _parents(hazard: Array, noise: ArrayNoise) -> Indices:
    """For each particle, the one whose position it takes."""
    count = len(hazard)
    parents = np.arange(count)
    others = (parents + noise.integers(1, count, size=count)) % count
    jumps = noise.uniform(count) < -np.expm1(-np.abs(hazard))
    dying, breeding = np.flatnonzero(jumps & (hazard > 0)), np.flatnonzero(jumps & (hazard < 0))
    parents[dying] = others[dying]
    parents[others[breeding]] = breeding
    return parents


def _squared_distances(x: Array) -> Array:
    """Between the pairs of some particles, evenly chosen. Zeros are left out."""
    count = min(len(x), _BANDWIDTH_FROM)
    squares = finite(pdist(x[np.arange(count) * len(x) // count], "sqeuclidean"))
    positive = squares[squares > np.finfo(float).tiny]
    return positive if positive.size else np.ones(1)


def _ell_for_neighbours(x: Array) -> float:
    """The ℓ at which the mean of the kernel over pairs is n^−0.6. A median would span separate modes."""
    squares, wanted = _squared_distances(x), -0.6 * math.log(len(x))
    nearest = squares.min()
    # The mean's logarithm is convex in 1/ℓ, so Newton's method rises to the root from 0.
    inverse = 0.0
    while True:
        kernel = np.exp(np.maximum(-inverse * (squares - nearest), -700.0))
        excess = math.log(kernel.mean()) - inverse * nearest - wanted
        inverse += excess * kernel.sum() / (kernel @ squares)
        if not excess > 0.05:
            return float(1 / inverse)
