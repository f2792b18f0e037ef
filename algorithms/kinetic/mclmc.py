import math
from typing import ClassVar, Self

from samplerbench.algorithms.moves import cache_gradient, dot, drift, refresh
from samplerbench.algorithms.stepped import SteppedAlgorithm
from samplerbench.core.algorithm import Trial
from samplerbench.core.arrays import Array
from samplerbench.core.compiled import compiled, unstack
from samplerbench.core.component import Positive
from samplerbench.core.engine.block_ensemble import Block, Program
from samplerbench.core.noise import Noise
from samplerbench.core.numerics import exp
from samplerbench.core.oracle import Oracle, evaluate_gradient
from samplerbench.core.target import Target


@compiled
def _normalise(u: Array, factor: Array) -> None:
    """Make each chain's u a unit vector. Zero stays zero, until noise gives it a direction."""
    dot(factor, u, u)
    for c in range(factor.size):
        factor[c] = 1.0 / math.sqrt(factor[c]) if factor[c] else 0.0
    for i in range(u.shape[0]):
        for c in range(u.shape[1]):
            u[i, c] *= factor[c]


@compiled
def _turn(u: Array, gradient: Array, time: Array, scratch: Array) -> None:
    """Solve du = −(I − uuᵀ)∇V/(d − 1) dt exactly, with the gradient frozen.

    With e = −∇V/|∇V| and δ = t|∇V|/(d − 1), u becomes parallel to u + (sinh δ + (cosh δ − 1)u·e)e.
    That is taken times 2ζ, where ζ = exp(−δ), so that nothing overflows.
    """
    of_u, of_gradient = unstack(scratch, 2)
    dot(of_u, gradient, gradient)
    dot(of_gradient, u, gradient)
    for c in range(time.size):
        norm = math.sqrt(of_u[c])
        inverse = 1.0 / norm if norm else 0.0
        zeta = exp(-time[c] * norm / (u.shape[0] - 1))
        of_u[c] = 2.0 * zeta
        of_gradient[c] = (1.0 - zeta) * (1.0 + zeta - (1.0 - zeta) * of_gradient[c] * inverse) * inverse
    for i in range(u.shape[0]):
        for c in range(u.shape[1]):
            u[i, c] = of_u[c] * u[i, c] - of_gradient[c] * gradient[i, c]
    _normalise(u, of_u)


@compiled
def _init(block: Block, target: Oracle) -> None:
    cache_gradient(block, target)
    _normalise(block.free[1], block.scalars[0])


@compiled
def _step(block: Block, target: Oracle, noise: Noise, index: int) -> None:
    x, u = unstack(block.free, 2)
    gradient, xi = unstack(block.fields, 2)
    h, half_step, decay, spread = unstack(block.settings, 4)

    _turn(u, gradient, half_step, block.scalars)
    drift(x, u, h)
    evaluate_gradient(target, x, gradient)
    _turn(u, gradient, half_step, block.scalars)
    refresh(u, noise, xi, decay, spread)
    _normalise(u, block.scalars[0])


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
        settings = (self.h, self.h / 2, math.exp(-rate), math.sqrt(-math.expm1(-2 * rate) / target.dim))
        return Program(_step, settings, fields=2, scalars=2, init=_init)
