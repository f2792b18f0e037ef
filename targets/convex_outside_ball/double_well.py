import math
from typing import Annotated

import numpy as np
from pydantic import Field

from samplerbench.core.arrays import Array
from samplerbench.core.bias_coordinate import BiasCoordinate
from samplerbench.core.target import NormalLaw
from samplerbench.targets.bases.product import WellProduct, diagonal


class DoubleWell(WellProduct):
    """A quartic with wells at ±1 and a barrier of 3β/8 in every coordinate. It is not L-smooth.

    V(x) = β Σ 3xᵢ⁴/8 − 3xᵢ²/4.

    With δ = x − y, a coordinate adds 1.5β δᵢ²(xᵢ² + xᵢyᵢ + yᵢ² − 1) ≥ 1.5β(δᵢ⁴/4 − δᵢ²) to
    ⟨∇V(x) − ∇V(y), δ⟩, and Σ δᵢ⁴ ≥ ‖δ‖⁴/d. So m = 1.5β holds from R = √(8d), and from no smaller R.
    """

    name = "double-well"
    family = "convex-outside-ball"

    beta: Annotated[float, Field(ge=1e-6, le=1e6)] = 1.0

    def potential(self, x: Array) -> Array:
        return 0.375 * self.beta * np.sum(x**2 * (x**2 - 2), axis=1)

    def gradient(self, x: Array) -> Array:
        return 1.5 * self.beta * x * (x**2 - 1)

    def hessian(self, x: Array) -> Array:
        return diagonal(self.beta * (4.5 * x**2 - 1.5))

    def _wall(self, height: float) -> float:
        """The point beyond the right well at which a coordinate's potential has risen by this much."""
        return math.sqrt(1 + math.sqrt(8 * height / (3 * self.beta)))

    @property
    def m(self) -> float:
        return 1.5 * self.beta

    @property
    def R(self) -> float:
        return math.sqrt(8 * self.dim)

    @property
    def curvature(self) -> float:
        # Less than 0.3% of a coordinate's mass lies further out.
        return self.beta * (4.5 * self._wall(4.0) ** 2 - 1.5)

    @property
    def minimiser(self) -> Array:
        return np.ones(self.dim)

    @property
    def bias_coordinate(self) -> BiasCoordinate:
        return BiasCoordinate.first_axis(self.dim, -self._wall(1.0), self._wall(1.0))

    @property
    def start(self) -> NormalLaw:
        # One-sided, since a symmetric start hides the slow mode; narrow, since the walls steepen without end.
        mean = self._wall(2.0)
        return NormalLaw(mean, ((mean - 1) / 5) ** 2)
