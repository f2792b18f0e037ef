import math
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field

from samplerbench.core.arrays import Array
from samplerbench.core.component import Dimension
from samplerbench.core.errors import Error
from samplerbench.core.target import NormalLaw, Target
from samplerbench.targets.bases.radius import radial_hessian
from samplerbench.targets.bases.table import TabulatedLaw

Length = Annotated[float, Field(ge=1e-2, le=1e2)]


class Ring(Target):
    """A thin ring, or in more dimensions a shell, which a chain must travel around.

    V = (‖x‖ − radius)²/(2·width²). It peaks in a cusp at the origin, where ∇V is taken as 0, so there is no
    L. ∇V·width² is x less a vector of length `radius`, so m = 1/(2·width²) holds from R = 4·radius.
    A `core` above 0 rounds the cusp: ‖x‖ becomes √(‖x‖² + core²), and L = max(1, radius/core − 1)/width².
    """

    name = "ring"
    family = "hard-geometry"

    dim: Annotated[Dimension, Field(ge=2)] = 2
    radius: Length = 3.0
    width: Length = 0.2
    core: Annotated[float, Field(ge=0)] = 0.0

    def check(self) -> None:
        if self.core >= self.radius:
            raise Error(f"{self.name}: core={self.core} leaves no ring. Keep it below radius={self.radius}.")

    def _length(self, x: Array) -> Array:
        return np.sqrt(np.sum(x * x, axis=1) + self.core**2)

    def potential(self, x: Array) -> Array:
        return 0.5 * self.width**-2 * (self._length(x) - self.radius) ** 2

    def gradient(self, x: Array) -> Array:
        r = self._length(x)
        return np.where(r == 0, 0.0, self.width**-2 * (1 - self.radius / r))[:, None] * x

    def hessian(self, x: Array) -> Array:
        r = self._length(x)
        return radial_hessian(x, 1 - self.radius / r, self.radius / r**3) / self.width**2

    def _log_radius(self, power: int) -> TabulatedLaw:
        """The law of log r, where r has the density r^(power − 1)·exp(−V)."""
        peak = self.radius / 2 + math.sqrt(self.radius**2 / 4 + power * self.width**2)
        peak = math.sqrt(peak**2 - self.core**2)
        around = math.log(peak) + np.linspace(-8, 8, 65) * self.width / math.hypot(
            peak, self.width * power**0.5
        )
        return TabulatedLaw(
            lambda s: ((np.hypot(np.exp(s), self.core) - self.radius) / self.width) ** 2 / 2 - power * s,
            around,
        )

    @cached_property
    def _table(self) -> TabulatedLaw:
        return self._log_radius(self.dim)

    def compute_draws(self, n: int, rng: np.random.Generator) -> Array:
        draws = rng.standard_normal((n, self.dim))
        draws *= np.exp(self._table.draw((n, 1), rng)) / np.linalg.norm(draws, axis=1, keepdims=True)
        return draws

    @property
    def m(self) -> float:
        return self.curvature / 2

    @property
    def R(self) -> float:
        return 4 * self.radius

    @property
    def L(self) -> float | None:
        return max(1.0, self.radius / self.core - 1) / self.width**2 if self.core else None

    @property
    def _valley(self) -> float:
        return math.sqrt(self.radius**2 - self.core**2)

    @property
    def curvature(self) -> float:
        return self.width**-2

    @property
    def log_normaliser(self) -> float:
        log_sphere = math.log(2) + self.dim * math.log(math.pi) / 2 - math.lgamma(self.dim / 2)
        return log_sphere + self._table.log_normaliser

    @property
    def minimiser(self) -> Array:
        return np.append(self._valley, np.zeros(self.dim - 1))

    @property
    def mean(self) -> Array:
        return np.zeros(self.dim)

    @cached_property
    def variance(self) -> Array:
        mean_square = math.exp(self._log_radius(self.dim + 2).log_normaliser - self._table.log_normaliser)
        return np.full(self.dim, mean_square / self.dim)

    @property
    def start(self) -> NormalLaw:
        """Around one point of the ring."""
        return NormalLaw(self.minimiser, self.width**2)

    def nearest_minimiser(self, x: Array) -> Array:
        lengths = np.linalg.norm(x, axis=1, keepdims=True)
        return np.where(lengths > 0, self._valley * x / np.where(lengths > 0, lengths, 1.0), self.minimiser)
