"""A step's operations, and what follows from their form."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.laws.facts.enclosure import Interval, enclose, is_switch, may_switch, truth
from samplerbench.tracing.graph import REDUCTIONS, Node, Untraceable, ancestors
from samplerbench.tracing.recording import trace_function

# For "x", "v", "normal", "uniform" and "index": all the numbers of that kind, in order.
Box = Mapping[str, Interval]

_LINEAR = frozenset({"add", "subtract", "negative", "positive", "sum", "view", "update"})


class Degree(IntEnum):
    """How a value depends on the state, the normals and the target's gradient."""

    FIXED = 0
    RANDOM = 1  # on the uniforms alone
    AFFINE = 2  # given the uniforms
    RATIONAL = 3  # so an identity that holds at random points holds everywhere
    SMOOTH = 4
    BRANCHING = 5


class Form(NamedTuple):
    degree: Degree
    mixes: bool = False  # a number of one coordinate reaches another


def point(value: Array | float) -> Interval:
    return Interval(*[np.atleast_2d(value) * 1.0] * 2)


def _joined(forms: Iterable[Form]) -> Form:
    return Form(*map(max, zip(Form(Degree.FIXED), *forms, strict=True)))


def _followed(node: Node, values: Mapping[Node, Interval]) -> Sequence[Node] | None:
    """If the operation does not switch within the box, the arguments of which it is a linear function."""
    if node.op == "where":
        surely, maybe = truth(values[node.args[0]])
        arms = [arm for arm, taken in zip(node.args[1:], (maybe, 1 - surely), strict=True) if taken.any()]
        return arms if (surely == maybe).all() else None
    if node.op in ("minimum", "maximum") and not may_switch(node, values).any():
        first, second = (values[arg] for arg in node.args[:: 1 if node.op == "minimum" else -1])
        chosen = first.high <= second.low
        return [arm for arm, taken in zip(node.args, (chosen, ~chosen), strict=True) if taken.any()]
    if node.op == "absolute" and not may_switch(node, values).any():
        return node.args
    return () if node.kind != "f" and values[node].is_point.all() else None


def _degree(node: Node, degrees: list[Degree], switches: bool, is_gaussian: bool) -> Degree:
    most = max(degrees, default=Degree.FIXED)
    if node.op == "call":
        if node.detail.name == "hessian" and is_gaussian:
            return Degree.FIXED
        is_linear = node.detail.name.endswith("gradient") and max(degrees[2:], default=0) < Degree.AFFINE
        return most if is_linear or most < Degree.AFFINE else max(most, Degree.RATIONAL)
    if most < Degree.AFFINE:
        return most
    varying = [degree >= Degree.AFFINE for degree in degrees]
    if node.kind != "f" or (node.op == "where" and varying[0]):
        return Degree.BRANCHING
    if node.op in _LINEAR or node.op == "where":
        return most
    if node.op not in ("multiply", "divide", "prod"):
        return Degree.BRANCHING if switches else max(most, Degree.SMOOTH)
    is_linear = not all(varying) if node.op == "multiply" else node.op == "divide" and not varying[1]
    return most if is_linear else max(most, Degree.RATIONAL)


class StepGraph:
    """Some values of a trace without loops. `inputs` are its variables, each with its kind."""

    def __init__(self, outputs: Sequence[Node], inputs: Iterable[tuple[str, Node]]) -> None:
        self.outputs, self.nodes, self.inputs = outputs, ancestors(outputs), list(inputs)
        self.sources = {node: frozenset([kind]) for kind, node in self.inputs}  # the kinds that reach a node
        for node in (node for node in self.nodes if node not in self.sources):
            self.sources[node] = frozenset().union(*(self.sources[arg] for arg in node.args))
        self.switches = [node for node in self.nodes if is_switch(node)]

    def reads(self, kind: str) -> bool:
        return any(kind in self.sources[output] for output in self.outputs)

    def variables_in(self, box: Box) -> dict[Node, Interval]:
        """An interval with one column stands for all the numbers of its kind."""
        given, taken = {}, dict.fromkeys(box, 0)
        for kind, node in (pair for pair in self.inputs if pair[0] in box):
            part = slice(taken[kind], taken[kind] + node.size) if box[kind].low.shape[1] > 1 else slice(1)
            given[node] = Interval(box[kind].low[:, part], box[kind].high[:, part])
            taken[kind] += node.size
        return given

    def enclose(self, box: Box) -> dict[Node, Interval]:
        return enclose(self.nodes, self.variables_in(box))

    def form(self, box: Callable[[], Box] | None = None, is_gaussian: bool = False) -> Form:
        """Within a box, a branch that cannot be taken there does not count."""
        values = None
        if box is not None and self.form(None, is_gaussian).degree == Degree.BRANCHING:
            values = self.enclose(box())
        degrees = {"index": Degree.FIXED, "uniform": Degree.RANDOM}
        forms = {node: Form(degrees.get(kind, Degree.AFFINE)) for kind, node in self.inputs}
        for node in (node for node in self.nodes if node not in forms):
            if values is not None and (followed := _followed(node, values)) is not None:
                forms[node] = _joined(forms[arg] for arg in followed)
                continue
            args = [forms[arg] for arg in node.args]
            rearranges = node.op in REDUCTIONS or node.op in ("view", "update")
            rearranges |= node.op == "call" and node.detail.name != "gradient"
            mixes = _joined(args).mixes or (rearranges and bool(self.sources[node] & {"x", "v"}))
            switches = is_switch(node) and (values is None or bool(may_switch(node, values).any()))
            forms[node] = Form(_degree(node, [arg.degree for arg in args], switches, is_gaussian), mixes)
        return _joined(forms[output] for output in self.outputs)

    @cached_property
    def signature(self) -> int:
        """Equal for the same operations with the same constants, whatever the shapes of the arrays."""
        marks = {node: hash((kind, rank)) for rank, (kind, node) in enumerate(self.inputs)}
        for node in (node for node in self.nodes if node not in marks):
            if node.op == "constant":
                values = np.ravel(node.detail)
                marks[node] = hash((values[:1] if (values == values[0]).all() else values).tobytes())
            elif node.op in ("view", "positive") and len(node.args) == 1:
                marks[node] = marks[node.args[0]]
            else:
                marks[node] = hash((node.op, *(marks[arg] for arg in node.args)))
        return hash(tuple(marks[output] for output in self.outputs))


def graph_of(function: Callable[[Array], Array]) -> StepGraph | None:
    """Of a target's function in one dimension. None if it cannot be traced."""
    try:
        x, result = trace_function(function, 1, (1,))
    except Untraceable:
        return None
    return StepGraph([result], [("x", x)])
