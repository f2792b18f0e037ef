"""What a folder still lacks of a plan, as jobs."""

from collections import deque

from samplerbench.studies.cell import Cell
from samplerbench.studies.execution.messages import Job, Task
from samplerbench.studies.plan import StudyPlan
from samplerbench.studies.store import PLOTS, Store, cells_with
from samplerbench.studies.tuning.record import Tuning

_MOST_PAIRS_TRIED = 256
_TRY_SECONDS = 30.0  # a first step or a plot that takes longer is given up, which harms no cell


class Backlog:
    """Cells are named by their place in the plan."""

    def __init__(self, plan: StudyPlan, store: Store) -> None:
        self._cells, self._time_limit = plan.cells, plan.study.time_limit
        keys = [cell.key for cell in plan.cells]
        self.stored = store.keys()
        self.rows = store.read_cells(keys)
        done = self.stored - cells_with(["failed"], self.rows)
        self.waiting = [place for place, key in enumerate(keys) if key not in done]
        self._target_plots = store.keys(PLOTS)
        stored = store.read_records("tunings", {cell.tuning_key or "" for cell in plan.cells})
        used = {cell.tuning_key for cell in plan.cells if cell.key in done}
        # A tuning that chose nothing may have failed for the same passing cause as its cells.
        self._tunings = {
            key: Tuning.parse(found, f"The tuning {key} in {store.folder} is damaged")
            for key, found in stored.items()
            if key in used or found["parameters"]
        }
        self._held: dict[str, list[int]] = {}  # cells that wait for their tuning
        for place in self.waiting:
            if (key := plan.cells[place].tuning_key) is not None and key not in self._tunings:
                self._held.setdefault(key, []).append(place)

    def is_tuned_first(self, place: int) -> bool:
        """Whether this is the first waiting cell of a pair that is still to be tuned."""
        return self._held.get(self._cells[place].tuning_key or "", [None])[0] == place

    def stand_ins(self) -> dict[int, int]:
        """For each waiting cell, the one that is tried for it: the first of its pair.

        In a large sweep, it is the first with an algorithm and a target of the same names.
        """
        cells = [self._cells[place] for place in self.waiting]
        pairs = [(cell.algorithm.label, cell.target.label) for cell in cells]
        if len(set(pairs)) > _MOST_PAIRS_TRIED:
            pairs = [(cell.algorithm.item.name, cell.target.item.name) for cell in cells]
        first: dict[tuple[str, str], int] = {}
        return {place: first.setdefault(pair, place) for place, pair in zip(self.waiting, pairs, strict=True)}

    def _try(self, task: Task, place: int) -> Job:
        return Job(task, place, min(self._time_limit or _TRY_SECONDS, _TRY_SECONDS))

    def tries(self, task: Task) -> deque[Job]:
        return deque(self._try(task, place) for place in dict.fromkeys(self.stand_ins().values()))

    def jobs(self) -> deque[Job]:
        """Those that can start now, target by target."""
        jobs: deque[Job] = deque()
        waiting, target_plots = set(self.waiting), set(self._target_plots)
        for place, cell in enumerate(self._cells):
            if cell.repeat == 0 and (key := cell.plot_key) not in target_plots:
                target_plots.add(key)
                jobs.append(self._try("plot", place))
            if self.is_tuned_first(place):
                jobs.append(Job("tune", place, self._time_limit))
            elif place in waiting and cell.tuning_key not in self._held:
                jobs.append(self._run(place))
        return jobs

    def held_for(self, tuning_key: str) -> list[int]:
        return self._held[tuning_key]

    def tuning_of(self, cell: Cell) -> Tuning | None:
        return self._tunings.get(cell.tuning_key or "")

    def after_tuning(self, tuning_key: str, tuning: Tuning) -> list[Job]:
        """The jobs that waited for it."""
        self._tunings[tuning_key] = tuning
        return [self._run(place) for place in self._held[tuning_key]]

    def _run(self, place: int) -> Job:
        return Job("run", place, self._time_limit, self.tuning_of(self._cells[place]))
