from numpy.typing import ArrayLike

from samplerbench.core.arrays import Array
from samplerbench.core.compiled import compiled, inlined
from samplerbench.core.oracle import HessianKernel, Query, TargetKernel
from samplerbench.targets.bases.bent_quadratic import BentQuadratic
from samplerbench.targets.bases.product import fill_diagonal, sum_terms


@inlined
def _term(x: float, stretch: float, bend: float) -> tuple[float, float]:
    y = stretch * x
    clipped = 1.0 if y > 1.0 else y
    clipped = -1.0 if y < -1.0 else clipped
    return 0.5 * y * y + bend * clipped * (y - 0.5 * clipped), stretch * (y + bend * clipped)


@compiled
def _kernel(parameters: Array, query: Query) -> None:
    sum_terms(_term, parameters, query)


@inlined
def _second(x: float, stretch: float, bend: float) -> float:
    return stretch * stretch * (1.0 + bend * (abs(stretch * x) <= 1.0))


@compiled
def _hessian(parameters: Array, x: Array, hessian: Array) -> None:
    fill_diagonal(_second, parameters, x, hessian)


class Huber(BentQuadratic):
    """A strongly convex product whose Hessian jumps: by default Σ x²/2 + Huber(x).

    V(x) = Σ yᵢ²/2 + w Huber(yᵢ) with yᵢ = √λᵢ xᵢ, where Huber(y) is y²/2 for |y| ≤ 1 and |y| − ½ beyond.
    `BentQuadratic` says how `condition` sets w and λ.
    """

    name = "huber"

    def kernel(self) -> tuple[TargetKernel, ArrayLike]:
        return _kernel, self.stretches_and_bend

    def hessian_kernel(self) -> tuple[HessianKernel, ArrayLike]:
        return _hessian, self.kernel()[1]

    @property
    def kinks(self) -> tuple[float, ...]:
        corner = self.precision**-0.5
        return (-corner, corner) if self.dim == 1 and self.condition > 1 else ()
