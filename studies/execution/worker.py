"""A process that does one job at a time, and is stopped and replaced if the job hangs or kills it."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
from joblib.externals.loky.backend.context import get_context

from samplerbench.core.resources import thread_variables
from samplerbench.studies.execution import child
from samplerbench.studies.execution.messages import Job, Order, Outcome

Abandoned = Callable[[], bool]  # whether nobody waits for the job any longer

_MOST_SET_UP = 600.0  # seconds of a job that the time limit leaves out, so that a hang there ends too


class _Workers:
    """The workers of one process."""

    def __init__(self) -> None:
        # Linux kills a worker when the thread that started it ends, so all are started by one that stays.
        self.starter = ThreadPoolExecutor(1, "samplerbench-starter")
        self.idle: list[_Worker] = []  # kept between jobs and studies, since a start takes seconds
        self.lock = threading.Lock()


_WORKERS: dict[int, _Workers] = {}  # by process, since a fork cannot use its parent's


def _workers() -> _Workers:
    return _WORKERS.get(os.getpid()) or _WORKERS.setdefault(os.getpid(), _Workers())


def _death(code: int | None) -> Outcome:
    if code is None or code >= 0:
        return Outcome("lost", f"Its process exited with status {code}.")
    name = next((known.name for known in signal.Signals if known == -code), f"signal {-code}")
    hint = " The system does that when memory runs out." if name == "SIGKILL" else ""
    cause = f"Its process was killed by {name} ({signal.strsignal(-code)}).{hint}"
    return Outcome("killed" if name in ("SIGKILL", "SIGTERM") else "lost", cause)


class _Worker:
    def __init__(self, threads: int) -> None:
        self.threads, self.briefed_for, self._last_used = threads, "", time.monotonic()
        self._connection, theirs = multiprocessing.Pipe()
        # Unlike multiprocessing, loky does not run the user's script again, so that needs no guard.
        self._process = get_context("loky").Process(
            target=child.serve,
            args=(theirs, os.getpid()),
            daemon=True,
            env=thread_variables(threads) | {"PYTHONSAFEPATH": "1"},
        )
        multiprocessing.current_process().daemon = False  # as a Dask worker is, it could have no children
        _workers().starter.submit(self._process.start).result()
        theirs.close()

    @property
    def is_ready(self) -> bool:
        in_time = time.monotonic() - self._last_used < child.IDLE_SECONDS - 10
        return in_time and not self._connection.closed and bool(self._process.is_alive())

    def stop(self) -> None:
        if self._process.is_alive():
            with suppress(psutil.Error):
                process = psutil.Process(self._process.pid)
                for member in [process, *process.children(recursive=True)]:
                    with suppress(psutil.Error):
                        member.kill()
        self._process.join()
        self._connection.close()

    def _await(self, time_limit: float | None, abandoned: Abandoned) -> Outcome:
        spent = set_up = 0.0
        while self._process.is_alive() or self._connection.poll():
            began = time.monotonic()
            message = self._connection.recv() if self._connection.poll(2 * child.TICK) else None
            if isinstance(message, Outcome):
                return message
            waited = min(time.monotonic() - began, 1.0)  # more means that the study was suspended
            if message == child.RESTART_CLOCK:
                spent = 0.0
            elif message == child.SETTING_UP and set_up < _MOST_SET_UP:
                set_up += waited
            else:
                spent += waited
            if abandoned():
                return Outcome("lost", "The study was stopped.")
            if time_limit is not None and spent > time_limit:
                return Outcome("lost", f"It was stopped at the time limit of {time_limit:g} s.")
        raise EOFError

    def _ask(self, message: object, time_limit: float | None, abandoned: Abandoned) -> Outcome:
        try:
            self._connection.send(message)
            outcome = self._await(time_limit, abandoned)
        except (EOFError, OSError):
            self._process.join(5)
            outcome = _death(self._process.exitcode)
        if outcome.status not in ("done", "refused", "unpicklable"):
            self.stop()
        self._last_used = time.monotonic()
        return outcome

    def perform(self, order: Order, job: Job, place: str, abandoned: Abandoned) -> Outcome:
        if self.briefed_for != order.name:
            variables = dict(os.environ) | thread_variables(self.threads)
            briefing = child.Briefing(order, os.getcwd(), sys.path, variables)  # noqa: PTH109
            self.briefed_for, outcome = "", self._ask(briefing, None, abandoned)
            if outcome.status == "unpicklable":
                return outcome._replace(cause=f"{place} cannot unpickle the study: {outcome.cause}.")
            if outcome.status != "done":
                self.stop()
                if outcome.status in ("interrupted", "killed", "outdated"):
                    return outcome
                return Outcome("refused", f"{place} cannot run this study. {outcome.cause}")
            self.briefed_for = order.name
        return self._ask(job, job.time_limit, abandoned)


def _take(order: Order) -> _Worker:
    idle = _workers().idle
    with _workers().lock:
        for worker in [worker for worker in idle if not worker.is_ready or worker.threads != order.threads]:
            idle.remove(worker)
            worker.stop()
        if idle:
            idle.sort(key=lambda worker: worker.briefed_for == order.name)
            return idle.pop()
    return _Worker(order.threads)


def perform(order: Order, job: Job, place: str, abandoned: Abandoned) -> Outcome:
    """Do a job in a child of this process, and wait for it. Many threads may call this at once."""
    worker = _take(order)
    outcome = worker.perform(order, job, place, abandoned)
    if outcome.status == "outdated":
        return perform(order, job, place, abandoned)
    if worker.is_ready:
        with _workers().lock:
            _workers().idle.append(worker)
    return outcome
