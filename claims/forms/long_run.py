"""The order of the error in the number of steps, which is that of the long run and not of the start.

A chain may remember its start for longer than any law can be followed. But once it relaxes faster than its
step changes, its error is the bias of its present step, and that step can be read at any index.
"""

import math
from dataclasses import replace

import numpy as np

from samplerbench.claims.case import Setting
from samplerbench.claims.fit import LEAST_POINTS, limiting_slope
from samplerbench.claims.forms.sweep import AtFloor, MeasuredSweep
from samplerbench.claims.forms.trial import ClaimTrial
from samplerbench.claims.quantities.errors import ErrorAfterSteps
from samplerbench.claims.reading import Reading, Unmeasured
from samplerbench.claims.sweep_plan import Sweep
from samplerbench.claims.verdict import TOLERANCE
from samplerbench.laws.metrics import is_squared

# Unevenly spaced, so that neither a cycle nor a staircase of steps can pass for a power.
_INDICES = np.round(8 * 3.7 ** (np.arange(21) + 0.3 * np.sin(2.4 * np.arange(21)))).tolist()
_GROWING = 0.005  # the least power of the index that counts as growth
_STEEPENING = 0.1  # a slope that grows as this power of the steps belongs to no power law
_HELD = (
    "Each point is the bias of the step with that index, which the error follows once the start is forgotten."
)
_REMEMBERS_START = (
    "The error's slope has not settled by the end of the sweep, so the chain may still remember its start. "
    "Sweep further, or fix a larger step."
)


class _HeldBias(ErrorAfterSteps):
    label = "error once the start is forgotten"

    def measure(self, setting: Setting) -> Reading:
        bias = self.instrument.held(round(setting.values["steps"])).bias(setting)
        return replace(bias, notes=(*bias.notes, _HELD))


def long_run_sweeps(trial: ClaimTrial, held: dict[str, float]) -> list[MeasuredSweep]:
    """The sweeps of which the worse has the error's order: the bias, the chain from its start, or both."""
    late = MeasuredSweep(replace(trial, quantity=_HeldBias), "steps", held)
    if trial.instrument.is_exact:
        late.run(None if "steps" in trial.case.claim.sweep else Sweep(_INDICES, []))
        if late.readings and late.setting(_INDICES[0]).algorithm.velocity_variance is not None:
            # The velocity may have a larger bias than the position, and passes on its change as 1/index.
            late.may_rise_to = -_power_of_metric(trial)
    if (slope := late.slope()) is not None and max(-slope.low, slope.high) < TOLERANCE:
        return [late]  # the bias stays, whatever the start does
    power = _power_of_start(late)
    if slope is not None and power is not None and power > -slope.value:
        return [late]
    early = MeasuredSweep(trial, "steps", held, may_rise_to=-math.inf if power is None else -power)
    early.run()
    return [early] if slope is None else [late, early]


def _power_of_metric(trial: ClaimTrial) -> int:
    return 2 if is_squared(trial.case.claim.metric) else 1


def _power_of_start(late: MeasuredSweep) -> float | None:
    """The start fades as exp(−Σ gap), which is the power index·gap of 1/index. None if that has no limit."""
    precise = [x for x, reading in late.readings.items() if reading.error < 1e-2 * reading.value]
    if len(indices := precise[-LEAST_POINTS - 1 :]) < LEAST_POINTS:
        return None
    try:
        gaps = [late.trial.instrument.held(round(x)).gap(late.setting(x).slowest) for x in indices]
    except Unmeasured:
        return None
    if not all(gap.value > 0 for gap in gaps):
        return None
    powers = np.multiply(indices, [gap.value for gap in gaps])
    growth = limiting_slope(np.log(indices), np.log(powers), [gap.error / gap.value for gap in gaps])
    if growth.low > _GROWING:
        return math.inf
    power = float(powers[-1]) * _power_of_metric(late.trial)
    return power if growth.value > -_GROWING else None


def _is_from_start(sweep: MeasuredSweep) -> bool:
    """Whether it follows an error from the start, and does not end at the floor of an exact law."""
    reaches_floor = any(isinstance(failure, AtFloor) for failure in sweep.failures)
    is_error = (sweep.variable, sweep.trial.quantity) == ("steps", ErrorAfterSteps)
    return is_error and not (reaches_floor and sweep.trial.instrument.is_exact)


def may_steepen(sweep: MeasuredSweep) -> bool:
    """Whether an error falls ever faster, as it does early in a run. Its slope then refutes nothing."""
    if not _is_from_start(sweep) or sweep.slope() is None:
        return False
    steps, value, error = np.array([(x, r.value, r.error) for x, r in sweep.readings.items()])[-3:].T
    strides, falls = np.diff(np.log(steps)), -np.diff(np.log(value))
    earlier, last = falls / strides
    return bool(falls[1] > 3 * (error / value).max() and last > earlier * math.exp(_STEEPENING * strides[1]))


def doubt_about_start(sweep: MeasuredSweep) -> str:
    """Why a good slope may be that of a transient."""
    if not _is_from_start(sweep):
        return ""
    if (slope := sweep.slope()) is None:
        return "The chain could not be followed from its start, which it may remember for long."
    return _REMEMBERS_START if may_steepen(sweep) or slope.width > TOLERANCE else ""
