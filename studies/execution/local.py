"""Runs jobs on this machine."""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor

from samplerbench.studies.execution.job_runner import JobRunner
from samplerbench.studies.execution.messages import Job, Outcome, WorkerSetup
from samplerbench.studies.execution.pool import Pool
from samplerbench.studies.execution.reads import watcher
from samplerbench.studies.execution.worker import perform
from samplerbench.studies.plan import StudyPlan

_START_SECONDS = 1.5  # about what a worker takes to start


class LocalPool(Pool):
    """Worker processes. A `gradual` pool uses one of them until the waiting jobs look worth more."""

    def __init__(self, order: WorkerSetup, workers: int, gradual: bool) -> None:
        super().__init__()
        self._order, self._gradual, self._unstarted = order, gradual, workers - 1
        self._starts: list[Future[Outcome]] = []  # of the workers after the first
        self._began, self._submitted = 0.0, 0
        self._threads = ThreadPoolExecutor(workers, "samplerbench-worker")
        self._closed = threading.Event()

    def _perform(self, job: Job) -> Future[Outcome]:
        return self._threads.submit(perform, self._order, job, "A worker process", self._closed.is_set)

    def _start_others(self) -> None:
        self._starts += [self._perform(Job("load", 0, None)) for _ in range(self._unstarted)]
        self._unstarted = 0

    def capacity(self, waiting: int) -> int:
        """A worker counts once it has loaded the study, so that no job waits for it to start."""
        if self._submitted and waiting * (time.monotonic() - self._began) / self._submitted > _START_SECONDS:
            self._start_others()
        return 1 + sum(start.done() for start in self._starts)

    def submit(self, job: Job) -> None:
        if job.task != "load":
            self._began, self._submitted = self._began or time.monotonic(), self._submitted + 1
        self._perform(job).add_done_callback(lambda future: self.finished.put((job, future.result)))
        if not self._gradual:
            self._start_others()

    def close(self) -> None:
        self._closed.set()
        self._threads.shutdown(cancel_futures=True)


class OwnProcess(Pool):
    """For a study that cannot be sent to a worker. Nothing can stop a cell here."""

    def __init__(self, plan: StudyPlan) -> None:
        super().__init__()
        self._runner = JobRunner(plan.cells)
        watcher().begin_study(any_package=True)

    def capacity(self, waiting: int) -> int:
        return 1

    def submit(self, job: Job) -> None:
        self.finished.put((job, lambda: self._runner.perform(job)))
