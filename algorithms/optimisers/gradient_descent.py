from samplerbench.algorithms.optimisers.base import SURVEY, Iterate
from samplerbench.algorithms.optimisers.explicit import ExplicitOptimiser
from samplerbench.core.arrays import Array
from samplerbench.core.state import State
from samplerbench.core.target_view import TargetView


class GradientDescent(ExplicitOptimiser):
    """Gradient descent, with a fixed step or a line search.

    x′ = x − h∇V(x). One evaluation a step. With `search`, h starts at `step`, later at twice the last one,
    and is halved until V falls enough: about two evaluations a step. That is the default where neither
    `step` nor the target's L is given.
    """

    name = "gradient-descent"
    source = f"{SURVEY}, (2.16)"

    def descend(self, at: Iterate, state: State, target: TargetView) -> Array:
        if self.search:
            return self.searched_step(at, state, target, sufficient=0.1, growth=2.0)
        return at.x - self.h * at.gradient
