"""The cost at which an error curve falls below an accuracy and stays there, with its interval."""

import math
import sys
from collections.abc import Iterable
from statistics import median
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from samplerbench.core.arrays import Array, Mask
from samplerbench.metrics.estimation.calibrated import Z95
from samplerbench.studies.crossings.curve import ErrorCurve
from samplerbench.studies.study import FLOORS_IN_ACCURACY
from samplerbench.studies.tuning.record import NEARLY_AS_GOOD, Tuning

ERROR_RATE = 0.05  # of parting any two methods of equal cost on one target
LOOKS = 3  # a contest is judged after the planned repeats, and at most twice more
RAISED_FLOOR = 1.5  # a floor this many times another comes from fewer effective draws
WATCHED = 1.7  # an error may pass the accuracy and swing back. It is watched up to this multiple of its cost

# A curve is interpolated between checkpoints that are this near in cost, and in error. An exponential and a
# power law then cross within 2% of each other.
_NEAR_COST, _NEAR_WIDTHS = 1.5, 2.0
_LEAST_LUCK = math.log(NEARLY_AS_GOOD)


class Accuracy(NamedTuple):
    level: float
    is_tolerance: bool  # the metric judges optimisers, so its floor is no noise


def default_accuracy(floor: float, is_tolerance: bool) -> float:
    return float(f"{floor * (1 if is_tolerance else FLOORS_IN_ACCURACY):.2g}")


def widening(methods: int) -> float:
    """The factor on 95% intervals at which two that do not overlap are a sure difference.

    Bonferroni's rule shares the error rate among the looks and the pairs. Two intervals of z standard errors
    each are apart when the difference exceeds √2·z of its own.
    """
    ordered_pairs = max(methods * (methods - 1), 2)
    return max(float(-ndtri(ERROR_RATE / (LOOKS * ordered_pairs))) / math.sqrt(2) / Z95, 1.0)


class CostToReach(NamedTuple):
    """Each is infinite where it lies beyond the budget."""

    value: float
    low: float
    high: float
    least: float  # `low`, or the next number if the method has surely not arrived by `low` itself
    missed: bool  # the last score is surely above the accuracy

    @classmethod
    def of_all(cls, costs: Iterable[Self]) -> Self:
        """A method has arrived when every metric has."""
        return cls(*map(max, zip(*costs, strict=True)))


def luck_of(tuning: Tuning | None) -> float:
    """The logarithm of the factor that another search might save, which no repeat shows. 0 if not tuned.

    Near a cliff of bias, one bad run makes a search drop values that another search would keep.
    """
    if tuning is None or not tuning.parameters:
        return 0.0
    losses = [(each.values == tuning.chosen, each.loss) for each in tuning.trials if each.loss is not None]
    chosen = median([loss for is_chosen, loss in losses if is_chosen] or [-math.inf])
    return max([_LEAST_LUCK, *(chosen - loss for is_chosen, loss in losses if not is_chosen)])


def _after_last(events: Mask) -> int:
    return int(np.flatnonzero(events)[-1]) + 1 if events.any() else 0


def _first(events: Mask, start: int) -> int:
    """The length of `events` if there is none from `start` on."""
    return start + int(np.argmax(np.append(events[start:], True)))


class Crossing:
    """The interval holds the costs at which the curve cannot be told from the accuracy.

    `early`, `middle` and `late` are the checkpoints that follow its low end, its estimate and its high end.
    """

    def __init__(self, curve: ErrorCurve, accuracy: Accuracy, widening: float) -> None:
        self.curve, self.level, self._step_cost = curve, accuracy.level, curve.step_cost
        level, value = accuracy.level, curve.value
        self._floor = floor = np.zeros(len(value)) if accuracy.is_tolerance else np.nan_to_num(curve.floor)
        # Even exact draws may have an interval that reaches past twice the floor, so the floor itself counts.
        room = np.where((floor > 0) & (RAISED_FLOOR * floor <= level), level - floor, np.inf)
        lower, upper = value - widening * curve.below, value + np.fmin(widening * curve.above, room)
        under = (value <= level) & (floor <= level)

        self.early = _after_last(lower > level)
        self.middle = _first(under, self.early)
        # A dip is no arrival, even if the error after it is too near the accuracy to be surely above.
        self.late = _first(upper <= level, _after_last(~under))
        # Nor is a dip from which the error soon swings back near the accuracy.
        swings = (value > np.minimum.accumulate(upper)) & (upper > level)
        after_swings = _after_last(swings & (curve.cost <= WATCHED * self._cost_at(self.late)))
        self.late = _first(upper <= level, max(self.late, after_swings))

        last_above = float(curve.cost[self.early - 1]) if self.early else 0.0
        low = self._where(lower, self.early) if self.is_fine(self.early) else last_above
        falls = self.is_fine(self.late) and self.late > after_swings  # a swing may peak between checkpoints
        high = self._where(upper, self.late) if falls else self._cost_at(self.late)
        estimate = min(max(self._where(value, self.middle), low), high)
        least = max(low, math.nextafter(last_above, math.inf))
        self.cost = CostToReach(estimate, low, high, least, self.early == len(value))

    def cost_with(self, luck: float) -> CostToReach:
        """Its interval also holds what other searches might give. `luck` is `luck_of` the tuning."""
        value, low, high, _, missed = self.cost
        if not luck:
            return self.cost
        if low > 0 and value < math.inf:
            low = value * math.exp(-math.hypot(math.log(value / low), luck))
            low = min(low, value - (self._step_cost or 0.0))  # the least change may save a whole step
        else:
            low *= math.exp(-luck)
        if 0 < value < math.inf:
            high = value * math.exp(math.hypot(math.log(high / value), _LEAST_LUCK))
        return CostToReach(value, max(low, 0.0), high, max(low, 0.0), missed)

    def _cost_at(self, index: int) -> float:
        return float(self.curve.cost[index]) if index < len(self.curve.cost) else math.inf

    def is_fine(self, index: int) -> bool:
        """Whether the stretch before this checkpoint is known as well as the noise allows."""
        curve, before = self.curve, index - 1
        if not 0 < index < len(curve.cost):
            return False
        if self._step_cost and curve.steps[index] - curve.steps[before] == 1:
            return True
        fall, noise = float(curve.value[before]) - float(curve.value[index]), curve.noise[before : index + 1]
        return bool(
            curve.cost[index] <= _NEAR_COST * curve.cost[before] and fall <= _NEAR_WIDTHS * noise.mean()
        )

    def _where(self, errors: Array, index: int) -> float:
        """The cost at which these errors cross the accuracy, in the stretch before this checkpoint."""
        if not 0 < index < len(errors):
            return self._cost_at(index)
        start, end = self._cost_at(index - 1), self._cost_at(index)
        before, after = float(errors[index - 1]), float(errors[index])
        if not (start > 0 and math.inf > before > self.level >= after):
            return end
        # On the scale of logarithms, which is continued as a line under the floor: scores there may be zero.
        knee = min(max(float(self._floor[index]), 1e-9 * self.level, sys.float_info.min), self.level)
        landing = math.log(after) if after > knee else math.log(knee) + max(after, 0.0) / knee - 1
        share = (math.log(before) - math.log(self.level)) / (math.log(before) - landing)
        cost = float(start * (end / start) ** share)
        if self._step_cost and self.is_fine(index):  # an accuracy is reached at the end of a step
            cost = start + self._step_cost * max(math.ceil((cost - start) / self._step_cost - 1e-9), 1)
        return min(cost, end)
