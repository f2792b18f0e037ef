import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.target import Target
from samplerbench.metrics.optimisation.optimality import Optimality


class GradientNorm(Optimality):
    """The mean of ‖∇V‖ over the points. It is also zero at local minima and saddles."""

    name = "gradient-norm"
    needs = frozenset({"gradient"})
    method = "mean of ‖∇V‖"

    def errors(self, x: Array, target: Target) -> Array:
        return np.asarray(np.linalg.norm(target.gradient(x), axis=1))
