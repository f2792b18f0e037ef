"""The jobs that follow a target's cells: finer checkpoints, and further repeats of its close contests."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from samplerbench.core.arrays import Indices
from samplerbench.core.seeds import derive_seed
from samplerbench.metrics.optimisation.optimality import Optimality
from samplerbench.studies.cell import Cell
from samplerbench.studies.cell_files import SCHEMA
from samplerbench.studies.crossings.crossing import Accuracy, default_accuracy, luck_of
from samplerbench.studies.crossings.curve import COLUMNS, ErrorCurve, tables_by_metric, tables_of
from samplerbench.studies.crossings.record import Refinement
from samplerbench.studies.crossings.refinement import (
    Contender,
    ScoreRequest,
    may_oscillate,
    next_requests,
    repeats_at_looks,
)
from samplerbench.studies.execution.backlog import Backlog
from samplerbench.studies.execution.messages import Job
from samplerbench.studies.plan import StudyPlan
from samplerbench.studies.store import REFINEMENTS, Store
from samplerbench.studies.study import BASELINE

_READ = pa.schema(SCHEMA.field(name) for name in ("algorithm", "metric", "status", *COLUMNS))


class _Contest:
    """The methods on one target, once all their cells are done. `cells` holds each method's, by its label."""

    def __init__(
        self, cells: Mapping[str, Sequence[Cell]], table: pa.Table, luck: Mapping[str, float]
    ) -> None:
        rows, first = table.to_pandas(), next(iter(cells.values()))[0]
        broken = set(rows["algorithm"][rows["status"].isin(["failed", "diverged"])])
        scores = tables_of(rows[rows["status"] == "ok"], ["algorithm", "metric"])
        scores = {key: each for key, each in scores.items() if key[0] not in broken}
        self.accuracies: dict[str, Accuracy] = {}
        for metric in first.metrics:
            floors = [ErrorCurve.of(each).floor[-1] for key, each in scores.items() if key[1] == metric.label]
            floor = float(np.median([each for each in floors if each > 0] or [0.0]))
            is_tolerance = isinstance(metric.item, Optimality)
            if floors and (level := first.accuracy_of(metric) or default_accuracy(floor, is_tolerance)):
                self.accuracies[metric.label] = Accuracy(level, is_tolerance)
        self.contenders = {
            name: Contender(
                {metric: scores[name, metric] for metric in self.accuracies},
                len(own),
                may_oscillate(own[0].algorithm.item),
                luck[name],
            )
            for name, own in cells.items()
            if own[0].algorithm.item.name != BASELINE
            and self.accuracies
            and all((name, metric) in scores for metric in self.accuracies)
        }
        most = None if first.by_law else first.study.most_repeats
        self._looks = repeats_at_looks(first.study.repeats, most) if most else []

    def requests(self) -> dict[str, ScoreRequest]:
        return next_requests(self.contenders, self.accuracies, self._looks) if self.contenders else {}


class Refiner:
    """It goes round by round on each target, and each round depends only on the scores before it.

    So neither the order in which jobs end nor an interruption changes what is scored.
    """

    def __init__(self, plan: StudyPlan, store: Store, backlog: Backlog) -> None:
        self._cells, self._store, self._backlog = plan.cells, store, backlog
        self._time_limit = plan.study.time_limit
        self._places: dict[str, dict[str, list[int]]] = {}  # by target and method
        for place, cell in enumerate(plan.cells if plan.study.regime == "ensemble" else ()):
            self._places.setdefault(cell.target.label, {}).setdefault(cell.algorithm.label, []).append(place)
        self._awaited = Counter(plan.cells[place].target.label for place in backlog.waiting)
        self._contests: dict[str, _Contest] = {}
        self._new_rows: dict[int, pa.Table] = {}
        self._stored = store.read_records(REFINEMENTS, store.keys(REFINEMENTS))
        self._keys: set[str] = set()
        keys = backlog.rows["key"].to_pandas()
        self._stored_rows: Mapping[Any, Indices] = keys.groupby(keys).indices
        self.first_jobs = [
            job for label in self._places if not self._awaited[label] for job in self._next(label)
        ]

    @property
    def keys(self) -> list[str]:
        """Of the stored refinements that belong to the plan, so far."""
        return sorted(self._keys)

    def after_cell(self, place: int, rows: Iterable[Mapping[str, object]]) -> list[Job]:
        """The jobs that can start, now that this cell is done."""
        if (label := self._cells[place].target.label) not in self._places:
            return []
        self._new_rows[place] = pa.Table.from_pylist(list(rows), _READ)
        return self._one_less(label)

    def after_refinement(self, job: Job, refinement: Refinement | None) -> list[Job]:
        """Stores it. That of a job which was lost is None, and the next run tries it again."""
        cell = self._cells[job.cell]
        assert job.request is not None
        if refinement is not None:
            self._store.write_record(REFINEMENTS, self._key(cell, job.request), refinement.model_dump())
        self._take(cell, job.request, refinement)
        return self._one_less(cell.target.label)

    def _one_less(self, label: str) -> list[Job]:
        self._awaited[label] -= 1
        return [] if self._awaited[label] else self._next(label)

    def _key(self, cell: Cell, request: ScoreRequest) -> str:
        """Through the keys of its cells, it changes with all that the pair has read."""
        keys = [self._cells[place].key for place in self._places[cell.target.label][cell.algorithm.label]]
        return f"{derive_seed(0, keys, request.repeats.start, request.repeats.stop, request.budgets):016x}"

    def _take(self, cell: Cell, request: ScoreRequest, refinement: Refinement | None) -> None:
        contender = self._contests[cell.target.label].contenders[cell.algorithm.label]
        contender.add(request, tables_by_metric(refinement.rows if refinement else []))
        contender.has_failed = refinement is None or bool(refinement.note)
        if refinement is not None:
            self._keys.add(self._key(cell, request))

    def _rows_of(self, places: Iterable[int]) -> Iterator[pa.Table]:
        for place in places:
            if place in self._new_rows:
                yield self._new_rows.pop(place)
            else:  # the rows of a cell stand together
                found = self._stored_rows[self._cells[place].key]
                yield self._backlog.rows.slice(found[0], len(found)).select(_READ.names)

    def _next(self, label: str) -> list[Job]:
        """The jobs of the first round that the folder does not hold whole."""
        places = self._places[label]
        if label not in self._contests:
            cells = {name: [self._cells[place] for place in own] for name, own in places.items()}
            rows = self._rows_of(place for own in places.values() for place in own)
            luck = {name: luck_of(self._backlog.tuning_of(own[0])) for name, own in cells.items()}
            self._contests[label] = _Contest(cells, pa.concat_tables(rows), luck)
        jobs: list[Job] = []
        while not jobs and (requests := self._contests[label].requests()):
            for name, request in requests.items():
                cell = self._cells[first := places[name][0]]
                if (key := self._key(cell, request)) in self._stored:
                    what = f"The refinement {key} in {self._store.folder} is damaged"
                    self._take(cell, request, Refinement.parse(self._stored.pop(key), what))
                else:
                    jobs.append(
                        Job("refine", first, self._time_limit, self._backlog.tuning_of(cell), request)
                    )
        if not jobs:
            del self._contests[label]
        self._awaited[label] = len(jobs)
        return jobs
