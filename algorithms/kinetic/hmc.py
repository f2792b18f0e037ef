import math
from typing import ClassVar

from samplerbench.algorithms.kinetic.verlet import landing_energy, leap
from samplerbench.algorithms.moves import (
    add_kinetic_energy,
    cache_potential_and_gradient,
    metropolis,
    take_accepted,
)
from samplerbench.algorithms.warmup.frame import ask_in, frame_of
from samplerbench.algorithms.warmup.warmable import Warmable
from samplerbench.core.compiled import compiled, unstack
from samplerbench.core.component import Count
from samplerbench.core.engine.block_ensemble import Block, Program
from samplerbench.core.noise import Noise, draw
from samplerbench.core.oracle import Oracle, Query
from samplerbench.core.simd import each
from samplerbench.core.target import Target


@compiled
def _step(block: Block, target: Oracle, noise: Noise, index: int) -> None:
    x = block.free[0]
    gradient, y, gradient_y, v = unstack(block.fields, 4)
    potential, log_ratio, potential_y, u = unstack(block.scalars, 4)
    h, length = unstack(block.settings, 2)

    draw(noise.normal, v)
    log_ratio[:] = 0.0
    add_kinetic_energy(log_ratio, v, 1.0)
    leap(y, x, v, gradient, h, 0.5)
    for remaining in range(int(length[0]) - 1, -1, -1):
        ask_in(frame_of(block), target, Query(y, potential_y, gradient_y, h.size, remaining == 0, True))
        if remaining:
            leap(y, y, v, gradient_y, h, 1.0)
    landing_energy(u, v, gradient_y, h)
    for c in each(h.size):
        log_ratio[c] -= u[c]

    accepted = metropolis(block, noise, log_ratio, potential, potential_y, u)
    take_accepted(x, y, accepted)
    take_accepted(gradient, gradient_y, accepted)


class Hmc(Warmable):
    """Hamiltonian Monte Carlo.

    Draws v from N(0, I), takes `leapfrog` velocity Verlet steps, and accepts on the change in
    V + ½|v|². A step costs `leapfrog` evaluations. With `warmup`, each chain first tunes its step and mass
    matrix for that many steps, and every step size is drawn within half of the tuned one.
    """

    name = "hmc"
    source = "Duane, Kennedy, Pendleton and Roweth (1987)"
    tune: ClassVar = {"leapfrog": (1, 64)}
    # The mass gives all directions one period. A fixed length near half of it would only change signs.
    jitter = 0.5

    leapfrog: Count = 4

    def default_step(self, curvature: float, dim: int) -> float:
        # No coordinate turns by as much as π, where it would only change its sign and never mix.
        return min(1 / dim**0.25, 2.2 / self.leapfrog) / math.sqrt(curvature)

    def program(self, target: Target) -> Program:
        settings = (self.first_guess(target) if self.warms_up else self.h, self.leapfrog)
        return Program(_step, settings, fields=4, scalars=4, init=cache_potential_and_gradient)
