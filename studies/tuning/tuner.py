"""Tunes the algorithm of a cell on its target, on seeds apart from those of any cell."""

import math
import time
from collections.abc import Callable
from contextlib import suppress

from samplerbench.core.errors import Unsupported
from samplerbench.core.failure import RAISED, describe_failure
from samplerbench.core.seeds import derive_seed
from samplerbench.engine.meter import asking_at_most
from samplerbench.metrics.estimation.samples import make_sample
from samplerbench.metrics.scorer import Scorer
from samplerbench.studies.cell import Cell
from samplerbench.studies.exact_laws import LawObjective
from samplerbench.studies.long_chains.objective import LongObjective, long_objective
from samplerbench.studies.tuning.objective import Objective
from samplerbench.studies.tuning.record import NEARLY_AS_GOOD, Searched, Tuning, TuningTrial, Values
from samplerbench.studies.tuning.search import MARGIN, STOPPED, Attempt, ParameterSearch, Point
from samplerbench.studies.tuning.space import axes_of, untuned

_FALLBACK = "The defaults were used"
# A bold step can keep an implicit solver or a rejection loop from ever ending.
_RUNAWAY_BUDGETS, _LEAST_RUNAWAY = 10, 10_000
_MOST_FOR_A_STEP = 1024  # evaluations in a warm-up, which no budget of long chains covers


def tune(cell: Cell, scorer: Scorer, on_trial: Callable[[], None] = lambda: None) -> Tuning:
    """Whatever goes wrong is left to the cells, which then run at the defaults and report it."""
    began = time.perf_counter()
    try:
        found = _search(cell, scorer, on_trial)
    except Unsupported as reason:
        found = {"note": f"Not tuned: {reason}"}
    except RAISED as error:
        found = {"note": f"Not tuned: {describe_failure(error)}"}
    labels = {"algorithm": cell.algorithm.label, "target": cell.target.label}
    return Tuning.model_validate(labels | found | {"seconds": time.perf_counter() - began})


def _objective(cell: Cell, scorer: Scorer) -> tuple[str, Objective | LongObjective | LawObjective]:
    """With the labels of its metrics: all that can judge this target."""
    if cell.study.regime == "long":
        return long_objective(cell)
    if cell.by_law:
        aims = {metric.item: cell.accuracy_of(metric) or 0.0 for metric in cell.tuning_metrics}
        by_law = LawObjective(aims, cell.start, cell.study.tuning_budgets)
        return ", ".join(metric.label for metric in cell.tuning_metrics), by_law
    study, start = cell.study, make_sample(cell.start_points("tuning", 0)[:, None])
    labels = {metric.item: metric.label for metric in cell.tuning_metrics}
    accuracies = {metric: study.accuracy_of(label) or 0.0 for metric, label in labels.items()}
    objective, judges = Objective(scorer, accuracies, study.evaluations), []
    for metric in labels:
        with suppress(Unsupported):
            objective.read(metric, start)
            judges.append(metric)
    if not judges:
        raise Unsupported(f"none of the study's metrics can judge {cell.target.label}.")
    # As in the report, a metric with no accuracy counts only if none has one.
    judges = [metric for metric in judges if objective.accuracy(metric)] or judges
    objective.metrics = list(judges)
    return ", ".join(labels[metric] for metric in judges), objective


def _search(cell: Cell, scorer: Scorer, on_trial: Callable[[], None]) -> dict[str, object]:
    if not cell.searched:  # its warm-up finds all that the spec leaves out
        return {}
    algorithm, target = cell.algorithm.item, cell.target.item
    axes = axes_of(algorithm, target, cell.searched)

    def values_at(point: Point) -> Values:
        return dict(zip(cell.searched, point, strict=True))

    untuned(algorithm, target, cell.searched).prepared(target)  # a pair that is skipped gets no trials
    metric, objective = _objective(cell, scorer)
    failures: list[str] = []

    def loss(point: Point, attempt: Attempt) -> float:
        on_trial()
        rerun = attempt.rerun
        # All points and all methods share their seeds. Other seeds may lead a search to another optimum.
        seed = derive_seed(cell.study.seed, "tuning", target.spec, rerun)
        try:
            candidate = algorithm.replace(**values_at(point)).prepared(target)
            start = cell.start_points("tuning", rerun)
            warmup = candidate.parameters.get("warmup", 0) if cell.study.regime == "long" else 0
            runaway = max(_RUNAWAY_BUDGETS * cell.study.evaluations, _LEAST_RUNAWAY)
            with asking_at_most(runaway + _MOST_FOR_A_STEP * warmup):
                if not isinstance(objective, Objective):
                    return objective.loss(candidate, target, start, seed, to_the_end=rerun > 0)
                return objective.loss(candidate, target, start, seed, attempt)
        except RAISED as error:
            failures.append(describe_failure(error))
            return math.inf

    search = ParameterSearch(
        axes, loss, cell.study.trials, wary="step" in cell.searched and target.free.L is None
    )
    choice = search.choice
    return {
        "metric": metric,
        "parameters": [] if choice is None else [_searched(search, choice, k) for k in range(len(axes))],
        "trials": [
            TuningTrial(
                values=values_at(point), loss=loss if loss < STOPPED else None, stopped=loss == STOPPED
            )
            for point, loss in search.history
        ],
        "evaluations": objective.evaluations,
        "note": _note(search, failures),
    }


def _searched(search: ParameterSearch, choice: Point, k: int) -> Searched:
    axis, losses = search.axes[k], search.losses
    tried = [point[k] for point in losses]
    good = [point[k] for point, loss in losses.items() if loss <= losses[choice] + math.log(NEARLY_AS_GOOD)]
    low, high = min(tried), max(tried)
    return Searched(
        name=axis.name,
        value=choice[k],
        low=low,
        high=high,
        on_edge=choice[k] in (low, high),
        good_low=min(good),
        good_high=max(good),
    )


def _note(search: ParameterSearch, failures: list[str]) -> str:
    sound = [loss for loss in search.losses.values() if loss < math.inf]
    notes = [f"{len(failures)} trials raised, the first with {failures[0]}."] if failures else []
    if not sound:
        notes.insert(0, f"{_FALLBACK}, since every trial blew up or raised.")
    elif len(sound) > 1 and max(sound) < min(sound) + MARGIN:
        notes.insert(0, "The scores could not tell the values apart.")
    return " ".join(notes)
