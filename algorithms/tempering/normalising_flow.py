from typing import Annotated, ClassVar, Self, cast

import numpy as np

from samplerbench.algorithms.tempering.spline_flow import SplineFlow
from samplerbench.algorithms.tempering.tilted import InitialGaussian, log_mean_weight
from samplerbench.core.algorithm import Algorithm, ConformanceCase
from samplerbench.core.component import SQUARABLE, Count, Positive
from samplerbench.core.noise import Noise
from samplerbench.core.state import State
from samplerbench.core.target import Target
from samplerbench.core.target_view import TargetView

_ANNEALED_PART = 0.6  # of the training


class NormalisingFlow(Algorithm):
    """A spline flow trained by annealed reverse KL, whose draws carry importance weights and estimate log Z.

    It begins as a Gaussian about the start, `breadth` times as wide as a mode. Each step draws all
    particles afresh, for one evaluation each. For `training` steps they also give one Adam step of size
    `rate` towards a law that moves from that Gaussian to π. A mode that the flow loses gets no weight.
    """

    name = "normalising-flow"
    promise = "improves-with-particles"
    needs = frozenset({"gradient"})
    libraries = ("flowjax", "jax")
    fixed_cost = True
    source = "Rezende and Mohamed (2015); Durkan, Bekasov, Murray and Papamakarios (2019)"
    tune: ClassVar = {"rate": (1e-3, 0.1)}
    conformance = ConformanceCase(targets=("log-cosh:dim=2",), approach=150)

    training: Count = 400
    rate: Positive = 0.02
    breadth: Annotated[Positive, SQUARABLE] = 8.0

    def with_defaults(self, target: Target) -> Self:
        self.curvature_of(target)  # refused now, if it is not known
        return self

    def init(self, state: State, target: TargetView) -> None:
        initial = InitialGaussian.around(state.x, cast(float, target.curvature), self.breadth)
        state.memory |= {"initial": initial, "flow": SplineFlow(*state.x.shape)}

    def update(self, state: State, target: TargetView, noise: Noise, index: int) -> None:
        initial: InitialGaussian = state.memory["initial"]
        flow: SplineFlow = state.memory["flow"]
        z = noise.normal(state.x.shape)
        standard, log_determinant = flow.push(z)
        x = state.x = initial.centre + initial.width * standard
        potential = target.potential(x)
        log_weights = initial.potential(initial.centre + initial.width * z) + log_determinant - potential
        inside = np.isfinite(log_weights)
        state.log_weights = np.where(inside, log_weights, -np.inf)
        state.log_z = log_mean_weight(state.log_weights)

        if (done := index / self.training) < 1:
            # Geometric in the curvature, from the initial law's to the target's.
            first = min(1.0, 1 / (cast(float, target.curvature) * initial.width**2))
            share = first ** max(0.0, 1 - done / _ANNEALED_PART)
            slope = initial.width * initial.blend(share)(x, potential, target.gradient(x))[1]
            flow.learn(z, np.where(inside[:, None], slope, 0.0), self.rate * min(1.0, 3 * (1 - done)))

    def arrays_per_chain(self, target: Target) -> float:
        return 1000  # the splines' parameters and their derivatives
