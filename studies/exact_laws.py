"""Scores and tunes a study's methods by their exact laws, which have no floor."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

import numpy as np

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.arrays import Array, as_floats
from samplerbench.core.errors import Unsupported
from samplerbench.core.failure import RAISED, describe_failure
from samplerbench.core.metric import Metric
from samplerbench.core.registry import is_built_in
from samplerbench.core.start import Start
from samplerbench.core.target import NormalLaw, Target
from samplerbench.engine.driver import Run
from samplerbench.metrics.scorer import Score
from samplerbench.studies.cell import Cell
from samplerbench.studies.study import LAW_ACCURACIES
from samplerbench.studies.tuning.space import untuned

_MISS_WEIGHT = 4.0  # makes ending above the accuracy dearer than any gain in speed
_BISECTIONS = 2


def _normal_start(start: Start, target: Target) -> NormalLaw:
    start = target.start if start is None else start
    if isinstance(start, NormalLaw):
        return start
    if isinstance(start, Mapping):
        mean, variance = start.get("mean", 0.0), start.get("variance", 1.0)
        return NormalLaw(as_floats(mean, "The start's mean"), as_floats(variance, "The start's variance"))
    if not isinstance(start, str) and (point := as_floats(start, "start")).size in (1, target.dim):
        return NormalLaw(point.ravel() if point.size > 1 else point.item(), 0.0)
    raise Unsupported("an exact law starts from a normal law or from one point.")


class LawScorer:
    """The distances of one algorithm's law from its target. Raises `Unsupported` where it has none."""

    def __init__(self, algorithm: Algorithm, target: Target, start: Start) -> None:
        from samplerbench.laws.chain_law import chain_law  # slow to import, and most studies do without

        if target.free is not target:
            raise Unsupported("an exact law needs a target without constraints.")
        self._law = chain_law(algorithm, target, _normal_start(start, target))

    def steps_within(self, evaluations: float) -> int:
        return max(int(evaluations / self.step_cost), 1)

    @property
    def step_cost(self) -> float:
        return self._law.evaluations or 1.0

    def at_step(self, metric: Metric, step: int) -> Score:
        """The interval holds the law's numerical error."""
        if not is_built_in(metric) or metric.spec not in LAW_ACCURACIES:
            raise Unsupported(f"an exact law gives {', '.join(LAW_ACCURACIES)}, and not {metric.spec}.")
        value, low, high, error = distance = self._law.distance(metric.spec, step)
        if distance.is_lower_bound:
            raise Unsupported(f"only a lower bound is known of {self._law.algorithm.spec}'s {metric.spec}.")
        value, method = value if value >= error else 0.0, f"exact law ({self._law.method})"
        return Score(metric.spec, value, max(low - error, 0.0), high + error, 0.0, method, "")

    def of_run(self, metric: Metric, run: Run) -> Score:
        """The run gives only its number of steps."""
        return self.at_step(metric, run.steps)


def _try_law(cell: Cell) -> None:
    target = cell.target.item
    try:
        algorithm = untuned(cell.algorithm.item, target, cell.searched).prepared(target)
    except Unsupported:  # it is skipped, whatever the instrument
        return
    scorer = LawScorer(algorithm, target, cell.start)
    for metric in (*cell.metrics, *cell.tuning_metrics):
        for step in (1, scorer.steps_within(cell.study.evaluations)):
            scorer.at_step(metric.item, step)


def why_no_law(cells: Iterable[Cell]) -> str:
    """Empty if each of these has a law at its default parameters, in each metric."""
    for cell in cells:
        try:
            _try_law(cell)
        except Unsupported as reason:
            return str(reason).removesuffix(" Measure it by sampling instead.")
        except RAISED as error:
            return f"{cell.algorithm.label} raised {describe_failure(error)}."
    return ""


class LawObjective:
    """The tuner's loss: the logarithm of the evaluations until each metric stays under its accuracy."""

    evaluations = 0.0  # no chain is run

    def __init__(self, accuracies: Mapping[Metric, float], start: Start, budgets: Sequence[int]) -> None:
        self._accuracies, self._start, self._budgets = accuracies, start, budgets
        self._losses: dict[str, float] = {}

    def loss(
        self, algorithm: Algorithm, target: Target, start: Array, seed: int, *, to_the_end: bool
    ) -> float:
        """Infinite for values that have no law. It depends on no seed."""
        if algorithm.spec not in self._losses:
            try:
                self._losses[algorithm.spec] = self._loss(LawScorer(algorithm, target, self._start))
            except Unsupported:
                self._losses[algorithm.spec] = math.inf
        return self._losses[algorithm.spec]

    def _loss(self, scorer: LawScorer) -> float:
        def excess(step: int) -> float:
            """The logarithm of the worst error over its accuracy."""
            ratios = [scorer.at_step(metric, step).high / aim for metric, aim in self._accuracies.items()]
            return math.log(max(*ratios, 1e-300))

        steps = sorted({scorer.steps_within(budget) for budget in self._budgets} | {1}, reverse=True)
        if (miss := excess(steps[0])) > 0:
            return math.log(2 * self._budgets[-1]) + _MISS_WEIGHT * miss
        late, early = next(((late, early) for late, early in pairwise(steps) if excess(early) > 0), (1, 1))
        for _ in range(_BISECTIONS):
            if early < (middle := round(math.sqrt(early * late))) < late:
                early, late = (middle, late) if excess(middle) > 0 else (early, middle)
        crossing = np.interp(0.0, [excess(late), excess(early)], [late, early])
        return math.log(crossing * scorer.step_cost)
