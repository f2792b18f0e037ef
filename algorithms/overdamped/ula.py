import math

from samplerbench.algorithms.moves import diffuse
from samplerbench.algorithms.schedule import Decay, shrink
from samplerbench.algorithms.stepped import SteppedAlgorithm
from samplerbench.core.compiled import compiled, unstack
from samplerbench.core.component import Positive
from samplerbench.core.engine.block_ensemble import Block, Program
from samplerbench.core.noise import Noise, draw
from samplerbench.core.oracle import Oracle, evaluate_gradient
from samplerbench.core.target import Target


@compiled
def _step(block: Block, target: Oracle, noise: Noise, index: int) -> None:
    x = block.free[0]
    gradient, xi = unstack(block.fields, 2)
    h, spread = unstack(block.scalars, 2)

    shrink(h, block.settings, index)
    spread[:] = math.sqrt(2.0 * h[0])  # all chains share the step

    evaluate_gradient(target, x, gradient)
    draw(noise.normal, xi)
    diffuse(x, gradient, xi, h, spread)


class Ula(SteppedAlgorithm):
    """The unadjusted Langevin algorithm, with a fixed or a shrinking step.

    x′ = x − hₖ∇V(x) + √(2hₖ)ξ, where hₖ = step·(1 + k/offset)^(−decay). One evaluation a step.
    """

    name = "ula"
    promise = "bias-vanishes"
    source = "Roberts and Tweedie (1996)"

    decay: Decay = 0.0
    offset: Positive = 1.0

    def default_step(self, curvature: float, dim: int) -> float:
        return 0.1 / curvature  # inflates the stiffest variance by 5%

    @property
    def changes_with_time(self) -> bool:
        return self.decay > 0

    def program(self, target: Target) -> Program:
        return Program(_step, settings=(self.h, self.decay, self.offset), fields=2, scalars=2)
