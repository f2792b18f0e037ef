"""Chooses the scores that locate the crossings on one target, and that decide who is first there."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.arrays import Array
from samplerbench.studies.crossings.crossing import LOOKS, WATCHED, Accuracy, CostToReach, Crossing, widening
from samplerbench.studies.crossings.curve import ErrorCurve
from samplerbench.studies.tuning.record import NEARLY_AS_GOOD

WORTH_DECIDING = 1.2  # two costs that are surely nearer than this factor get no further repeats
_FINEST = 1.02  # no sampled cost is located more finely than this factor, even where the error jumps
_EXACT = 1e-3  # of the accuracy. Scores with less noise are cheap, and are followed to the very step
_PARTS_IF_EXACT = 8
_WATCH_SPACING = 1.2  # the factor between the checkpoints at which an error that may oscillate is watched


class ScoreRequest(NamedTuple):
    """Scores of one method, apart from those of its cells."""

    repeats: range
    budgets: dict[str, list[int]]  # rising, by metric


def may_oscillate(algorithm: Algorithm) -> bool:
    """Whether it may carry momentum, and so swing through its target."""
    return algorithm.velocity_variance is not None or algorithm.promise == "minimises"


def repeats_at_looks(planned: int, most: int) -> list[int]:
    """How many repeats a method has each time that its contest is judged."""
    return sorted({round(count) for count in np.geomspace(planned, most, LOOKS)})


@dataclass
class Contender:
    """A method's scores so far."""

    scores: dict[str, Array]  # by metric
    repeats: int
    may_oscillate: bool
    luck: float  # of its tuning; 0 if it was not tuned
    has_failed: bool = False  # in a further run, so it gets no more
    asked: set[tuple[str, int]] = field(default_factory=set)  # metrics and budgets; some may have no score

    def add(self, request: ScoreRequest, scores: Mapping[str, Array]) -> None:
        self.repeats = max(self.repeats, request.repeats.stop)
        self.asked |= {(metric, budget) for metric, each in request.budgets.items() for budget in each}
        for metric, table in scores.items():
            self.scores[metric] = np.vstack([self.scores[metric], table])


def _between(start: float, end: float, parts: int) -> list[int]:
    inner = np.geomspace(max(start, 1), end, parts + 1)[1:-1]
    return [budget for budget in map(round, inner.tolist()) if start < budget < end]


def _budgets_before(crossing: Crossing, index: int) -> list[int]:
    """Those that split the stretch before this checkpoint; none if that would tell no more."""
    curve = crossing.curve
    if index == len(curve.budget) or crossing.is_fine(index):
        return []
    start, steps = (curve.budget[index - 1], curve.steps[index - 1]) if index else (0, 0)
    end, is_exact = curve.budget[index], curve.noise[index] < _EXACT * crossing.level
    if curve.steps[index] - steps <= 1 or (end <= _FINEST * start and not is_exact):
        return []
    return _between(start, end, _PARTS_IF_EXACT if is_exact else 2)


def _budgets_after(crossing: Crossing) -> Iterator[int]:
    """Those that would show the error rising again."""
    curve = crossing.curve
    for index in range(crossing.late + 1, len(curve.budget)):
        start, end = curve.budget[index - 1 : index + 1]
        is_exact = curve.noise[index] < _EXACT * crossing.level
        if start >= (last := WATCHED * curve.budget[crossing.late]):
            return
        parts = math.ceil(math.log(end / start, _FINEST if is_exact else _WATCH_SPACING))
        if curve.steps[index] - curve.steps[index - 1] > 1:
            yield from (budget for budget in _between(start, end, parts) if budget < last)


class Standing:
    """One contender's crossings."""

    def __init__(self, contender: Contender, accuracies: Mapping[str, Accuracy], methods: int) -> None:
        self.contender = contender
        crossings = {
            metric: Crossing(ErrorCurve.of(contender.scores[metric]), accuracy, widening(methods))
            for metric, accuracy in accuracies.items()
        }
        self.cost = CostToReach.of_all(each.cost_with(contender.luck) for each in crossings.values())
        self._as_run = CostToReach.of_all(each.cost for each in crossings.values())  # at the chosen settings
        self._least = self._as_run.least
        # A metric that has surely arrived before another has no say in the cost.
        self._binding = {
            metric: each
            for metric, each in crossings.items()
            if each.cost.high >= self._least and not self.cost.missed
        }

    def _request(self, repeats: range, budgets: Mapping[str, list[int]]) -> ScoreRequest | None:
        budgets = {metric: sorted(set(each)) for metric, each in budgets.items() if each}
        return (
            ScoreRequest(repeats, budgets) if budgets and repeats and not self.contender.has_failed else None
        )

    def finer_checkpoints(self) -> ScoreRequest | None:
        def near(crossing: Crossing) -> Iterator[int]:
            for index in {crossing.early, crossing.middle, crossing.late} - {len(crossing.curve.cost)}:
                if crossing.curve.cost[index] >= self._least:
                    yield from _budgets_before(crossing, index)
            if self.contender.may_oscillate and not _budgets_before(crossing, crossing.late):
                yield from _budgets_after(crossing)

        budgets = {
            metric: [budget for budget in near(crossing) if (metric, budget) not in self.contender.asked]
            for metric, crossing in self._binding.items()
        }
        return self._request(range(self.contender.repeats), budgets)

    def further_repeats(self, looks: Sequence[int]) -> ScoreRequest | None:
        """At the checkpoints within the interval, and at the one on either side of it."""
        done, budgets = self.contender.repeats, {}
        for metric, crossing in self._binding.items():
            if crossing.cost.low == crossing.cost.high:  # it is known to the step
                continue
            first = max(int(np.searchsorted(crossing.curve.cost, self._least)) - 1, 0)
            budgets[metric] = crossing.curve.budget[first : crossing.late + 1].astype(int).tolist()
        return self._request(range(done, next((count for count in looks if count > done), done)), budgets)

    def is_open_against(self, rival: Self) -> bool:
        """Whether the two tie, though they may differ by a factor that repeats could show."""
        if rival.cost.least > self.cost.high or self.cost.least > rival.cost.high:
            return False
        factor = WORTH_DECIDING * NEARLY_AS_GOOD ** sum(each.contender.luck > 0 for each in (self, rival))
        own, other = self._as_run, rival._as_run
        return other.high > factor * own.low or own.high > factor * other.low


def next_requests(
    contenders: Mapping[str, Contender], accuracies: Mapping[str, Accuracy], looks: Sequence[int]
) -> dict[str, ScoreRequest]:
    """By method; empty when all is done. Crossings are located before ties with the best are repeated."""
    standings = {name: Standing(each, accuracies, len(contenders)) for name, each in contenders.items()}
    if finer := {name: found for name, each in standings.items() if (found := each.finer_checkpoints())}:
        return finer
    best = min(standings.values(), key=lambda each: each.cost.value)
    # Chains that were never seen above the accuracy began within it, and no repeat changes that.
    if best.cost.value == math.inf or not any(each.cost.low for each in standings.values()):
        return {}
    rivals = [each for each in standings.values() if each is not best and best.is_open_against(each)]
    tied = {name: each for name, each in standings.items() if rivals and (each is best or each in rivals)}
    return {name: found for name, each in tied.items() if (found := each.further_repeats(looks))}
