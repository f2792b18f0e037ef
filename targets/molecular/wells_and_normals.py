"""Products whose first half of coordinates lie in tilted double wells, and whose second half are normal."""

from functools import cached_property
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from samplerbench.core.arrays import Array
from samplerbench.core.compiled import compiled
from samplerbench.core.oracle import Query, TargetKernel
from samplerbench.core.target import BiasCoordinate, CompiledTarget, Factor, NormalLaw
from samplerbench.targets.bases.product import Columns, WellProduct, standard_normal
from samplerbench.targets.bases.table import Table
from samplerbench.targets.strongly_convex.gaussian import Gaussian


class Quartic(NamedTuple):
    """a·x⁴ + b·x² + c·x."""

    a: float
    b: float
    c: float = 0.0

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


@compiled
def _kernel(parameters: Array, query: Query) -> None:
    x, potential, gradient = query.x, query.potential, query.gradient
    if query.wants_potential:
        potential[:] = 0.0
    for i in range(x.shape[0]):
        a, b, tilt = parameters[3 * i], parameters[3 * i + 1], parameters[3 * i + 2]
        if query.wants_potential:
            for c in range(query.active):
                potential[c] += ((a * x[i, c] * x[i, c] + b) * x[i, c] + tilt) * x[i, c]
        if query.wants_gradient:
            for c in range(query.active):
                gradient[i, c] = (4.0 * a * x[i, c] * x[i, c] + 2.0 * b) * x[i, c] + tilt


class _Well(CompiledTarget):
    quartic: Quartic

    def kernel(self) -> tuple[TargetKernel, ArrayLike]:
        return _kernel, self.quartic

    @cached_property
    def table(self) -> Table:
        return Table(lambda x: self.potential(x[:, None]), self.quartic.stationary_points)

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

    def kernel(self) -> tuple[TargetKernel, ArrayLike]:
        return _kernel, self._halves(self.well, Quartic(0, self.precision / 2))

    def compute_hessian(self, x: Array) -> Array:
        a, b, _ = np.transpose(self.kernel()[1])
        hessian: Array = (12 * a * x * x + 2 * b)[:, :, None] * np.eye(self.dim)
        return hessian

    @cached_property
    def table(self) -> Table:
        return _Well(quartic=self.well).table

    @property
    def columns(self) -> list[Columns]:
        ones = np.ones(self.dim // 2)
        return [Columns(self.table, ones), Columns(standard_normal(), ones / np.sqrt(self.precision))]

    @property
    def factors(self) -> tuple[Factor, ...]:
        wells, normals = np.arange(self.dim).reshape(2, -1)
        return Factor(_Well(quartic=self.well), wells), Factor(Gaussian(precision=self.precision), normals)

    @property
    def ridges(self) -> tuple[float, ...]:
        return (float(self.well.stationary_points[1]),)

    @property
    def parted_coordinates(self) -> int:
        return min(self.dim // 2, super().parted_coordinates)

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
