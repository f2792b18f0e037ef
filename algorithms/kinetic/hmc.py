import math
from typing import ClassVar

from samplerbench.algorithms.moves import (
    add_kinetic_energy,
    cache_potential_and_gradient,
    copy_into,
    leapfrog,
    metropolis,
    take_accepted,
)
from samplerbench.algorithms.stepped import SteppedAlgorithm
from samplerbench.core.compiled import compiled, unstack
from samplerbench.core.component import Count
from samplerbench.core.engine.block_ensemble import Block, Program
from samplerbench.core.noise import Noise, draw
from samplerbench.core.oracle import Oracle
from samplerbench.core.target import Target


@compiled
def _step(block: Block, target: Oracle, noise: Noise, index: int) -> None:
    x = block.free[0]
    gradient, y, gradient_y, v = unstack(block.fields, 4)
    potential, potential_y, log_ratio, u = unstack(block.scalars, 4)
    h, half_step, length = unstack(block.settings, 3)

    draw(noise.normal, v)
    log_ratio[:] = 0.0
    add_kinetic_energy(log_ratio, v, 1.0)
    copy_into(y, x)
    copy_into(gradient_y, gradient)
    for _ in range(int(length[0]) - 1):
        leapfrog(y, v, gradient_y, target, h, half_step, None)
    leapfrog(y, v, gradient_y, target, h, half_step, potential_y)
    add_kinetic_energy(log_ratio, v, -1.0)

    accepted = metropolis(block, noise, log_ratio, potential, potential_y, u)
    take_accepted(x, y, accepted)
    take_accepted(gradient, gradient_y, accepted)


class Hmc(SteppedAlgorithm):
    """Hamiltonian Monte Carlo.

    Draws v from N(0, I), takes `leapfrog` velocity Verlet steps, and accepts on the change in
    V + ½|v|². A step costs `leapfrog` evaluations.
    """

    name = "hmc"
    promise = "keeps-target"
    source = "Duane, Kennedy, Pendleton and Roweth (1987)"
    tune: ClassVar = {"leapfrog": (1, 64)}

    leapfrog: Count = 4

    def default_step(self, curvature: float, dim: int) -> float:
        # No coordinate turns by as much as π, where it would only change its sign and never mix.
        return min(1 / dim**0.25, 2.2 / self.leapfrog) / math.sqrt(curvature)

    def program(self, target: Target) -> Program:
        settings = (self.h, self.h / 2, self.leapfrog)
        return Program(_step, settings, fields=4, scalars=4, init=cache_potential_and_gradient)
