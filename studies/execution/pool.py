"""Somewhere to send jobs, and the one loop that keeps it busy."""

import queue
from collections import deque
from collections.abc import Callable, Iterator

from samplerbench.core.errors import Error
from samplerbench.studies.execution.messages import Job, Outcome

_POLL_SECONDS = 0.5


class Pool:
    def __init__(self) -> None:
        self.finished: queue.SimpleQueue[tuple[Job, Callable[[], Outcome]]] = queue.SimpleQueue()

    def capacity(self) -> int:
        """How many jobs may be under way now."""
        raise NotImplementedError

    def submit(self, job: Job) -> None:
        """Start a job. When it ends, put it in `finished`, with a function that gives its outcome."""
        raise NotImplementedError

    def close(self) -> None:
        """Stop the jobs that are under way."""

    def outcomes(self, waiting: deque[Job], announce: Callable[[Job], None]) -> Iterator[tuple[Job, Outcome]]:
        """Do the jobs from the left. The caller may add more as outcomes arrive."""
        under_way = 0
        while waiting or under_way:
            while waiting and under_way < self.capacity():
                announce(job := waiting.popleft())
                self.submit(job)
                under_way += 1
            try:
                job, outcome_of = self.finished.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            under_way -= 1
            if (outcome := outcome_of()).status == "refused":
                raise Error(outcome.value)
            if outcome.status == "interrupted":
                raise KeyboardInterrupt
            yield job, outcome
