from typing import Annotated, ClassVar, Self

import numpy as np

from samplerbench.algorithms.stepped import Stepped
from samplerbench.core.algorithm import ConformanceCase
from samplerbench.core.component import SQUARABLE, NonNegative
from samplerbench.core.noise import Noise
from samplerbench.core.state import State
from samplerbench.core.target import Target
from samplerbench.core.target_view import TargetView


class NonreversibleLangevin(Stepped):
    """ULA with an added drift along the level sets of V, which keeps the target and can speed mixing.

    x′ = x − h(I + J)∇V(x) + √(2h)ξ. J is antisymmetric: it couples the first coordinate with the last, the
    second with the last but one, and so on, by ±`strength`. One evaluation a step.
    """

    name = "nonreversible-langevin"
    kind = "independent"
    promise = "bias-vanishes"
    source = "Hwang, Hwang-Ma and Sheu (1993)"
    tune: ClassVar = {"strength": (0.1, 10.0)}
    conformance: ClassVar = ConformanceCase(
        targets=("gaussian:dim=3,condition=2", "log-cosh:dim=2"), large_step=0.25
    )

    strength: Annotated[NonNegative, SQUARABLE] = 1.0

    def default_step(self, curvature: float, dim: int) -> float:
        return 0.1 / (curvature * (1 + self.strength**2))  # inflates a variance by at most 5%

    def with_defaults(self, target: Target) -> Self:
        self.require_plane(target)
        return super().with_defaults(target)

    def update(self, state: State, target: TargetView, noise: Noise, index: int) -> None:
        x, h, gradient = state.x, self.h, target.gradient(state.x)
        signs = np.sign((target.dim - 1) / 2 - np.arange(target.dim))  # on the antidiagonal of J
        drift = gradient + self.strength * signs * gradient[:, ::-1]
        state.x = x - h * drift + np.sqrt(2 * h) * noise.normal(x.shape)
