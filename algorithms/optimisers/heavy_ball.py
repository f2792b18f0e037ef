from typing import Self

from samplerbench.algorithms.optimisers.base import Iterate
from samplerbench.algorithms.optimisers.momentum import WithMomentum
from samplerbench.core.arrays import Array
from samplerbench.core.state import State
from samplerbench.core.target import Target
from samplerbench.core.target_view import TargetView


class HeavyBall(WithMomentum):
    """Polyak's heavy ball.

    x′ = x − h∇V(x) + β(x − x₋), where x₋ is the position before x. One evaluation a step. β is `momentum`:
    by default (1 − √(mh))² on a strongly convex target, and ½ elsewhere. The default step is 1/L, since the
    pair that is best on quadratics can cycle on other strongly convex functions. `search` is as for
    `nesterov`.
    """

    name = "heavy-ball"
    source = "Polyak (1964)"

    def critical_momentum(self, rate: float) -> float:
        return (1 - rate) ** 2

    def with_defaults(self, target: Target) -> Self:
        filled = super().with_defaults(target)
        return filled.replace(momentum=0.5) if filled.momentum is None else filled

    def descend(self, at: Iterate, state: State, target: TargetView) -> Array:
        x = self.searched_step(at, state, target) if self.search else at.x - self.h * at.gradient
        return x + (self.momentum or 0.0) * (at.x - at.previous)
