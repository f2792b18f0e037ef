"""A kernel: the machine code that takes steps of a traced loop, on tiles of chains.

Its numbers and arrays are data, so one kernel serves every trace of the same form.
"""

import ctypes
import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from llvmlite import ir

from samplerbench.runtime import noise
from samplerbench.runtime.fusion import Body, Fusion, Pass, Standalone
from samplerbench.runtime.jit import MachineCode
from samplerbench.runtime.memory import Copy, TileMemory
from samplerbench.runtime.passes import PassWriter
from samplerbench.runtime.vectors import FLOAT, INTEGER, POINTER, TRUTH, Code, Local, Pointer, Value
from samplerbench.tracing.graph import Loop, Node, Untraceable, ancestors

DONE = 0x600D  # what a kernel, or Python when a kernel calls it, returns if all went well
_MOST_INLINED = 600  # instructions in all passes. Those of a longer step are called, and written once each
_MOST_WRITTEN, _COST_OF_A_PASS = 12_000, 20  # instructions in passes that differ: about two seconds
_KEPT_KERNELS = 512


class Program(NamedTuple):
    """The counter of `loop` is the index of the step."""

    loop: Loop
    draws: Sequence[Node] = ()
    recorded: int = 1  # how many of the first variables a run may record

    @property
    def recorded_rows(self) -> int:
        return sum(variable.size for variable in self.loop.variables[: self.recorded])

    @property
    def nodes(self) -> list[Node]:
        return ancestors([self.loop.counter, *self.loop.variables, *self.loop.results, *self.draws])


class CallSite(NamedTuple):
    node: int  # its position among the program's nodes
    argument_rows: list[int]
    result_row: int


class _Writer:
    """Writes `run(state, scratch, constants, tiles, index, steps, record, python)`.

    Each tile takes all its steps before the next begins. If the step calls Python, all tiles go through
    each pass together instead, so that one call serves them all.
    """

    def __init__(self, program: Program, nodes: list[Node], lanes: int) -> None:
        self._fusion, self._lanes = Fusion(program.loop, program.draws), lanes
        self._position = {node: k for k, node in enumerate(nodes)}
        self.memory = TileMemory(self._fusion.body, sorted({draw.op for draw in program.draws}), lanes)
        self.constants: list[int] = []  # by their positions, in the order in which they lie in memory
        self.call_sites: list[CallSite] = []
        self._constants_end, self._array_at = 0, dict[Node, int]()
        self._written = 0
        self._functions: dict[object, Any] = {}
        self._together, self._cost = any(node.op == "call" for node in nodes), 0

        self.module = ir.Module()
        kinds = [POINTER, POINTER, POINTER, INTEGER, INTEGER, INTEGER, POINTER, INTEGER]
        code = self._code = Code(self.module, "run", kinds, INTEGER)
        self._state, self._scratch, self._constants, self._tiles, index, steps, record, self._python = (
            code.arguments
        )
        if self._together:  # Python reads and writes the same memory
            for argument in code.function.args[:2]:
                argument.attributes.discard("noalias")
        recording = Value(code, code.builder.ptrtoint(record.raw, INTEGER), INTEGER).to(TRUTH)
        recorded = program.recorded_rows * lanes
        with code.loop(1 if self._together else self._tiles) as self._tile, code.loop(steps) as step:
            self._write_body(self._fusion.body, index + step)
            with code.when(recording), self._each_tile():
                code.copy(record + (self._tile * steps + step) * recorded, self._at(0), recorded)
        code.builder.ret(INTEGER(DONE))
        for function in self._functions.values():
            function.attributes.add("alwaysinline" if self._cost <= _MOST_INLINED else "noinline")

    @contextmanager
    def _each_tile(self) -> Iterator[None]:
        if not self._together:
            yield
            return
        first = self._tile
        with self._code.loop(self._tiles) as self._tile:
            yield
        self._tile = first

    def _at(self, row: int) -> Pointer:
        state_rows, lanes = self.memory.state_rows, self._lanes
        if row < state_rows:
            return self._state + self._tile * (state_rows * lanes) + row * lanes  # type: ignore[no-any-return]
        own = self._tile * ((self.memory.rows - state_rows) * lanes) if self._together else 0
        return self._scratch + own + (row - state_rows) * lanes  # type: ignore[no-any-return]

    def _place_of(self, node: Node) -> Pointer:
        if node.op != "constant":
            return self._at(self.memory.row_of[node])
        if node not in self._array_at:
            self._array_at[node] = self._added([node])
        return self._constants + self._array_at[node]  # type: ignore[no-any-return]

    def _added(self, constants: list[Node]) -> int:
        self.constants += (self._position[node] for node in constants)
        first, self._constants_end = self._constants_end, self._constants_end + sum(n.size for n in constants)
        return first

    def _write_copies(self, copies: list[Copy]) -> None:
        for destination, source, rows in copies:
            with self._each_tile():
                self._code.copy(self._at(destination), self._at(source), rows * self._lanes)

    def _write_body(self, body: Body, counter: Value) -> None:
        with self._each_tile():
            self._place_of(body.loop.counter).store(counter.to(FLOAT))
        for part in body.parts:
            self._write_copies(self.memory.copies[part])
            if isinstance(part, Pass):
                self._write_pass(part)
            elif part.body is not None:
                self._write_loop(part.node, part.body)
            elif part.node.op == "call":
                self._write_call(part)
            elif part.node.op in noise.KINDS:
                with self._each_tile():
                    stream, out = self._at(self.memory.stream_row[part.node.op]), self._place_of(part.node)
                    noise.write_draw(self._code, part.node.op, stream, out, self._lanes, part.node.size)
        self._write_copies(self.memory.copies[body])

    def _write_loop(self, node: Node, body: Body) -> None:
        def going() -> Value:
            found = Local(self._code.constant(0, TRUTH))
            with self._each_tile():
                mask = self._place_of(body.loop.variables[body.loop.going or 0]).load(self._lanes)
                found.set(found.get() | mask.to(TRUTH).any())
            return found.get()

        rounds = self._place_of(node.args[0]).load().to(INTEGER)
        with self._code.loop(rounds, going=None if body.loop.going is None else going) as counter:
            self._write_body(body, counter)

    def _write_call(self, part: Standalone) -> None:
        code, row_of = self._code, self.memory.row_of
        status = code.call(self._python, len(self.call_sites), result=INTEGER)
        with code.when(Value(code, status, INTEGER).differs(DONE)):
            code.builder.ret(INTEGER(0))
        rows = [row_of[arg] for arg in part.node.args]
        self.call_sites.append(CallSite(self._position[part.node], rows, row_of[part.node]))

    def _write_pass(self, part: Pass) -> None:
        """Passes of the same form, as the rounds of a Python loop give, share a function."""
        members, seen, form = set(part.nodes), dict[Node, int](), list[object]()
        numbers, in_memory = list[Node](), list(part.stored)

        def describe(node: Node) -> int:
            if node not in seen:
                inside = node in members or self._fusion.is_read_through(node)
                recipe = (node.op, node.detail, *map(describe, node.args)) if inside else node.is_number
                if not inside:
                    (numbers if node.is_number else in_memory).append(node)
                seen[node] = len(form)
                form.append((recipe, node.shape, node.kind, node.varies))
            return seen[node]

        for node in part.nodes:
            describe(node)
        # Nodes that share their rows share a parameter, so that no two parameters overlap.
        holders = {self.memory.row_of.get(node, node): node for node in in_memory}
        parameter = {node: list(holders).index(self.memory.row_of.get(node, node)) for node in in_memory}
        key = (
            part.shape,
            tuple(form),
            tuple((seen[node], k) for node, k in parameter.items()),
            len(part.stored),
        )
        if key not in self._functions:
            self._written += part.cost + _COST_OF_A_PASS
            if self._written > _MOST_WRITTEN:
                raise Untraceable("it is too long to repay compiling, as a Python loop over coordinates is")
            code = Code(self.module, f"pass{len(self._functions)}", [POINTER] * (1 + len(holders)))
            places = {node: code.arguments[1 + k] for node, k in parameter.items()}
            places |= {node: code.arguments[0] + k for k, node in enumerate(numbers)}
            PassWriter(code, part, places, self._lanes).write()
            code.builder.ret_void()
            code.function.linkage, self._functions[key] = "internal", code.function
        self._cost += part.cost
        first_number = self._added(numbers)
        with self._each_tile():
            arrays = map(self._place_of, holders.values())
            self._code.call(self._functions[key], self._constants + first_number, *arrays)


