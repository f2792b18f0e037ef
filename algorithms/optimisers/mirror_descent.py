from typing import ClassVar

import numpy as np

from samplerbench.algorithms.optimisers.base import SURVEY, Iterate, Optimiser
from samplerbench.core.algorithm import ConformanceCase
from samplerbench.core.arrays import Array
from samplerbench.core.state import State
from samplerbench.core.target import Target
from samplerbench.core.target_view import TargetView


class MirrorDescent(Optimiser):
    """Gradient descent in the dual coordinates of the target's mirror map φ.

    ∇φ(x′) = ∇φ(x) − h∇V(x). One evaluation a step. A move beyond the map's `reach` is shortened to it, or a
    start near one face would be thrown against another.
    """

    name = "mirror-descent"
    needs = frozenset({"gradient", "mirror map"})
    source = f"{SURVEY}, (2.20)"
    conformance: ClassVar = ConformanceCase(targets=("dirichlet",))

    def curvature_of(self, target: Target) -> float:
        return target.structure.mirror_map.curvature

    def default_step(self, curvature: float, dim: int) -> float:
        return 0.5 / curvature

    def descend(self, at: Iterate, state: State, target: TargetView) -> Array:
        mirror = target.mirror_map
        step = np.minimum(self.h, mirror.reach / np.abs(at.gradient).max(axis=1, keepdims=True))
        return mirror.moved(at.x, -step * at.gradient)
