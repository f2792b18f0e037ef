import math
from functools import cached_property
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from samplerbench.core.arrays import Array
from samplerbench.core.compiled import compiled
from samplerbench.core.component import Dimension
from samplerbench.core.oracle import Query, TargetKernel
from samplerbench.core.target import CompiledTarget, NormalLaw
from samplerbench.targets.bases.radius import radial_hessian, scale_rows, sum_squares
from samplerbench.targets.bases.table import Table

Length = Annotated[float, Field(ge=1e-2, le=1e2)]


@compiled
def _kernel(parameters: Array, query: Query) -> None:
    active, radius, precision = query.active, parameters[0], parameters[1]
    work = sum_squares(query.x, active)  # then ‖x‖, then the ratio of ∇V to x
    for c in range(active):
        work[c] = math.sqrt(work[c])
    if query.wants_potential:
        for c in range(active):
            query.potential[c] = 0.5 * precision * (work[c] - radius) * (work[c] - radius)
    if query.wants_gradient:
        for c in range(active):
            work[c] = 0.0 if work[c] == 0 else precision * (1.0 - radius / work[c])
        scale_rows(query.x, work, query.gradient)


class Ring(CompiledTarget):
    """A thin ring, or in more dimensions a shell, which a chain must travel around.

    V = (‖x‖ − radius)²/(2·width²). It peaks in a cusp at the origin, where ∇V is taken as 0, so there is no
    L. ∇V·width² is x less a vector of length `radius`, so m = 1/(2·width²) holds from R = 4·radius.
    """

    name = "ring"
    family = "hard-geometry"

    dim: Annotated[Dimension, Field(ge=2)] = 2
    radius: Length = 3.0
    width: Length = 0.2

    def kernel(self) -> tuple[TargetKernel, ArrayLike]:
        return _kernel, [self.radius, self.width**-2]

    def compute_hessian(self, x: Array) -> Array:
        r = np.linalg.norm(x, axis=1)
        return radial_hessian(x, 1 - self.radius / r, self.radius / r**3) / self.width**2

    def _log_radius(self, power: int) -> Table:
        """The law of log r, where r has the density r^(power − 1)·exp(−V)."""
        peak = self.radius / 2 + math.sqrt(self.radius**2 / 4 + power * self.width**2)
        around = math.log(peak) + np.linspace(-8, 8, 65) * self.width / math.hypot(
            peak, self.width * power**0.5
        )
        return Table(lambda s: ((np.exp(s) - self.radius) / self.width) ** 2 / 2 - power * s, around)

    @cached_property
    def _table(self) -> Table:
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
    def curvature(self) -> float:
        return self.width**-2

    @property
    def log_normaliser(self) -> float:
        log_sphere = math.log(2) + self.dim * math.log(math.pi) / 2 - math.lgamma(self.dim / 2)
        return log_sphere + self._table.log_normaliser

    @property
    def minimiser(self) -> Array:
        return np.append(self.radius, np.zeros(self.dim - 1))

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
        return np.where(lengths > 0, self.radius * x / np.where(lengths > 0, lengths, 1.0), self.minimiser)
