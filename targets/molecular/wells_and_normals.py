"""Products whose first half of coordinates lie in tilted double wells, and whose second half are normal."""

from functools import cached_property
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from samplerbench.core.arrays import Array
from samplerbench.core.bias_coordinate import BiasCoordinate
from samplerbench.core.target import Factor, NormalLaw, Target
from samplerbench.targets.bases.product import ScaledCoordinates, WellProduct, diagonal, standard_normal
from samplerbench.targets.bases.table import TabulatedLaw
from samplerbench.targets.strongly_convex.gaussian import Gaussian


class Quartic(NamedTuple):
    """a·x⁴ + b·x² + c·x."""

    a: float
    b: float
    c: float = 0.0

    def value(self, x: Array) -> Array:
        return ((self.a * x**2 + self.b) * x + self.c) * x

    def slope(self, x: Array) -> Array:
        return (4 * self.a * x**2 + 2 * self.b) * x + self.c

    def crossings(self, height: float) -> Array:
        """The outermost points, left and right, at which it is this far above its minimum."""
        lowest = np.polyval([self.a, 0, self.b, self.c, 0], self.stationary_points).min()
        roots = np.roots([self.a, 0, self.b, self.c, -lowest - height])
        real = roots[np.abs(roots.imag) < 1e-9].real
        return np.array([real.min(), real.max()])

    @property
    def stationary_points(self) -> Array:
        """The left well, the ridge and the right well."""
        return np.sort(np.roots([4 * self.a, 0, 2 * self.b, self.c]).real)


class _Well(Target):
    quartic: Quartic

    def potential(self, x: Array) -> Array:
        return self.quartic.value(x[:, 0])

    def gradient(self, x: Array) -> Array:
        return self.quartic.slope(x)

    @cached_property
    def table(self) -> TabulatedLaw:
        return TabulatedLaw(lambda x: self.potential(x[:, None]), self.quartic.stationary_points)

    @property
    def log_normaliser(self) -> float:
        return self.table.log_normaliser


class WellsAndNormals(WellProduct):
    """A subclass gives the `well`, whose right side is the deeper, and the normals' `precision`."""

    family = "multimodal"

    dim: Annotated[int, Field(ge=2, le=10**7, multiple_of=2)] = 2

    @property
    def well(self) -> Quartic:
        raise self.lacks("well")

    @property
    def precision(self) -> float:
        return 1.0

    def _halves(self, first: ArrayLike, second: ArrayLike) -> Array:
        return np.repeat(np.array([first, second], dtype=float), self.dim // 2, axis=0)

    def potential(self, x: Array) -> Array:
        wells, normals = x[:, : self.dim // 2], x[:, self.dim // 2 :]
        return np.sum(self.well.value(wells) + 0.5 * self.precision * normals**2, axis=1)

    def gradient(self, x: Array) -> Array:
        wells, normals = x[:, : self.dim // 2], x[:, self.dim // 2 :]
        return np.hstack([self.well.slope(wells), self.precision * normals])

    def hessian(self, x: Array) -> Array:
        a, b, _ = self.well
        return diagonal(self._halves(12 * a, 0) * x**2 + self._halves(2 * b, self.precision))

    @cached_property
    def table(self) -> TabulatedLaw:
        return _Well(quartic=self.well).table

    @property
    def columns(self) -> list[ScaledCoordinates]:
        ones = np.ones(self.dim // 2)
        return [
            ScaledCoordinates(self.table, ones),
            ScaledCoordinates(standard_normal(), ones / np.sqrt(self.precision)),
        ]

    @property
    def factors(self) -> tuple[Factor, ...]:
        wells, normals = np.arange(self.dim).reshape(2, -1)
        return Factor(_Well(quartic=self.well), wells), Factor(Gaussian(precision=self.precision), normals)

    @property
    def ridges(self) -> tuple[float, ...]:
        return (float(self.well.stationary_points[1]),)

    @property
    def region_coordinates(self) -> int:
        return min(self.dim // 2, super().region_coordinates)

    @property
    def minimiser(self) -> Array:
        return self._halves(self.well.stationary_points[2], 0)

    def nearest_minimiser(self, x: Array) -> Array:
        return np.broadcast_to(self.minimiser, x.shape) if self.well.c else super().nearest_minimiser(x)

    @property
    def mean(self) -> Array:
        return self._halves(self.table.mean, 0)

    @property
    def curvature(self) -> float:
        """V″ where a well's potential is 4 above its minimum."""
        return float(max(12 * self.well.a * self.well.crossings(4)[1] ** 2 + 2 * self.well.b, self.precision))

    @property
    def bias_coordinate(self) -> BiasCoordinate:
        return BiasCoordinate.first_axis(self.dim, *self.well.crossings(6))

    @property
    def start(self) -> NormalLaw:
        """The left wells."""
        return NormalLaw(self._halves(self.well.stationary_points[0], 0), 0.25 / self.curvature)
