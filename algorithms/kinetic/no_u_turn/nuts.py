from typing import Annotated, ClassVar

from pydantic import Field

from samplerbench.algorithms.kinetic.no_u_turn.trajectory import DEPTH, trajectory_program
from samplerbench.algorithms.warmup.frame import SCALE
from samplerbench.algorithms.warmup.warmable import SHORTEST_WARMUP, Warmable
from samplerbench.core.algorithm import Trial
from samplerbench.core.engine.block_ensemble import Block, Program
from samplerbench.core.target import Target

_EARLY_DEPTH = 4


class Nuts(Warmable):
    """The no-U-turn sampler, which tunes its own step and mass matrix unless it is given a step.

    Draws a velocity, and doubles a leapfrog trajectory in random directions until it or a subtree turns
    back, it diverges, or it has doubled `max_depth` times. The next point is drawn from the trajectory by
    the weights exp(−energy), favouring the newer half. Each leapfrog costs one evaluation, in warm-up too.

    With `step`, the mass is I and every step keeps the target. Without, that holds after `warmup` steps.
    """

    name = "nuts"
    fixed_cost = False
    source = "Hoffman and Gelman (2014); multinomial as in Betancourt (2017)"
    conformance: ClassVar = Trial(chains=1024, steps=180)  # past the warm-up
    largest_dense = 16  # each chain holds its own matrix

    max_depth: Annotated[int, Field(ge=1, le=20)] = 10
    warmup: Annotated[int, Field(ge=SHORTEST_WARMUP)] = 160

    def begin_window(self, block: Block, length: int) -> None:
        # Until the scales are known, long trajectories cost much and teach little.
        early = max(_EARLY_DEPTH, length.bit_length() + 1)
        block.settings[DEPTH] = min(self.max_depth, early) if length else self.max_depth

    def program(self, target: Target) -> Program:
        frame_fields = SCALE + self.scale_rows(target.dim) if self.warms_up else 0
        return trajectory_program(self.step or self.first_guess(target), self.max_depth, frame_fields)
