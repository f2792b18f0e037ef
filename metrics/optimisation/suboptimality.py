import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.component import Positive
from samplerbench.core.errors import Unsupported
from samplerbench.core.target import Target
from samplerbench.metrics.optimisation.optimality import Optimality, lowest_potential, rounding_of


class Suboptimality(Optimality):
    """The mean of V − V* over the points, where V* is the global minimum."""

    name = "suboptimality"
    method = "mean of V − V*"

    tolerance: Positive = 1e-12

    def floor(self, target: Target) -> float:
        return max(self.tolerance, rounding_of(lowest_potential(target)))

    def errors(self, x: Array, target: Target) -> Array:
        excess = target.potential(x) - lowest_potential(target)
        if excess.min() < -self.floor(target):
            raise Unsupported(
                f"A point lies {-excess.min():.3g} below the minimiser that {target.spec} declares. "
                "Correct the minimiser, or use the metric gradient-norm."
            )
        return np.maximum(excess, 0.0)
