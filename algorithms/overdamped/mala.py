import math

from samplerbench.algorithms.metropolis_langevin import hastings, mala_step, propose
from samplerbench.algorithms.moves import cache_potential_and_gradient, metropolis, take_accepted
from samplerbench.algorithms.stepped import SteppedAlgorithm
from samplerbench.core.compiled import compiled, unstack
from samplerbench.core.engine.block_ensemble import Block, Program
from samplerbench.core.noise import Noise, draw
from samplerbench.core.oracle import Oracle, evaluate
from samplerbench.core.target import Target


@compiled
def _step(block: Block, target: Oracle, noise: Noise, index: int) -> None:
    x = block.free[0]
    gradient, y, gradient_y, xi = unstack(block.fields, 4)
    potential, potential_y, log_ratio, u = unstack(block.scalars, 4)
    h, spread = unstack(block.settings, 2)

    draw(noise.normal, xi)
    propose(y, x, gradient, xi, h, spread)
    evaluate(target, y, potential_y, gradient_y)
    hastings(log_ratio, gradient, gradient_y, xi, spread)
    accepted = metropolis(block, noise, log_ratio, potential, potential_y, u)
    take_accepted(x, y, accepted)
    take_accepted(gradient, gradient_y, accepted)


class Mala(SteppedAlgorithm):
    """The Metropolis-adjusted Langevin algorithm.

    Proposes y = x − h∇V(x) + √(2h)ξ, and accepts by Metropolis–Hastings. One evaluation a step.
    """

    name = "mala"
    promise = "keeps-target"
    source = "Roberts and Tweedie (1996)"

    def default_step(self, curvature: float, dim: int) -> float:
        return mala_step(curvature, dim)

    def program(self, target: Target) -> Program:
        settings = (self.h, math.sqrt(2 * self.h))
        return Program(_step, settings, fields=4, scalars=4, init=cache_potential_and_gradient)
