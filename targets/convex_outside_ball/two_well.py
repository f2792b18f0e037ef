from typing import Annotated

import numpy as np
from pydantic import Field

from samplerbench.core.arrays import Array
from samplerbench.core.bias_coordinate import BiasCoordinate
from samplerbench.core.target import Factor, NormalLaw
from samplerbench.targets.bases.padding import padded_factors
from samplerbench.targets.bases.product import ScaledCoordinates, WellProduct, diagonal, standard_normal


class TwoWell(WellProduct):
    """Two quadratic wells at ±2a, joined by a quadratic barrier of height La², where L is `stiffness`.

    V(x) = f(x₁) + L(x₂² + … + x_d²)/2, where f(t) = L(a² − t²/2) for |t| < a and L(|t| − 2a)²/2 beyond.

    ∇V(x) = Lx − 2L clip(x₁, −a, a) e₁, so ⟨∇V(x) − ∇V(y), x − y⟩ ≥ Lr² − 4aLr at distance r, with
    equality along e₁. Any m < L therefore holds from R = 4a/(1 − m/L). We declare m = L/2 and R = 8a.
    """

    name = "two-well"
    family = "convex-outside-ball"

    a: Annotated[float, Field(ge=1e-6, le=1e3)] = 1.0
    stiffness: Annotated[float, Field(ge=1e-6, le=1e6)] = 1.0

    def _in_first(self, value: float) -> Array:
        return np.append(value, np.zeros(self.dim - 1))

    def potential(self, x: Array) -> Array:
        t, a = x[:, 0], self.a
        wells = np.where(abs(t) < a, a**2 - 0.5 * t**2, 0.5 * (abs(t) - 2 * a) ** 2)
        return self.stiffness * (wells + 0.5 * np.sum(x[:, 1:] ** 2, axis=1))

    def gradient(self, x: Array) -> Array:
        gradient = self.stiffness * x
        gradient[:, 0] = self.stiffness * (x[:, 0] - 2 * np.clip(x[:, 0], -self.a, self.a))
        return gradient

    def hessian(self, x: Array) -> Array:
        return diagonal(np.where(abs(x) < self._in_first(self.a), -self.stiffness, self.stiffness))

    @property
    def columns(self) -> list[ScaledCoordinates]:
        others = np.full(self.dim - 1, self.stiffness**-0.5)
        return [ScaledCoordinates(self.table, np.ones(1)), ScaledCoordinates(standard_normal(), others)]

    @property
    def factors(self) -> tuple[Factor, ...]:
        return padded_factors(self, self.stiffness)

    @property
    def region_coordinates(self) -> int:
        return 1

    @property
    def m(self) -> float:
        return self.stiffness / 2

    @property
    def R(self) -> float:
        return 8 * self.a

    @property
    def L(self) -> float:
        return self.stiffness

    @property
    def minimiser(self) -> Array:
        return self._in_first(2 * self.a)

    @property
    def kinks(self) -> tuple[float, ...]:
        return (-self.a, self.a) if self.dim == 1 else ()

    @property
    def bias_coordinate(self) -> BiasCoordinate:
        return BiasCoordinate.first_axis(self.dim, -2.5 * self.a, 2.5 * self.a)

    @property
    def start(self) -> NormalLaw:
        # One standard deviation beyond the right well: N(3, 1) by default.
        return NormalLaw(2 * self.a + self.stiffness**-0.5, 1 / self.stiffness)
