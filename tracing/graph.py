"""A trace: the operations that a function applies to one chain, as a graph.

A node's shape is that of one chain's value, without axes of length 1. An argument of an elementwise node
has that node's shape, or none.
"""

import math
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, NamedTuple, NoReturn

import numpy as np

from samplerbench.core.arrays import Array

Kind = Literal["b", "i", "f"]  # as NumPy's dtypes have them: truth values, integers and floats
Shape = tuple[int, ...]
# Why a function has no trace. The last two say something of the function, and not only of the tracer.
Cause = Literal["operation", "branch", "state", "other chains", "own randomness"]

# The operations that are not elementwise. Any other is named after its NumPy ufunc, or is "where".
SOURCES = frozenset({"constant", "variable", "empty", "normal", "uniform"})
REDUCTIONS = frozenset({"sum", "prod", "max", "min"})  # detail: the axes
STRUCTURAL = frozenset({"view", "update", "call", "repeat", "result"})

_MOST_NODES = 50_000
_KEPT_SHAPES = 1024  # a trace asks about the same few shapes at every operation
_UNKNOWN_MAGNITUDE = 2.0**31


class Untraceable(BaseException):
    """Not an `Exception`, so that a `try` in the traced code does not take it for an error of its own."""

    def __init__(self, reason: str, cause: Cause = "operation", place: str = "") -> None:
        super().__init__(reason)
        self.reason, self.cause, self.place = reason, cause, place

    def __str__(self) -> str:
        return f"{self.reason} ({self.place})" if self.place else self.reason


class StridedLayout(NamedTuple):
    """The detail of a "view" or an "update": element i lies at offset + Σ iₖ·stridesₖ of a flat source.

    A view is (source), and an update (source, value). A further argument is added to the offset.
    """

    offset: int
    strides: Shape


class Loop(NamedTuple):
    """The detail of a "repeat", whose arguments are its rounds and each variable's first value."""

    counter: "Node"
    variables: tuple["Node", ...]
    results: tuple["Node", ...]  # the value of each variable after a round
    going: int | None = None  # the loop ends early once this variable is false for every chain


class Call(NamedTuple):
    """The detail of a "call" of Python. Its first argument marks the chains that need an answer."""

    name: str
    function: Callable[..., Array]
    shapes: tuple[Shape, ...]  # of the other arguments, with their axes of length 1
    native: Any = None  # a `NativeDensity` that gives the same values sooner


@dataclass(eq=False, slots=True, repr=False)
class Node:
    op: str
    args: tuple["Node", ...]
    shape: Shape
    kind: Kind
    varies: bool  # from chain to chain
    detail: Any
    number: int  # nodes are numbered in the order of the traced code
    depth: int  # how many loops it lies in
    stage: int  # how many evaluations of the target came before it
    magnitude: float = _UNKNOWN_MAGNITUDE  # of an integer, at most

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_elementwise(self) -> bool:
        return not (self.op in SOURCES or self.op in REDUCTIONS or self.op in STRUCTURAL)

    @property
    def is_number(self) -> bool:
        return self.op == "constant" and not self.shape

    def __repr__(self) -> str:
        return f"#{self.number} {self.op}{list(self.shape)}({', '.join(f'#{a.number}' for a in self.args)})"


@lru_cache(maxsize=_KEPT_SHAPES)
def squeezed(shape: Shape) -> Shape:
    return tuple(length for length in shape if length != 1)


@lru_cache(maxsize=_KEPT_SHAPES)
def c_strides(shape: Shape) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def unlikely_length(dim: int) -> int:
    """A number of chains for a trace that stands for any number. No other axis should have this length."""
    return dim + 101


def ancestors(outputs: Iterable[Node]) -> list[Node]:
    """All that these nodes are computed from, the bodies of loops included, in the order of the code."""
    found, waiting = set(), list(outputs)
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += node.args
            if node.op == "repeat":
                waiting += (node.detail.counter, *node.detail.variables, *node.detail.results)
    return sorted(found, key=lambda node: node.number)


