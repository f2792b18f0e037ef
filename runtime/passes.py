"""Writes the loops of one pass. The chains are the lanes of a vector, so no loop runs over them."""

import itertools
import math
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from samplerbench.runtime import elementary
from samplerbench.runtime.fusion import Pass
from samplerbench.runtime.jit import processor
from samplerbench.runtime.vectors import FLOAT, INTEGER, TRUTH, Code, Local, Pointer, Value, transposed
from samplerbench.tracing.graph import REDUCTIONS, Node, StridedLayout, c_strides

# A place along an axis is a loop's counter, if it has one, plus a number.
Index = tuple[tuple[Value | None, int], ...]

_COMBINES = {
    "sum": ("add", 0.0),
    "prod": ("multiply", 1.0),
    "max": ("maximum", -math.inf),
    "min": ("minimum", math.inf),
}
_LIGHT = 24  # instructions: a shorter body is unrolled, since the processor could overlap more of it
_WRITTEN_OUT = 96  # instructions: an axis that takes fewer gets no loop


def is_gather(node: Node) -> bool:
    return node.op == "view" and len(node.args) > 1 and node.args[1].varies


class PassWriter:
    """`memory` has the place of each node that the pass loads or stores, numbers included."""

    def __init__(self, code: Code, part: Pass, memory: Mapping[Node, Pointer], lanes: int) -> None:
        self._code, self._pass, self._memory, self._lanes = code, part, memory, lanes
        self._members = set(part.nodes)
        self._known: ChainMap[Any, Any] = ChainMap()
        self._sums = [node for node in part.nodes if node.op in REDUCTIONS]
        self._kept = [axis for axis in range(len(part.shape)) if axis not in part.summed]
        self._along_rows = self._axis_of_gathered_rows()
        self._unrolled = self._unrolling()

    def _axis_of_gathered_rows(self) -> int | None:
        """An axis along which each chain reads its own row of a table, as of a minibatch."""
        views = (arg for node in self._pass.nodes for arg in node.args if is_gather(arg))
        for view in views:
            shift, strides = view.args[1], view.detail.strides
            for axis, length in enumerate(view.shape):
                fixed = not shift.shape or (shift.op == "view" and not shift.detail.strides[axis])
                if strides[axis] == 1 and fixed and length >= self._lanes:
                    return axis
        return None

    def _unrolling(self) -> dict[int, int]:
        """How many places along each axis a round of its loop takes."""
        part, host = self._pass, processor()
        registers, unrolled = max(1, self._lanes // host.lanes), dict.fromkeys(range(len(part.shape)), 1)
        if self._along_rows is not None:
            return unrolled | {self._along_rows: self._lanes}
        cost = part.cost * registers
        for axis in sorted(unrolled, key=lambda axis: part.shape[axis]):
            if cost * part.shape[axis] <= _WRITTEN_OUT:
                unrolled[axis], cost = max(1, part.shape[axis]), cost * part.shape[axis]
        light = part.cost <= _LIGHT
        if self._sums and self._kept and light:
            # As in a matrix product: each number that is loaded serves as many sums as registers can hold.
            held = host.registers * 3 // 4 // (registers * len(self._sums))
            unrolled[self._kept[-1]] = max(1, min(held, 8, part.shape[self._kept[-1]]))
        if part.shape:
            innermost = (part.summed or self._kept)[-1]
            independent = registers * math.prod(unrolled.values())
            unrolled[innermost] *= max(1, (4 if light else 2) // independent)
        return unrolled

    def write(self) -> None:
        for node in self._memory:  # outside the loops
            if not node.shape and node not in self._members:
                self._value(node, ())
        self._nest(self._kept, {}, self._at_kept)

    @contextmanager
    def _scope(self) -> Iterator[None]:
        self._known = self._known.new_child()
        yield
        self._known = self._known.parents

    def _nest(self, axes: Any, places: dict[int, Any], inner: Callable[[dict[int, Any]], None]) -> None:
        """Call `inner` within loops along `axes`, with the places along each that a round takes."""
        if not axes:
            inner(places)
            return
        axis, *others = axes
        length, step = self._pass.shape[axis], self._unrolled[axis]
        looped = length - length % step if length >= 2 * step else 0
        if looped:
            with self._code.loop(looped, step) as counter, self._scope():
                self._nest(others, places | {axis: [(counter, k) for k in range(step)]}, inner)
        for first in range(looped, length, step):
            self._nest(
                others, places | {axis: [(None, k) for k in range(first, min(first + step, length))]}, inner
            )

    def _at_kept(self, places: dict[int, Any]) -> None:
        kept = list(itertools.product(*(places[axis] for axis in self._kept)))
        totals = {(node, index): Local(self._identity(node)) for node in self._sums for index in kept}
        self._nest(self._pass.summed, places, lambda everywhere: self._round(everywhere, totals))
        for (node, index), total in totals.items():
            self._store(node, StridedLayout(0, c_strides(node.shape)), index, total.get())

    def _identity(self, node: Node) -> Value:
        number, element = (node.op == "min", TRUTH) if node.kind == "b" else (_COMBINES[node.op][1], FLOAT)
        return self._code.constant(number, element, self._lanes_of(node))

    def _round(self, places: dict[int, Any], totals: dict[tuple[Node, Index], Local]) -> None:
        part = self._pass
        indices = list(itertools.product(*(places[axis] for axis in range(len(part.shape)))))
        for node, index in itertools.product(part.nodes, indices):
            if node.is_elementwise:
                self._value(node, index)
        for (node, kept), total in totals.items():
            terms = [index for index in indices if tuple(index[axis] for axis in self._kept) == kept]
            total.set(self._accumulated(node, terms, total.get()))
        # All that is read comes before all that is written, since a result may take an argument's place.
        stores: list[tuple[Any, ...]] = []
        for node, index in itertools.product(part.stored, indices):
            if node.op == "update":
                shift = [self._value(arg, index) for arg in node.args[2:]]
                stores.append((node, node.detail, index, self._value(node.args[1], index), *shift))
            elif node.is_elementwise:
                stores.append(
                    (node, StridedLayout(0, c_strides(node.shape)), index, self._value(node, index))
                )
        for store in stores:
            self._store(*store)

    def _accumulated(self, node: Node, indices: list[Index], total: Value) -> Value:
        """Several terms are first joined to each other, so that only one operation waits for the total."""
        (term,), combine = node.args, _COMBINES[node.op][0]
        if node.kind == "b":
            combine = "logical_or" if node.op == "max" else "logical_and"
        partial, rest = (
            (total, indices) if len(indices) == 1 else (self._value(term, indices[0]), indices[1:])
        )
        for index in rest:
            if (
                combine == "add"
                and term.op == "multiply"
                and (term in self._members or term not in self._memory)
            ):
                a, b = (self._value(arg, index).to(FLOAT) for arg in term.args)
                partial = elementary.multiply_add(a, b, partial.to(FLOAT))
            else:
                partial = elementary.apply(combine, [partial, self._value(term, index)])
        return (partial if len(indices) == 1 else elementary.apply(combine, [total, partial])).to(
            total.element
        )

    def _lanes_of(self, node: Node) -> int | None:
        return self._lanes if node.varies else None

    def _value(self, node: Node, index: Index) -> Value:
        index = index if node.shape else ()
        if (value := self._known.get((node, index))) is None:
            if node in self._memory and node not in self._members:
                value = self._load(node, StridedLayout(0, c_strides(node.shape)), index)
            elif node.op == "view":
                value = self._load(
                    node.args[0], node.detail, index, *(self._value(a, index) for a in node.args[1:])
                )
            else:
                value = elementary.apply(node.op, [self._value(arg, index) for arg in node.args])
            self._known[node, index] = value
        return value

    def _place(
        self, node: Node, layout: StridedLayout, index: Index, shift: Value | None
    ) -> tuple[Pointer, int]:
        """The part of an address that changes as the kernel runs, and the part that does not."""
        width, pairs = self._lanes_of(node) or 1, list(zip(index, layout.strides, strict=True))
        moving = tuple((counter, stride) for (counter, _), stride in pairs if counter is not None and stride)
        moving += () if shift is None else ((shift, 1),)
        if (base := self._known.get(key := (self._memory[node], moving))) is None:
            base = self._memory[node]
            for counter, stride in moving:
                base += counter.to(INTEGER) * (stride * width)
            self._known[key] = base
        return base, (layout.offset + sum(k * stride for (_, k), stride in pairs)) * width

    def _load(self, node: Node, layout: StridedLayout, index: Index, shift: Value | None = None) -> Value:
        if shift is not None and shift.lanes:
            return self._gather(node, layout, index, shift)
        base, offset = key = self._place(node, layout, index, shift)
        if key not in self._known:
            self._known[key] = (base + offset).load(self._lanes_of(node))
        return self._known[key]  # type: ignore[no-any-return]

    def _gather(self, table: Node, layout: StridedLayout, index: Index, shift: Value) -> Value:
        """From an array that all chains share, at a place of each chain's own."""
        (base, offset), lanes = self._place(table, layout, index, None), self._lanes
        if (rows := self._known.get((base, shift))) is None:
            shifts = shift.to(INTEGER)
            rows = self._known[base, shift] = [base + shifts.lane(k) for k in range(lanes)]
        if (axis := self._along_rows) is not None and layout.strides[axis] == 1:
            # Each chain's next numbers lie side by side, and turning a square of them beats picking each.
            (counter, k), within = index[axis], index[axis][1] % lanes
            if counter is not None or k - within + lanes <= self._pass.shape[axis]:
                if (key := (base, shift, offset - within)) not in self._known:
                    self._known[key] = transposed([(row + (offset - within)).load(lanes) for row in rows])
                return self._known[key][within]  # type: ignore[no-any-return]
        return self._code.by_lane(lanes, lambda k: (rows[k] + offset).load())

    def _store(
        self, node: Node, layout: StridedLayout, index: Index, value: Value, shift: Value | None = None
    ) -> None:
        base, offset = self._place(node, layout, index, shift)
        (base + offset).store(value.to(FLOAT).spread(self._lanes_of(node)))
