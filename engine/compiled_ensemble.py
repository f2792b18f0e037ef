"""Independent chains, stepped by the kernel that was compiled from their algorithm's trace."""

import math
from typing import Any

import numpy as np

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.arrays import Array, Indices, column_major
from samplerbench.core.resources import usable_cores
from samplerbench.core.state import State
from samplerbench.engine.array_noise import SeededNoise
from samplerbench.engine.ensemble import (
    FIRST_SLICE,
    Ensemble,
    Setup,
    Usage,
    for_each_block,
    one_blas_thread,
    spans,
)
from samplerbench.engine.stand_ins import TargetFunctions
from samplerbench.engine.step_trace import (
    COST,
    DIVERGENCES,
    HANDED_ON,
    MOVES,
    PRICE,
    RECENT,
    Slot,
    V,
    X,
    reach_of,
    slots_of,
    trace_step,
)
from samplerbench.runtime.tiles import Tiles
from samplerbench.tracing.graph import Graph
from samplerbench.tracing.recording import recording

_THREADED_SECONDS = 2e-4  # less work than this is done before another thread has woken
_BLOCKS_FOR_A_THREAD = 4  # so that a slow core holds up little
_PYTHON_COORDINATES = 2**15  # in a block that calls Python: enough to hide the cost of the call
_RECORDED_AT_ONCE = 2**17  # numbers, which are then put in order while they are still in the cache


def initial_state(algorithm: Algorithm, setup: Setup) -> tuple[State, float]:
    """With the evaluations that `init` made, in all."""
    state = State(setup.x, setup.v, memory=dict(setup.memory))
    if type(algorithm).init is Algorithm.init:
        return state, 0.0
    from samplerbench.engine.meter import MeteredTarget  # which loads Numba

    state.x, state.v = (a if a is None else column_major(a) for a in (state.x, state.v))  # type: ignore[assignment]
    target = MeteredTarget(setup.target, len(setup.x))
    with recording(Graph(len(setup.x)), reach_of(algorithm)), one_blas_thread():
        algorithm.init(state, target)
    return state, target.evaluations


class CompiledEnsemble(Ensemble):
    """Raises `Untraceable` if the step cannot be compiled."""

    def __init__(
        self,
        algorithm: Algorithm,
        setup: Setup,
        functions: TargetFunctions,
        by_value: bool = False,
        known: tuple[str, ...] = HANDED_ON,
    ) -> None:
        super().__init__(setup, algorithm.fixed_cost)
        self._algorithm, self.functions = algorithm, functions
        self._first_state, spent = initial_state(algorithm, setup)
        trace = self.trace = trace_step(
            algorithm, functions, self._first_state, known=known, by_value=by_value
        )
        self.tiles: Tiles = Tiles(trace.program, self.chains)
        tiles = self.tiles
        assert isinstance(setup.noise, SeededNoise)
        tiles.seed(setup.noise.states)
        self._spent_at_start: float = max(spent / self.chains, trace.prepaid and not setup.x_is_paid)
        given = slots_of(self._first_state) | {
            COST: 0.0,
            MOVES: 0.0,
            DIVERGENCES: 0.0,
            PRICE: not trace.prepaid,
        }
        given |= {("known", name): values for name, values in setup.known.items()}
        given |= dict.fromkeys(RECENT, setup.x if spent or setup.x_is_paid else np.nan)
        for slot, variable in trace.variables.items():
            if slot not in given:
                with np.errstate(all="ignore"), one_blas_thread():
                    given[slot] = getattr(setup.target, slot[1])(column_major(setup.x))
            tiles.write(variable, given[slot])
        self._slice = max(1, FIRST_SLICE // tiles.operations)
        self._threads = setup.threads or (1 if tiles.calls_python else usable_cores())
        if trace.usage.normals or trace.usage.uniforms:  # an optimiser is watched, to see it come to rest
            self.most_cost = trace.most_cost

    def _blocks(self, steps: int) -> tuple[list[range], int]:
        """Runs of tiles, and the threads that share them. A tile's result does not depend on its company."""
        tiles, pace = self.tiles, self.seconds / self.steps if self.steps else 1e-10 * self.tiles.operations
        threads = self._threads if steps * pace >= _THREADED_SECONDS else 1
        if tiles.calls_python:  # whose rounding may depend on the size of a call
            size = max(1, _PYTHON_COORDINATES // (self.dim * tiles.lanes))
        else:
            size = math.ceil(tiles.count / (1 if threads == 1 else threads * _BLOCKS_FOR_A_THREAD))
        return [range(*span) for span in spans(tiles.count, size)], threads

    def step(self, steps: int, record: Array | None) -> None:
        (blocks, threads), tiles, index = self._blocks(steps), self.tiles, self.index
        records = [] if record is None else [record]
        if records and (before := self.divergences) is not None:
            records.append(np.empty((self.chains, steps, 1)))

        def run(block: range) -> None:
            if record is None:
                tiles.run(block, index, steps)
                return
            groups = [block] if tiles.calls_python else [range(tile, tile + 1) for tile in block]
            length = max(1, _RECORDED_AT_ONCE // (len(groups[0]) * tiles.lanes * self.dim))
            for group in groups:
                for first, stop in spans(steps, length):
                    tiles.run(group, index + first, stop - first, [each[:, first:stop] for each in records])

        if tiles.calls_python:
            for_each_block(np.errstate(all="ignore")(run), blocks, threads)
        else:
            for_each_block(run, blocks, threads, uses_blas=False)
        if records[1:] and before is not None:
            found = np.argwhere(np.diff(records[1][:, :, 0], prepend=before[:, None]))
            self.recorded_divergences.append(found + np.array([0, index]))

    def _read(self, slot: Slot) -> Any:
        first = slots_of(self._first_state)[slot]
        return (
            self.tiles.read(self.trace.variables[slot]).reshape(first.shape).astype(first.dtype, copy=False)
        )

    def _mean(self, slot: Slot) -> float:
        return float(self.tiles.total(self.trace.variables[slot]) / self.chains)

    def positions(self) -> Array:
        return self.tiles.read(self.trace.variables[X])

    def velocities(self) -> Array | None:
        return None if self.setup.v is None else self.tiles.read(self.trace.variables[V])

    @property
    def memory(self) -> dict[str, Array]:
        return {key: self._read((field, key)) for field, key in self.trace.variables if field == "memory"}

    @property
    def divergences(self) -> Indices | None:
        variable = self.trace.variables.get(DIVERGENCES)
        return None if variable is None else self.tiles.read(variable)[:, 0].astype(np.int64)

    @property
    def known(self) -> dict[str, Array]:
        slots = self.trace.variables.items()
        return {name: self.tiles.read(variable) for (field, name), variable in slots if field == "known"}

    @property
    def evaluations(self) -> float:
        return float(self._spent_at_start + self._mean(COST))

    @property
    def acceptance(self) -> float | None:
        return (
            self._mean(MOVES) / self.steps if self.steps and self._algorithm.promise != "minimises" else None
        )

    @property
    def log_weights(self) -> Array | None:
        return None if self._first_state.log_weights is None else self._read(("log_weights", ""))

    @property
    def log_z(self) -> float | None:
        return self._first_state.log_z

    @property
    def usage(self) -> Usage:
        usage = self.trace.usage
        return usage._replace(normals=usage.normals * self.steps, uniforms=usage.uniforms * self.steps)

    @property
    def compiled(self) -> bool:
        return True

    @property
    def not_compiled(self) -> dict[str, str]:
        return {name: str(why) for name, why in self.functions.refusals.items() if why is not None}
