"""Somewhere to send jobs, and the one loop that keeps it busy."""

import queue
from collections import deque
from collections.abc import Callable, Iterator
from typing import Self

from samplerbench.core.errors import Error
from samplerbench.studies.execution.messages import Job, Outcome, Unpicklable

_POLL_SECONDS = 0.5
_FATAL = {"refused": Error, "unpicklable": Unpicklable, "interrupted": KeyboardInterrupt}


def _unless_fatal(outcome: Outcome) -> Outcome:
    if outcome.status in _FATAL:
        raise _FATAL[outcome.status](outcome.cause)
    return outcome


class Pool:
    def __init__(self) -> None:
        self.finished: queue.SimpleQueue[tuple[Job, Callable[[], Outcome]]] = queue.SimpleQueue()
        self._under_way = 0

    def capacity(self, waiting: int) -> int:
        """How many jobs may be under way now, while so many more are waiting."""
        raise NotImplementedError

    def submit(self, job: Job) -> None:
        """Start a job. When it ends, put it in `finished`, with a function that gives its outcome."""
        raise NotImplementedError

    def close(self) -> None:
        """Stop the jobs that are under way."""

    def loaded(self) -> Self:
        """This pool, once a worker has shown that it can read the study."""
        try:
            list(self.outcomes(deque([Job("load", 0, None)]), lambda _: None))
        except BaseException:
            self.close()
            raise
        return self

    def outcomes(self, waiting: deque[Job], announce: Callable[[Job], None]) -> Iterator[tuple[Job, Outcome]]:
        """Do the jobs from the left. The caller may add more as outcomes arrive."""
        while self._fill(waiting, announce):
            try:
                job, outcome_of = self.finished.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            self._under_way -= 1
            outcome = _unless_fatal(outcome_of())
            self._fill(waiting, announce)  # so that no worker waits while the outcome is stored
            yield job, outcome

    def _fill(self, waiting: deque[Job], announce: Callable[[Job], None]) -> int:
        room = self.capacity(len(waiting)) if waiting or self._under_way else 0
        while waiting and self._under_way < room:
            announce(job := waiting.popleft())
            self.submit(job)
            self._under_way += 1
        return self._under_way
