import math
from typing import ClassVar, NamedTuple

import numpy as np

from samplerbench.algorithms.kinetic.microcanonical import Microcanonical, turned
from samplerbench.core.algorithm import ConformanceCase
from samplerbench.core.arrays import Array
from samplerbench.core.component import Probability
from samplerbench.core.noise import Noise
from samplerbench.core.state import State
from samplerbench.core.target_view import TargetView
from samplerbench.engine.warmup.warmable import WarmupRules
from samplerbench.tracing.loops import repeat

_MOST_LEAPFROGS = 1024
_GOLDEN = (math.sqrt(5) - 1) / 2


class _Path(NamedTuple):
    x: Array
    u: Array
    potential: Array
    gradient: Array
    kinetic_rise: Array
    left: Array  # leapfrogs


class Mams(Microcanonical):
    """The Metropolis-adjusted microcanonical sampler.

    Draws a direction u, follows MCLMC's dynamics by leapfrog steps, and accepts on the energy error.
    The distances fill (0, 2·`length`) evenly from step to step, up to 1,024 leapfrogs of one evaluation each.
    """

    name = "mams"
    promise = "keeps-target"
    source = "BlackJAX, `adjusted_mclmc`"
    conformance: ClassVar = ConformanceCase(targets=("gaussian:dim=2", "log-cosh:dim=3"), large_step=1.0)
    warmup_rules = WarmupRules(unit_step=lambda dim: dim**0.25, length=1.4, usual_steps=400)

    acceptance: Probability = 0.9

    def default_step(self, curvature: float, dim: int) -> float:
        return dim**0.25 / math.sqrt(curvature)

    def update(self, state: State, target: TargetView, noise: Noise, index: int) -> None:
        assert self.length is not None

        def leapfrog(_: int, path: _Path) -> _Path:
            going = path.left > 0
            h = np.where(going, self.h, 0.0)
            u, first_rise = turned(path.u, path.gradient, h / 2)
            y = np.where(going[:, None], path.x + h[:, None] * u, path.x)
            potential = np.where(going, target.potential(y), path.potential)
            gradient = np.where(going[:, None], target.gradient(y), path.gradient)
            u, second_rise = turned(u, gradient, h / 2)
            rise = path.kinetic_rise + np.where(going, first_rise + second_rise, 0.0)
            return _Path(y, u, potential, gradient, rise, path.left - 1)

        x, potential = state.x, target.potential(state.x)
        distance = 2 * ((index + 1) * _GOLDEN % 1) * self.length * np.ones_like(x[:, :1])
        leapfrogs = np.ceil(distance[:, 0] / self.h)
        start = _Path(
            x, noise.normal(x.shape), potential, target.gradient(x), np.zeros_like(potential), leapfrogs
        )
        end = repeat(_MOST_LEAPFROGS, leapfrog, start, lambda path: path.left > 0)
        target.remember(end.x, end.potential, end.gradient)
        state.x = np.where(noise.accept(potential - end.potential - end.kinetic_rise)[:, None], end.x, x)
