import math
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field

from samplerbench.algorithms.kinetic.no_u_turn.trajectory import trajectory_program
from samplerbench.algorithms.kinetic.no_u_turn.warmup import (
    Schedule,
    WarmingEnsemble,
    fills_a_matrix,
    unit_step,
    window_ends,
)
from samplerbench.core.algorithm import Trial
from samplerbench.core.component import Positive, Probability
from samplerbench.core.engine.block_ensemble import Program
from samplerbench.core.engine.ensemble import Ensemble, Setup
from samplerbench.core.errors import Error, Unsupported
from samplerbench.core.kernel_algorithm import KernelAlgorithm
from samplerbench.core.target import Target

_LARGEST_DENSE = 16  # by default; each chain holds its own matrix


class Nuts(KernelAlgorithm):
    """The no-U-turn sampler, which tunes its own step and mass matrix unless it is given a step.

    Draws a velocity, and doubles a leapfrog trajectory in random directions until it or a subtree turns
    back, it diverges, or it has doubled `max_depth` times. The next point is drawn from the trajectory by
    the weights exp(−energy), favouring the newer half. Each leapfrog costs one evaluation, in warm-up too.

    With `step`, the mass is I and every step keeps the target. Without, that holds after `warmup` steps.
    """

    name = "nuts"
    promise = "keeps-target"
    needs = frozenset({"gradient"})
    fixed_cost = False
    source = "Hoffman and Gelman (2014); multinomial as in Betancourt (2017)"
    conformance: ClassVar = Trial(chains=1024, steps=180)  # past the warm-up

    step: Positive | None = None
    max_depth: Annotated[int, Field(ge=1, le=20)] = 10
    warmup: Annotated[int, Field(ge=20)] = 160
    acceptance: Probability = 0.8
    mass: Literal["identity", "diagonal", "dense"] | None = None

    def check(self) -> None:
        defaults = self.defaults()
        unused = [key for key in ("warmup", "acceptance", "mass") if getattr(self, key) != defaults[key]]
        if self.step is not None and unused:
            raise Error(f"nuts: with a step there is no warm-up. Leave out step, or {' and '.join(unused)}.")

    def with_defaults(self, target: Target) -> Self:
        if self.step is not None:
            return self
        before, last = window_ends(self.warmup)[-2:]
        estimable = fills_a_matrix(last - before, target.dim)
        if self.mass is None:
            return self.replace(mass="dense" if estimable and target.dim <= _LARGEST_DENSE else "diagonal")
        if self.mass == "dense" and not estimable:
            raise Unsupported(
                f"nuts cannot estimate a dense mass in {target.dim} dimensions in {self.warmup} steps. "
                f"Write warmup={6 * target.dim + 8} or more, or mass=diagonal."
            )
        return self

    @property
    def changes_with_time(self) -> bool:
        return self.step is None

    def program(self, target: Target) -> Program:
        step = self.step or unit_step(target.dim) / math.sqrt(target.curvature or 1.0)
        return trajectory_program(step, self.max_depth, target.dim if self.mass == "dense" else 1)

    def arrays_per_chain(self, target: Target) -> float:
        warming = 0 if self.step else 10 * (target.dim if self.mass == "dense" else 1)
        return super().arrays_per_chain(target) + warming

    def ensemble(self, setup: Setup) -> Ensemble:
        if self.step is not None:
            return super().ensemble(setup)
        schedule = Schedule(self.warmup, self.acceptance, self.max_depth, self.mass or "diagonal")
        return WarmingEnsemble(self.program(setup.target), setup, self.needs, schedule)
