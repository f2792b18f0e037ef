"""Measures a quantity along one variable, and fits the slope that it tends to."""

import math
from dataclasses import dataclass, field

import numpy as np

from samplerbench.claims.case import Setting
from samplerbench.claims.fit import LEAST_POINTS, Slope, limiting_slope
from samplerbench.claims.forms.trial import ClaimTrial
from samplerbench.claims.quantity import Quantity
from samplerbench.claims.reading import NoLaw, NotApplicable, Reading, Refuted, TooCoarse, Unmeasured
from samplerbench.claims.results import Point, Series
from samplerbench.claims.sweep_plan import Sweep

_SETTLED = 0.02  # the width of an interval that further points need not narrow
_EARLY_RANGE = 0.2  # of the slope: ensembles see only large errors, whose slope is not yet the last
_ERRORS = 3  # a value within this many of its errors of zero is noise
_GIVE_UP = 2  # failures in a row, after a success

Failure = Unmeasured | NotApplicable


class AtFloor(Unmeasured):
    def __init__(self, reading: Reading) -> None:
        super().__init__("It is at the floor of the measurement.")
        self.reading = reading


def _own_slope(reading: Reading) -> dict[str, float]:
    return dict(zip(("slope", "slope's error"), map(float, reading.local_slope or ()), strict=False))


@dataclass
class MeasuredSweep:
    """A sweep in one regime."""

    trial: ClaimTrial
    variable: str
    held: dict[str, float]
    outcomes: dict[float, Reading | Failure] = field(default_factory=dict)
    refutation: Refuted | None = None
    may_rise_to: float = -math.inf  # the slope of a term that is known to come, though it may not show yet

    @property
    def readings(self) -> dict[float, Reading]:
        return {x: outcome for x, outcome in self.outcomes.items() if isinstance(outcome, Reading)}

    @property
    def failures(self) -> list[Failure]:
        return [outcome for outcome in self.outcomes.values() if not isinstance(outcome, Reading)]

    @property
    def is_exponential(self) -> bool:
        exponential = self.trial.case.claim.exponential
        return exponential is not None and exponential.variable == self.variable

    def setting(self, x: float) -> Setting:
        return self.trial.case.at(self.held | {self.variable: x})

    def _plotted(self, x: float) -> tuple[float, float]:
        """The abscissa, and the prefactor to divide by."""
        exponential = self.trial.case.claim.exponential
        if exponential is None or not self.is_exponential:
            return x, 1.0
        symbol = self.setting(x).symbol
        return x if exponential.against is None else exponential.against.value(
            symbol
        ), exponential.prefactor.value(symbol)

    def run(self, whole: Sweep | None = None) -> None:
        """Along the plan's values, or along all of these."""
        sweep, measurer = whole or self.trial.plan.sweep(self.variable, self.held), self.trial.measurer()
        failures, is_costly = (
            0,
            self.trial.case.has_kinetic_grid and self.trial.instrument.is_exact and not whole,
        )
        for x in (*sweep.values, *sweep.extension):
            may_stop = x in sweep.extension or (is_costly and self._has_range())
            if may_stop and (slope := self.slope()) and slope.width < _SETTLED * (2 if is_costly else 1):
                return
            if (
                x in sweep.extension
                and failures
                and not isinstance(list(self.outcomes.values())[-1], TooCoarse)
            ):
                return
            self.measure(x, measurer)
            if self.refutation is not None:
                return
            if isinstance(self.outcomes[x], Reading):
                failures = 0
                continue
            if x in sweep.extension and self.readings:
                del self.outcomes[x]
                return
            failures += 1
            lacks_law = sum(isinstance(failure, NoLaw) for failure in self.failures) > _GIVE_UP
            if (failures >= _GIVE_UP and self.readings) or (lacks_law and not self.readings):
                return

    def measure(self, x: float, measurer: Quantity) -> None:
        """Record the outcome at one value, or the refutation."""
        try:
            setting = self.setting(x)
            setting.require_assumptions()
            reading = measurer.measure(setting)
            if reading.value == 0 == reading.error and self.trial.quantity.worse < 0:
                raise Refuted(" ".join(reading.notes) or "It is 0.", reading.method)
            if reading.at_floor or abs(reading.value) < _ERRORS * reading.error:
                raise AtFloor(reading)
            if not 0 < reading.value < math.inf:
                raise Unmeasured(f"It is {reading.value:g}, which has no order.")
            self.outcomes[x] = reading
        except Refuted as refutation:
            self.refutation = refutation
        except (Unmeasured, NotApplicable) as reason:
            self.outcomes[x] = reason

    def _has_range(self) -> bool:
        """Whether the points rest on enough different laws to show a bend."""
        steps = [reading.details["step"] for reading in self.readings.values() if "step" in reading.details]
        return max(steps) > 3.5 * min(steps) if steps else len(self.readings) > LEAST_POINTS

    def slope(self) -> Slope | None:
        return self.fit(self.readings) if len(self.readings) >= LEAST_POINTS else None

    def fit(self, readings: dict[float, Reading]) -> Slope:
        abscissa, prefactor = np.array([self._plotted(x) for x in readings]).T
        value, error, slack = np.array([(r.value, r.error, r.slack) for r in readings.values()]).T
        logs = np.log(abscissa)
        x = abscissa if self.is_exponential else logs
        slope = limiting_slope(x, np.log(value / prefactor), error / value, logs)
        # A distance that is only bracketed has the order of its bounds as far as they keep their ratio.
        parting = np.log(np.maximum(slack[slope.first :], 1e-300))
        widening = 2 * abs(parting[-1] - parting[0]) / abs(x[-1] - x[slope.first])
        if self.trial.instrument.name == "ensemble" and not self.is_exponential:
            widening += _EARLY_RANGE * max(abs(slope.value), 0.5)
        return slope._replace(low=slope.low - widening, high=max(slope.high + widening, self.may_rise_to))

    def series(self) -> Series:
        slope = self.slope()
        fitted = [] if slope is None else list(self.readings)[slope.first :]
        points = []
        for x, outcome in self.outcomes.items():
            reading = outcome.reading if isinstance(outcome, AtFloor) else outcome
            if not isinstance(reading, Reading):
                points.append(
                    Point(
                        x=math.nan if self.is_exponential else x,
                        left_out=str(outcome),
                        details={self.variable: x},
                    )
                )
                continue
            abscissa, prefactor = self._plotted(x)
            points.append(
                Point(
                    x=abscissa,
                    value=reading.value / prefactor,
                    error=reading.error / prefactor,
                    fitted=x in fitted,
                    left_out="" if reading is outcome else str(outcome),
                    details={self.variable: x, **reading.details, **_own_slope(reading)},
                )
            )
        if slope is None:
            return Series(held=self.held, points=points)
        return Series(held=self.held, points=points, measured=slope.value, low=slope.low, high=slope.high)
