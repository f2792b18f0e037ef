import math

from samplerbench.algorithms.moves import metropolis, take_accepted
from samplerbench.algorithms.stepped import SteppedAlgorithm
from samplerbench.core.compiled import compiled, unstack
from samplerbench.core.engine.block_ensemble import Block, Program
from samplerbench.core.noise import Noise, draw
from samplerbench.core.oracle import Oracle, evaluate_potential
from samplerbench.core.target import Target


@compiled
def _init(block: Block, target: Oracle) -> None:
    evaluate_potential(target, block.free[0], block.scalars[0])


@compiled
def _step(block: Block, target: Oracle, noise: Noise, index: int) -> None:
    x, y, spread = block.free[0], block.fields[0], block.settings[0]
    potential, potential_y, log_ratio, u = unstack(block.scalars, 4)

    draw(noise.normal, y)
    for i in range(x.shape[0]):
        for c in range(x.shape[1]):
            y[i, c] = x[i, c] + spread[c] * y[i, c]
    evaluate_potential(target, y, potential_y)
    log_ratio[:] = 0.0  # the proposal is symmetric
    take_accepted(x, y, metropolis(block, noise, log_ratio, potential, potential_y, u))


class Rwm(SteppedAlgorithm):
    """Random-walk Metropolis.

    Proposes y = x + step·ξ, and accepts with probability min(1, π(y)/π(x)). One evaluation a step.
    """

    name = "rwm"
    promise = "keeps-target"
    needs = frozenset()
    source = "Metropolis, Rosenbluth, Rosenbluth, Teller and Teller (1953)"

    def default_step(self, curvature: float, dim: int) -> float:
        return 2.38 / math.sqrt(curvature * dim)  # the best for N(0, I) in high dimension

    def program(self, target: Target) -> Program:
        return Program(_step, settings=(self.h,), fields=1, scalars=4, init=_init)
