"""What the splittings of dx = v dt, dv = −γv dt − ∇V dt + √(2γ) dB share.

A is the drift of x, B the kick by the gradient, and O the exact Ornstein–Uhlenbeck move of v.
"""

import math
from typing import ClassVar

from samplerbench.algorithms.stepped import SteppedAlgorithm
from samplerbench.core.component import Positive


class Splitting(SteppedAlgorithm):
    promise = "bias-vanishes"
    tune: ClassVar = {"friction": (0.1, 10.0)}

    friction: Positive = 1.0

    @property
    def velocity_variance(self) -> float:
        return 1.0

    def default_step(self, curvature: float, dim: int) -> float:
        return 0.45 / math.sqrt(curvature)  # OBABO then inflates the stiffest variance by 5%, as ULA does

    def refreshment(self, time: float) -> tuple[float, float]:
        """The decay and the spread of an O move of this length."""
        return math.exp(-self.friction * time), math.sqrt(-math.expm1(-2 * self.friction * time))
