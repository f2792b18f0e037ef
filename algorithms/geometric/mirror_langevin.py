from typing import ClassVar

import numpy as np

from samplerbench.algorithms.stepped import Stepped
from samplerbench.core.algorithm import ConformanceCase
from samplerbench.core.noise import Noise
from samplerbench.core.state import State
from samplerbench.core.target import Target
from samplerbench.core.target_view import TargetView


class MirrorLangevin(Stepped):
    """Langevin dynamics in the dual coordinates of the target's mirror map φ, which never leave the support.

    ∇φ(x′) = ∇φ(x) − h∇V(x) + √(2h∇²φ(x))ξ. One evaluation a step.

    Near the edge both terms are unbounded, and the plain scheme is thrown from face to face. So each
    coordinate of the move is cut to the map's `reach`, in a region whose mass vanishes with h.
    """

    name = "mirror-langevin"
    kind = "independent"
    promise = "bias-vanishes"
    needs = frozenset({"gradient", "mirror map"})
    source = "Zhang, Peyré, Fadili and Pereyra (2020)"
    conformance: ClassVar = ConformanceCase(
        targets=("dirichlet:concentration=3",), chains=512, large_step=0.05
    )

    def curvature_of(self, target: Target) -> float:
        return target.structure.mirror_map.curvature

    def default_step(self, curvature: float, dim: int) -> float:
        return 0.05 / curvature

    def update(self, state: State, target: TargetView, noise: Noise, index: int) -> None:
        x, h, mirror = state.x, self.h, target.mirror_map
        shift = -h * target.gradient(x) + np.sqrt(2 * h) * mirror.spread(x, noise.normal(x.shape))
        state.x = mirror.moved(x, np.clip(shift, -mirror.reach, mirror.reach))
