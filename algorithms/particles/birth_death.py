import math
from typing import Literal, Self

import numpy as np
from scipy.special import exprel

from samplerbench.algorithms.particles.base import ParticleAlgorithm, finite
from samplerbench.algorithms.particles.kernel_sums import kernel_sums
from samplerbench.algorithms.particles.mala_move import mala_move
from samplerbench.algorithms.particles.whitening import Whitening
from samplerbench.core.algorithm import ConformanceCase
from samplerbench.core.arrays import Array
from samplerbench.core.component import Positive
from samplerbench.core.noise import Noise
from samplerbench.core.state import State
from samplerbench.core.target import Target
from samplerbench.core.target_view import TargetView

_MOST_HAZARD = 0.1  # rate·h, by default
_WIDEST_KERNEL = 0.75  # its variance over that of a mode


class BirthDeath(ParticleAlgorithm):
    """Langevin dynamics with birth and death, which moves mass between modes that both hold particles.

    A MALA step; then half of the particles may each die at x and be born at z, a draw from a kernel density
    estimate g of the other half. With β = log g + V and u = β(x) − β(z), that happens at the rate
    `rate`·u/(1 − exp(−u)). Both moves keep π exactly, at any `bandwidth`. The net flow is the published
    one, `rate`·u. The published `rate` is 1, which is the default beside a given `step`. Otherwise it is
    `matched` to the diffusion within a mode, and so free of units.
    1.5 evaluations and O(nd) arithmetic a particle and step.
    """

    name = "birth-death"
    source = "Lu, Lu and Nolen (2019), with jumps in detailed balance"
    conformance = ConformanceCase(approach=40)

    bandwidth: Positive | None = None
    rate: Positive | Literal["matched"] | None = None

    def default_step(self, curvature: float, dim: int) -> float:
        return min(0.1 / curvature, _MOST_HAZARD / self.rate if isinstance(self.rate, float) else math.inf)

    def with_defaults(self, target: Target) -> Self:
        if self.rate is None:
            return self.replace(rate="matched" if self.step is None else 1.0).with_defaults(target)
        return super().with_defaults(target)

    def init(self, state: State, target: TargetView) -> None:
        super().init(state, target)
        state.cache = {"potential": target.potential(state.x), "gradient": target.gradient(state.x)}

    def move(self, state: State, target: TargetView, noise: Noise) -> Array:
        # ULA's bias differs between modes, and the jumps would turn that into wrong weights.
        mala_move(state, target, noise, self.h, Whitening(np.ones(target.dim)))
        x, potential, gradient = state.x, state.cache["potential"], finite(state.cache["gradient"])

        # All that shapes a jump comes from the parents, who stand still: so the jumps are reversible.
        movers, parents = np.split(np.argsort(noise.uniform(len(x))), [len(x) // 2])
        whitening = Whitening.from_gradients(gradient[parents])
        births, log_density_ratio = self._propose(x[movers], x[parents], gradient[parents], whitening, noise)
        birth_potential, birth_gradient = target.potential(births), target.gradient(births)
        excess = log_density_ratio + potential[movers] - birth_potential
        hazard = self._hazard(whitening) * len(x) / len(movers)
        jumps = noise.uniform(len(movers)) < _jump_probability(excess, hazard)
        dead = movers[jumps]
        x[dead], potential[dead], gradient[dead] = (
            births[jumps],
            birth_potential[jumps],
            birth_gradient[jumps],
        )
        return x

    def _hazard(self, whitening: Whitening) -> float:
        """rate·h."""
        if isinstance(self.rate, float):
            return self.rate * self.h
        return min(float(whitening.curvatures.min()) * self.h, _MOST_HAZARD)

    def _propose(
        self, x: Array, parents: Array, gradient: Array, whitening: Whitening, noise: Noise
    ) -> tuple[Array, Array]:
        """For each x a draw z from the parents' kernel density estimate g, and log g(x) − log g(z)."""
        count, dim = parents.shape
        variance = min(_WIDEST_KERNEL, 2 * count ** (-2 / (dim + 4)))  # shrinks as in Scott's rule
        if self.bandwidth is not None:
            whitening, variance = Whitening(np.ones(dim)), self.bandwidth * self.bandwidth
        # Each kernel is a Langevin step, whose drift undoes the widening that a plain kernel would cause.
        centres = finite(whitening.points(parents) - variance / 2 * whitening.gradients(gradient))
        births = centres[noise.integers(0, count, size=len(x))] + math.sqrt(variance) * noise.normal(x.shape)
        sums = kernel_sums(
            np.vstack([whitening.points(x), births]), np.ones((count, 1)), 2 * variance, centres
        )
        return whitening.restore(births), np.log(sums[: len(x), 0] / sums[len(x) :, 0])


def _jump_probability(excess: Array, hazard: float) -> Array:
    """p(u) = eᵘ·p(−u), which is detailed balance, and p(u) − p(−u) = hazard·u wherever p is not capped."""
    probability: Array = np.minimum(hazard / exprel(-excess), np.exp(np.minimum(excess, 0.0)))
    return probability
