import math
from typing import ClassVar, Self

from samplerbench.algorithms.moves import cache_gradient, dot
from samplerbench.algorithms.stepped import SteppedAlgorithm
from samplerbench.core.algorithm import Trial
from samplerbench.core.arrays import Array
from samplerbench.core.compiled import compiled, unstack
from samplerbench.core.component import Positive
from samplerbench.core.engine.block_ensemble import Block, Program
from samplerbench.core.noise import Noise, draw
from samplerbench.core.numerics import exp
from samplerbench.core.oracle import Oracle, evaluate_gradient
from samplerbench.core.simd import each
from samplerbench.core.target import Target


@compiled
def _turn(u: Array, gradient: Array, h: Array, scalars: Array) -> None:
    """Solve du = −(I − uuᵀ)∇V/(d − 1) dt for a time h/2, exactly, with the gradient frozen.

    With e = −∇V/|∇V| and δ = t|∇V|/(d − 1), a unit u becomes
    (u + (sinh δ + (cosh δ − 1)u·e)e)/(cosh δ + u·e sinh δ). Both parts are taken times 2ζ, where
    ζ = exp(−δ), so that nothing overflows. The answer is left as the coefficients of u and of −∇V.
    """
    square_u, square_gradient, of_u, of_gradient = unstack(scalars, 4)
    dot(of_gradient, u, gradient)
    rate = 0.5 / (len(u) - 1)
    for c in each(h.size):
        norm = math.sqrt(square_gradient[c])
        to_e = 1.0 / norm if norm else 0.0
        to_unit = 1.0 / math.sqrt(square_u[c]) if square_u[c] else 0.0
        along, zeta = -of_gradient[c] * to_e * to_unit, exp(-rate * h[c] * norm)
        length = 1.0 + along + (1.0 - along) * zeta * zeta
        inverse = 1.0 / length if length > 0 else 0.0
        of_u[c] = 2.0 * zeta * to_unit * inverse
        of_gradient[c] = (1.0 - zeta) * (1.0 + zeta + (1.0 - zeta) * along) * to_e * inverse


@compiled
def _init(block: Block, target: Oracle) -> None:
    cache_gradient(block, target)
    dot(block.scalars[1], block.fields[0], block.fields[0])


@compiled
def _step(block: Block, target: Oracle, noise: Noise, index: int) -> None:
    x, u = unstack(block.free, 2)  # only the direction of u counts
    gradient, xi = unstack(block.fields, 2)
    square_u, square_gradient, of_u, of_gradient = unstack(block.scalars, 4)
    h, decay, spread = unstack(block.settings, 3)

    dot(square_u, u, u)
    _turn(u, gradient, h, block.scalars)
    for i in range(x.shape[0]):
        for c in each(h.size):
            turned = u[i, c] = of_u[c] * u[i, c] - of_gradient[c] * gradient[i, c]
            x[i, c] += h[c] * turned

    evaluate_gradient(target, x, gradient)
    dot(square_gradient, gradient, gradient)
    square_u[:] = 1.0
    _turn(u, gradient, h, block.scalars)
    draw(noise.normal, xi)
    for i in range(x.shape[0]):
        for c in each(h.size):
            turned = of_u[c] * u[i, c] - of_gradient[c] * gradient[i, c]
            u[i, c] = decay[c] * turned + spread[c] * xi[i, c]


class Mclmc(SteppedAlgorithm):
    """Microcanonical Langevin Monte Carlo, with the leapfrog integrator.

    dx = u dt and du = −(I − uuᵀ)∇V/(d − 1) dt at unit speed, so `step` is a distance. After each step,
    noise makes u forget its direction over a distance of about `length`. One evaluation a step.
    """

    name = "mclmc"
    promise = "bias-vanishes"
    source = "Robnik, De Luca, Silverstein and Seljak (2023)"
    tune: ClassVar = {"length": (0.1, 100.0)}
    conformance: ClassVar = Trial(targets=("gaussian:dim=2", "log-cosh:dim=3"), large_step=1.0)

    length: Positive | None = None

    @property
    def velocity_variance(self) -> float:
        return 1.0  # only its direction is used

    def default_step(self, curvature: float, dim: int) -> float:
        return 0.45 * math.sqrt((dim - 1) / curvature)  # as for OBABO, whose speed is √d

    def with_defaults(self, target: Target) -> Self:
        self.require_plane(target)
        if self.length is None:
            softest = target.m or min(1.0, target.curvature or 1.0)
            radius = math.sqrt(target.dim / softest)  # of the typical set, at most
            return self.replace(length=float(f"{radius:.3g}")).with_defaults(target)
        return super().with_defaults(target)

    def program(self, target: Target) -> Program:
        rate = self.h / (self.length or math.inf)
        settings = (self.h, math.exp(-rate), math.sqrt(-math.expm1(-2 * rate) / target.dim))
        return Program(_step, settings, fields=2, scalars=4, init=_init)
