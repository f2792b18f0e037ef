"""How wide a cloud of few particles ends up."""

import math

import numpy as np

from samplerbench.claims.case import Setting
from samplerbench.claims.instruments.particles import METHOD, ParticleRun, step_of
from samplerbench.claims.quantity import Quantity
from samplerbench.claims.reading import Reading, Unmeasured
from samplerbench.core.seeds import derive_seed

_STEPS = 400
_REPLICATES = 4
_UNSETTLED = f"The particles do not settle within {_STEPS} steps. Take a larger step."


class CloudVariance(Quantity):
    """The variance of the particles once they have settled, over the target's, as a mean over coordinates."""

    name = "cloud-variance"
    label = "variance over the target's"
    variables = ("particles",)
    needs_metric = False
    uses_laws = False

    def measure(self, setting: Setting) -> Reading:
        if (variance := setting.target.truth.variance) is None:
            raise Unmeasured(f"The variance of {setting.target.spec} is not known.")
        if _STEPS * step_of(setting) / variance.max() < 10:  # they would only seem to stand still
            raise Unmeasured(_UNSETTLED)
        particles = round(setting.values["particles"])
        runs = (
            ParticleRun.from_start(setting, particles, derive_seed(self.seed, k)) for k in range(_REPLICATES)
        )
        halfway, final = np.array(
            [[np.mean(run.after(k).var(axis=0) / variance) for k in (_STEPS // 2, _STEPS)] for run in runs]
        ).T
        value, drift = float(final.mean()), abs(float(final.mean() - halfway.mean()))
        noise = float(final.std(ddof=1)) / math.sqrt(_REPLICATES)
        if drift > 0.01 * value + 8 * noise:
            raise Unmeasured(_UNSETTLED)
        return Reading(value, noise + drift, METHOD)
