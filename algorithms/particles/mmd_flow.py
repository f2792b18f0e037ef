import numpy as np

from samplerbench.algorithms.particles.base import ParticleAlgorithm, has_repeats
from samplerbench.algorithms.particles.kernel_sums import kernel_offsets
from samplerbench.core.algorithm import ConformanceCase
from samplerbench.core.arrays import Array
from samplerbench.core.component import Positive
from samplerbench.core.noise import Noise
from samplerbench.core.state import State
from samplerbench.core.target import Target
from samplerbench.core.target_view import TargetView

_WIDENING = 64


class MmdFlow(ParticleAlgorithm):
    """The Wasserstein gradient flow of the maximum mean discrepancy. It is given exact draws y.

    xᵢ′ = xᵢ − h(ℓ/2)∇f(xᵢ), where f = mean k(·, xⱼ) − mean k(·, yⱼ) and k = exp(−|x − y|²/ℓ). ℓ is
    2·bandwidth², or else starts wide and narrows as the cloud nears the target.
    One fresh draw, charged as an evaluation, and O(nd) arithmetic a particle and step.
    """

    name = "mmd-flow"
    source = "Arbel, Korba, Salim and Gretton (2019)"
    needs = frozenset({"exact draws"})
    unit_free_step = 1.0
    conformance = ConformanceCase(approach=40)

    bandwidth: Positive | None = None

    def is_degenerate(self, x: Array) -> bool:
        return has_repeats(x)

    def arrays_per_chain(self, target: Target) -> float:
        return 16

    def move(self, state: State, target: TargetView, noise: Noise) -> Array:
        x = state.x
        y = target.draw(len(x), int(noise.integers(2**53)))
        ell = _annealed_ell(x, y) if self.bandwidth is None else 2 * self.bandwidth * self.bandwidth
        return x + self.h * (kernel_offsets(x, ell) - kernel_offsets(x, ell, y))


def _annealed_ell(x: Array, y: Array) -> float:
    """The mean squared distance, and much more while the two clouds differ in position or spread.

    A particle that the kernel does not reach is stranded for good, and a wide kernel moves all together.
    """
    mismatch = (x.mean(axis=0) - y.mean(axis=0)) ** 2 + (x.std(axis=0) - y.std(axis=0)) ** 2
    return float(np.sum(x.var(axis=0) + y.var(axis=0) + _WIDENING * mismatch))
