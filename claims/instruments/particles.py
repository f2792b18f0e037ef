"""Errors of methods that move a cloud of particles: from the cloud itself, or from its mean-field law."""

import numpy as np

from samplerbench.claims.case import Setting
from samplerbench.claims.instruments.instrument import Instrument
from samplerbench.claims.reading import NotApplicable, Reading, Refuted, Unmeasured
from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.normal_law import GaussianForm
from samplerbench.core.start import start_points
from samplerbench.core.target import Target
from samplerbench.engine.driver import Chains
from samplerbench.laws.interface import DiffusionLaw
from samplerbench.laws.normal import dense_distance

METHOD = "particles"
_ROUNDING = 1e-13  # of a cloud's moments, relative to the target's width


class ParticleRun:
    """A run of the setting's algorithm, looked at after rising numbers of steps."""

    def __init__(self, setting: Setting, x: Array, seed: int, target: Target | None = None) -> None:
        try:
            self._chains = Chains(setting.algorithm, target or setting.target, x, seed)
        except Unsupported as reason:
            raise Unmeasured(str(reason)) from None

    @classmethod
    def from_start(cls, setting: Setting, particles: int, seed: int) -> "ParticleRun":
        return cls(setting, start_points(setting.start, setting.target, particles, seed), seed)

    def after(self, steps: int) -> Array:
        self._chains.ensemble.advance(steps - self._chains.ensemble.steps)
        if (run := self._chains.snapshot()).diverged.any():
            raise Refuted(f"{run.algorithm.spec} blows up within {steps} steps.", METHOD)
        return run.positions


def gaussian_form_of(setting: Setting) -> GaussianForm:
    if (form := setting.target.structure.gaussian_form) is None:
        raise Unmeasured(f"This is measured on Gaussian targets only, and {setting.target.spec} is not one.")
    return form


def step_of(setting: Setting) -> float:
    if "step" not in setting.case.algorithm_variables:
        raise NotApplicable(f"The claim is about a flow in time, and {setting.algorithm.name} has no step.")
    return setting.symbol("step")


class _Unbiased(Instrument):
    """For one setting of a flow whose error tends to zero."""

    is_exact = True

    def bias(self, setting: Setting) -> Reading:
        return Reading(0.0, 0.0, self.name)


class ParticleMoments(_Unbiased):
    """The squared W2 from the Gaussian with the cloud's mean and covariance to a Gaussian target."""

    name = "particles' moments"

    def __init__(self, setting: Setting, seed: int) -> None:
        self._form = gaussian_form_of(setting)
        self._run = ParticleRun.from_start(setting, 2 * setting.target.dim + 16, seed)

    def error(self, setting: Setting, time: float) -> Reading:
        x = self._run.after(round(time))
        covariance = np.atleast_2d(np.cov(x.T, bias=True))
        w2 = dense_distance("w2", x.mean(axis=0), covariance, self._form, _ROUNDING)
        return Reading(w2.value**2, w2.floor * (2 * w2.value + w2.floor), self.name)

    def relaxation(self, setting: Setting) -> float:
        return float(1 / (step_of(setting) * self._form.precisions.min()))


class BirthDeathMeanField(_Unbiased):
    """The law of infinitely many particles in continuous time."""

    name = "mean-field law"

    def __init__(self, law: DiffusionLaw) -> None:
        self._law = law

    def error(self, setting: Setting, time: float) -> Reading:
        distance = self._law.distance(setting.metric, time)
        return Reading(distance.value, distance.floor, self._law.method)

    def relaxation(self, setting: Setting) -> float:
        return 1.0  # births and deaths alone have this rate
