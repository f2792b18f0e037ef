"""A process that does one job at a time, and is killed if the job hangs.

Each is a loky executor with one process, so that a crash or a kill costs no other job. Unlike
multiprocessing, loky does not run the user's script again, so that needs no main guard.
"""

import multiprocessing
import os
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from joblib.externals import loky

from samplerbench.core.resources import machine_cores, thread_variables
from samplerbench.studies.execution import child
from samplerbench.studies.execution.messages import Job, Outcome, WorkerSetup
from samplerbench.studies.execution.time_limit import Stopwatch

Abandoned = Callable[[], bool]  # whether nobody waits for the job any longer

_IDLE_SECONDS = 300  # after which a process leaves, to free its memory
_POLL_SECONDS = 0.1
_LOCK = threading.Lock()


@cache
def _starter(pid: int) -> ThreadPoolExecutor:
    """Linux kills a worker when the thread that started it ends, so all are started by one that stays."""
    return ThreadPoolExecutor(1, "samplerbench-starter")


@cache
def _idle_workers(pid: int) -> list["_Worker"]:
    """Kept between jobs and studies, since a start takes seconds. A fork cannot use its parent's."""
    return []


def _death(error: Exception) -> Outcome:
    found = re.search(r"(\w+)\((-?\d+)\)}", str(error))  # loky gives the exit code only in its message
    if not found:
        return Outcome("lost", "Its process died.")
    name, code = found[1], int(found[2])
    if code >= 0:
        return Outcome("lost", f"Its process exited with status {code}.")
    cause = f"Its process was killed by {name} ({signal.strsignal(-code)})."
    if name == "SIGKILL":
        cause += " The system does that when memory runs out."
    return Outcome("killed" if name in ("SIGKILL", "SIGTERM") else "lost", cause)


class _Worker:
    def __init__(self, threads: int) -> None:
        self.threads, self.order_name = threads, ""
        self._messages, theirs = multiprocessing.Pipe(duplex=False)
        multiprocessing.current_process().daemon = False  # as a Dask worker is, it could have no children
        self._executor = loky.ProcessPoolExecutor(
            max_workers=1,
            timeout=_IDLE_SECONDS,
            context=loky.backend.get_context("loky"),
            initializer=child.start,
            initargs=(os.getpid(), theirs),
            env=thread_variables(threads) | {"PYTHONSAFEPATH": "1"},
        )

    def stop(self) -> None:
        """Kill it, with any processes that it has started."""
        self._executor.shutdown(kill_workers=True)

    def submit(self, *call: object) -> Future[Outcome]:
        future: Future[Outcome] = _starter(os.getpid()).submit(self._executor.submit, *call).result()
        return future

    def _call(self, call: tuple[object, ...], time_limit: float | None, abandoned: Abandoned) -> Outcome:
        try:
            future, stopwatch = self.submit(*call), Stopwatch(self._messages)
        except loky.BrokenProcessPool as error:  # it died while it was idle, or else as it started
            return Outcome("outdated") if self.order_name else _death(error)
        while not wait([future], _POLL_SECONDS).done:
            if abandoned():
                return Outcome("lost", "The study was stopped.")
            if time_limit is not None and stopwatch.read() > time_limit:
                return Outcome("lost", f"It was stopped at the time limit of {time_limit:g} s.")
        stopwatch.read()  # so that the next job's finds no message of this one
        try:
            return future.result()
        except loky.BrokenProcessPool as error:
            return _death(error)

    def _load(self, order: WorkerSetup, place: str, abandoned: Abandoned) -> Outcome:
        variables = dict(os.environ) | thread_variables(self.threads)
        outcome = self._call((child.load, order, Path.cwd(), sys.path, variables), None, abandoned)
        if outcome.status == "unpicklable":
            return outcome._replace(cause=f"{place} cannot unpickle the study: {outcome.cause}.")
        if outcome.status in ("refused", "lost"):
            return Outcome("refused", f"{place} cannot run this study. {outcome.cause}")
        return outcome

    def perform(self, order: WorkerSetup, job: Job, place: str, abandoned: Abandoned) -> Outcome:
        if self.order_name != order.name:
            if (outcome := self._load(order, place, abandoned)).status != "done":
                self.order_name = ""
                return outcome
            self.order_name = order.name
        return self._call((child.perform, job), job.time_limit, abandoned)


def _take(order: WorkerSetup, is_additional: bool) -> _Worker:
    with _LOCK:
        idle = _idle_workers(os.getpid())
        for worker in [worker for worker in idle if worker.threads != order.threads]:
            idle.remove(worker)
            worker.stop()
        idle.sort(key=lambda worker: (worker.order_name == order.name) != is_additional)
        if idle and not (is_additional and idle[-1].order_name == order.name):
            return idle.pop()
        return _Worker(order.threads)


def perform(order: WorkerSetup, job: Job, place: str, abandoned: Abandoned) -> Outcome:
    """Do a job in a child of this process, and wait for it. Many threads may call this at once."""
    worker = _take(order, is_additional=job.task == "load")
    outcome = worker.perform(order, job, place, abandoned)
    if outcome.status in ("done", "refused") and worker.order_name:
        with _LOCK:
            _idle_workers(os.getpid()).append(worker)
    else:
        worker.stop()
    return perform(order, job, place, abandoned) if outcome.status == "outdated" else outcome


@contextmanager
def worker_started_early(is_wanted: bool) -> Iterator[None]:
    """Lets a worker with one thread import its libraries while this process imports its own."""
    idle = _idle_workers(os.getpid())
    if is_wanted and not idle and machine_cores() > 1:
        idle.append(_Worker(threads=1))
        idle[0].submit(child.import_ahead)
    try:
        yield
    finally:
        for unused in [worker for worker in idle if not worker.order_name]:
            idle.remove(unused)
            unused.stop()  # or this process could not end before those imports do
