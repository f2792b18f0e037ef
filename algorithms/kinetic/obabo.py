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
    h, half_step, decay, spread = unstack(block.settings, 4)

    refresh(v, noise, xi, decay, spread)
    kick(v, gradient, half_step)
    drift(x, v, h)
    evaluate_gradient(target, x, gradient)
    kick(v, gradient, half_step)
    refresh(v, noise, xi, decay, spread)


class Obabo(Splitting):
    """The OBABO splitting of underdamped Langevin dynamics.

    A leapfrog step between two half refreshments of the velocity. Second order. One evaluation a step.
    """

    name = "obabo"
    source = "Bussi and Parrinello (2007)"

    def program(self, target: Target) -> Program:
        settings = (self.h, self.h / 2, *self.refreshment(self.h / 2))
        return Program(_step, settings, fields=2, init=cache_gradient)
