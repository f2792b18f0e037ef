"""The loss of one trial: the mean of log max(error, floor) over the checkpoints and the metrics."""

import math
import sys
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.arrays import Array
from samplerbench.core.metric import Metric
from samplerbench.core.target import Target
from samplerbench.engine.checkpoints import checkpoints
from samplerbench.engine.driver import Chains
from samplerbench.metrics.estimation.samples import make_sample
from samplerbench.metrics.scorer import Scorer
from samplerbench.studies.study import FLOORS_IN_ACCURACY

_OVERSPEND = 1.1  # a mean budget is met only roughly when steps differ in cost
_SETTLED = 3  # checkpoints in a row at the floor, after which a trial may be taken to stay there
_MISS_WEIGHT = 4.0  # makes ending above the aim dearer than any gain in speed
_INFINITE = 1e12  # floors. It stands for an infinite error, so that the other metrics still count


class _Reading(NamedTuple):
    error: float  # at least the floor
    floor: float  # 0 if the metric has none
    accuracy: float  # 0 unless the study names one, which then stands in for any lower floor

    @property
    def log_error(self) -> float:
        return math.log(max(self.error, self.accuracy, sys.float_info.min))

    @property
    def miss(self) -> float:
        """How far it lies above the accuracy that the report asks for, less a margin for noise."""
        aim = max((self.accuracy or FLOORS_IN_ACCURACY * self.floor) - self.floor / 2, self.floor)
        return math.log(self.error / aim) if 0 < aim < self.error else 0.0


class Objective:
    """`accuracies` holds each metric that counts, with the accuracy that the study names for it, or 0."""

    def __init__(self, scorer: Scorer, accuracies: Mapping[Metric, float], budgets: Sequence[int]) -> None:
        self._scorer, self._accuracies, self._budgets = scorer, accuracies, budgets
        self.evaluations = 0.0  # spent so far, for a chain

    def read(self, points: Array, log_weights: Array | None = None) -> list[_Reading]:
        """One for each metric. Raises `Unsupported` if one of them cannot judge these points."""
        sample = make_sample(points[:, None], None if log_weights is None else log_weights[:, None])
        readings = []
        for metric, accuracy in self._accuracies.items():
            value, floor = self._scorer.value_and_floor(metric, sample)
            floor = floor if floor > 0 else 0.0
            error = max(value, floor) if value < math.inf else _INFINITE * (floor or 1.0)
            readings.append(_Reading(error, floor, accuracy))
        return readings

    def loss(
        self, algorithm: Algorithm, target: Target, start: Array, seed: int, *, to_the_end: bool
    ) -> float:
        """Infinite if a chain blows up."""
        reached: list[tuple[float, list[_Reading]]] = []  # with the evaluations at each checkpoint
        spent, settled = self.evaluations, 0
        for _, run in checkpoints(Chains(algorithm, target, start, seed), self._budgets):
            # An external algorithm begins again for each budget.
            self.evaluations = run.evaluations + (self.evaluations if algorithm.kind == "external" else spent)
            if run.diverged.any():
                return math.inf
            readings = self.read(run.positions, run.log_weights)
            reached.append((run.evaluations, readings))
            # The floor of weighted points is high while their weights are uneven, and falls later.
            at_floor = all(each.error == each.floor for each in readings) and run.log_weights is None
            settled = settled + 1 if at_floor else 0
            if settled == _SETTLED and not to_the_end:
                break
        # A step that a budget cannot pay for does not count at that budget, or long steps would win.
        if reached[0][0] > _OVERSPEND * self._budgets[0]:
            reached.insert(0, (0.0, self.read(start)))
        paid = [
            next(readings for cost, readings in reversed(reached) if cost <= _OVERSPEND * budget)
            for budget in self._budgets
        ]
        speed = fmean(each.log_error for readings in paid for each in readings)
        return speed + _MISS_WEIGHT * max(each.miss for each in paid[-1])
