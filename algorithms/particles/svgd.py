import math
from typing import Literal

import numpy as np

from samplerbench.algorithms.particles.base import ParticleAlgorithm, has_repeats
from samplerbench.algorithms.particles.kernel_sums import kernel_sums, squared_distances
from samplerbench.core.algorithm import Trial
from samplerbench.core.array_noise import ArrayNoise
from samplerbench.core.arrays import Array
from samplerbench.core.component import Positive
from samplerbench.core.engine.state import State
from samplerbench.core.target import Target

_MEDIAN_OF = 256  # particles


class Svgd(ParticleAlgorithm):
    """Stein variational gradient descent, with the kernel k = exp(−|x − y|²/ℓ).

    xᵢ′ = xᵢ + h Σⱼ kᵢⱼ(−∇V(xⱼ) + 2(xᵢ − xⱼ)/ℓ) / Σⱼ kᵢⱼ. Dividing by Σⱼ kᵢⱼ in place of n keeps the fixed
    points, and gives h the scale of gradient descent's. h is cut to ℓ/2, so that the repulsion is stable.
    ℓ is median²/log n, median², or 2·bandwidth². One evaluation and O(nd) arithmetic a particle and step.
    """

    name = "svgd"
    source = "Liu and Wang (2016)"
    conformance = Trial(approach=150)

    bandwidth: Positive | Literal["median-over-log", "median"] = "median-over-log"

    def default_step(self, curvature: float, dim: int) -> float:
        return 0.5 / curvature

    def is_degenerate(self, x: Array) -> bool:
        return has_repeats(x)

    def arrays_per_chain(self, target: Target) -> float:
        return 16

    def _ell(self, x: Array) -> float:
        if not isinstance(self.bandwidth, str):
            return 2 * self.bandwidth * self.bandwidth
        squares = squared_distances(x, _MEDIAN_OF)
        median = float(np.partition(squares, len(squares) // 2)[len(squares) // 2])
        return median if self.bandwidth == "median" else median / math.log(len(x))

    def move(self, state: State, target: Target, noise: ArrayNoise) -> Array:
        x, ell = state.x, self._ell(state.x)
        outwards = 2 * (x - x.mean(axis=0)) / ell
        sums = kernel_sums(x, np.column_stack([np.ones(len(x)), target.gradient(x) + outwards]), ell)
        moved: Array = x + min(self.h, ell / 2) * (outwards - sums[:, 1:] / sums[:, :1])
        return moved
