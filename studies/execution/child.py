"""What runs in a worker process. Heavy imports wait until it is tied to its parent."""

import atexit
import ctypes
import faulthandler
import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING

from joblib.externals.loky import process_executor

from samplerbench.core.errors import Error
from samplerbench.studies.execution.messages import Job, Outcome, WorkerSetup
from samplerbench.studies.execution.time_limit import SetUpReporter

if TYPE_CHECKING:
    from samplerbench.studies.execution.job_runner import JobRunner

_PR_SET_PDEATHSIG = 1
_reporter: SetUpReporter
_runner: "JobRunner | None" = None


def _leave_after(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def start(parent: int, messages: Connection) -> None:
    global _reporter
    if sys.platform == "linux":  # works even while compiled code holds the GIL
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if sys.platform != "win32":
        threading.Thread(target=_leave_after, args=(parent,), daemon=True).start()
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C reaches the parent too, which stops the job
    faulthandler.enable()
    os.dup2(2, 1)  # what a user's code prints must not spoil --json
    atexit.register(os._exit, 0)  # the parent waits at its exit, and unloading the libraries is slow
    multiprocessing.set_start_method(None, force=True)  # for a user's code that starts processes
    # loky would take kernels and floors for a leak, and replace the process. It has no option for that.
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize
    _reporter = SetUpReporter(messages)
    gc.disable()  # until the libraries are imported: it would take a fifth of that time, and find nothing


def import_ahead() -> None:
    """What most studies need, for a worker that has time to spare before its first."""
    import_module("samplerbench.studies.execution.job_runner")
    # The watcher comes first, or it would take a JAX that POT imports for a package of samplerbench's.
    import_module("samplerbench.studies.execution.reads").watcher()
    import_module("ot")


def load(order: WorkerSetup, folder: Path, search_path: list[str], variables: dict[str, str]) -> Outcome:
    """Take up a study, in the working folder and environment that the parent has now."""
    from samplerbench.studies.execution.job_runner import JobRunner
    from samplerbench.studies.execution.pickling import unpickle_cells
    from samplerbench.studies.execution.reads import watcher
    from samplerbench.studies.execution.versions import require_versions

    global _runner
    if not gc.isenabled():
        gc.freeze()
        gc.enable()
    os.chdir(folder)
    sys.path[:] = search_path
    os.environ.clear()
    os.environ.update(variables)
    if watcher().is_outdated:
        return Outcome("outdated")
    watcher().begin_study()
    try:
        require_versions(order.versions)
    except Error as error:
        return Outcome("refused", str(error))
    try:
        _runner = JobRunner(unpickle_cells(order.pickled_study), _reporter.restart)
    except Exception as error:
        return Outcome("unpicklable", f"{type(error).__name__}: {error}")
    return Outcome("done")


def perform(job: Job) -> Outcome:
    if _runner is None:  # loky has replaced a process that was idle for long
        return Outcome("outdated")
    _reporter.is_timed = job.time_limit is not None
    try:
        return _runner.perform(job)
    except KeyboardInterrupt:
        return Outcome("interrupted", "Its process was interrupted.")
    except (Exception, SystemExit) as error:
        return Outcome("lost", f"{type(error).__name__}: {error}")
    finally:
        _reporter.finish()
        sys.stdout.flush()
