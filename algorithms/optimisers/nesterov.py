from samplerbench.algorithms.optimisers.base import Iterate
from samplerbench.algorithms.optimisers.momentum import WithMomentum
from samplerbench.core.arrays import Array
from samplerbench.core.state import State
from samplerbench.core.target_view import TargetView


class Nesterov(WithMomentum):
    """Nesterov's accelerated gradient.

    y = x + β(x − x₋) and x′ = y − h∇V(y), where x₋ is the position before x. One evaluation a step. β is
    `momentum`: by default (1 − √(mh))/(1 + √(mh)) on a strongly convex target, and k/(k + 3) at step k
    elsewhere. With `search`, h is halved for good whenever V falls by less than h‖∇V(y)‖²/2, for a second
    evaluation a step. That is the default where neither `step` nor the target's L is given.
    """

    name = "nesterov"
    source = "Nesterov (1983)"

    def critical_momentum(self, rate: float) -> float:
        return (1 - rate) / (1 + rate)

    def look_ahead(self, x: Array, previous: Array, index: int) -> Array:
        momentum = index / (index + 3) if self.momentum is None else self.momentum
        return x + momentum * (x - previous)

    def descend(self, at: Iterate, state: State, target: TargetView) -> Array:
        return self.searched_step(at, state, target) if self.search else at.x - self.h * at.gradient