class Kernel:
    def __init__(self, program: Program, nodes: list[Node], lanes: int) -> None:
        writer = _Writer(program, nodes, lanes)
        self.constants, self.call_sites, memory = writer.constants, writer.call_sites, writer.memory
        self.variable_rows = [memory.row_of[variable] for variable in program.loop.variables]
        self.stream_rows, self.state_rows = memory.stream_row, memory.state_rows
        self.scratch_rows = memory.rows - memory.state_rows
        self._machine_code = MachineCode(writer.module)
        self.run = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 9)(self._machine_code.address("run"))


_KERNELS: OrderedDict[object, Kernel] = OrderedDict()
_LOCK = threading.Lock()


def _form(program: Program, nodes: list[Node]) -> object:
    """All that a kernel depends on."""
    position = {node: k for k, node in enumerate(nodes)}.__getitem__

    def detail(of: Any) -> object:
        if isinstance(of, Loop):
            return tuple(map(position, (of.counter, *of.variables, *of.results))), of.going
        return of

    return detail(program.loop), *(
        (
            n.op,
            n.shape,
            n.kind,
            n.varies,
            n.stage,
            n.op in ("constant", "call") or detail(n.detail),
            *map(position, n.args),
        )
        for n in nodes
    )


def kernel_for(program: Program, nodes: list[Node], lanes: int) -> Kernel:
    key = _form(program, nodes), program.recorded, lanes
    with _LOCK:
        if key not in _KERNELS:
            _KERNELS[key] = Kernel(program, nodes, lanes)
            if len(_KERNELS) > _KEPT_KERNELS:
                _KERNELS.popitem(last=False)
        _KERNELS.move_to_end(key)
        return _KERNELS[key]
