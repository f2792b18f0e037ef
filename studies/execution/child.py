"""The main loop of a worker process. Heavy imports wait until it is tied to its parent."""

import ctypes
import faulthandler
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, NamedTuple

from samplerbench.core.errors import Error
from samplerbench.studies.execution.messages import Job, Order, Outcome

if TYPE_CHECKING:
    from samplerbench.studies.execution.job_runner import JobRunner

IDLE_SECONDS = 300  # after which a worker leaves, to free its memory
TICK = 0.1  # seconds
RESTART_CLOCK, SETTING_UP = "restart the clock", "setting up"

_PR_SET_PDEATHSIG = 1
# Work that only the first cells in a process pay for. The time limit leaves it out.
_SET_UP_MODULES = {
    "importlib._bootstrap",
    "numba.core.dispatcher",
    "jax._src.compiler",
    "jax._src.interpreters.partial_eval",
    "jax._src.interpreters.mlir",
    "samplerbench.metrics.estimation.floors",
}


class Briefing(NamedTuple):
    order: Order
    folder: str
    path: list[str]
    variables: dict[str, str]


class _Child:
    def __init__(self, connection: Connection, parent: int) -> None:
        self._connection, self._parent = connection, parent
        self._sending = threading.Lock()
        self._runner: JobRunner | None = None
        self._timed = False

    def _send(self, message: object) -> None:
        with self._sending:
            self._connection.send(message)

    def watch(self) -> None:
        """Tell the parent of each tick that goes on setting up, and leave when the parent has gone."""
        main = threading.main_thread().ident or 0
        while os.getppid() == self._parent or sys.platform == "win32":
            time.sleep(TICK / 2)
            if self._timed and any(
                frame.f_globals.get("__name__") in _SET_UP_MODULES
                for frame, _ in traceback.walk_stack(sys._current_frames()[main])
            ):
                with suppress(OSError):
                    self._send(SETTING_UP)
        os._exit(1)

    def _brief(self, briefing: Briefing) -> Outcome:
        os.chdir(briefing.folder)
        sys.path[:] = briefing.path
        os.environ.clear()
        os.environ.update(briefing.variables)
        from samplerbench.studies.execution.job_runner import JobRunner
        from samplerbench.studies.execution.pickling import unpack
        from samplerbench.studies.execution.reads import watcher
        from samplerbench.studies.execution.versions import require_versions

        if watcher().is_outdated:
            return Outcome("outdated")
        watcher().begin_study()
        try:
            require_versions(briefing.order.versions)
        except Error as error:
            return Outcome("refused", str(error))
        try:
            self._runner = JobRunner(unpack(briefing.order.pickled_study), lambda: self._send(RESTART_CLOCK))
        except Exception as error:
            return Outcome("unpicklable", f"{type(error).__name__}: {error}")
        return Outcome("done")

    def _perform(self, job: Job) -> Outcome:
        assert self._runner is not None
        self._timed = job.time_limit is not None
        try:
            return self._runner.perform(job)
        except (Exception, SystemExit) as error:
            return Outcome("lost", f"{type(error).__name__}: {error}")
        finally:
            self._timed = False

    def serve(self) -> None:
        with suppress(EOFError, ConnectionError, KeyboardInterrupt):
            while self._connection.poll(IDLE_SECONDS):
                message = self._connection.recv()
                try:
                    outcome = (
                        self._brief(message) if isinstance(message, Briefing) else self._perform(message)
                    )
                except KeyboardInterrupt:
                    outcome = Outcome("interrupted", "Its process was interrupted.")
                sys.stdout.flush()
                self._send(outcome)


def serve(connection: Connection, parent: int) -> None:
    if sys.platform == "linux":  # works even while compiled code holds the GIL
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    os.dup2(2, 1)  # what a user's code prints must not spoil --json
    faulthandler.enable()
    multiprocessing.current_process().daemon = False  # a user's code may start processes of its own
    multiprocessing.set_start_method(None, force=True)
    child = _Child(connection, parent)
    threading.Thread(target=child.watch, daemon=True).start()
    child.serve()
