"""The loss of one trial: the logarithm of the evaluations after which every metric stays accurate."""

import math
import sys
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from statistics import fmean
from typing import NamedTuple

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.arrays import Array
from samplerbench.core.metric import Metric, Sample
from samplerbench.core.target import Target
from samplerbench.engine.checkpoints import checkpoints
from samplerbench.engine.driver import Chains
from samplerbench.metrics.estimation.samples import make_sample
from samplerbench.metrics.optimisation.optimality import Optimality
from samplerbench.metrics.scorer import Scorer
from samplerbench.studies.crossings.crossing import default_accuracy
from samplerbench.studies.tuning.record import NEARLY_AS_GOOD
from samplerbench.studies.tuning.search import STOPPED, Attempt

_CHECKPOINTS_IN_A_DOUBLING = 4
_LATER = (2, 6)  # checkpoints past the arrival at which it must still hold: 1.4 and 2.8 times its cost
_KEPT_SAMPLES = 3
_OVERSPEND = 1.1  # a mean budget is met only roughly when steps differ in cost
_BIAS_WEIGHT = 4.0  # makes settling too near the accuracy dearer than any gain in speed
_INFINITE = 1e12  # floors. It stands for an infinite error, so that the other metrics still count


class _BlewUpError(Exception):
    pass


class TrialReading(NamedTuple):
    value: float
    floor: float  # 0 if the metric has none

    @property
    def error(self) -> float:
        return max(self.value, self.floor, sys.float_info.min)


class _Path:
    """One seeded run, which is taken to any checkpoint on demand. To go back, it begins again."""

    def __init__(self, algorithm: Algorithm, target: Target, start: Array, seed: int, budgets: list[int]):
        self._begin = partial(Chains, algorithm, target, start, seed)
        self._start, self._budgets, self.is_external = start, budgets, algorithm.kind == "external"
        self._chains, self._reached, self._paid = self._begin(), -1, 0.0
        self.costs: dict[int, float] = {}  # the evaluations of a chain at each checkpoint that was visited
        self.evaluations = 0.0  # of all visits

    def sample_at(self, checkpoint: int) -> Sample:
        """The start, where the budget buys nothing."""
        if self.is_external:  # which begins again for each budget
            self._paid = 0.0
        elif checkpoint < self._reached:
            self._chains, self._paid = self._begin(), 0.0
        budget, whole = self._budgets[checkpoint], self._budgets[-1]
        self._reached, self.costs[checkpoint] = checkpoint, 0.0
        for _, run in checkpoints(self._chains, [budget], to_the_end=budget == whole):
            self.evaluations += run.evaluations - self._paid
            self._paid = run.evaluations
            if run.diverged.any():
                raise _BlewUpError
            if run.evaluations <= _OVERSPEND * whole:
                self.costs[checkpoint] = run.evaluations or budget
                return make_sample(run.draws, None if run.log_weights is None else run.log_weights[:, None])
        return make_sample(self._start[:, None])


class Objective:
    """Scoring is dear, so a trial is first scored where the best so far had arrived, and most end there."""

    def __init__(self, scorer: Scorer, accuracies: Mapping[Metric, float], evaluations: int) -> None:
        """`accuracies` holds each metric that counts, with the accuracy that the study names for it, or 0."""
        self._scorer, self._named = scorer, accuracies
        self._floors: dict[Metric, float] = {}
        self.metrics = list(accuracies)  # the latest to be missed comes first
        count = math.floor(_CHECKPOINTS_IN_A_DOUBLING * math.log2(evaluations)) + 1
        self.budgets = sorted(
            {round(evaluations / 2 ** (k / _CHECKPOINTS_IN_A_DOUBLING)) for k in range(count)}
        )
        self.evaluations = 0.0  # spent so far, for a chain

    def read(self, metric: Metric, sample: Sample) -> TrialReading:
        """Raises `Unsupported` if the metric cannot judge this sample."""
        value, floor = self._scorer.value_and_floor(metric, sample)
        floor = floor if floor > 0 else 0.0
        # Uneven weights and repeated points raise a sample's floor, which must not relax its accuracy.
        self._floors[metric] = min(floor, self._floors.get(metric) or floor)
        return TrialReading(value if value < math.inf else _INFINITE * (floor or 1.0), floor)

    def accuracy(self, metric: Metric) -> float:
        """The report's, for a metric that has been read. It is 0 with no floor and none named."""
        floor = self._floors[metric]
        return max(self._named[metric] or default_accuracy(floor, isinstance(metric, Optimality)), floor)

    def miss(self, metric: Metric, error: float) -> float:
        """How far the error lies above the accuracy less half a floor, under which a report is sure of it."""
        floor = self._floors[metric]
        aim = max(self.accuracy(metric) - floor / 2, floor)
        return math.log(max(error / aim, 1.0) if aim else max(error, sys.float_info.min))

    def loss(self, algorithm: Algorithm, target: Target, start: Array, seed: int, attempt: Attempt) -> float:
        """Infinite if a chain blows up, and `STOPPED` if the trial is surely not near the best."""
        path = _Path(algorithm, target, start, seed, self.budgets)
        try:
            loss = _Trial(self, path, attempt).loss()
            if attempt.to_the_end and (last := len(self.budgets) - 1) not in path.costs:
                path.sample_at(last)
        except _BlewUpError:
            loss = math.inf
        finally:
            self.evaluations += path.evaluations
        return loss