class Graph:
    """Makes nodes. An operation that is repeated on the same arguments gives the same node."""

    def __init__(self, chains: int) -> None:
        self.chains, self.size, self.depth, self.stage = chains, 0, 0, 0
        self.known: ChainMap[Any, Node] = ChainMap()  # what a loop's body adds is forgotten after it
        self.refusal: Untraceable | None = None
        # If set, it says whether a condition is true of any number (or of all), and loops are written out.
        self.decide: Callable[[Node, bool], bool] | None = None
        self._arrays: dict[tuple[Shape, Kind, bytes], list[Node]] = {}
        self.cost = self.constant(0.0)  # evaluations of the target so far
        self.active = self.constant(True)  # the chains that the innermost loop still works for

    def refuse(self, reason: str, cause: Cause = "operation") -> NoReturn:
        """The refusal is also kept, since NumPy's C code or a bare `except` may swallow it."""
        refusal = Untraceable(reason, cause)
        self.refusal = self.refusal or refusal
        raise refusal

    def new(
        self,
        op: str,
        args: tuple[Node, ...],
        shape: Shape,
        kind: Kind,
        detail: Any = None,
        varies: bool = True,
    ) -> Node:
        """A node that is distinct from all others."""
        self.size += 1
        if self.size > _MOST_NODES:
            self.refuse(f"it takes more than {_MOST_NODES:,} operations")
        return Node(op, args, shape, kind, varies, detail, self.size, self.depth, self.stage)

    def apply(self, op: str, args: tuple[Node, ...], shape: Shape, kind: Kind, detail: Any = None) -> Node:
        # A number counts by its value here, yet each use keeps its own node. So the shape of a trace
        # does not change when a step size happens to equal some other number in the code.
        key = op, tuple((a.detail.hex(), a.kind) if a.is_number else a for a in args), shape, kind, detail
        if (node := self.known.get(key)) is None:
            varies = op == "update" or any(arg.varies for arg in args)
            node = self.known[key] = self.new(op, args, shape, kind, detail, varies)
        return node

    def constant(self, value: Any) -> Node:
        """A number or an array that all chains share, as it is now."""
        array = np.asarray(value)
        if array.dtype.kind not in "biuf":
            self.refuse(f"it computes with values of type {array.dtype}")
        kind: Kind = "f" if array.dtype.kind == "f" else "b" if array.dtype.kind == "b" else "i"
        if array.size == 1:
            node = self.new("constant", (), (), kind, float(array.item()), varies=False)
        else:
            array = array.squeeze()
            alike = self._arrays.setdefault((array.shape, kind, array.flat[:4].tobytes()), [])
            if known := next((node for node in alike if np.array_equal(node.detail, array)), None):
                return known
            node = self.new("constant", (), array.shape, kind, array.astype(float, order="C"), varies=False)
            alike.append(node)
        if kind != "f":
            node.magnitude = float(np.abs(node.detail).max(initial=0))
        return node

    def view(self, source: Node, shape: Shape, layout: StridedLayout, shift: Node | None = None) -> Node:
        """A scalar is returned as it is, since elementwise operations spread it themselves."""
        if not source.shape or (shift is None and (shape, layout) == (source.shape, (0, c_strides(shape)))):
            return source
        if source.op == "view":
            if shift is None and (rearranged := self._rearranged(source, shape, layout)):
                return rearranged
            source = self.apply("positive", (source,), source.shape, source.kind)
        node = self.apply("view", (source,) if shift is None else (source, shift), shape, source.kind, layout)
        node.magnitude = source.magnitude
        return node

    def _rearranged(self, view: Node, shape: Shape, layout: StridedLayout) -> Node | None:
        """A view of a view is one view, if all that it does is to order and spread the axes."""
        inner = dict(
            zip(zip(view.shape, c_strides(view.shape), strict=True), view.detail.strides, strict=True)
        )
        axes = list(zip(shape, layout.strides, strict=True))
        if layout.offset or not view.size or any(axis[1] and axis not in inner for axis in axes):
            return None
        source, *shifts = view.args
        strides = tuple(inner[axis] if axis[1] else 0 for axis in axes)
        return self.view(
            source,
            shape,
            StridedLayout(view.detail.offset, strides),
            *(self.view(s, shape, layout) for s in shifts),
        )

    def spread(self, node: Node, shape: Shape) -> Node:
        """A node of this very shape, from one that may be a scalar."""
        if node.shape == shape:
            return node
        spread = self.apply("positive", (node,), shape, node.kind)
        spread.magnitude = node.magnitude
        return spread

    def stored(self, node: Node, shape: Shape) -> Node:
        """The same value, in memory that each chain has to itself."""
        if node.varies and node.op != "view" and node.shape == shape:
            return node
        return self.new("positive", (node,), shape, node.kind)

    def loop(
        self, counter: Node, variables: Iterable[Node], results: Iterable[Node], going: int | None = None
    ) -> Loop:
        """Called at the end of a loop's body. A result that is not the body's own and only one is copied."""
        own: list[Node] = []
        for variable, result in zip(variables := tuple(variables), results, strict=True):
            if result is not variable:
                result = self.stored(result, variable.shape)
                if result.depth != self.depth or result.op == "variable" or result in own:
                    result = self.new("positive", (result,), variable.shape, result.kind)
            own.append(result)
        return Loop(counter, variables, tuple(own), going)

    @contextmanager
    def loop_body(self) -> Iterator[None]:
        outer = self.known, self.cost, self.active
        self.known, self.depth = self.known.new_child(), self.depth + 1
        try:
            yield
        finally:
            (self.known, self.cost, self.active), self.depth = outer, self.depth - 1

    def recall(self, name: object, point: Node) -> Node | None:
        """The known value of a function at this point. Functions commute with a choice between points."""
        if (value := self.known.get((name, point))) is not None:
            return value
        if point.op != "where" or point.args[0].shape:
            return None
        condition, chosen, otherwise = point.args
        if (first := self.recall(name, chosen)) is None or (second := self.recall(name, otherwise)) is None:
            return None
        value = self.apply("where", (condition, first, second), first.shape or second.shape, first.kind)
        self.known[name, point] = value  # nested choices may reach this one by very many paths
        return value
