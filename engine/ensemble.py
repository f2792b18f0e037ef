"""What the driver asks of a set of running chains, however they are held."""

import math
import os
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple, TypeVar

from threadpoolctl import ThreadpoolController

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.arrays import Array, Indices
from samplerbench.core.target import Target
from samplerbench.engine.array_noise import ScriptedNoise, SeededNoise

Item = TypeVar("Item")

REMEMBERED = 4  # a chain's most recent points, at which asking again is free
_IDLE_STEPS = 100  # a run that spends nothing for this long has converged or died
_SLICE_SECONDS = 0.2  # compiled code cannot be interrupted, so it returns about this often
FIRST_SLICE = 2**22  # operations on one number


@dataclass(frozen=True)
class Setup:
    target: Target
    x: Array  # (chain, dim)
    v: Array | None
    noise: SeededNoise | ScriptedNoise
    seed: int  # for randomness that belongs to no one chain
    threads: int | None = None  # None: every core for compiled code, one where a user's Python is called
    first_index: int = 0
    memory: dict[str, Array] = field(default_factory=dict)  # what `state.memory` begins with, by chain
    known: dict[str, Array] = field(default_factory=dict)  # the "potential" and "gradient" at x, if at hand
    x_is_paid: bool = False  # an earlier phase of the run has evaluated the target there


class Usage(NamedTuple):
    """What the steps so far have used."""

    normals: int = 0  # for a chain
    uniforms: int = 0
    potential: bool = False
    shared_noise: bool = False  # numbers that belong to no one chain
    memory: bool = False  # state or weights beyond x and v


class Ensemble(ABC):
    def __init__(self, setup: Setup, fixed_cost: bool) -> None:
        self.setup = setup
        self.chains, self.dim = setup.x.shape
        self.steps = 0
        self.seconds = 0.0  # spent stepping; compilation and set-up are left out
        self.on_progress: Callable[[], None] = lambda: None
        # The (chain, index) of each divergent transition among the steps that were recorded.
        self.recorded_divergences: list[Indices] = []
        self.most_cost = math.inf  # of a step, where that is known
        self._fixed_cost = fixed_cost
        self._last_cost = 0.0
        self._idle = 0
        self._slice = max(1, FIRST_SLICE // setup.x.size)

    @abstractmethod
    def step(self, steps: int, record: Array | None) -> None:
        """Take steps from index `self.index` on, writing each position into `record`, (chain, steps, dim)."""

    @abstractmethod
    def positions(self) -> Array:
        """(chain, dim), as an array that later steps leave alone."""

    @property
    @abstractmethod
    def evaluations(self) -> float:
        """The mean cost of a chain so far."""

    def velocities(self) -> Array | None:
        return None

    @property
    def index(self) -> int:
        return self.setup.first_index + self.steps

    @property
    def acceptance(self) -> float | None:
        return None

    @property
    def log_weights(self) -> Array | None:
        return None

    @property
    def log_z(self) -> float | None:
        return None

    @property
    def adapted(self) -> dict[str, Array]:
        return {}

    @property
    def divergences(self) -> Indices | None:
        """Each chain's divergent transitions since its warm-up, if the step can tell them."""
        return None

    @property
    def warmup_steps(self) -> int:
        return 0

    @property
    def warmup_evaluations(self) -> float:
        """The part of `evaluations` that the warm-up took."""
        return 0.0

    @property
    def memory(self) -> dict[str, Array]:
        """The arrays of `state.memory` that have a row for each chain."""
        return {}

    @property
    def known(self) -> dict[str, Array]:
        """As in `Setup`."""
        return {}

    @property
    def compiled(self) -> bool:
        return False

    @property
    def not_compiled(self) -> dict[str, str]:
        """Why the "step", or a function of the target by its name, runs in NumPy."""
        return {}

    @property
    def usage(self) -> Usage | None:
        """None where the randomness does not come from the noise source."""
        return None

    def advance(self, steps: int, record: Array | None = None) -> None:
        """Take steps, in slices between which progress is shown and Ctrl-C is heard."""
        done = 0
        while done < steps:
            count = min(self._slice, steps - done)
            began = time.perf_counter()
            self.step(count, None if record is None else record[:, done : done + count])
            elapsed = time.perf_counter() - began
            self.seconds += elapsed
            self.steps += count
            done += count
            self._slice = max(1, min(16 * self._slice, int(count * _SLICE_SECONDS / max(elapsed, 1e-9))))
            self.on_progress()

    def spend(self, budget: float) -> None:
        """Step for as long as a step that costs what the last did fits the budget. One is always taken."""
        while self._idle < _IDLE_STEPS:
            before = self.evaluations
            room = budget * (1 + 1e-12) - before
            if self.steps and (room < self._last_cost or room <= 1e-9):
                return
            if self._fixed_cost and self._last_cost:
                steps = int(room / self._last_cost)
            else:  # all but the last of the steps that surely fit, so that the last one's cost is seen
                steps = max(1, int(room / self.most_cost) - 1) if self._last_cost else 1
            self.advance(steps)
            self._last_cost = (self.evaluations - before) / steps
            self._idle = 0 if self._last_cost else self._idle + 1


class OwnEnsemble(Algorithm):
    """An algorithm that holds and steps its chains in a way of its own."""

    def ensemble(self, setup: Setup) -> Ensemble | None:
        """None leaves this run to the engine."""
        raise NotImplementedError


def spans(count: int, size: int) -> Iterator[tuple[int, int]]:
    """The start and the stop of each block, when `count` items are cut into blocks of `size`."""
    return ((first, min(first + size, count)) for first in range(0, count, size))


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401 (Numba's matrix products use SciPy's BLAS, which must be loaded to be seen)

    return ThreadpoolController().select(user_api="blas")


def one_blas_thread() -> Any:
    """A context in which a matrix product's bits do not depend on the number of cores."""
    return _blas().limit(limits=1)


@cache
def _pool(helpers: int, process: int) -> ThreadPoolExecutor:
    """Kept, since starting a thread takes longer than a small step. A forked process needs its own."""
    return ThreadPoolExecutor(helpers, thread_name_prefix="samplerbench")


def for_each_block(
    work: Callable[[Item], None], blocks: Sequence[Item], threads: int, uses_blas: bool = True
) -> None:
    """Share the blocks among threads. BLAS is held to one, so that the bits do not depend on their number."""
    waiting = iter(blocks)

    def drain() -> None:
        try:
            for block in waiting:
                work(block)
        finally:
            deque(waiting, maxlen=0)  # after an error or Ctrl-C, no thread takes another block

    with one_blas_thread() if uses_blas else nullcontext():
        helpers = range(min(threads, len(blocks)) - 1)
        offered = [_pool(threads - 1, os.getpid()).submit(drain) for _ in helpers]
        try:
            drain()
        finally:
            # A helper that has not begun may be busy with another run, which could be waiting for this one.
            errors = [future.exception() for future in offered if not future.cancel()]
        for error in filter(None, errors):
            raise error
