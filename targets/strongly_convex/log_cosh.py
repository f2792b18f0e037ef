from numpy.typing import ArrayLike

from samplerbench.core.arrays import Array
from samplerbench.core.compiled import compiled, inlined
from samplerbench.core.numerics import exp, log_positive, polynomial
from samplerbench.core.oracle import HessianKernel, Query, TargetKernel
from samplerbench.targets.bases.bent_quadratic import BentQuadratic
from samplerbench.targets.bases.product import fill_diagonal, sum_terms

# Near 0 the exponential forms cancel, and Taylor series in y² take over.
_NEAR_ZERO = 0.02
_LOG_COSH = (-17 / 2520, 1 / 45, -1 / 12, 1 / 2)
_TANH = (-17 / 315, 2 / 15, -1 / 3, 1.0)


@inlined
def _term(x: float, stretch: float, bend: float) -> tuple[float, float]:
    y = stretch * x
    size, square = abs(y), y * y
    decay = exp(-2.0 * size)
    log_cosh = size + log_positive(0.5 + 0.5 * decay)
    tanh = (decay - 1.0 if y < 0 else 1.0 - decay) / (1.0 + decay)
    log_cosh = square * polynomial(_LOG_COSH, square) if size < _NEAR_ZERO else log_cosh
    tanh = y * polynomial(_TANH, square) if size < _NEAR_ZERO else tanh
    return 0.5 * square + bend * log_cosh, stretch * (y + bend * tanh)


@compiled
def _kernel(parameters: Array, query: Query) -> None:
    sum_terms(_term, parameters, query)


@inlined
def _second(x: float, stretch: float, bend: float) -> float:
    decay = exp(-2.0 * abs(stretch * x))
    return stretch * stretch * (1.0 + 4.0 * bend * decay / (1.0 + decay) ** 2)


@compiled
def _hessian(parameters: Array, x: Array, hessian: Array) -> None:
    fill_diagonal(_second, parameters, x, hessian)


class LogCosh(BentQuadratic):
    """A smooth, strongly convex product that is not Gaussian: by default Σ x²/2 + log cosh x.

    V(x) = Σ yᵢ²/2 + w log cosh yᵢ with yᵢ = √λᵢ xᵢ. `BentQuadratic` says how `condition` sets w and λ.
    """

    name = "log-cosh"

    def kernel(self) -> tuple[TargetKernel, ArrayLike]:
        return _kernel, self.stretches_and_bend

    def hessian_kernel(self) -> tuple[HessianKernel, ArrayLike]:
        return _hessian, self.kernel()[1]
