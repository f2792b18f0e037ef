from typing import ClassVar

import numpy as np

from samplerbench.algorithms.overdamped.preconditioners import Preconditioned, times
from samplerbench.core.algorithm import ConformanceCase
from samplerbench.core.noise import Noise
from samplerbench.core.state import State
from samplerbench.core.target_view import TargetView


class PreconditionedLangevin(Preconditioned):
    """ULA with a constant preconditioner.

    x′ = x − hP∇V(x) + √(2h)P^½ξ. One evaluation a step.

    It is handed P free of charge, which other methods would have to learn. `matrix=hessian`, the default
    where it is known, is the inverse of ∇²V at the minimiser. `matrix=variance` is the diagonal of the
    target's true covariance. In Python, `matrix` may also be P itself, or its diagonal.
    """

    name = "preconditioned-langevin"
    kind = "independent"
    promise = "bias-vanishes"
    source = "García Trillos, Hosseini and Sanz-Alonso (2023), §4.1"
    conformance: ClassVar = ConformanceCase(
        targets=("gaussian:dim=2,condition=100,rotated=true", "log-cosh:dim=2")
    )

    def default_step(self, curvature: float, dim: int) -> float:
        return 0.1 / curvature  # as for ULA

    def update(self, state: State, target: TargetView, noise: Noise, index: int) -> None:
        x, h, root = state.x, self.h, self.root
        move = -h * times(target.gradient(x), root) + np.sqrt(2 * h) * noise.normal(x.shape)
        state.x = x + times(move, root)  # ULA's move, in the coordinates P^(−½)x
