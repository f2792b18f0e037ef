from typing import ClassVar

from samplerbench.algorithms.optimisers.base import SURVEY, Iterate, Optimiser
from samplerbench.algorithms.overdamped.preconditioners import Preconditioned, times
from samplerbench.core.algorithm import ConformanceCase
from samplerbench.core.arrays import Array
from samplerbench.core.component import Positive
from samplerbench.core.state import State
from samplerbench.core.target_view import TargetView


class PreconditionedDescent(Preconditioned, Optimiser):
    """Gradient descent with a constant preconditioner.

    x′ = x − h·`scale`·P∇V(x). One evaluation a step. It is handed P free of charge, by `matrix`, as
    `preconditioned-langevin` is.
    """

    name = "preconditioned-descent"
    source = f"{SURVEY}, §2.4.2"
    conformance: ClassVar = ConformanceCase(
        targets=("gaussian:dim=2,condition=1e4,rotated=true", "log-cosh:dim=2")
    )

    scale: Positive = 1.0

    def default_step(self, curvature: float, dim: int) -> float:
        return 1 / (self.scale * curvature)

    def descend(self, at: Iterate, state: State, target: TargetView) -> Array:
        return at.x - self.h * self.scale * times(times(at.gradient, self.root), self.root)
