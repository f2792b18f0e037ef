"""Writes the loops of one pass. The chains are the lanes of a vector, so no loop runs over them.

Where they fill only half a register, a vector holds a pair of neighbours along the last axis.
"""

import itertools
import math
from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from samplerbench.runtime import elementary
from samplerbench.runtime.fusion import Pass
from samplerbench.runtime.jit import processor
from samplerbench.runtime.vectors import FLOAT, INTEGER, TRUTH, Code, Local, Pointer, Value, transposed
from samplerbench.tracing.graph import REDUCTIONS, Node, StridedLayout, c_strides


class Place(NamedTuple):
    """Along an axis: a loop's counter, if it has one, plus a number."""

    counter: Value | None
    offset: int
    paired: bool = False  # with the next place


Index = tuple[Place, ...]

_COMBINES = {
    "sum": ("add", 0.0),
    "prod": ("multiply", 1.0),
    "max": ("maximum", -math.inf),
    "min": ("minimum", math.inf),
}
_LIGHT = 24  # instructions: a shorter body is unrolled, since the processor could overlap more of it
_WRITTEN_OUT = 96  # instructions: an axis that takes fewer gets no loop
_SMALLEST_PAIRED = 64  # elements: in a smaller pass, making the pairs costs what they save


def is_gather(node: Node) -> bool:
    return node.op == "view" and len(node.args) > 1 and node.args[1].varies


def _has_own_shifts(node: Node) -> bool:
    """Whether it reads or writes at places that differ between chains or elements."""
    shifts = {"view": node.args[1:], "update": node.args[2:]}.get(node.op, ())
    return any(shift.shape or shift.varies for shift in shifts)


def _combiner(reduction: Node) -> str:
    if reduction.kind == "b":
        return "logical_or" if reduction.op == "max" else "logical_and"
    return _COMBINES[reduction.op][0]


def _is_pair(index: Index) -> bool:
    return bool(index) and index[-1].paired


def _singles(pair: Index) -> list[Index]:
    *others, (counter, offset, _) = pair
    return [(*others, Place(counter, offset + k)) for k in (0, 1)]


