from typing import ClassVar, Self

import numpy as np

from samplerbench.algorithms.stepped import Stepped
from samplerbench.core.algorithm import ConformanceCase
from samplerbench.core.noise import Noise
from samplerbench.core.state import State
from samplerbench.core.target import Target
from samplerbench.core.target_view import TargetView


class ProjectedLangevin(Stepped):
    """ULA on a convex set, onto which each step is projected.

    x′ = Π(x − h∇V(x) + √(2h)ξ). A share of order √h of the chains lies on the boundary, so their law has no
    density. One evaluation a step.
    """

    name = "projected-langevin"
    kind = "independent"
    promise = "bias-vanishes"
    needs = frozenset({"gradient", "proximal map"})
    source = "Bubeck, Eldan and Lehec, arXiv:1507.02564"
    conformance: ClassVar = ConformanceCase(targets=("box",), large_step=0.1)

    def default_step(self, curvature: float, dim: int) -> float:
        return 0.01 / curvature  # smaller than ULA's, since the boundary gives a bias of order √h

    def with_defaults(self, target: Target) -> Self:
        if not target.structure.nonsmooth_term.is_constraint:
            raise target.lacks(f"constraint, which {self.name} needs")
        return super().with_defaults(target)

    def update(self, state: State, target: TargetView, noise: Noise, index: int) -> None:
        x, h, project = state.x, self.h, target.nonsmooth_term.prox
        state.x = project(x - h * target.gradient(x) + np.sqrt(2 * h) * noise.normal(x.shape), h)
