"""The chains of a run as a kernel holds them: in tiles, whose rows have one number of each chain."""

import ctypes
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from samplerbench.core.arrays import Array, Words, aligned_zeros
from samplerbench.runtime import noise
from samplerbench.runtime.jit import processor
from samplerbench.runtime.kernel import DONE, CallSite, Program, kernel_for
from samplerbench.runtime.passes import is_gather
from samplerbench.tracing.graph import REDUCTIONS, Node

_NUMBERS_IN_ARRAY = 2048  # of a tile, at most, so that the few arrays of a step stay near the processor
_PYTHON_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)

KernelCall = tuple[int, ...]  # the address of a kernel, then its arguments


def _lanes_for(nodes: list[Node], chains: int) -> int:
    """Chains in a tile. It never depends on the number of threads.

    Several registers of chains keep the processor busy while one waits, and share the numbers that a
    matrix product loads. Loops that end with their slowest chain want few, and so does a minibatch.
    """
    register = max(processor().lanes, noise.FEWEST_LANES)
    largest = max(node.size for node in nodes if node.op == "variable")
    multiplies = any(
        node.op in REDUCTIONS and node.size > 8 and node.args[0].size > 8 * node.size for node in nodes
    )
    waits = any(node.op == "repeat" and node.detail.going is not None for node in nodes)
    lanes = register if waits or any(map(is_gather, nodes)) else 4 * processor().lanes
    while lanes > register and (
        2 * lanes > chains or (lanes * largest > _NUMBERS_IN_ARRAY and not multiplies)
    ):
        lanes //= 2
    return lanes if chains > noise.FEWEST_LANES else noise.FEWEST_LANES


