"""A sweep by couplings. Effort goes where it narrows the interval most, until the verdict is clear."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from samplerbench.claims.fit import LEAST_POINTS, Slope, limit_of_slopes
from samplerbench.claims.forms.sweep import AtFloor, MeasuredSweep
from samplerbench.claims.instruments.couplings import EFFORTS, Couplings
from samplerbench.claims.reading import Reading
from samplerbench.claims.sweep_plan import Sweep

_GROWTH = EFFORTS[1]
_MOST_MOVES, _POLISHING = 18, 3  # the latter once the verdict is known, to tell `tight` from `holds`
# A Metropolis chain's slope in the dimension is too steep by up to this times d^(−1/3). The excess peaks
# near d = 30, where no bend shows it.
_EARLY_EXCESS = 0.3
_NOISY = 0.25  # the share of the interval above which chains are added, and not points


@dataclass
class CoupledSweep(MeasuredSweep):
    is_clear: Callable[[Slope, bool], bool] = lambda *_: True  # told whether a rough verdict will do
    efforts: dict[float, int] = field(default_factory=dict)
    exhausted: set[float] = field(default_factory=set)  # points at which the budget is spent

    def _measure_with(self, x: float, effort: int) -> None:
        couplings, before = self.trial.instrument, self.outcomes.get(x)
        assert isinstance(couplings, Couplings)
        self.efforts[x] = effort
        self.measure(
            x, replace(self.trial, instrument=couplings.with_effort(self.variable, effort)).measurer()
        )
        old, new = (o.reading if isinstance(o, AtFloor) else o for o in (before, self.outcomes.get(x)))
        if isinstance(before, Reading) and not isinstance(new, Reading):
            self.outcomes[x] = before
        if effort >= EFFORTS[-1] or not isinstance(new, Reading) or new == old:
            self.exhausted.add(x)

    def run(self, whole: Sweep | None = None) -> None:
        sweep = whole or self.trial.plan.sweep(self.variable, self.held)
        for x in sweep.values:
            if self.refutation is None and not self._has_failed():
                self._measure_with(x, 1)
        further = list(sweep.extension)
        for move in range(_MOST_MOVES):
            slope = self.slope()
            if self.refutation is not None or (slope and self.is_clear(slope, move >= _POLISHING)):
                return
            can_extend = bool(further) and isinstance(list(self.outcomes.values())[-1], Reading)
            if (noisiest := self._noisiest(slope, can_extend)) is not None:
                self._measure_with(noisiest, _GROWTH * self.efforts[noisiest])
            elif can_extend:
                self._measure_with(further.pop(0), 1)
            else:
                return

    def _has_failed(self) -> bool:
        last = list(self.outcomes.values())[-2:]
        return len(last) == 2 and not any(isinstance(outcome, Reading | AtFloor) for outcome in last)

    def _noisiest(self, slope: Slope | None, can_extend: bool) -> float | None:
        """The point at which more chains help most, unless a further point would help more."""
        open_points = [x for x in self.outcomes if x not in self.exhausted]
        if slope is None:
            unclear = [x for x in open_points if x not in self._usable()]
            # A signal that nine times the chains do not show is too faint for an order.
            return unclear[0] if unclear and (self.efforts[unclear[0]] < 9 or self._usable()) else None

        candidates = [x for x in open_points if x in self._usable()]
        if not candidates or (can_extend and not self.is_noisy):
            return None
        if self._is_local:
            # An early slope that is far less noisy than the last ones adds nothing to the width.
            least = self._pooled_error(slope) / 2
            candidates = [x for x in candidates if self._slope_error(x) > least]
            return min(candidates, key=lambda x: (self._width_if_quieter(x), self.efforts[x]), default=None)
        readings = self.readings
        return max(candidates[-5:], key=lambda x: readings[x].error / readings[x].value)

    def _slope_error(self, x: float) -> float:
        slope = self.readings[x].local_slope
        assert slope is not None
        return max(slope.error, 1e-9)

    def _pooled_error(self, slope: Slope) -> float:
        return float(sum(self._slope_error(x) ** -2 for x in list(self._usable())[slope.first :]) ** -0.5)

    def _width_if_quieter(self, x: float) -> float:
        reading = (readings := self._usable())[x]
        assert reading.local_slope is not None
        slope = reading.local_slope._replace(error=reading.local_slope.error / math.sqrt(_GROWTH))
        fit = self._fit(readings | {x: replace(reading, local_slope=slope)})
        return math.inf if fit is None else fit.width

    @property
    def is_noisy(self) -> bool:
        """Whether the noise, more than the bend, sets the width of the interval."""
        if (slope := self.slope()) is None:
            return True
        fitted = list(self._usable().items())[slope.first :]
        if self._is_local:
            error = self._pooled_error(slope)
        else:
            last = list(self.readings.values())[-2 * len(fitted) + 1 :]
            error = max(r.error / r.value for r in last) / abs(math.log(fitted[-1][0] / fitted[0][0]))
        return bool(5 * error > _NOISY * slope.width)

    @property
    def _is_local(self) -> bool:
        """Whether each point has a slope of its own, which is far less noisy than that between two points."""
        is_stepwise = self.variable in ("step", "accuracy") and not self.is_exponential
        return is_stepwise and any(reading.local_slope for reading in self.readings.values())

    def _usable(self) -> dict[float, Reading]:
        return {x: r for x, r in self.readings.items() if r.local_slope or not self._is_local}

    def _fit(self, readings: dict[float, Reading]) -> Slope | None:
        if len(readings) < LEAST_POINTS:
            return None
        if not self._is_local:
            # The method's own error changes a little from point to point.
            return self.fit(
                {x: replace(r, error=math.hypot(r.error, r.method_error / 4)) for x, r in readings.items()}
            )
        slopes, errors = np.array([reading.local_slope for reading in readings.values()]).T
        steps = [reading.details.get("step", x) for x, reading in readings.items()]
        return limit_of_slopes(np.log(steps), slopes, errors)

    def slope(self) -> Slope | None:
        slope, couplings = self._fit(self._usable()), self.trial.instrument
        assert isinstance(couplings, Couplings)
        if (
            slope
            and self.variable == "dim"
            and couplings.is_metropolis(self.setting(last := max(self.readings)))
        ):
            excess = _EARLY_EXCESS * last ** (-1 / 3)
            return (
                slope._replace(low=slope.low - excess)
                if slope.value > 0
                else slope._replace(high=slope.high + excess)
            )
        return slope
