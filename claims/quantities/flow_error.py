"""How closely a cloud on the line follows the Fokker–Planck flow."""

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.special import ndtri

from samplerbench.claims.case import Setting
from samplerbench.claims.instruments.particles import METHOD, ParticleRun, step_of
from samplerbench.claims.quantity import Quantity
from samplerbench.claims.reading import NotApplicable, Reading, Unmeasured
from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.laws.diffusion_law import diffusion_law

_PARTICLES = (4096, 16384)
_NODES = 40_001


class FlowError(Quantity):
    """W2 or W1 between the particles and as many quantiles of the diffusion's law at the same `time`.

    The particles start at the quantiles of the claim's start. The error is what fewer particles change.
    """

    name = "flow-error"
    label = "distance to the diffusion's law"
    variables = ("time",)
    uses_laws = False

    def measure(self, setting: Setting) -> Reading:
        if setting.target.dim != 1 or setting.metric not in ("w1", "w2"):
            raise NotApplicable("The flow is followed in one dimension, in w2 or w1.")
        coarse, fine = (self._distance(setting, particles) for particles in _PARTICLES)
        error = abs(fine - coarse)
        return Reading(fine, error, f"{METHOD}, against the diffusion's law", at_floor=fine < 3 * error)

    def _distance(self, setting: Setting, particles: int) -> float:
        start, step = setting.start, step_of(setting)
        steps, levels = max(1, round(setting.values["time"] / step)), (np.arange(particles) + 0.5) / particles
        first = start.mean + np.sqrt(start.variance) * ndtri(levels)
        x = np.sort(ParticleRun(setting, first[:, None], self.seed).after(steps)[:, 0])
        gaps = np.abs(x - _quantiles(setting, steps * step, levels, x))
        return float(gaps.mean() if setting.metric == "w1" else np.sqrt(np.mean(gaps**2)))


def _quantiles(setting: Setting, time: float, levels: Array, near: Array) -> Array:
    nodes = np.linspace(near[0] - np.ptp(near), near[-1] + np.ptp(near), _NODES)
    try:
        density = diffusion_law(setting.target, setting.start).density(nodes, time, absolute_error=1e-3)
    except Unsupported as reason:
        raise Unmeasured(str(reason)) from None
    below = cumulative_trapezoid(np.maximum(density, 0), nodes, initial=0)
    if not abs(below[-1] - 1) < 1e-4:
        raise Unmeasured("The particles are nowhere near the diffusion's law.")
    return np.interp(levels, below / below[-1], nodes)
