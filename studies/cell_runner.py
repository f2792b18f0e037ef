"""Runs one cell and scores it at each checkpoint."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from samplerbench.conformance.silent_faults import refuse_silent_faults
from samplerbench.core.algorithm import Algorithm
from samplerbench.core.arrays import Array
from samplerbench.core.errors import Error, Unsupported
from samplerbench.core.failure import RAISED, describe_failure
from samplerbench.core.metric import Metric
from samplerbench.core.seeds import derive_seed
from samplerbench.core.set_up import setting_up
from samplerbench.engine.checkpoints import AMPLE_BUDGET, checkpoints
from samplerbench.engine.driver import Chains, Run, check_memory
from samplerbench.engine.interaction import chains_interact
from samplerbench.metrics.estimation.samples import make_sample
from samplerbench.metrics.long_chains.summary import ChainSummary
from samplerbench.metrics.scorer import Score, Scorer, check_ground_truth
from samplerbench.studies.cell import Cell
from samplerbench.studies.comparison.evidence import evidence_of, long_evidence_of
from samplerbench.studies.comparison.pace import Pace
from samplerbench.studies.crossings.record import KEPT, Refinement
from samplerbench.studies.crossings.refinement import ScoreRequest
from samplerbench.studies.exact_laws import LawScorer
from samplerbench.studies.long_chains.metrics import LongMetric, LongScores
from samplerbench.studies.long_chains.observed import ObservedRun
from samplerbench.studies.mass import mass_of
from samplerbench.studies.plot_data import draws_plot_data
from samplerbench.studies.program import ProgramError, SeparateProgram
from samplerbench.studies.tuning.record import Tuning
from samplerbench.studies.tuning.space import untuned
from samplerbench.studies.tuning.tuner import tune

Row = dict[str, object]


class CellResult(NamedTuple):
    rows: list[Row]
    details: dict[str, Any]  # plain data on the draws at the last checkpoint; empty if there are none


def _outcome_of(error: BaseException) -> Row:
    if isinstance(error, Unsupported):
        return {"status": "skipped", "note": str(error)}
    return {
        "status": "failed",
        "note": str(error) if isinstance(error, ProgramError) else describe_failure(error),
    }


def _shared(cell: Cell) -> Row:
    return {
        "algorithm": cell.algorithm.label,
        "target": cell.target.label,
        "repeat": cell.repeat,
        "checkpoint": cell.study.evaluations,
        "method": "",
        "interacting": False,
        "settings": cell.algorithm.item.spec,
        "family": cell.target.item.family,
        "dim": cell.target.item.dim,
        "seed": cell.seed,
        "self_reported": isinstance(cell.algorithm.item, SeparateProgram),
        "overhead": cell.algorithm.item.overhead_on(cell.target.item),
    }


def _rows_without_scores(cell: Cell, outcome: Row) -> list[Row]:
    return [_shared(cell) | outcome | {"metric": metric.label} for metric in cell.metrics]


def failed(cell: Cell, cause: str) -> CellResult:
    """For a cell whose process could not report."""
    return CellResult(_rows_without_scores(cell, {"status": "failed", "note": cause}), {})


def _progress(budget: int, run: Run, pace: Pace) -> Row:
    return {
        "checkpoint": budget,
        "evaluations": run.evaluations,
        "warmup_evaluations": run.warmup_evaluations,
        "seconds": pace.working_seconds,
        "steps": run.steps,
        "acceptance": run.acceptance,
        "log_z": run.log_z,
    }


def _divergence(run: Run) -> Row:
    """The worst score there is: scoring only the chains that survive would flatter the method."""
    note = f"{run.diverged.sum()} of {len(run.diverged)} chains blew up within {run.steps} steps."
    return {"status": "diverged", "note": note, "value": math.inf, "low": math.inf, "high": math.inf}


def _take_first_step(cell: Cell, start: Array) -> None:
    target = cell.target.item
    with suppress(Unsupported):  # the cell is then skipped
        algorithm = untuned(cell.algorithm.item, target, cell.searched).prepared(target)
        check_memory(algorithm, target, cell.study.chains)
        refuse_silent_faults(algorithm, target, [metric.item for metric in cell.metrics], start)
        least = min(AMPLE_BUDGET, cell.study.evaluations) if algorithm.kind == "external" else 0
        next(Chains(algorithm, target, start, cell.seed).checkpoints([least]))


def check_first_step(cell: Cell) -> None:
    """Take a first step, so that bad input is refused before any cell is run."""
    target = cell.target.item
    check_memory(Algorithm(), target, cell.study.chains)
    try:
        start = cell.start_points()
        if cell.study.regime == "long":
            ChainSummary.check_memory(*start.shape)
        else:
            make_sample(start[:, None], what="The chains")
        if "exact draws" in target.offers:
            target.draw(target.dim + 1 if target.dim < 8 else 2)  # not square, so that a transpose shows
        if not isinstance(cell.algorithm.item, SeparateProgram):  # whose faults are its own cell's
            _take_first_step(cell, start)
        check_ground_truth(target, [metric.item for metric in cell.metrics])
    except Error as error:
        raise Error(f"{cell.algorithm.label} on {cell.target.label}: {error}") from error
    except RAISED:  # the cell raises it again, and is recorded as failed
        return


def _as_tuned(cell: Cell, tuning: Tuning | None) -> tuple[Algorithm, bool]:
    """The algorithm as it runs, and whether its chains interact."""
    target = cell.target.item
    algorithm = untuned(cell.algorithm.item, target, cell.searched)
    algorithm = algorithm.replace(**(tuning.chosen if tuning else {})).prepared(target)
    return algorithm, chains_interact(algorithm, target, cell.start_points())


class CellRunner:
    """Runs the cells of one target, which share its floors."""

    def __init__(self, first: Cell) -> None:
        target = first.target.item
        seed = derive_seed(first.study.seed, "score", target.spec)
        self._scorer = Scorer(target, [metric.item for metric in first.metrics], seed)
        self.scoring_seconds = 0.0  # of all its cells so far

    def tune(self, cell: Cell, on_trial: Callable[[], None] = lambda: None) -> Tuning:
        """The values for `cell.searched`, which serve all of the pair's repeats."""
        return tune(cell, self._scorer, on_trial)

    def run(self, cell: Cell, tuning: Tuning | None) -> CellResult:
        """Whatever the cell raises becomes the status of its rows."""
        shared = _shared(cell)
        result = CellResult([], {})
        try:
            for row in self._run(cell, tuning, result.details):
                result.rows.append(shared | row)
        except RAISED as error:
            # Chains that have blown up make many a library raise. They stay diverged, and so rank last.
            if not result.rows or result.rows[-1]["status"] != "diverged":
                return CellResult(_rows_without_scores(cell, _outcome_of(error)), {})
        return result

    def refine(
        self,
        cell: Cell,
        tuning: Tuning | None,
        request: ScoreRequest,
        on_repeat: Callable[[], None] = lambda: None,
    ) -> Refinement:
        """Runs the repeats afresh. One that goes wrong voids them all, since the rest would flatter."""
        labels, rows = {"algorithm": cell.algorithm.label, "target": cell.target.label}, []
        try:
            algorithm, interacting = _as_tuned(cell, tuning)
            for repeat in request.repeats:
                on_repeat()
                rows += self._scores_at(replace(cell, repeat=repeat), algorithm, interacting, request.budgets)
        except RAISED as error:
            return Refinement(**labels, rows=[], note=str(_outcome_of(error)["note"]))
        return Refinement(**labels, rows=rows)

    def _scores_at(
        self, cell: Cell, algorithm: Algorithm, interacting: bool, budgets: Mapping[str, Sequence[int]]
    ) -> list[Row]:
        """`budgets` are by metric."""
        score, rows = self._score_of(cell, algorithm, interacting), []
        chains = Chains(algorithm, cell.target.item, cell.start_points(), cell.seed)
        for budget in sorted({budget for each in budgets.values() for budget in each}):
            for _, run in checkpoints(chains, [budget], to_the_end=False):
                if run.diverged.any():
                    raise Unsupported(f"In repeat {cell.repeat}, {_divergence(run)['note']}")
                facts: dict[str, float] = {"repeat": cell.repeat, "seed": cell.seed}
                facts["interacting"] = interacting
                facts |= {"checkpoint": budget, "evaluations": float(run.evaluations), "steps": run.steps}
                for metric in cell.metrics:
                    if budget in budgets.get(metric.label, ()):
                        row = score(metric.item, run)._asdict() | facts | {"metric": metric.label}
                        rows.append({key: row[key] for key in KEPT})
        return rows

    def _score_of(
        self, cell: Cell, algorithm: Algorithm, interacting: bool
    ) -> Callable[[Metric, Run], Score]:
        """The instrument that scores the cell's checkpoints, and those of its refinements."""
        if cell.by_law:
            return LawScorer(algorithm, cell.target.item, cell.start).of_run
        return partial(self._of_positions, interacting=interacting)

    def _run(self, cell: Cell, tuning: Tuning | None, details: dict[str, Any]) -> Iterator[Row]:
        algorithm, interacting = _as_tuned(cell, tuning)
        regime = self._long if cell.study.regime == "long" else self._ensemble
        for row in regime(cell, algorithm, interacting, details):
            yield row | {"interacting": interacting, "settings": algorithm.spec, "mass": mass_of(algorithm)}

    def _ensemble(
        self, cell: Cell, algorithm: Algorithm, interacting: bool, details: dict[str, Any]
    ) -> Iterator[Row]:
        target, score = cell.target.item, self._score_of(cell, algorithm, interacting)
        chains, blown_up, pace = Chains(algorithm, target, cell.start_points(), cell.seed), None, Pace()
        for budget, run in pace.watch(checkpoints(chains, cell.study.budgets)):
            if blown_up is None and run.diverged.any():
                blown_up = _divergence(run)
            for metric in cell.metrics:
                outcome = blown_up or self._outcome(score, metric.item, run)
                yield _progress(budget, run, pace) | outcome | {"metric": metric.label}
        if blown_up is None and cell.repeat == 0:
            details["glimpse"] = draws_plot_data(run, target)
        with setting_up():  # these further runs can be many times as long as a small budget
            details |= evidence_of(cell, run, pace, interacting)

    def _long(
        self, cell: Cell, algorithm: Algorithm, interacting: bool, details: dict[str, Any]
    ) -> Iterator[Row]:
        target, budgets, pace = cell.target.item, cell.study.budgets, Pace("long")
        own = [metric.label for metric in cell.metrics if isinstance(metric.item, LongMetric)]
        observed = ObservedRun(algorithm, target, cell.start_points(), cell.seed, budgets, own)
        for budget, run in pace.watch(observed.checkpoints(pace.stepping)):
            if run.diverged.any():
                for later, metric in product(budgets[budgets.index(budget) :], cell.metrics):
                    yield _progress(later, run, pace) | _divergence(run) | {"metric": metric.label}
                return
            run = replace(run, seconds=pace.working_seconds)
            scores = LongScores(observed.summary, run, self._scorer, independent=not interacting)
            for metric in cell.metrics:
                outcome = self._outcome(scores.of, metric.item)
                if outcome["status"] != "skipped" or budget == budgets[-1]:  # early, it may lack draws
                    yield _progress(budget, run, pace) | outcome | {"metric": metric.label}
        if cell.repeat == 0:
            details["glimpse"] = draws_plot_data(replace(run, draws=observed.summary.draws), target)
        details |= {"seed": cell.seed, "curves": observed.stored_curves}
        with setting_up():
            details |= long_evidence_of(cell, run, pace, observed.summary)

    def _of_positions(self, metric: Metric, run: Run, interacting: bool) -> Score:
        log_weights = None if run.log_weights is None else run.log_weights[:, None]
        return self._scorer.score_one(metric, make_sample(run.draws, log_weights, not interacting))

    def _outcome(self, score: Callable[..., Score], *arguments: object) -> Row:
        began = time.perf_counter()
        try:
            return score(*arguments)._asdict() | {"status": "ok"}
        except RAISED as error:
            return _outcome_of(error)
        finally:
            self.scoring_seconds += time.perf_counter() - began
