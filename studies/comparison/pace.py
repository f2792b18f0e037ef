"""Times a cell beside a fixed piece of work, so that a slower machine is not taken for slower code."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import psutil

from samplerbench.core.driver import Run
from samplerbench.core.resources import usable_cores

_YARDSTICK_SIZE, _YARDSTICK_PASSES = 1024, 200  # in the first-level cache, and about half a millisecond


def _yardstick() -> float:
    """CPU seconds for some arithmetic. Stored values are comparable only while this stays as it is."""
    x, y = np.ones((2, _YARDSTICK_SIZE))
    for passes in (_YARDSTICK_PASSES // 10, _YARDSTICK_PASSES):  # the first only warms up
        began = time.process_time()
        for _ in range(passes):
            np.multiply(x, x, out=y)
            np.add(x, y, out=y)
            np.sqrt(y, out=y)
    return time.process_time() - began


def _others_seconds() -> float:
    """A clock of the CPU time that all other processes use."""
    times = psutil.cpu_times()
    return float(times.user + times.system + getattr(times, "steal", 0.0)) - time.process_time()


class Pace:
    """`watch` a cell's checkpoints, and then store `record`."""

    def __init__(self) -> None:
        self.record: dict[str, Any] = {"stretches": []}

    def watch(self, checkpoints: Iterator[tuple[int, Run]]) -> Iterator[tuple[int, Run]]:
        first, others = time.perf_counter(), _others_seconds()
        evaluations = seconds = 0.0
        while True:
            before = _yardstick()
            began = time.process_time()
            if (reached := next(checkpoints, None)) is None:
                break
            cpu_seconds = time.process_time() - began
            budget, run = reached
            if run.algorithm.kind == "external":  # which runs afresh for each budget
                evaluations = seconds = 0.0
            self.record["stretches"].append(
                {
                    "checkpoint": budget,
                    "evaluations": run.evaluations - evaluations,
                    "seconds": run.seconds - seconds,
                    "cpu_seconds": cpu_seconds,
                    "yardstick": (before + _yardstick()) / 2,
                }
            )
            evaluations, seconds = run.evaluations, run.seconds
            yield reached
        busy = (_others_seconds() - others) / (time.perf_counter() - first)
        self.record["free_cores"] = usable_cores() - max(busy, 0.0)