class PassWriter:
    """`memory` has the place of each node that the pass loads or stores, numbers included."""

    def __init__(self, code: Code, part: Pass, memory: Mapping[Node, Pointer], lanes: int) -> None:
        self._code, self._pass, self._memory, self._lanes = code, part, memory, lanes
        self._members = set(part.nodes)
        self._known: ChainMap[Any, Any] = ChainMap()
        self._sums = [node for node in part.nodes if node.op in REDUCTIONS]
        self._kept = [axis for axis in range(len(part.shape)) if axis not in part.summed]
        self._along_rows = self._axis_of_gathered_rows()
        self._pairs = self._can_pair()
        self._unrolled = self._unrolling()

    def _can_pair(self) -> bool:
        part = self._pass
        if not processor().holds_pairs(self._lanes) or math.prod(part.shape) < _SMALLEST_PAIRED:
            return False
        return not any(_has_own_shifts(each) for node in part.nodes for each in (node, *node.args))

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
        """How many places along each axis a round of its loop takes. A pair counts as one."""
        part, host = self._pass, processor()
        shape = (*part.shape[:-1], -(-part.shape[-1] // 2)) if self._pairs else part.shape
        registers, unrolled = max(1, self._lanes // host.lanes), dict.fromkeys(range(len(part.shape)), 1)
        if self._along_rows is not None:
            return unrolled | {self._along_rows: self._lanes}
        cost = part.cost * registers
        for axis in sorted(unrolled, key=lambda axis: shape[axis]):
            if cost * shape[axis] <= _WRITTEN_OUT:
                unrolled[axis], cost = max(1, shape[axis]), cost * shape[axis]
        light = part.cost <= _LIGHT
        if self._sums and self._kept and light:
            # As in a matrix product: each number that is loaded serves as many sums as registers can hold.
            held = host.registers * 3 // 4 // (registers * len(self._sums))
            unrolled[self._kept[-1]] = max(1, min(held, 8, shape[self._kept[-1]]))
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
        width = 2 if self._pairs and axis == len(self._pass.shape) - 1 else 1
        length, step = self._pass.shape[axis], width * self._unrolled[axis]

        def nest_at(counter: Value | None, first: int, stop: int) -> None:
            taken = [Place(counter, k, width == 2 and k + 1 < stop) for k in range(first, stop, width)]
            self._nest(others, places | {axis: taken}, inner)

        looped = length - length % step if length >= 2 * step else 0
        if looped:
            with self._code.loop(looped, step) as counter, self._scope():
                nest_at(counter, 0, step)
        for first in range(looped, length, step):
            nest_at(None, first, min(first + step, length))

    def _at_kept(self, places: dict[int, Any]) -> None:
        kept = list(itertools.product(*(places[axis] for axis in self._kept)))
        # A sum along the paired axis has two totals: of the pairs, and of the place that is left over.
        across = self._pairs and len(self._pass.shape) - 1 in self._pass.summed
        totals = {
            (node, index, paired): Local(self._identity(node, paired))
            for node, index in itertools.product(self._sums, kept)
            for paired in ((False, True) if across else (_is_pair(index),))
        }
        self._nest(self._pass.summed, places, lambda everywhere: self._round(everywhere, totals))
        for node, index in itertools.product(self._sums, kept):
            total = totals[node, index, _is_pair(index)].get()
            if across:
                both = elementary.apply(_combiner(node), self._halves(node, totals[node, index, True].get()))
                total = elementary.apply(_combiner(node), [total, both]) if self._pass.shape[-1] % 2 else both
            self._store(node, StridedLayout(0, c_strides(node.shape)), index, total)

    def _identity(self, node: Node, paired: bool) -> Value:
        number, element = (node.op == "min", TRUTH) if node.kind == "b" else (_COMBINES[node.op][1], FLOAT)
        return self._code.constant(number, element, self._lanes_of(node, paired))

    def _round(self, places: dict[int, Any], totals: dict[tuple[Node, Index, bool], Local]) -> None:
        part = self._pass
        indices = list(itertools.product(*(places[axis] for axis in range(len(part.shape)))))
        for node, index in itertools.product(part.nodes, indices):
            if node.is_elementwise:
                self._value(node, index)
        terms = defaultdict(list)
        for index in indices:
            terms[tuple(index[axis] for axis in self._kept), _is_pair(index)].append(index)
        for node, ((kept, paired), added) in itertools.product(self._sums, terms.items()):
            total = totals[node, kept, paired]
            total.set(self._accumulated(node, added, total.get()))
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
        (term,), combine = node.args, _combiner(node)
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

    def _lanes_of(self, node: Node, paired: bool = False) -> int | None:
        if paired:
            return 2 * self._lanes
        return self._lanes if node.varies else None

    def _halves(self, node: Node, pair: Value) -> list[Value]:
        lanes, pair = self._lanes, pair.spread(2 * self._lanes)
        return [pair.picked(range(k, k + lanes)) if node.varies else pair.lane(k) for k in (0, lanes)]

    def _joined(self, first: Value, second: Value) -> Value:
        if first is second and first.lanes is None:
            return first
        return first.spread(self._lanes).picked(range(2 * self._lanes), second.spread(self._lanes))

    def _value(self, node: Node, index: Index) -> Value:
        if not node.shape and _is_pair(index):
            return self._joined(*[self._value(node, ())] * 2)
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
        width, axes = self._lanes_of(node) or 1, list(zip(index, layout.strides, strict=True))
        moving = tuple((at.counter, stride) for at, stride in axes if at.counter is not None and stride)
        moving += () if shift is None else ((shift, 1),)
        if (base := self._known.get(key := (self._memory[node], moving))) is None:
            base = self._memory[node]
            for counter, stride in moving:
                base += counter.to(INTEGER) * (stride * width)
            self._known[key] = base
        return base, (layout.offset + sum(at.offset * stride for at, stride in axes)) * width

    def _load(self, node: Node, layout: StridedLayout, index: Index, shift: Value | None = None) -> Value:
        if shift is not None and shift.lanes:
            return self._gather(node, layout, index, shift)
        if (paired := _is_pair(index)) and layout.strides[-1] != 1:
            return self._joined(*(self._load(node, layout, single, shift) for single in _singles(index)))
        base, offset = self._place(node, layout, index, shift)
        if (key := (base, offset, paired)) not in self._known:
            if paired and not node.varies:
                self._known[key] = (base + offset).load(2).picked([0] * self._lanes + [1] * self._lanes)
            else:
                self._known[key] = (base + offset).load(self._lanes_of(node, paired))
        return self._known[key]  # type: ignore[no-any-return]

    def _gather(self, table: Node, layout: StridedLayout, index: Index, shift: Value) -> Value:
        """From an array that all chains share, at a place of each chain's own."""
        (base, offset), lanes = self._place(table, layout, index, None), self._lanes
        if (rows := self._known.get((base, shift))) is None:
            shifts = shift.to(INTEGER)
            rows = self._known[base, shift] = [base + shifts.lane(k) for k in range(lanes)]
        if (axis := self._along_rows) is not None and layout.strides[axis] == 1:
            # Each chain's next numbers lie side by side, and turning a square of them beats picking each.
            (counter, k, _), within = index[axis], index[axis].offset % lanes
            if counter is not None or k - within + lanes <= self._pass.shape[axis]:
                if (key := (base, shift, offset - within)) not in self._known:
                    self._known[key] = transposed([(row + (offset - within)).load(lanes) for row in rows])
                return self._known[key][within]  # type: ignore[no-any-return]
        return self._code.by_lane(lanes, lambda k: (rows[k] + offset).load())

    def _store(
        self, node: Node, layout: StridedLayout, index: Index, value: Value, shift: Value | None = None
    ) -> None:
        if (paired := _is_pair(index)) and not (node.varies and layout.strides[-1] == 1):
            for single, half in zip(_singles(index), self._halves(node, value), strict=True):
                self._store(node, layout, single, half, shift)
            return
        base, offset = self._place(node, layout, index, shift)
        (base + offset).store(value.to(FLOAT).spread(self._lanes_of(node, paired)))
