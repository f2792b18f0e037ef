"""Foretells the time of a cell from a short run of it."""

import dataclasses
import math
import time
from typing import NamedTuple, cast

from samplerbench.engine.checkpoints import AMPLE_BUDGET
from samplerbench.studies.cell import Cell
from samplerbench.studies.cell_runner import CellRunner

_FIRST_BUDGET = 16
_LONG_ENOUGH = 0.02  # seconds of stepping from which the rest is extrapolated


class Forecast(NamedTuple):
    """In seconds."""

    cell: float
    tuning: float
    once: float  # floors, imports and compilation, which later cells of the pair do not pay


class _Timing(NamedTuple):
    """Of a run with one checkpoint, in seconds."""

    rate: float  # of stepping, for a budget of one
    stepping: float
    scoring: float
    rest: float  # which a cell pays once, however many checkpoints it has


def _run(cell: Cell, runner: CellRunner, budget: int) -> _Timing:
    study = cell.study.model_copy(update={"evaluations": budget, "checkpoints": 1})
    began, scored = time.perf_counter(), runner.scoring_seconds
    row = runner.run(dataclasses.replace(cell, study=study), None).rows[-1]
    if row["status"] == "failed":
        return _Timing(math.nan, math.nan, math.nan, math.nan)
    stepping, scoring = cast(float, row.get("seconds", 0.0)), runner.scoring_seconds - scored
    rate = stepping / max(budget, cast(float, row.get("evaluations", 0.0)))
    return _Timing(rate, stepping, scoring, time.perf_counter() - began - stepping - scoring)


def time_briefly(cell: Cell, runner: CellRunner) -> Forecast:
    study, is_external = cell.study, cell.algorithm.item.kind == "external"
    is_long = study.regime == "long"
    budget = min(study.evaluations, AMPLE_BUDGET if is_external or is_long else _FIRST_BUDGET)
    cold = _run(cell, runner, budget)
    if 0 < cold.stepping < _LONG_ENOUGH:
        budget = min(study.evaluations, round(budget * _LONG_ENOUGH / cold.stepping))
    warm = _run(cell, runner, budget)

    def seconds(budgets: list[int], metrics: float) -> float:
        spent = sum(budgets) if is_external and not is_long else budgets[-1]  # it runs afresh
        return warm.rate * spent + warm.scoring * len(budgets) * metrics / len(cell.metrics)

    control = seconds(study.budgets, 0) if cell.searched else 0.0  # the run at the defaults
    trial = (
        warm.rest + seconds(study.budgets, 0)
        if is_long
        # A trial is scored about twice, and most are stopped early.
        else seconds([study.evaluations // 2] * 2, len(cell.tuning_metrics))
    )
    return Forecast(
        cell=warm.rest + control + seconds(study.budgets, len(cell.metrics)),
        tuning=study.trials * trial if cell.searched else 0.0,
        once=max(cold.scoring + cold.rest - warm.scoring - warm.rest, 0.0),
    )
