"""Runs jobs on a Dask cluster. Each thread of a Dask worker minds one of our worker processes."""

import pickle
import time
import warnings
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any

from samplerbench.core.errors import Error
from samplerbench.studies.execution.messages import Job, Outcome, WorkerSetup
from samplerbench.studies.execution.pool import Pool

_BACKLOG = 16  # jobs beyond those that the threads can take, so that an adaptive cluster grows
_RECOUNT_SECONDS = 5.0
_CONNECT_SECONDS = 10


def _remote_parts() -> tuple[Callable[[tuple[Any, ...], bytes], bytes | str], object]:
    """A task and its plugin. Nested, they travel by value, so the scheduler needs no samplerbench."""
    import distributed

    class Cancellations(distributed.WorkerPlugin):  # type: ignore[misc]  # Dask is not type-checked
        """Dask cannot stop a running task, but tells a plugin when nobody waits for it any longer."""

        name, idempotent = "samplerbench-cancellations", True

        def __init__(self) -> None:
            self.keys: set[object] = set()

        def transition(self, key: object, start: str, finish: str, **_: object) -> None:
            if (start, finish) == ("executing", "released"):  # Dask reports what was asked, not "cancelled"
                self.keys.add(key)
            else:
                self.keys.discard(key)

    def samplerbench_job(order: tuple[Any, ...], job: bytes) -> bytes | str:
        """The pickled outcome, or why samplerbench cannot make one."""
        dask_worker = distributed.get_worker()
        place = f"The Dask worker {dask_worker.name}"
        if dask_worker.name != dask_worker.address:
            place += f" at {dask_worker.address}"
        try:
            from samplerbench.studies.execution import messages, worker

            arguments = messages.WorkerSetup(*order), pickle.loads(job)
        except (ImportError, TypeError) as error:
            return f"{place} lacks this version of samplerbench: {error}. Install it there."
        key, cancelled = (
            dask_worker.get_current_task(),
            dask_worker.plugins["samplerbench-cancellations"].keys,
        )
        # A queue that ends a job signals all its processes, and ours may go first. Trying again lets this
        # Dask worker die too, and the job move to another.
        for _ in range(2):
            outcome = worker.perform(*arguments, place, lambda: key in cancelled)
            if outcome.status not in ("killed", "interrupted"):
                return pickle.dumps(outcome)
        return pickle.dumps(outcome._replace(status="lost"))

    return samplerbench_job, Cancellations()


class DaskPool(Pool):
    def __init__(self, order: WorkerSetup, address: str) -> None:
        super().__init__()
        try:
            import distributed
        except ImportError:
            raise Error("A scheduler needs Dask. Run: pip install 'samplerbench[dask]'") from None
        try:
            self._client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise Error(
                f"Cannot reach a Dask scheduler at {address}: {error}. "
                "Start one with `dask scheduler`, and give the address that it prints."
            ) from None
        self._address, self._name = address, order.name
        self._task, plugin = _remote_parts()
        self._client.register_plugin(plugin)
        self._killed = distributed.KilledWorker
        self._threads, self._counted, self._submitted = 0, -float("inf"), 0
        self._futures: set[Any] = set()  # Dask drops a task once nothing refers to its future
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of large data in a task
            # Unlike scattered data, the result of a task comes back if its worker is lost.
            self._order = self._client.submit(pickle.loads, pickle.dumps(tuple(order)), key=order.name)

    def _lost_scheduler(self) -> Error:
        return Error(
            f"Lost the Dask scheduler at {self._address}. Finished cells are stored: run the study again."
        )

    def capacity(self, waiting: int) -> int:
        if time.monotonic() > self._counted + _RECOUNT_SECONDS:
            try:
                self._threads, self._counted = sum(self._client.nthreads().values()), time.monotonic()
            except (OSError, AttributeError):  # a closed client has no scheduler
                raise self._lost_scheduler() from None
        return 2 * self._threads + _BACKLOG

    def _outcome(self, future: Any) -> Outcome:
        self._futures.remove(future)
        try:
            answer = future.result()
            return Outcome("refused", answer) if isinstance(answer, str) else pickle.loads(answer)
        except self._killed as error:
            return Outcome("lost", f"{error.allowed_failures + 1} Dask workers died while they ran it.")
        except (CancelledError, OSError):
            raise self._lost_scheduler() from None

    def submit(self, job: Job) -> None:
        if self._client.status != "running":
            raise self._lost_scheduler()
        self._submitted += 1
        key = f"{job.task}-{self._name}-{self._submitted}"
        future = self._client.submit(self._task, self._order, pickle.dumps(job), key=key)
        self._futures.add(future)
        future.add_done_callback(lambda _: self.finished.put((job, lambda: self._outcome(future))))

    def close(self) -> None:
        self._client.close()
