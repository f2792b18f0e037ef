"""What an optimiser's motion costs, against the fall of V that pays for it."""

import numpy as np

from samplerbench.claims.case import Setting
from samplerbench.claims.instruments.descent import METHOD, Descent
from samplerbench.claims.instruments.particles import step_of
from samplerbench.claims.quantity import Quantity
from samplerbench.claims.reading import Reading, Refuted, Unmeasured
from samplerbench.core.arrays import Array

_STEPS = 200
_RESOLVED = 1e-8  # a change of V that is smaller than this, relative to V, is not judged


def _ratios(cost: Array, fall: Array, potential: Array) -> Array:
    resolved = np.maximum(cost, np.abs(fall)) > _RESOLVED * (1 + np.abs(potential))
    if not resolved.any():
        raise Unmeasured("V hardly changes. Take a larger step, or start further away.")
    if (fall[resolved] <= 0).any():
        raise Refuted("V does not fall along a path.", METHOD)
    return np.asarray(cost[resolved] / fall[resolved])


class EnergyBalance(Quantity):
    """½∫‖∇V‖² + ½∫‖ẋ‖² over the fall of V, on the worst path. It is 1 for the gradient flow, and else more.

    The integrals are sums over 200 steps, extrapolated from those over every second step.
    """

    name = "energy-balance"
    label = "dissipation over the fall of V"
    needs_metric = False
    uses_laws = False

    def measure(self, setting: Setting) -> Reading:
        descent, step = Descent(setting, self.seed), step_of(setting)
        path = descent.follow(_STEPS)
        potential = descent.potential(path)
        slopes = (
            (setting.target.gradient(path.reshape(-1, path.shape[2])) ** 2).reshape(path.shape).sum(axis=2)
        )

        def worst(stride: int) -> float:
            motion = (np.diff(path[:, ::stride], axis=1) ** 2).sum(axis=(1, 2)) / (stride * step)
            cost = (np.trapezoid(slopes[:, ::stride], dx=stride * step) + motion) / 2
            return float(_ratios(cost, potential[:, 0] - potential[:, -1], potential[:, 0]).max())

        fine, coarse = worst(1), worst(2)
        return Reading(fine + (fine - coarse) / 3, abs(fine - coarse) / 3 + _RESOLVED, METHOD)


class StepDissipation(Quantity):
    """‖x′ − x‖²/2h over V(x) − V(x′), at the worst step of any path. A minimising movement keeps it to 1."""

    name = "step-dissipation"
    label = "cost of a step over the fall of V"
    needs_metric = False
    uses_laws = False

    def measure(self, setting: Setting) -> Reading:
        descent = Descent(setting, self.seed)
        path = descent.follow(_STEPS // 4)
        potential = descent.potential(path)
        cost = (np.diff(path, axis=1) ** 2).sum(axis=2) / (2 * step_of(setting))
        return Reading(float(_ratios(cost, -np.diff(potential), potential[:, :-1]).max()), 1e-6, METHOD)
