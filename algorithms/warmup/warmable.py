"""The parameters and defaults of a sampler that offers a warm-up."""

import math
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field

from samplerbench.algorithms.stepped import SteppedAlgorithm
from samplerbench.algorithms.warmup.ensemble import WarmingEnsemble
from samplerbench.algorithms.warmup.mass import fills_a_matrix, window_ends
from samplerbench.core.arrays import Array
from samplerbench.core.component import Probability
from samplerbench.core.engine.block_ensemble import Block
from samplerbench.core.engine.ensemble import Ensemble, Setup
from samplerbench.core.errors import Error, Unsupported
from samplerbench.core.target import Target

SHORTEST_WARMUP = 20


class Warmable(SteppedAlgorithm):
    """Its kernel asks the target through `ask_in`, and is laid out as `learning` says."""

    promise = "keeps-target"
    largest_dense: ClassVar[int] = 0  # the dimension up to which the mass is dense by default
    jitter: ClassVar[float] = 0.0  # each step is the adapted one times a uniform within this of 1

    warmup: Annotated[int, Field(ge=0)] = 0
    acceptance: Probability = 0.8
    mass: Literal["identity", "diagonal", "dense"] | None = None

    def unit_step(self, dim: int) -> float:
        """About the right first setting for N(0, I)."""
        return float(1.2 / dim**0.25)

    def as_step(self, setting: Array) -> Array:
        """The `step` that the kernel's first setting stands for."""
        return setting

    def begin_window(self, block: Block, length: int) -> None:
        """Called as a window of this many steps begins, and with 0 once the mass is settled."""

    @property
    def warms_up(self) -> bool:
        return self.step is None and self.warmup > 0

    @property
    def adapted(self) -> frozenset[str]:
        return frozenset({"step"} if self.warms_up else ())

    @property
    def changes_with_time(self) -> bool:
        return self.warms_up

    def check(self) -> None:
        defaults = self.defaults()
        given = " and ".join(k for k in ("warmup", "acceptance", "mass") if getattr(self, k) != defaults[k])
        if given and self.step is not None:
            raise Error(f"{self.name}: with a step there is no warm-up. Leave out step, or {given}.")
        if given and self.warmup < SHORTEST_WARMUP:
            raise Error(
                f"{self.name}: a warm-up takes at least {SHORTEST_WARMUP} steps, but warmup={self.warmup}. "
                f"Write warmup=200, say, or leave out {given}."
            )

    def with_defaults(self, target: Target) -> Self:
        if not self.warms_up:
            return super().with_defaults(target)
        before, last = window_ends(self.warmup)[-2:]
        estimable = fills_a_matrix(last - before, target.dim)
        if self.mass is None:
            return self.replace(
                mass="dense" if estimable and target.dim <= self.largest_dense else "diagonal"
            )
        if self.mass == "dense" and not estimable:
            raise Unsupported(
                f"{self.name} cannot estimate a dense mass in {target.dim} dimensions in {self.warmup} "
                f"steps. Write warmup={6 * target.dim + 8} or more, or mass=diagonal."
            )
        return self

    def first_guess(self, target: Target) -> float:
        """The first setting with which a warm-up begins."""
        return self.unit_step(target.dim) / math.sqrt(target.curvature or 1.0)

    def scale_rows(self, dim: int) -> int:
        return dim if self.mass == "dense" else 1

    def arrays_per_chain(self, target: Target) -> float:
        warming = 8 + 5 * self.scale_rows(target.dim) if self.warms_up else 0
        return super().arrays_per_chain(target) + warming

    def ensemble(self, setup: Setup) -> Ensemble:
        return WarmingEnsemble(self, setup) if self.warms_up else super().ensemble(setup)
