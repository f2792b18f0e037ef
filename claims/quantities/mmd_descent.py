"""Whether each step brings a cloud nearer to its target in maximum mean discrepancy."""

import numpy as np
from scipy.spatial.distance import cdist

from samplerbench.claims.case import Setting
from samplerbench.claims.instruments.particles import METHOD, ParticleRun
from samplerbench.claims.quantity import Quantity
from samplerbench.claims.reading import NotApplicable, Reading, Unmeasured
from samplerbench.core.arrays import Array
from samplerbench.core.seeds import derive_seed
from samplerbench.core.start import start_points
from samplerbench.core.target import Target

_PARTICLES = 128
_STEPS = 300
_ROUNDING = 1e-13  # of a mean of the kernel


class MmdRise(Quantity):
    """The most by which MMD² rises in any one step, or 0 if it never does.

    The flow is given the same exact draws at every step, and the MMD is to those: fresh ones would add
    noise. The kernel has the algorithm's `bandwidth`.
    """

    name = "mmd-rise"
    label = "largest rise of MMD² in a step"
    needs_metric = False
    uses_laws = False

    def measure(self, setting: Setting) -> Reading:
        bandwidth, target = setting.algorithm.parameters.get("bandwidth"), setting.target
        if not isinstance(bandwidth, float) or "exact draws" not in setting.algorithm.needs:
            raise NotApplicable("The claim is about a flow towards exact draws, with its bandwidth set.")

        def kernel_mean(a: Array, b: Array) -> float:
            return float(np.exp(-cdist(a, b, "sqeuclidean") / (2 * bandwidth**2)).mean())

        y = target.draw(_PARTICLES, derive_seed(self.seed, "draws"))
        frozen = Target.from_functions(target.dim, target.potential, draw=lambda n, rng: y[:n].copy())
        start = start_points(setting.start, target, _PARTICLES, self.seed)
        positions = map(ParticleRun(setting, start, self.seed, frozen).after, range(_STEPS + 1))
        curve = kernel_mean(y, y) + np.array([kernel_mean(x, x) - 2 * kernel_mean(x, y) for x in positions])

        rise = max(float(np.diff(curve).max()), 0.0)
        if rise <= _ROUNDING and curve[-1] > 0.99 * curve[0]:
            raise Unmeasured("The MMD hardly changes. Take a larger step or bandwidth.")
        details = {"first MMD²": float(curve[0]), "last MMD²": float(curve[-1])}
        note = f"It is followed for {_STEPS} steps, towards {_PARTICLES} draws that are held fixed."
        return Reading(rise, _ROUNDING, METHOD, at_floor=rise <= _ROUNDING, notes=(note,), details=details)
