"""Foretells the time of a cell from a short run of it."""

import dataclasses
import math
import time
from typing import NamedTuple, cast

from samplerbench.studies.cell import Cell
from samplerbench.studies.cell_runner import CellRunner

_FIRST_BUDGET = 16
_LONG_ENOUGH = 0.02  # seconds of stepping from which the rest is extrapolated


class Forecast(NamedTuple):
    """In seconds."""

    cell: float
    tuning: float
    once: float  # floors, imports and compilation, which later cells of the pair do not pay


def _run(cell: Cell, runner: CellRunner, budget: int) -> tuple[float, float, float]:
    """The seconds of stepping for a budget of one, those in all, and those besides stepping."""
    study = cell.study.model_copy(update={"evaluations": budget, "checkpoints": 1})
    began = time.perf_counter()
    row = runner.run(dataclasses.replace(cell, study=study), None).rows[-1]
    if row["status"] == "failed":
        return math.nan, math.nan, math.nan
    wall, stepping = time.perf_counter() - began, cast(float, row.get("seconds", 0.0))
    return stepping / max(budget, cast(float, row.get("evaluations", 0.0))), stepping, wall - stepping


def time_briefly(cell: Cell, runner: CellRunner) -> Forecast:
    study = cell.study
    budget = min(study.evaluations, max(_FIRST_BUDGET, cell.budgets_for(study.budgets)[0]))
    _, stepping, cold = _run(cell, runner, budget)
    if 0 < stepping < _LONG_ENOUGH:
        budget = min(study.evaluations, round(budget * _LONG_ENOUGH / stepping))
    rate, _, scoring = _run(cell, runner, budget)

    def seconds(budgets: list[int], metrics: float) -> float:
        budgets = cell.budgets_for(budgets)
        spent = sum(budgets) if cell.algorithm.item.kind == "external" else budgets[-1]  # it runs afresh
        return rate * spent + scoring * len(budgets) * metrics / len(cell.metrics)

    tuning = study.trials * seconds(study.tuning_budgets, 1)
    control = seconds(study.budgets[-1:], 0) if cell.searched else 0.0  # the run at the defaults
    return Forecast(control + seconds(study.budgets, len(cell.metrics)), tuning, max(cold - scoring, 0.0))
