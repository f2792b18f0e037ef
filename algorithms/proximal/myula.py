import math
from typing import ClassVar

import numpy as np

from samplerbench.algorithms.stepped import Stepped
from samplerbench.core.algorithm import ConformanceCase
from samplerbench.core.component import Positive
from samplerbench.core.noise import Noise
from samplerbench.core.state import State
from samplerbench.core.target_view import TargetView


class Myula(Stepped):
    """The Moreau–Yosida unadjusted Langevin algorithm, for V = f + g with g convex but not smooth.

    x′ = x − h∇f(x) − (h/λ)(x − prox_λg(x)) + √(2h)ξ, which is ULA with g replaced by its Moreau envelope.
    λ is `smoothing`. By default it is 2h, so that the whole bias vanishes with h. Where g is a constraint,
    the chain strays about √λ beyond it. One evaluation a step.
    """

    name = "myula"
    kind = "independent"
    promise = "bias-vanishes"
    needs = frozenset({"gradient", "proximal map"})
    source = "Durmus, Moulines and Pereyra (2018)"
    conformance: ClassVar = ConformanceCase(targets=("laplace", "box"), large_step=0.1, approach=1000)

    smoothing: Positive | None = None

    def default_step(self, curvature: float, dim: int) -> float:
        return min(0.01 / curvature, (self.smoothing or math.inf) / 2)

    def update(self, state: State, target: TargetView, noise: Noise, index: int) -> None:
        x, h, g, smoothing = state.x, self.h, target.nonsmooth_term, self.smoothing or 2 * self.h
        drift = target.gradient(x) - g.subgradient(x) + (x - g.prox(x, smoothing)) / smoothing
        state.x = x - h * drift + np.sqrt(2 * h) * noise.normal(x.shape)
