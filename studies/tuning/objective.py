"""The loss of one trial: the mean of log max(error, floor) over the checkpoints."""

import math
import sys
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.arrays import Array
from samplerbench.core.driver import Chains
from samplerbench.core.metric import Metric
from samplerbench.core.target import Target
from samplerbench.metrics.estimation.samples import make_sample
from samplerbench.metrics.scorer import Scorer

_OVERSPEND = 1.1  # a mean budget is met only roughly when steps differ in cost
_SETTLED = 3  # checkpoints in a row at the floor, after which a trial may be taken to stay there
_MISS_WEIGHT = 4.0  # makes ending above a named accuracy dearer than any gain in speed


class _Reading(NamedTuple):
    error: float  # at least the floor
    floor: float


class Objective:
    """`accuracy` is 0 unless the study names one, which then stands in for any lower floor."""

    def __init__(self, scorer: Scorer, metric: Metric, budgets: Sequence[int], accuracy: float) -> None:
        self._scorer, self._metric, self._budgets, self._accuracy = scorer, metric, budgets, accuracy
        self.evaluations = 0.0  # spent so far, for a chain

    def read(self, points: Array, log_weights: Array | None = None) -> _Reading:
        """Raises `Unsupported` if the metric cannot judge these points."""
        sample = make_sample(points[:, None], None if log_weights is None else log_weights[:, None])
        value, floor = self._scorer.value_and_floor(self._metric, sample)
        floor = floor if floor > 0 else sys.float_info.min  # a metric may have none
        return _Reading(math.inf if math.isnan(value) else max(value, floor), floor)

    def loss(
        self, algorithm: Algorithm, target: Target, start: Array, seed: int, *, to_the_end: bool
    ) -> float:
        """Infinite if a chain blows up."""
        reached: list[tuple[float, _Reading]] = []  # with the evaluations at each checkpoint
        spent, settled = self.evaluations, 0
        for _, run in Chains(algorithm, target, start, seed).checkpoints(self._budgets):
            # An external algorithm begins again for each budget.
            self.evaluations = run.evaluations + (self.evaluations if algorithm.kind == "external" else spent)
            if run.diverged.any():
                return math.inf
            reading = self.read(run.positions, run.log_weights)
            reached.append((run.evaluations, reading))
            # The floor of weighted points is high while their weights are uneven, and falls later.
            settled = settled + 1 if reading.error == reading.floor and run.log_weights is None else 0
            if settled == _SETTLED and not to_the_end:
                break
        # A step that a budget cannot pay for does not count at that budget, or long steps would win.
        if reached[0][0] > _OVERSPEND * self._budgets[0]:
            reached.insert(0, (0.0, self.read(start)))
        readings = [
            next(reading for cost, reading in reversed(reached) if cost <= _OVERSPEND * budget)
            for budget in self._budgets
        ]
        return fmean(math.log(max(each.error, self._accuracy)) for each in readings) + self._miss(
            readings[-1]
        )

    def _miss(self, last: _Reading) -> float:
        """The price of ending above a named accuracy, or so near it that noise could hide the excess."""
        if not self._accuracy:
            return 0.0
        aim = max(self._accuracy - last.floor / 2, last.floor)
        return _MISS_WEIGHT * max(0.0, math.log(last.error / aim))
