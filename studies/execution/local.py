"""Runs jobs on this machine."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

from samplerbench.studies.execution.job_runner import JobRunner
from samplerbench.studies.execution.messages import Job, Order
from samplerbench.studies.execution.pool import Pool
from samplerbench.studies.execution.reads import watcher
from samplerbench.studies.execution.worker import perform
from samplerbench.studies.plan import StudyPlan

_WORTH_MORE_WORKERS = 3.0  # seconds of cells, which is about what a worker takes to start


class LocalPool(Pool):
    """Worker processes. A `gradual` pool uses one of them until the study proves long enough for more."""

    def __init__(self, order: Order, workers: int, gradual: bool) -> None:
        super().__init__()
        self._order, self._workers = order, workers
        self._alone_until = float("inf") if gradual else 0.0
        self._threads = ThreadPoolExecutor(workers, "samplerbench-worker")
        self._closed = threading.Event()

    def capacity(self) -> int:
        return self._workers if time.monotonic() > self._alone_until else 1

    def submit(self, job: Job) -> None:
        if job.task in ("tune", "run"):
            self._alone_until = min(self._alone_until, time.monotonic() + _WORTH_MORE_WORKERS)
        future = self._threads.submit(perform, self._order, job, "A worker process", self._closed.is_set)
        future.add_done_callback(lambda _: self.finished.put((job, future.result)))

    def close(self) -> None:
        self._closed.set()
        self._threads.shutdown(cancel_futures=True)


class OwnProcess(Pool):
    """For a study that cannot be sent to a worker. Nothing can stop a cell here."""

    def __init__(self, plan: StudyPlan) -> None:
        super().__init__()
        self._runner = JobRunner(plan.cells)
        watcher().begin_study(any_package=True)

    def capacity(self) -> int:
        return 1

    def submit(self, job: Job) -> None:
        self.finished.put((job, lambda: self._runner.perform(job)))
