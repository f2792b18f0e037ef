import math
from typing import ClassVar

from samplerbench.algorithms.kinetic.verlet import leap
from samplerbench.algorithms.moves import cache_gradient
from samplerbench.algorithms.stepped import SteppedAlgorithm
from samplerbench.core.compiled import compiled, unstack
from samplerbench.core.component import Count
from samplerbench.core.engine.block_ensemble import Block, Program
from samplerbench.core.noise import Noise, draw
from samplerbench.core.oracle import Oracle, evaluate_gradient
from samplerbench.core.target import Target


@compiled
def _step(block: Block, target: Oracle, noise: Noise, index: int) -> None:
    x = block.free[0]
    gradient, v = unstack(block.fields, 2)
    h, length = unstack(block.settings, 2)

    draw(noise.normal, v)
    for k in range(int(length[0])):
        leap(x, x, v, gradient, h, 1.0 if k else 0.5)
        evaluate_gradient(target, x, gradient)


class UnadjustedHmc(SteppedAlgorithm):
    """Hamiltonian Monte Carlo without the accept step.

    Draws v from N(0, I), and takes `leapfrog` velocity Verlet steps. The bias is of second order.
    A step costs `leapfrog` evaluations.
    """

    name = "unadjusted-hmc"
    promise = "bias-vanishes"
    source = "Mangoubi and Vishnoi (2018); Bou-Rabee and Eberle (2023)"
    tune: ClassVar = {"leapfrog": (1, 64)}

    leapfrog: Count = 4

    def default_step(self, curvature: float, dim: int) -> float:
        # The stiffest variance is inflated by at most 5%, and no coordinate turns by as much as π.
        return min(0.45, 2.2 / self.leapfrog) / math.sqrt(curvature)

    def program(self, target: Target) -> Program:
        return Program(_step, (self.h, self.leapfrog), fields=2, init=cache_gradient)
