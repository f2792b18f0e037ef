import math
from typing import Annotated, ClassVar, Self

import numpy as np

from samplerbench.algorithms.stepped import SteppedAlgorithm
from samplerbench.core.compiled import compiled, flat
from samplerbench.core.component import SQUARABLE, Positive
from samplerbench.core.engine.block_ensemble import Block, Program
from samplerbench.core.noise import Noise, draw
from samplerbench.core.oracle import Oracle, evaluate_gradient
from samplerbench.core.simd import each
from samplerbench.core.target import Target


@compiled
def _step(block: Block, target: Oracle, noise: Noise, index: int) -> None:
    x_v, x_gradient, x_xi, x_zeta, v_v, v_gradient, v_xi = block.constants
    evaluate_gradient(target, block.free[0], block.fields[0])
    draw(noise.normal, block.fields[1:])

    x, v = flat(block.free[0]), flat(block.free[1])
    gradient, xi, zeta = flat(block.fields[0]), flat(block.fields[1]), flat(block.fields[2])
    for k in each(x.size):
        x[k] += x_v * v[k] - x_gradient * gradient[k] + x_xi * xi[k] + x_zeta * zeta[k]
        v[k] = v_v * v[k] - v_gradient * gradient[k] + v_xi * xi[k]


def _exp_tail(z: float, order: int) -> float:
    """e⁻ᶻ less its Taylor terms below z^order, without the cancellation of subtracting them."""
    if z < 1:
        return math.fsum((-z) ** k / math.factorial(k) for k in range(order, order + 20))
    return math.exp(-z) - math.fsum((-z) ** k / math.factorial(k) for k in range(order))


class Underdamped(SteppedAlgorithm):
    """Underdamped Langevin dynamics, integrated exactly with the gradient frozen over each step.

    dx = v dt, dv = −γv dt − u∇V(xₖ) dt + √(2γu) dB, with γ = `friction` and u = `inverse_mass`.
    The defaults are γ = 2 and u = 1/L. One evaluation a step.
    """

    name = "underdamped"
    promise = "bias-vanishes"
    source = "Cheng, Chatterji, Bartlett and Jordan (2018)"
    tune: ClassVar = {"friction": (0.1, 10.0)}

    friction: Annotated[Positive, SQUARABLE] = 2.0
    inverse_mass: Positive | None = None

    @property
    def velocity_variance(self) -> float:
        return self.inverse_mass or 1.0

    def with_defaults(self, target: Target) -> Self:
        if self.inverse_mass is None:
            return self.replace(inverse_mass=1 / (target.curvature or 1.0)).with_defaults(target)
        return super().with_defaults(target)

    def default_step(self, curvature: float, dim: int) -> float:
        # The stiffest variance is inflated by uLh/(2γ): 5%, as for ULA.
        return 0.1 * self.friction / (self.velocity_variance * curvature)

    def program(self, target: Target) -> Program:
        gamma, u = self.friction, self.velocity_variance
        z = gamma * self.h
        lost = -math.expm1(-z)  # 1 − E, where E = e^(−γh)
        variance_v = -u * math.expm1(-2 * z)
        covariance = u / gamma * lost**2
        # 2z − 3 + 4E − E², whose terms cancel down to z³.
        bracket = 4 * _exp_tail(z, 3) - _exp_tail(2 * z, 3) if z < 1 else 2 * (z - lost) - lost**2
        shared = covariance / math.sqrt(variance_v)
        own = math.sqrt(u / gamma**2 * bracket - shared**2)
        position = (lost / gamma, u / gamma**2 * _exp_tail(z, 2), shared, own)
        velocity = (math.exp(-z), u / gamma * lost, math.sqrt(variance_v))
        return Program(_step, settings=(), fields=3, constants=np.array(position + velocity))
