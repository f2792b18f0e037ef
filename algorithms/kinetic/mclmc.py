import math
from typing import ClassVar

import numpy as np

from samplerbench.algorithms.kinetic.microcanonical import Microcanonical, turned
from samplerbench.core.algorithm import ConformanceCase
from samplerbench.core.component import Positive
from samplerbench.core.errors import Error
from samplerbench.core.noise import Noise
from samplerbench.core.state import State
from samplerbench.core.target_view import TargetView
from samplerbench.engine.warmup.warmable import WarmupRules


class Mclmc(Microcanonical):
    """Microcanonical Langevin Monte Carlo, with the leapfrog integrator.

    dx = u dt and du = −(I − uuᵀ)∇V/(d − 1) dt at unit speed, so `step` is a distance. After each step,
    noise makes u forget its direction over a distance of about `length`. One evaluation a step.
    With `warmup`, the step is tuned until a step's energy error has the variance d·`energy_variance`.
    """

    name = "mclmc"
    promise = "bias-vanishes"
    source = "Robnik, De Luca, Silverstein and Seljak (2023)"
    conformance: ClassVar = ConformanceCase(targets=("gaussian:dim=2", "log-cosh:dim=3"), large_step=1.0)
    warmup_rules = WarmupRules(unit_step=lambda dim: 0.6 * math.sqrt(dim), length=1.0, usual_steps=2000)

    energy_variance: Positive = 5e-4

    @property
    def velocity_variance(self) -> float:
        return 1.0  # only its direction is used

    @property
    def warmup_aim(self) -> float:
        return self.energy_variance

    def check(self) -> None:
        if self.acceptance is not None:
            raise Error(f"{self.name} rejects nothing. Give energy_variance in place of acceptance.")
        super().check()

    def update(self, state: State, target: TargetView, noise: Noise, index: int) -> None:
        assert state.v is not None
        assert self.length is not None
        x, h, rate = state.x, self.h, self.h / self.length
        u, first_rise = turned(state.v, target.gradient(x), h / 2)
        state.x = x + h * u
        u, second_rise = turned(u, target.gradient(state.x), h / 2)
        state.v = np.exp(-rate) * u + np.sqrt(-np.expm1(-2 * rate) / target.dim) * noise.normal(u.shape)
        state.energy_error = target.potential(state.x) - target.potential(x) + first_rise + second_rise
