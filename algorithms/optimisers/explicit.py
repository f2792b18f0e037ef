"""What gradient descent shares with the momentum methods: a step along −∇V, which is unstable if too long."""

from typing import Self

import numpy as np

from samplerbench.algorithms.optimisers.base import Iterate, Optimiser
from samplerbench.algorithms.optimisers.line_search import backtrack, objective_of
from samplerbench.core.arrays import Array
from samplerbench.core.state import State
from samplerbench.core.target import Target
from samplerbench.core.target_view import TargetView


class ExplicitOptimiser(Optimiser):
    search: bool | None = None

    def with_defaults(self, target: Target) -> Self:
        # An optimiser leaves the typical set for curvatures far above it, as in the neck of a funnel.
        filled = super().with_defaults(target)
        is_unknown = self.step is None and target.L is None
        return filled.replace(search=True) if is_unknown and self.search is None else filled

    def searched_step(
        self, at: Iterate, state: State, target: TargetView, sufficient: float = 0.5, growth: float = 1.0
    ) -> Array:
        """x − h∇V, where h starts at `growth` times the last, and is halved until V falls enough."""
        first = state.memory.get("step", np.full_like(at.goal, self.h))
        x, step = backtrack(objective_of(target), at, -at.gradient, first, sufficient)
        state.memory["step"] = np.where(at.moving, growth * step, step)
        return x
