"""Does the jobs of one study, in whichever process it finds itself."""

import copy
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from samplerbench.core.errors import Error
from samplerbench.core.resources import usable_cores
from samplerbench.studies.cell import Cell
from samplerbench.studies.cell_runner import CellRunner, check_first_step
from samplerbench.studies.execution.forecast import time_briefly
from samplerbench.studies.execution.messages import Job, Outcome
from samplerbench.studies.execution.reads import watcher
from samplerbench.studies.long_chains.warmup import as_it_runs
from samplerbench.studies.plot_data import target_plot_data
from samplerbench.studies.provenance import environment

_TARGETS_KEPT = 2  # the jobs of two targets overlap where one ends


class JobRunner:
    def __init__(self, cells: Sequence[Cell], restart_clock: Callable[[], None] = lambda: None) -> None:
        self._cells, self._restart_clock = cells, restart_clock
        self._recent: dict[str, tuple[Cell, CellRunner]] = {}

    def _prepared(self, cell: Cell) -> tuple[Cell, CellRunner]:
        """Floors and draws are kept as long as their target lives, so each runner has a copy to drop."""
        if (recent := self._recent.pop(cell.target.label, None)) is None:
            first = dataclasses.replace(cell, target=cell.target._replace(item=copy.copy(cell.target.item)))
            recent = first, CellRunner(first)
        self._recent[cell.target.label] = first, runner = recent
        if len(self._recent) > _TARGETS_KEPT:
            del self._recent[next(iter(self._recent))]
        return dataclasses.replace(cell, target=first.target), runner

    def _value(self, job: Job) -> Any:
        if job.task == "load":
            return None
        cell, runner = self._prepared(self._cells[job.cell])
        if job.task != "plot":
            cell = as_it_runs(cell)
        match job.task:
            case "first-step":
                return check_first_step(cell)
            case "plot":
                return target_plot_data(cell.target.item, cell.study.seed)
            case "tune":
                return runner.tune(cell, self._restart_clock)
            case "run":
                return runner.run(cell, job.tuning)
            case "refine":
                assert job.request is not None
                return runner.refine(cell, job.tuning, job.request, self._restart_clock)
            case "time":
                return time_briefly(cell, runner)

    def perform(self, job: Job) -> Outcome:
        cell = self._cells[job.cell]
        origins = {cell.target.origin}
        if job.task != "plot":
            origins |= {
                cell.algorithm.origin,
                *(each.origin for each in (*cell.metrics, *cell.tuning_metrics)),
            }
        try:
            with watcher().watching(origins):
                value = self._value(job)
        except Error as error:
            return Outcome("refused", str(error))
        place = {**environment(), "threads": usable_cores()}
        return Outcome("done", "", value, place, watcher().reads_of(origins))
