"""Where a study runs: how many workers, with how many threads, here or on a cluster."""

import uuid
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import joblib
import psutil

from samplerbench.core.arrays import as_count
from samplerbench.core.errors import Error
from samplerbench.core.resources import available_memory
from samplerbench.studies.execution.cluster import DaskPool
from samplerbench.studies.execution.local import LocalPool, OwnProcess
from samplerbench.studies.execution.messages import Unpicklable, WorkerSetup
from samplerbench.studies.execution.pickling import pickle_cells
from samplerbench.studies.execution.pool import Pool
from samplerbench.studies.execution.versions import shared_versions
from samplerbench.studies.plan import StudyPlan

_MOST_BY_DEFAULT = 8
_BYTES_OF_A_WORKER = 2**30
_BYTES_FOR_A_COORDINATE = 1024  # generous: NUTS holds tens of arrays of the chains' size


@dataclass(frozen=True)
class Placement:
    workers: int | None = None
    threads: int = 1  # of a cell. It does not follow `workers`, so neither do seconds
    scheduler: str | None = None

    def __post_init__(self) -> None:
        as_count(self.threads, "threads")
        if self.workers is not None:
            as_count(self.workers, "workers")
        if self.scheduler is None:
            if self.threads > (cores := joblib.cpu_count()):
                raise Error(f"threads is {self.threads}, but there are {cores} cores. Ask for fewer.")
        elif not isinstance(self.scheduler, str) or not self.scheduler.strip():
            raise Error(f"scheduler must be an address such as tcp://HOST:8786, not {self.scheduler!r}.")
        elif self.workers is not None:
            raise Error("A scheduler brings its own workers. Give either workers or scheduler.")

    def local_workers(self, plan: StudyPlan) -> int:
        """Never more than there are cores for. By default, also no more than surely fit in memory."""
        if self.workers is not None:
            return min(self.workers, int(joblib.cpu_count()) // self.threads)
        coordinates = plan.study.chains * max(cell.target.item.dim for cell in plan.cells)
        needed = _BYTES_OF_A_WORKER + _BYTES_FOR_A_COORDINATE * coordinates
        cores = min(int(joblib.cpu_count()), psutil.cpu_count(logical=False) or 1)
        return max(1, min(cores // self.threads, available_memory() // needed, _MOST_BY_DEFAULT))

    def open(self, plan: StudyPlan, show: Callable[[str], None]) -> Pool:
        show(f"waiting for a worker of {self.scheduler}" if self.scheduler else "starting a worker")
        try:
            pickled, packages = pickle_cells(plan)
            order = WorkerSetup(f"study-{uuid.uuid4().hex}", pickled, shared_versions(packages), self.threads)
            if self.scheduler:
                return DaskPool(order, self.scheduler.strip()).loaded()
            # A tuning outlasts the start of a worker.
            gradual = self.workers is None and not any(cell.tuning_key for cell in plan.cells)
            return LocalPool(order, self.local_workers(plan), gradual).loaded()
        except Unpicklable as reason:
            advice = f"{reason} Define the study's objects in a plug-in file that the workers can read."
            if self.scheduler or (self.workers or 1) > 1 or plan.study.time_limit:
                raise Error(advice) from reason
        warnings.warn(f"{advice} For now its cells run in this process, unprotected.", stacklevel=2)
        return OwnProcess(plan)
