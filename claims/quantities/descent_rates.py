"""How fast an optimiser nears the minimum."""

import math
from contextlib import suppress

import numpy as np

from samplerbench.claims.case import Setting
from samplerbench.claims.instruments.descent import METHOD, Descent
from samplerbench.claims.instruments.particles import step_of
from samplerbench.claims.quantity import Quantity
from samplerbench.claims.reading import Reading, Refuted, Unmeasured
from samplerbench.core.arrays import Array

_STRETCH = 100  # steps taken at a time
_MOST_STEPS = 30_000
_NEAR, _NEARER = 1e-3, 1e-8  # of the first distance
_TRIED_STEPS = 2.0 ** (np.arange(-40, 21) / 2)
_TRIAL_LENGTH = 10


class SlowestRate(Quantity):
    """The least rate in unit time at which V − V* falls, over every step of every path.

    V − V* ≤ exp(−rt)(V₀ − V*) holds from each point of the paths if and only if r is at most this.
    """

    name = "slowest-rate"
    label = "least decay rate of V − V*"
    worse = -1
    needs_metric = False
    uses_laws = False

    def measure(self, setting: Setting) -> Reading:
        descent, step, least = Descent(setting, self.seed), step_of(setting), math.inf
        for _ in range(20):
            falls = -np.diff(np.log(descent.excess(descent.follow(_STRETCH))))
            if np.isnan(falls).all():
                break
            least = min(least, float(np.nanmin(falls)))
        if least == math.inf:
            raise Unmeasured("V − V* is lost in rounding after one step. Take a smaller step.")
        return Reading(least / step, (1e-5 * abs(least) + 1e-7) / step, METHOD)


def _period(paths: Array) -> int:
    """The least with which one of the paths repeats itself to rounding, or 0."""
    for period in range(1, _STRETCH // 2 if len(paths) else 0):
        change = np.abs(paths[:, period:] - paths[:, :-period]).max(axis=(1, 2))
        if (change <= 1e-13 * np.abs(paths).max(axis=(1, 2))).any():
            return period
    return 0


class Suboptimality(Quantity):
    """(V − V*)/‖x₀ − x*‖² after a number of steps, on the worst path."""

    name = "suboptimality"
    label = "(V − V*)/‖x₀ − x*‖²"
    variables = ("steps",)
    needs_metric = False
    uses_laws = False

    def measure(self, setting: Setting) -> Reading:
        descent = Descent(setting, self.seed)
        excess = descent.excess(descent.follow(round(setting.values["steps"]))[:, -1:])[:, 0]
        first = descent.start - setting.target.truth.nearest_minimiser(descent.start)
        if not np.isfinite(ratios := excess / np.sum(first**2, axis=1)).any():
            return Reading(0.0, 0.0, METHOD, at_floor=True)
        value = float(ratios[np.isfinite(ratios)].max())
        return Reading(value, 1e-5 * value, METHOD)


class Iterations(Quantity):
    """The steps in which the distance to the minimiser falls by a factor e, once it is small.

    They are counted between the last times at which the worst path is 10⁻³ and 10⁻⁸ of its first distance
    away, which leaves out the logarithm of the accuracy.
    """

    name = "iterations"
    label = "steps for each factor e"
    needs_metric = False
    uses_laws = False

    def measure(self, setting: Setting) -> Reading:
        descent, target = Descent(setting, self.seed), setting.target
        _ = descent.lowest  # not applicable without a minimiser
        first = np.linalg.norm(descent.start - target.truth.nearest_minimiser(descent.start), axis=1)
        shares: list[float] = []
        while not shares or max(shares[-_STRETCH:]) > _NEARER:
            if len(shares) >= _MOST_STEPS:
                raise Unmeasured(f"The minimiser is not reached in {_MOST_STEPS:,} steps.")
            x = (path := descent.follow(_STRETCH)[:, :-1]).reshape(-1, target.dim)
            distances = np.linalg.norm(x - target.truth.nearest_minimiser(x), axis=1).reshape(-1, _STRETCH)
            shares.extend((distances / first[:, None]).max(axis=0))
            if period := _period(path[distances.min(axis=1) > _NEAR * first]):
                fate = f"falls into a cycle of {period} steps" if period > 1 else "comes to rest"
                raise Refuted(
                    f"{setting.algorithm.spec} {fate} away from the minimiser of {target.spec}.", METHOD
                )
        near, nearer = (np.flatnonzero(np.array(shares) > level)[-1] for level in (_NEAR, _NEARER))
        folds = math.log(_NEAR / _NEARER)
        return Reading(float(nearer - near) / folds, 0.5 / folds, METHOD, at_floor=bool(nearer - near < 3))


class TunedRate(Quantity):
    """The fall of log(V − V*) in a step, over the first ten, at the best step from 10⁻⁶ to 10³.

    It serves claims that something gains nothing, so more of it counts against the claim.
    """

    name = "tuned-rate"
    label = "decay rate of V − V* at the best step"
    needs_metric = False
    uses_laws = False
    chooses_step = True

    def measure(self, setting: Setting) -> Reading:
        rates = np.full(len(_TRIED_STEPS), -math.inf)
        for k, step in enumerate(_TRIED_STEPS):
            descent = Descent(setting.with_values(step=float(step)), self.seed)
            with suppress(Refuted):
                excess = descent.excess(descent.follow(_TRIAL_LENGTH))
                rates[k] = np.log(excess[:, 0] / excess[:, -1]).mean() / _TRIAL_LENGTH
        if np.isnan(rates).any():
            raise Unmeasured(f"V − V* is lost in rounding within {_TRIAL_LENGTH} steps.")
        if not 0 < (best := int(rates.argmax())) < len(rates) - 1:
            raise Unmeasured("The best step lies outside the range that is tried.")
        rate = float(rates[best])
        return Reading(rate, 1e-4 * abs(rate), METHOD, details={"step": float(_TRIED_STEPS[best])})
