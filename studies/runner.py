"""Does the jobs of a study that its folder still lacks, and stores each outcome as it arrives."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from samplerbench.studies.cell_runner import CellResult, failed
from samplerbench.studies.crossings.record import Refinement
from samplerbench.studies.execution.backlog import Backlog
from samplerbench.studies.execution.messages import Job, Outcome
from samplerbench.studies.execution.placement import Placement
from samplerbench.studies.execution.pool import Pool
from samplerbench.studies.execution.refiner import Refiner
from samplerbench.studies.freshness import with_current_keys
from samplerbench.studies.manifest import manifest_of
from samplerbench.studies.plan import StudyPlan
from samplerbench.studies.provenance import environment
from samplerbench.studies.store import PLOTS, READS, Manifest, Store
from samplerbench.studies.tuning.record import Tuning

Progress = Callable[[str, int, int], None]  # what is being done, cells finished, cells in all

_DOING = {
    "first-step": "preparing ",
    "plot": "preparing ",
    "tune": "tuning ",
    "run": "",
    "refine": "refining ",
    "time": "timing ",
}
_UNTUNED = "If only some values do that, fix them in its spec, or narrow their range with `tune`."
# In each cell, these would make a folder grow quadratically.
_OF_ALL_CELLS = ("algorithms", "labelled", "targets", "code")


def announcer(plan: StudyPlan, show: Callable[[str], None]) -> Callable[[Job], None]:
    def announce(job: Job) -> None:
        cell = plan.cells[job.cell]
        show(f"{_DOING[job.task]}{cell.algorithm.label} on {cell.target.label}")

    return announce


def take_first_steps(backlog: Backlog, pool: Pool, announce: Callable[[Job], None]) -> None:
    """Raises on bad input. A hang or a crash is left for the cells to meet and record."""
    for _ in pool.outcomes(backlog.tries("first-step"), announce):
        pass


class _Recorder:
    def __init__(self, plan: StudyPlan, store: Store, manifest: Manifest, threads: int) -> None:
        self._cells, self._store = plan.cells, store
        self._study = {key: value for key, value in manifest["study"].items() if key not in _OF_ALL_CELLS}
        self._here = {**environment(), "threads": threads}
        self.written = 0

    def _write(self, place: int, result: CellResult, where: Mapping[str, Any], refiner: Refiner) -> list[Job]:
        record = {"study": self._study, **self._here, **where, "details": result.details}
        self._store.write_cell(self._cells[place].key, result.rows, record)
        self.written += 1
        return refiner.after_cell(place, result.rows)

    def _record(self, job: Job, outcome: Outcome, backlog: Backlog, refiner: Refiner) -> list[Job]:
        """Gives the jobs that can start now."""
        cell, value = self._cells[job.cell], outcome.value
        if job.task == "refine":
            return refiner.after_refinement(job, value if isinstance(value, Refinement) else None)
        if outcome.reads:  # first, so that no result is ever stored without them
            keys = {"plot": cell.plot_key, "tune": cell.tuning_key, "run": cell.key}
            self._store.write_record(READS, str(keys[job.task]), outcome.reads)
        if job.task == "plot":
            if outcome.status == "done":
                self._store.write_record(PLOTS, cell.plot_key, value)
            return []
        if job.task == "run":
            result = value if isinstance(value, CellResult) else failed(cell, outcome.cause)
            return self._write(job.cell, result, outcome.environment or {}, refiner)
        if isinstance(value, Tuning):
            self._store.write_record("tunings", str(cell.tuning_key), value.model_dump())
            return backlog.after_tuning(str(cell.tuning_key), value)
        cause = f"While it was tuned: {outcome.cause} {_UNTUNED}"
        return [
            next_job
            for place in backlog.held_for(str(cell.tuning_key))
            for next_job in self._write(place, failed(self._cells[place], cause), {}, refiner)
        ]

    def record_all(
        self, backlog: Backlog, refiner: Refiner, pool: Pool, announce: Callable[[Job], None]
    ) -> None:
        jobs = backlog.jobs()
        jobs.extendleft(reversed(refiner.first_jobs))
        for job, outcome in pool.outcomes(jobs, announce):
            # These come next, while the workers still hold this target's floors. Its tunings stay ahead of
            # them: a long job that started last would leave the other workers idle.
            ready, tunings = self._record(job, outcome, backlog, refiner), []
            while jobs and jobs[0].task == "tune" and self._share_a_target(jobs[0], job):
                tunings.append(jobs.popleft())
            jobs.extendleft(reversed(tunings + ready))

    def _share_a_target(self, first: Job, second: Job) -> bool:
        return self._cells[first.cell].target.label == self._cells[second.cell].target.label


def run_plan(
    plan: StudyPlan,
    store: Store,
    progress: Progress,
    placement: Placement | None = None,
    verify_claims: Callable[[], Path] | None = None,
) -> None:
    """`verify_claims` stores the verdicts on the plan's claims, and gives their file."""
    plan = with_current_keys(plan, store)
    placement, manifest, total = placement or Placement(), manifest_of(plan), len(plan.cells)
    store.check_free_for(manifest)
    recorder, backlog = _Recorder(plan, store, manifest, placement.threads), Backlog(plan, store)
    kept, refiner = total - len(backlog.waiting), Refiner(plan, store, backlog)

    def show(doing: str) -> None:
        progress(doing, kept + recorder.written, total)

    announce = announcer(plan, show)
    with ExitStack() as stack:
        has_jobs = backlog.jobs() or refiner.first_jobs
        pool = stack.enter_context(closing(placement.open(plan, show))) if has_jobs else Pool()
        take_first_steps(backlog, pool, announce)  # before anything is written
        with store.writing({**manifest, "refinements": refiner.keys}) as earlier:
            if store.keys() > backlog.stored:  # another run held the folder in between
                backlog = Backlog(plan, store)
                kept, refiner = total - len(backlog.waiting), Refiner(plan, store, backlog)
            recorder.record_all(backlog, refiner, pool, announce)
            manifest["refinements"] = refiner.keys
            store.write_manifest(manifest)
            if verify_claims:
                stack.close()  # the workers have nothing left to do
                store.write_manifest({**manifest, "verdicts": verify_claims().name})
    notes = [
        "done",
        f"{kept} cells were already in {store.folder}" if kept else "",
        f"the results that this run supersedes open from {earlier}" if earlier else "",
    ]
    progress("; ".join(filter(None, notes)), total, total)
