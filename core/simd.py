"""`for c in each(n)`: a loop that the compiler runs in vector lanes without checking for overlaps.

With a plain `range`, LLVM tests before every row of a block whether its arrays overlap, and a block of
few chains never reaches the vector loop. Numba has no `omp simd`, so its compiler is extended with one.
"""

from functools import cached_property
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import lowering
from numba.core.analysis import compute_cfg_from_blocks
from numba.extending import lower_builtin, type_callable

WIDTH = 4  # iterations at a time. Wider vectors move memory no faster, and leave more to a scalar loop.


def each(count: int) -> range:
    """`range(count)`, with the promise that no iteration touches memory that another one writes.

    Write it in the `for` statement of an innermost loop, and carry no variable between iterations.
    """
    return range(count)


def _type_each(_: Any) -> Any:
    return lambda count: types.range_state64_type if count == types.int64 else None


def _lower_each(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return context.get_function(range, signature)(builder, values)


type_callable(each)(_type_each)
lower_builtin(each, types.int64)(_lower_each)


class _Distinct(ir.MDValue):  # type: ignore[misc]
    """Metadata that LLVM tells apart by identity."""

    def __init__(self, module: Any) -> None:
        super().__init__(module, [], name=str(len(module.metadata)))

    def descr(self, text: list[str]) -> None:
        text.append("distinct ")
        super().descr(text)


class MarkingLower(lowering.Lower):  # type: ignore[misc]
    """Marks the loops over `each` as LLVM's language reference describes under `llvm.loop`."""

    def pre_lower(self) -> None:
        super().pre_lower()
        self._jump_from: dict[int, Any] = {}

    def lower_block(self, block: Any) -> None:
        super().lower_block(block)
        self._jump_from[id(block)] = self.builder.block.terminator

    def _calls_each(self, label: int) -> bool:
        called = (self.typeof(call.func.name) for call in self.blocks[label].find_exprs("call"))
        return any(getattr(function, "typing_key", None) is each for function in called)

    @cached_property
    def _accesses(self) -> Any:
        group = _Distinct(self.module)
        for block in self.function.blocks:
            for instruction in block.instructions:
                if instruction.opname in ("load", "store"):
                    instruction.set_metadata("llvm.access.group", group)
        return group

    def _mark(self) -> Any:
        hints = (
            ["llvm.loop.parallel_accesses", self._accesses],
            ["llvm.loop.vectorize.width", ir.IntType(32)(WIDTH)],
            ["llvm.loop.interleave.count", ir.IntType(32)(1)],
            ["llvm.loop.unroll.disable"],
        )
        mark = _Distinct(self.module)
        mark.operands = (mark, *map(self.module.add_metadata, hints))
        return mark

    def post_lower(self) -> None:
        super().post_lower()
        graph = compute_cfg_from_blocks(self.blocks)
        for loop in graph.loops().values():
            if any(map(self._calls_each, loop.entries)):
                mark = self._mark()
                for label, _ in graph.predecessors(loop.header):
                    if label in loop.body:
                        self._jump_from[id(self.blocks[label])].set_metadata("llvm.loop", mark)
