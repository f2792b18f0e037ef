"""Rates of flows of particles, in unit time."""

import math
from dataclasses import replace

import numpy as np

from samplerbench.claims.case import Setting
from samplerbench.claims.instruments.particles import (
    METHOD,
    ParticleMoments,
    ParticleRun,
    gaussian_form_of,
    step_of,
)
from samplerbench.claims.quantities.rates import DecayRate
from samplerbench.claims.quantity import Quantity
from samplerbench.claims.reading import Reading, Unmeasured
from samplerbench.core.seeds import derive_seed

_PARTICLES = 16384
_REPLICATES = 8
_START_PRECISION = 64.0  # times the target's


class _ParticleRate(Quantity):
    worse = -1
    needs_metric = False
    is_rate = True
    uses_laws = False


class BuresRate(_ParticleRate):
    """The rate at which W2² falls between the Gaussian fitted to the cloud and a Gaussian target."""

    name = "bures-rate"
    label = "decay rate of W2²"

    def measure(self, setting: Setting) -> Reading:
        step = step_of(setting)
        reading = DecayRate(ParticleMoments(setting, self.seed), self.seed).measure(setting)
        return replace(reading, value=reading.value / step, error=reading.error / step)


class PrecisionRate(_ParticleRate):
    """The rate at which C⁻¹ − Σ⁻¹ falls in unit time, along the slower of a Gaussian's two extreme axes.

    C is the covariance of a cloud that starts as the target shrunk eightfold, so that the starts for any two
    targets are related by the same affine map as they are.
    """

    name = "precision-rate"
    label = "decay rate of C⁻¹ − Σ⁻¹"

    def measure(self, setting: Setting) -> Reading:
        rates = np.array([self._rates(setting, derive_seed(self.seed, k)) for k in range(_REPLICATES)])
        slower = rates[:, rates.mean(axis=0).argmin()]
        return Reading(float(slower.mean()), float(slower.std(ddof=1)) / math.sqrt(_REPLICATES), METHOD)

    def _rates(self, setting: Setting, seed: int) -> list[float]:
        (mean, precisions, rotation), step = gaussian_form_of(setting), step_of(setting)
        steps = math.ceil(1 / step)
        if steps > 2000:
            raise Unmeasured(f"A unit of time takes {steps:,} steps. Take a step of at least 0.0005.")
        axes = np.eye(len(mean)) if rotation is None else rotation
        extreme = [precisions.argmin(), precisions.argmax()]
        start = mean + (setting.target.draw(_PARTICLES, seed) - mean) / math.sqrt(_START_PRECISION)
        first, last = (
            np.abs(1 / ((x @ axes[:, extreme]).var(axis=0) * precisions[extreme]) - 1)
            for x in (start, ParticleRun(setting, start, seed).after(steps))
        )
        return list(np.log(first / last) / (steps * step))
