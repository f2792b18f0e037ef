import math
from functools import partial
from typing import Literal

from samplerbench.algorithms.particles.base import ParticleAlgorithm, has_repeats
from samplerbench.algorithms.particles.stein_flow import SteinEnsemble
from samplerbench.core.algorithm import ConformanceCase
from samplerbench.core.arrays import Array
from samplerbench.core.component import Positive
from samplerbench.core.target import Target
from samplerbench.core.target_view import TargetView
from samplerbench.engine.array_noise import ArrayNoise
from samplerbench.engine.ensemble import Ensemble, OwnEnsemble, Setup


class Svgd(ParticleAlgorithm, OwnEnsemble):
    """Stein variational gradient descent, with the kernel k = exp(−|x − y|²/ℓ).

    xᵢ′ = xᵢ + h Σⱼ kᵢⱼ(−∇V(xⱼ) + 2(xᵢ − xⱼ)/ℓ) / Σⱼ kᵢⱼ. Dividing by Σⱼ kᵢⱼ in place of n keeps the fixed
    points, and gives h the scale of gradient descent's. h is cut to ℓ/2, so that the repulsion is stable.
    ℓ is median²/log n, median², or 2·bandwidth². One evaluation and O(nd) arithmetic a particle and step.
    """

    name = "svgd"
    source = "Liu and Wang (2016)"
    conformance = ConformanceCase(approach=150)

    bandwidth: Positive | Literal["median-over-log", "median"] = "median-over-log"

    def default_step(self, curvature: float, dim: int) -> float:
        return 0.5 / curvature

    def is_degenerate(self, x: Array) -> bool:
        return has_repeats(x)

    def arrays_per_chain(self, target: Target) -> float:
        return 12

    def ensemble(self, setup: Setup) -> Ensemble:
        count = len(setup.x)
        self.require_particles(*setup.x.shape)
        noise = ArrayNoise(setup.noise.block(0, count), setup.seed)
        part = partial(self.parted, target=TargetView(setup.target), noise=noise)
        if not isinstance(self.bandwidth, str):
            return SteinEnsemble(setup, self.h, 2 * self.bandwidth * self.bandwidth, False, part)
        return SteinEnsemble(
            setup, self.h, 1.0 if self.bandwidth == "median" else 1 / math.log(count), True, part
        )