class _Trial:
    """Finds the arrival of one run with few scores. Checkpoints are indices of the objective's budgets."""

    def __init__(self, objective: Objective, path: _Path, attempt: Attempt) -> None:
        self._objective, self._path, self._is_rerun = objective, path, attempt.rerun > 0
        self._sample_at: Callable[[int], Sample] = lru_cache(maxsize=_KEPT_SAMPLES)(path.sample_at)
        self._readings: dict[tuple[float, Metric], TrialReading] = {}
        self._last = len(objective.budgets) - 1
        self._bound = attempt.to_beat + math.log(NEARLY_AS_GOOD)
        beyond = (k for k, budget in enumerate(objective.budgets) if math.log(budget) >= self._bound)
        self._deadline = next(beyond, self._last)
        if self._deadline < self._last and not path.is_external:  # a near tie then need not begin again
            for checkpoint in range(max(self._deadline - _KEPT_SAMPLES + 1, 0), self._deadline):
                self._sample_at(checkpoint)

    def _read(self, metric: Metric, checkpoint: int) -> TrialReading:
        if checkpoint not in self._path.costs:
            self._sample_at(checkpoint)
        if (key := (self._path.costs[checkpoint], metric)) not in self._readings:  # budgets may buy the same
            self._readings[key] = self._objective.read(metric, self._sample_at(checkpoint))
        return self._readings[key]

    def _is_accurate(self, checkpoint: int) -> bool:
        metrics = self._objective.metrics
        for k, metric in enumerate(metrics):
            if self._read(metric, checkpoint).error > self._objective.accuracy(metric):
                metrics.insert(0, metrics.pop(k))
                return False
        return True

    def _first_accurate(self, after: int) -> int | None:
        """Of the checkpoints after this one. Only a rerun is followed past the deadline."""
        limit = self._last if self._is_rerun else self._deadline
        if after >= limit:
            return None
        found, stride = max(self._deadline, after + 1), 1
        while not self._is_accurate(found):
            if found == limit:
                return None
            after, found, stride = found, min(found + stride, limit), 2 * stride
        stride = 1 if self._deadline < self._last else self._last  # a near tie is the likeliest case
        while found - after > 1:
            if self._is_accurate(middle := max(found - stride, (after + found) // 2)):
                found, stride = middle, 2 * stride
            else:
                after = middle
        return found

    def _log_cost(self, arrival: int) -> float:
        """Interpolated from the checkpoint before, on logarithmic axes."""
        costs = self._path.costs
        if arrival == 0 or not costs[arrival - 1]:
            return math.log(max(costs[arrival], 1))
        share = 0.0
        for metric in self._objective.metrics:
            before, after = (self._read(metric, k).error for k in (arrival - 1, arrival))
            if before > (accuracy := self._objective.accuracy(metric)):
                share = max(share, math.log(before / accuracy) / math.log(before / min(after, accuracy)))
        return (1 - share) * math.log(costs[arrival - 1]) + share * math.log(costs[arrival])

    def _misses(self, late: list[int]) -> list[float]:
        return [
            self._objective.miss(metric, fmean(self._read(metric, k).value for k in late))
            for metric in self._objective.metrics
        ]

    def _loss_without_arrival(self) -> float:
        objective = self._objective
        loss = math.log(objective.budgets[-1])
        for metric in objective.metrics:
            loss += objective.miss(metric, self._read(metric, self._last).error) / len(objective.metrics)
            # A metric that has an accuracy can only add to the loss.
            if loss > self._bound and not self._is_rerun and objective.accuracy(metric):
                return STOPPED
        return loss

    def loss(self) -> float:
        relapse: int | None = -1
        never, may_stop = math.log(self._objective.budgets[-1]), not self._is_rerun
        while relapse is not None:
            if (arrival := self._first_accurate(relapse)) is None:
                if may_stop and self._deadline < self._last:
                    return STOPPED
                return self._loss_without_arrival()
            if (log_cost := self._log_cost(arrival)) > self._bound and may_stop:
                return STOPPED
            later = {min(arrival + gap, self._last) for gap in _LATER}
            checks = sorted(later | {self._last} if self._is_rerun else later)
            relapse = next((k for k in checks if not self._is_accurate(k)), None)
        misses = self._misses(checks)
        return min(log_cost + _BIAS_WEIGHT * max(misses), never + fmean(misses))
