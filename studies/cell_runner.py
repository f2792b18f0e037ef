"""Runs one cell and scores it at each checkpoint."""

import math
import traceback
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.driver import Chains, Run, check_memory
from samplerbench.core.errors import Error, Unsupported
from samplerbench.core.metric import Metric
from samplerbench.core.seeds import derive_seed
from samplerbench.metrics.scoring import Scorer, make_sample
from samplerbench.studies.interaction import chains_interact
from samplerbench.studies.plan import Cell

Row = dict[str, object]

_LEAST_EXTERNAL_BUDGET = 100  # another library's loop may need a warm-up before its first draw
_RAISED = (Exception, SystemExit)  # a user's sys.exit ends a cell; only Ctrl-C ends the study


def _budgets(cell: Cell) -> list[int]:
    budgets = cell.study.budgets
    if cell.algorithm.item.kind != "external":
        return budgets
    return [budget for budget in budgets if budget >= _LEAST_EXTERNAL_BUDGET] or budgets[-1:]


def _outcome_of(error: BaseException) -> Row:
    if isinstance(error, Unsupported):
        return {"status": "skipped", "note": str(error)}
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{Path(frame.filename).name}, line {frame.lineno}"
    return {"status": "failed", "note": f"{type(error).__name__}: {error} ({place})"}


def _divergence(run: Run) -> Row:
    """The worst score there is: scoring only the chains that survive would flatter the method."""
    note = f"{run.diverged.sum()} of {len(run.diverged)} chains blew up within {run.steps} steps."
    return {"status": "diverged", "note": note, "value": math.inf, "low": math.inf, "high": math.inf}


def rehearse(cell: Cell) -> None:
    """Take a first step, so that bad input is refused before any cell is run."""
    target = cell.target.item
    check_memory(Algorithm(), target, cell.study.chains)
    try:
        start = cell.start_points()
        make_sample(start[:, None], what="The chains")
        if "exact draws" in target.offers:
            target.draw(target.dim + 1 if target.dim < 8 else 2)  # not square, so that a transpose shows
        with suppress(Unsupported):  # the cell is then skipped
            algorithm = cell.algorithm.item.prepared(target)
            check_memory(algorithm, target, cell.study.chains)
            least = _budgets(cell)[0] if algorithm.kind == "external" else 0
            next(Chains(algorithm, target, start, cell.seed).checkpoints([least]))
    except Error as error:
        raise Error(f"{cell.algorithm.label} on {cell.target.label}: {error}") from error
    except _RAISED:  # the cell raises it again, and is recorded as failed
        return


class CellRunner:
    """Runs the cells of one target, which share its floors."""

    def __init__(self, first: Cell) -> None:
        target = first.target.item
        seed = derive_seed(first.study.seed, "score", target.spec)
        self._scorer = Scorer(target, [metric.item for metric in first.metrics], seed)

    def rows(self, cell: Cell) -> list[Row]:
        """The cell's rows. Whatever it raises becomes their status."""
        target = cell.target.item
        shared: Row = {
            "algorithm": cell.algorithm.label,
            "target": cell.target.label,
            "repeat": cell.repeat,
            "checkpoint": cell.study.evaluations,
            "method": "",
            "interacting": False,
            "settings": cell.algorithm.item.spec,
            "family": target.family,
            "dim": target.dim,
            "seed": cell.seed,
        }
        rows: list[Row] = []
        try:
            for row in self._run(cell):
                rows.append(shared | row)
        except _RAISED as error:
            # Chains that have blown up make many a library raise. They stay diverged, and so rank last.
            if not rows or rows[-1]["status"] != "diverged":
                return [shared | {"metric": metric.label} | _outcome_of(error) for metric in cell.metrics]
        return rows

    def _run(self, cell: Cell) -> Iterator[Row]:
        target, start = cell.target.item, cell.start_points()
        algorithm = cell.algorithm.item.prepared(target)
        interacting = chains_interact(algorithm, target, start)
        blown_up = None
        for budget, run in Chains(algorithm, target, start, cell.seed).checkpoints(_budgets(cell)):
            if blown_up is None and run.diverged.any():
                blown_up = _divergence(run)
            progress: Row = {
                "checkpoint": budget,
                "evaluations": run.evaluations,
                "seconds": run.seconds,
                "steps": run.steps,
                "acceptance": run.acceptance,
                "log_z": run.log_z,
                "interacting": interacting,
                "settings": algorithm.spec,
            }
            for metric in cell.metrics:
                outcome = blown_up or self._score(metric.item, run, interacting)
                yield progress | outcome | {"metric": metric.label}

    def _score(self, metric: Metric, run: Run, interacting: bool) -> Row:
        try:
            log_weights = None if run.log_weights is None else run.log_weights[:, None]
            sample = make_sample(run.draws, log_weights, independent=not interacting)
            return self._scorer.score_one(metric, sample)._asdict() | {"status": "ok"}
        except _RAISED as error:
            return _outcome_of(error)
