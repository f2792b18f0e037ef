"""How closely an optimiser follows the gradient flow in the metric of the target's mirror map."""

import numpy as np
from scipy.integrate import solve_ivp

from samplerbench.claims.case import Setting
from samplerbench.claims.instruments.descent import METHOD, Descent
from samplerbench.claims.instruments.particles import step_of
from samplerbench.claims.quantity import Quantity
from samplerbench.claims.reading import NotApplicable, Reading, Unmeasured
from samplerbench.core.arrays import Array

_ACCURACY = 1e-11
_MOST_STEPS = 10**5


class MirrorFlowError(Quantity):
    """The largest distance at `time` from SciPy's solution of ẋ = −(∇²φ)⁻¹∇V."""

    name = "mirror-flow-error"
    label = "distance to the flow"
    variables = ("time",)
    needs_metric = False
    uses_laws = False

    def measure(self, setting: Setting) -> Reading:
        target, step = setting.target, step_of(setting)
        if "mirror map" not in target.offers:
            raise NotApplicable(f"The claim needs a mirror map, which {target.spec} does not have.")
        if (steps := max(1, round(setting.values["time"] / step))) > _MOST_STEPS:
            raise Unmeasured(f"That time takes {steps:,} steps.")
        descent, mirror = Descent(setting, self.seed), target.structure.mirror_map

        def velocity(_: float, flat: Array) -> Array:
            x = flat.reshape(-1, target.dim)
            return -np.asarray(
                np.linalg.solve(mirror.hessian(x), target.gradient(x)[:, :, None]), float
            ).ravel()

        flow = solve_ivp(
            velocity, (0.0, steps * step), descent.start.ravel(), "DOP853", rtol=_ACCURACY, atol=_ACCURACY
        )
        if not flow.success:
            raise Unmeasured(f"The flow cannot be followed: {flow.message}")
        gaps = descent.follow(steps)[:, -1] - flow.y[:, -1].reshape(-1, target.dim)
        error, floor = float(np.linalg.norm(gaps, axis=1).max()), 100 * _ACCURACY
        return Reading(error, floor, f"{METHOD}, against the flow", at_floor=error < 10 * floor)
