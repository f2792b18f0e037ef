"""The loss of one trial: the mean of log max(error, floor) over the checkpoints."""

import math
import sys
from collections.abc import Sequence
from statistics import fmean

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.arrays import Array
from samplerbench.core.driver import Chains
from samplerbench.core.metric import Metric
from samplerbench.core.target import Target
from samplerbench.metrics.scoring import Scorer, make_sample

_OVERSPEND = 1.1  # a mean budget is met only roughly when steps differ in cost
_SETTLED = 3  # checkpoints in a row at the floor, after which a trial may be taken to stay there
_MISS_WEIGHT = 4.0  # makes ending above a named accuracy dearer than any gain in speed


class Objective:
    """`accuracy` is 0 unless the study names one, which then stands in for any lower floor."""

    def __init__(self, scorer: Scorer, metric: Metric, budgets: Sequence[int], accuracy: float) -> None:
        self._scorer, self.metric, self._budgets, self._accuracy = scorer, metric, budgets, accuracy
        self.evaluations = 0.0  # spent so far, for a chain

    def log_error(self, points: Array, log_weights: Array | None = None) -> tuple[float, bool]:
        """log max(error, floor), and whether that is the floor. Raises `Unsupported` as the metric does."""
        sample = make_sample(points[:, None], None if log_weights is None else log_weights[:, None])
        score = self._scorer.score_one(self.metric, sample)
        floor = max(self._accuracy, sys.float_info.min, 0.0 if math.isnan(score.floor) else score.floor)
        error = math.inf if math.isnan(score.value) else score.value
        return math.log(max(error, floor)), error <= floor and log_weights is None

    def loss(
        self, algorithm: Algorithm, target: Target, start: Array, seed: int, *, to_the_end: bool
    ) -> float:
        """Infinite if a chain blows up."""
        reached: list[tuple[float, float]] = []  # the evaluations and the log error at each checkpoint
        spent, settled = self.evaluations, 0
        for _, run in Chains(algorithm, target, start, seed).checkpoints(self._budgets):
            # An external algorithm begins again for each budget.
            self.evaluations = run.evaluations + (self.evaluations if algorithm.kind == "external" else spent)
            if run.diverged.any():
                return math.inf
            error, at_floor = self.log_error(run.positions, run.log_weights)
            reached.append((run.evaluations, error))
            settled = settled + 1 if at_floor else 0
            if settled == _SETTLED and not to_the_end:
                break
        # A step that a budget cannot pay for does not count at that budget, or long steps would win.
        if reached[0][0] > _OVERSPEND * self._budgets[0]:
            reached.insert(0, (0.0, self.log_error(start)[0]))
        errors = [
            next(error for cost, error in reversed(reached) if cost <= _OVERSPEND * budget)
            for budget in self._budgets
        ]
        miss = errors[-1] - math.log(self._accuracy) if self._accuracy else 0.0
        return fmean(errors) + _MISS_WEIGHT * miss
