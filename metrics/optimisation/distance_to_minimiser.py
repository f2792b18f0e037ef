import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.target import Target
from samplerbench.metrics.optimisation.optimality import Optimality, lowest_potential, rounding_of

_RIDGE = 1e-6  # a rise of V between two points that no rounding explains


class DistanceToMinimiser(Optimality):
    """The mean distance from the points to the nearest global minimiser."""

    name = "distance-to-minimiser"
    method = "mean distance to the nearest global minimiser"

    def errors(self, x: Array, target: Target) -> Array:
        lowest, nearest = lowest_potential(target), target.nearest_minimiser(x)
        at_bottom = target.potential(x.copy()) - lowest <= rounding_of(lowest)
        if (at_bottom & (target.potential((x + nearest) / 2) - lowest > _RIDGE * (1 + abs(lowest)))).any():
            raise Unsupported(
                f"{target.spec} has a global minimiser that it does not declare. "
                "Define its nearest_minimiser, or use the metric suboptimality."
            )
        return np.asarray(np.linalg.norm(x - nearest, axis=1))
