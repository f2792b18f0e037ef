import math
from typing import ClassVar, Self

from samplerbench.algorithms.stepped import SteppedAlgorithm
from samplerbench.core.algorithm import Trial
from samplerbench.core.arrays import Array
from samplerbench.core.compiled import compiled, inlined, unstack
from samplerbench.core.component import Positive
from samplerbench.core.engine.block_ensemble import Block, Program
from samplerbench.core.noise import Noise, draw
from samplerbench.core.numerics import exp
from samplerbench.core.oracle import Oracle, evaluate_gradient
from samplerbench.core.simd import each
from samplerbench.core.sums import sum_both
from samplerbench.core.target import Target


@compiled
def _square_and_product(square: Array, product: Array, a: Array, b: Array) -> None:
    """Each chain's a·a and a·b."""
    sum_both(square, product, len(a), lambda i, c: (a[i, c] * a[i, c], a[i, c] * b[i, c]))


@compiled
def _read_slope(block: Block, target: Oracle) -> None:
    """Find ∇V and u·∇V, and what the turns before and after a refreshment share: 1/|∇V| and ζ."""
    (x, u), gradient, h = unstack(block.free, 2), block.fields[0], block.settings[0]
    to_e, zeta, _, product = unstack(block.scalars, 4)
    evaluate_gradient(target, x, gradient)
    _square_and_product(to_e, product, gradient, u)
    rate = 0.5 / (len(x) - 1)
    for c in each(h.size):
        norm = math.sqrt(to_e[c])
        to_e[c], zeta[c] = 1.0 / norm if norm else 0.0, -rate * h[c] * norm
    for c in each(h.size):
        zeta[c] = exp(zeta[c])


@inlined
def _turn(along: float, zeta: float) -> tuple[float, float]:
    """Solve du = −(I − uuᵀ)∇V/(d − 1) dt for t = h/2 with the gradient frozen, as so much u plus so much e.

    With e = −∇V/|∇V|, `along` = u·e and δ = t|∇V|/(d − 1), a unit u becomes
    (u + (sinh δ + (cosh δ − 1)u·e)e)/(cosh δ + u·e sinh δ). Numerator and denominator are taken
    times 2ζ, where ζ = exp(−δ), so that nothing overflows.
    """
    length = 1.0 + along + (1.0 - along) * zeta * zeta
    inverse = 1.0 / length if length > 0 else 0.0
    return 2.0 * zeta * inverse, (1.0 - zeta) * (1.0 + zeta + (1.0 - zeta) * along) * inverse


@compiled
def _step(block: Block, target: Oracle, noise: Noise, index: int) -> None:
    x, u = unstack(block.free, 2)  # between steps, only the direction of u counts
    gradient, xi = unstack(block.fields, 2)
    to_e, zeta, square, product, of_u, of_gradient = unstack(block.scalars, 6)
    h, decay, spread = unstack(block.settings, 3)

    _square_and_product(square, product, u, gradient)
    for c in each(h.size):
        to_unit = 1.0 / math.sqrt(square[c]) if square[c] else 0.0
        kept, of_e = _turn(-product[c] * to_e[c] * to_unit, zeta[c])
        of_u[c], of_gradient[c] = kept * to_unit, -of_e * to_e[c]
    for i in range(x.shape[0]):
        for c in each(h.size):
            turned = u[i, c] = of_u[c] * u[i, c] + of_gradient[c] * gradient[i, c]
            x[i, c] += h[c] * turned

    _read_slope(block, target)
    for c in each(h.size):
        kept, of_e = _turn(-product[c] * to_e[c], zeta[c])
        of_u[c], of_gradient[c] = decay[c] * kept, -decay[c] * of_e * to_e[c]
    draw(noise.normal, xi)
    for i in range(x.shape[0]):
        for c in each(h.size):
            u[i, c] = of_u[c] * u[i, c] + of_gradient[c] * gradient[i, c] + spread[c] * xi[i, c]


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
        return Program(_step, settings, fields=2, scalars=6, init=_read_slope)