class Tiles:
    """The last tile is filled with copies of the last chain."""

    def __init__(self, program: Program, chains: int) -> None:
        nodes = self._nodes = program.nodes
        self.chains, self.lanes = chains, _lanes_for(nodes, chains)
        self.count = -(-chains // self.lanes)
        kernel = self._kernel = kernel_for(program, nodes, self.lanes)
        self._row_of = dict(zip(program.loop.variables, kernel.variable_rows, strict=True))
        self._recorded = program.recorded_rows
        self._constants = np.concatenate([[0.0], *(np.ravel(nodes[k].detail) for k in kernel.constants)])[1:]
        self._state = aligned_zeros(self.count, kernel.state_rows, self.lanes)
        self._addresses = self._state.ctypes.data, self._constants.ctypes.data
        self._own = threading.local()  # scratch space
        self.calls_python = bool(kernel.call_sites)
        self.operations = self.count * self.lanes * sum(node.size for node in nodes)  # in a step, roughly

    def _fill(self, rows: Array, values: Array) -> None:
        """Into rows of tiles, (tile, row, lane), from (chain, row)."""
        whole, left = divmod(len(values), self.lanes)
        rows[:whole] = values[: whole * self.lanes].reshape(whole, self.lanes, values.shape[1]).mT
        if left:
            rows[whole, :, :left], rows[whole, :, left:] = values[-left:].T, values[-1:].T

    def _rows(self, variable: Node) -> Array:
        return self._state[:, self._row_of[variable] :][:, : variable.size]

    def write(self, variable: Node, values: Any) -> None:
        """From an array with a row for each chain, or from one number."""
        if np.ndim(values):
            self._fill(self._rows(variable), np.reshape(values, (len(values), variable.size)))
        else:
            self._rows(variable)[:] = values

    def read(self, variable: Node) -> Array:
        """A new array of (chain, number)."""
        return self._rows(variable).mT.copy().reshape(self.count * self.lanes, -1)[: self.chains]

    def read_into(self, out: Array, variable: Node) -> None:
        """For as many of the first chains as `out`, of (chain, number), has rows."""
        (whole, left), rows = divmod(len(out), self.lanes), self._rows(variable).mT
        out[: whole * self.lanes].reshape(rows[:whole].shape)[:] = rows[:whole]
        if left:
            out[-left:] = rows[whole, :left]

    def total(self, variable: Node) -> float:
        """The sum over the chains of a number."""
        return float(self._state[:, self._row_of[variable]].ravel()[: self.chains].sum())

    def seed(self, generators: Words) -> None:
        for kind, row in self._kernel.stream_rows.items():
            stream = noise.stream_rows(generators[:, noise.KINDS.index(kind)])
            self._fill(self._state[:, row : row + noise.STREAM_ROWS], stream)

    def run(self, tiles: range, index: int, steps: int, records: Sequence[Array] = ()) -> None:
        """Step some tiles. `records` get the first variables, as (chain, steps, number) for all chains."""
        kernel, own, (state, constants) = self._kernel, self._own, self._addresses
        errors: list[BaseException] = []
        python = self._prepare(tiles, errors)
        history = np.empty((len(tiles), steps, self._recorded, self.lanes)) if records else None
        status = kernel.run(
            state + tiles.start * self._state.strides[0],
            own.address,
            constants,
            len(tiles),
            index,
            steps,
            0 if history is None else history.ctypes.data,
            0 if python is None else ctypes.cast(python, ctypes.c_void_p).value,
        )
        if status != DONE:
            raise errors[0] if errors else KeyboardInterrupt  # which can come before the callback's `try`
        for record in records:
            assert history is not None
            own_rows, history = np.split(history, [record.shape[2]], axis=2)
            kept = record[tiles.start * self.lanes : tiles.stop * self.lanes]
            kept[:] = own_rows.transpose(0, 3, 1, 2).reshape(-1, *kept.shape[1:])[: len(kept)]

    @contextmanager
    def one_step(self) -> Iterator[tuple[Array, KernelCall]]:
        """For compiled code: the state, whose first rows hold the first variable, and a call to step it."""
        errors: list[BaseException] = []
        python, (state, constants) = self._prepare(range(self.count), errors), self._addresses
        run, back = (ctypes.cast(f, ctypes.c_void_p).value or 0 for f in (self._kernel.run, python))
        yield self._state, (run, state, self._own.address, constants, self.count, 0, 1, 0, back)
        if errors:
            raise errors[0]

    def _prepare(self, tiles: range, errors: list[BaseException]) -> Any:
        """Make this thread's scratch space, and give the way back into Python if the kernel needs one."""
        own, needed = self._own, len(tiles) if self.calls_python else 1
        if len(getattr(own, "scratch", ())) < needed:
            own.scratch = aligned_zeros(needed, self._kernel.scratch_rows, self.lanes)
            own.address = own.scratch.ctypes.data
        return self._callback(tiles, own.scratch[:needed], errors) if self.calls_python else None

    def _callback(self, tiles: range, scratch: Array, errors: list[BaseException]) -> Any:
        state, chains = self._state[tiles.start : tiles.stop], self.chains - tiles.start * self.lanes

        def rows(first: int, node: Node) -> Array:
            """As (number, tile, lane)."""
            memory, first = (state, first) if first < state.shape[1] else (scratch, first - state.shape[1])
            return memory[:, first : first + node.size].swapaxes(0, 1)

        sites = [(site, self._nodes[site.node]) for site in self._kernel.call_sites]
        # A native density always finds the gradient too, which would slow a step that wants none.
        gradients = [node for _, node in sites if node.detail.native and node.detail.name == "gradient"]
        real = min(chains, len(tiles) * self.lanes)
        latest = np.full((real, 2 * gradients[0].size + 1), np.nan) if gradients else None
        answers = [_answer(site, node, rows, chains, latest) for site, node in sites]

        def python(site: int) -> int:
            try:
                answers[site]()
            except BaseException as error:
                errors.append(error)
                return 0
            return DONE

        return _PYTHON_CALLBACK(python)


def _answer(
    site: CallSite, node: Node, rows: Callable[[int, Node], Array], chains: int, latest: Array | None
) -> Callable[[], None]:
    """Python is asked about the chains that are active, and gets arrays of its own."""
    (active,), *arguments = map(rows, site.argument_rows, node.args)
    out, (name, function, shapes, native) = rows(site.result_row, node), node.detail
    if native and latest is not None:
        natively = native.answerer(name, active[None], arguments[0], out, latest)
    else:
        natively = None
    real = (np.arange(active.size) < chains).reshape(active.shape)

    def answer() -> None:
        if natively and natively():  # if it fails, Python tells a rejection from an error
            return
        asked = real & (active != 0)
        if count := np.count_nonzero(asked):
            whole = count == asked.size
            given = (a.copy().reshape(len(a), -1) if whole else a[:, asked] for a in arguments)
            values = function(*(a.T.reshape(count, *shape) for a, shape in zip(given, shapes, strict=True)))
            values = values.reshape(count, math.prod(node.shape)).T
            if whole:
                out[:] = values.reshape(out.shape)
            else:
                out[:, asked] = values

    return answer
