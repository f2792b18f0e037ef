import math

from samplerbench.algorithms.metropolis_langevin import hastings, mala_step, propose
from samplerbench.algorithms.moves import cache_potential_and_gradient, metropolis, take_accepted
from samplerbench.algorithms.warmup.frame import ask_in, frame_of
from samplerbench.algorithms.warmup.warmable import Warmable
from samplerbench.core.arrays import Array
from samplerbench.core.compiled import compiled, unstack
from samplerbench.core.component import Probability
from samplerbench.core.engine.block_ensemble import Block, Program
from samplerbench.core.noise import Noise, draw
from samplerbench.core.oracle import Oracle, Query
from samplerbench.core.simd import each
from samplerbench.core.target import Target


@compiled
def _step(block: Block, target: Oracle, noise: Noise, index: int) -> None:
    x = block.free[0]
    gradient, y, gradient_y, xi = unstack(block.fields, 4)
    potential, log_ratio, potential_y, u, h = unstack(block.scalars, 5)
    spread = block.settings[0]  # √(2h)
    for c in each(h.size):
        h[c] = 0.5 * spread[c] * spread[c]

    draw(noise.normal, xi)
    propose(y, x, gradient, xi, h, spread)
    ask_in(frame_of(block), target, Query(y, potential_y, gradient_y, h.size, True, True))
    hastings(log_ratio, gradient, gradient_y, xi, spread)
    accepted = metropolis(block, noise, log_ratio, potential, potential_y, u)
    take_accepted(x, y, accepted)
    take_accepted(gradient, gradient_y, accepted)


class Mala(Warmable):
    """The Metropolis-adjusted Langevin algorithm.

    Proposes y = x − h∇V(x) + √(2h)ξ, and accepts by Metropolis–Hastings. One evaluation a step.
    With `warmup`, each chain first tunes its step and mass matrix for that many steps.
    """

    name = "mala"
    source = "Roberts and Tweedie (1996)"

    acceptance: Probability = 0.574  # the best in many dimensions (Roberts and Rosenthal 1998)

    def default_step(self, curvature: float, dim: int) -> float:
        return mala_step(curvature, dim)

    def unit_step(self, dim: int) -> float:
        return float(1.65 / dim ** (1 / 6))

    def as_step(self, setting: Array) -> Array:
        return setting**2 / 2

    def program(self, target: Target) -> Program:
        spread = self.first_guess(target) if self.warms_up else math.sqrt(2 * self.h)
        return Program(_step, (spread,), fields=4, scalars=5, init=cache_potential_and_gradient)
