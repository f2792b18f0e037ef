import math
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from samplerbench.core.arrays import Array
from samplerbench.core.compiled import compiled, inlined
from samplerbench.core.numerics import sin_octant
from samplerbench.core.oracle import HessianKernel, Query, TargetKernel
from samplerbench.core.target import NormalLaw
from samplerbench.targets.bases.product import WellProduct, fill_diagonal, sum_terms
from samplerbench.targets.bases.table import DEPTH


@inlined
def ripple(x: float, amplitude: float, frequency: float) -> tuple[float, float]:
    """x²/2 + A(1 − cos ωx), and its derivative."""
    turns = x * (frequency / math.tau)
    # A quarter of the angle lies within ±π/4. Doubling it twice gives sin ωx and 1 − cos ωx.
    quarter = sin_octant((turns - np.rint(turns)) * (math.pi / 2))
    half_sin = 2.0 * quarter * math.sqrt(1.0 - quarter * quarter)
    half_cos = 1.0 - 2.0 * quarter * quarter
    wave = 2.0 * amplitude * half_sin
    return 0.5 * x * x + wave * half_sin, x + frequency * wave * half_cos


@compiled
def _kernel(parameters: Array, query: Query) -> None:
    sum_terms(ripple, parameters, query)


@inlined
def _second(x: float, amplitude: float, frequency: float) -> float:
    return 1.0 + amplitude * frequency * frequency * math.cos(frequency * x)


@compiled
def _hessian(parameters: Array, x: Array, hessian: Array) -> None:
    fill_diagonal(_second, parameters, x, hessian)


class Rippled(WellProduct):
    """A quadratic with a cosine ripple in every coordinate, which is smooth and has many local minima.

    V(x) = Σ xᵢ²/2 + A(1 − cos ωxᵢ), where A is `amplitude` and ω is `frequency`.

    The ripple's gradient has norm at most Aω√d, so ⟨∇V(x) − ∇V(y), x − y⟩ ≥ r² − 2Aω√d·r at distance r.
    So m = ½ holds from R = 4Aω√d.
    """

    name = "rippled"
    family = "convex-outside-ball"

    # The upper limits bound the size of the quadrature table.
    amplitude: Annotated[float, Field(gt=0, le=20)] = 1.0
    frequency: Annotated[float, Field(ge=1, le=50)] = 3.0

    def kernel(self) -> tuple[TargetKernel, ArrayLike]:
        return _kernel, self.term_parameters(self.amplitude, self.frequency)

    def hessian_kernel(self) -> tuple[HessianKernel, ArrayLike]:
        return _hessian, self.kernel()[1]

    @property
    def ridges(self) -> tuple[float, ...]:
        """The crests on either side of the central well."""
        return (-math.pi / self.frequency, math.pi / self.frequency)

    def landmarks(self) -> ArrayLike:
        reach = math.sqrt(2 * DEPTH)
        return np.append(np.arange(-reach, reach, 0.1 / self.frequency), self.ridges)

    @property
    def m(self) -> float:
        return 0.5

    @property
    def R(self) -> float:
        return 4 * self.amplitude * self.frequency * math.sqrt(self.dim)

    @property
    def L(self) -> float:
        return 1 + self.amplitude * self.frequency**2

    @property
    def start(self) -> NormalLaw:
        return NormalLaw(3.0, 1.0)
