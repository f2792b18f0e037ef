import math

from numpy.typing import ArrayLike

from samplerbench.core.arrays import Array
from samplerbench.core.compiled import compiled, inlined
from samplerbench.core.oracle import HessianKernel, Query, TargetKernel
from samplerbench.core.target import NormalLaw
from samplerbench.targets.bases.product import Product, fill_diagonal, sum_terms
from samplerbench.targets.convex_outside_ball.rippled import ripple


@inlined
def _term(x: float, amplitude: float, frequency: float) -> tuple[float, float]:
    value, slope = ripple(x, amplitude, frequency)
    return 2.0 * value, 2.0 * slope


@inlined
def _second(x: float, _: float, __: float) -> float:
    return 2.0 + 6.0 * math.cos(2.0 * x)


@compiled
def _kernel(parameters: Array, query: Query) -> None:
    sum_terms(_term, parameters, query)


@compiled
def _hessian(parameters: Array, x: Array, hessian: Array) -> None:
    fill_diagonal(_second, parameters, x, hessian)


class PLFunction(Product):
    """A function with the Polyak–Łojasiewicz property that is not convex: Σ xᵢ² + 3 sin² xᵢ.

    The example is from Karimi, Nutini and Schmidt (2016). For one term f, the ratio f′²/2f is least at
    |x| = 2.20, where it is 0.1755; beyond |x| = 4 it exceeds (2|x| − 3)²/(2x² + 6) > 0.6. A sum keeps the
    constant. The gradient of the sines has norm at most 3√d, so m = 1 holds from R = 6√d.
    """

    name = "pl-function"
    family = "convex-outside-ball"

    def kernel(self) -> tuple[TargetKernel, ArrayLike]:
        return _kernel, self.term_parameters(0.75, 2.0)

    def hessian_kernel(self) -> tuple[HessianKernel, ArrayLike]:
        return _hessian, self.kernel()[1]

    @property
    def pl(self) -> float:
        return 0.175

    @property
    def m(self) -> float:
        return 1.0

    @property
    def R(self) -> float:
        return 6 * math.sqrt(self.dim)

    @property
    def L(self) -> float:
        return 8.0

    @property
    def start(self) -> NormalLaw:
        return NormalLaw(3.0, 1.0)
