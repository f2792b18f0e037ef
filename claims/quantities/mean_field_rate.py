"""The rate of birth-death's mean-field law, for a sampler whose particles are seen to follow that law."""

import math
from dataclasses import replace

import numpy as np

from samplerbench.claims.case import Setting
from samplerbench.claims.instruments.particles import METHOD, BirthDeathMeanField, ParticleRun, step_of
from samplerbench.claims.quantities.rates import DecayRate
from samplerbench.claims.reading import Reading, Refuted, Unmeasured
from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.seeds import derive_seed
from samplerbench.laws.birth_death import birth_death_law
from samplerbench.laws.interface import DiffusionLaw

_PARTICLES, _REPLICATES = 512, 12
_MOST_STEPS = 2000
_NODES = 4001
_MARGIN = 0.035  # between distribution functions. A well's weight has a standard error of 0.0075


class MeanFieldRate(DecayRate):
    """The decay rate of birth-death's mean-field law, or of the diffusion's law, to compare.

    That rate shows only far below the noise of any cloud. So the sampler's own particles are held to the law
    after one unit of time, in the largest gap between distribution functions.
    """

    name = "mean-field-rate"

    def measure(self, setting: Setting) -> Reading:
        if setting.is_diffusion:
            return super().measure(setting)
        try:
            law = birth_death_law(setting.target, setting.start)
            gap = self._gap_to_law(setting, law)
            reading = DecayRate(BirthDeathMeanField(law), self.seed).measure(setting)
        except Unsupported as reason:
            raise Unmeasured(str(reason)) from None
        note = f"This is the rate of the mean-field law. The particles are within {gap:.2g} of it at time 1."
        return replace(reading, notes=(note,))

    def _gap_to_law(self, setting: Setting, law: DiffusionLaw) -> float:
        """Raises unless the particles follow the law."""
        step = step_of(setting)
        if (steps := math.ceil(1 / step)) > _MOST_STEPS:
            raise Unmeasured(
                f"A unit of time takes {steps:,} steps. Take a step of at least {1 / _MOST_STEPS}."
            )
        runs = (
            ParticleRun.from_start(setting, _PARTICLES, derive_seed(self.seed, k)) for k in range(_REPLICATES)
        )
        x = np.sort(np.concatenate([run.after(steps)[:, 0] for run in runs]))
        reach = 12 * math.sqrt(max(x.var(), float(np.max(setting.start.variance))))
        nodes = np.linspace(x.mean() - reach, x.mean() + reach, _NODES)
        particles = np.searchsorted(x, nodes) / len(x)
        expected, limit = (_distribution(law, nodes, time) for time in (steps * step, math.inf))
        gap, left, expected_left = (
            float(np.abs(a - b).max())
            for a, b in ((particles, expected), (particles, limit), (expected, limit))
        )
        if left > expected_left + _MARGIN:
            raise Refuted(
                f"At time 1 the particles are {left:.2g} from π, and the law only {expected_left:.2g}.",
                METHOD,
            )
        if gap > _MARGIN:
            raise Unmeasured(
                f"At time 1 the particles are {gap:.2g} from the mean-field law, so its rate is not theirs."
            )
        return gap


def _distribution(law: DiffusionLaw, nodes: Array, time: float) -> Array:
    density = law.density(nodes, time)
    below: Array = (np.cumsum(density) - density / 2) * (nodes[1] - nodes[0])
    return below
