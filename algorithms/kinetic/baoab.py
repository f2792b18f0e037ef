from samplerbench.algorithms.kinetic.splitting import Splitting
from samplerbench.algorithms.moves import cache_gradient, drift, kick, refresh
from samplerbench.core.compiled import compiled, unstack
from samplerbench.core.engine.block_ensemble import Block, Program
from samplerbench.core.noise import Noise
from samplerbench.core.oracle import Oracle, evaluate_gradient
from samplerbench.core.target import Target


@compiled
def _step(block: Block, target: Oracle, noise: Noise, index: int) -> None:
    x, v = unstack(block.free, 2)
    gradient, xi = unstack(block.fields, 2)
    half_step, decay, spread = unstack(block.settings, 3)

    kick(v, gradient, half_step)
    drift(x, v, half_step)
    refresh(v, noise, xi, decay, spread)
    drift(x, v, half_step)
    evaluate_gradient(target, x, gradient)
    kick(v, gradient, half_step)


class Baoab(Splitting):
    """The BAOAB splitting of underdamped Langevin dynamics.

    Second order, with no bias in the position on Gaussians. One evaluation a step.
    """

    name = "baoab"
    source = "Leimkuhler and Matthews (2013)"

    def program(self, target: Target) -> Program:
        return Program(_step, (self.h / 2, *self.refreshment(self.h)), fields=2, init=cache_gradient)
