"""Interval arithmetic on a trace: bounds on each value while the inputs range over a box.

Arrays are (box, element), and either axis may have length 1. A box whose ends are equal is a point.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import scipy.special

from samplerbench.core.arrays import Array, Indices, Mask
from samplerbench.tracing.graph import REDUCTIONS, Node

COMPARISONS = frozenset({"less", "less_equal", "greater", "greater_equal", "equal", "not_equal"})
ROUNDINGS = frozenset({"floor", "ceil", "trunc", "rint"})
# In each argument.
RISING = ROUNDINGS | {
    *("positive", "add", "minimum", "maximum", "exp", "expm1", "log", "log1p", "cbrt", "sinh", "tanh", "erf"),
    *("arcsin", "arctan", "arcsinh", "arccosh", "arctanh"),
}
FALLING = frozenset({"negative", "erfc", "arccos"})


class Interval(NamedTuple):
    low: Array
    high: Array

    def map(self, function: Callable[[Array], Any]) -> "Interval":
        """By a function that does not fall."""
        return Interval(function(self.low), function(self.high))

    @property
    def is_point(self) -> Mask:
        equal: Mask = self.low == self.high
        return equal

    @property
    def is_finite(self) -> Mask:
        finite: Mask = np.isfinite(self.low) & np.isfinite(self.high)
        return finite


def _function(op: str) -> Any:
    return getattr(np, op, None) or getattr(scipy.special, op)


def _hull(*values: Array) -> Interval:
    """NaN, as from 0·inf at a corner, is passed over."""
    return Interval(reduce(np.fmin, values), reduce(np.fmax, values))


def _corners(function: Any, a: Interval, b: Interval) -> Interval:
    return _hull(*(function(first, second) for first in a for second in b))


def _only_if(valid: Mask, bounds: Interval) -> Interval:
    return Interval(np.where(valid, bounds.low, -np.inf), np.where(valid, bounds.high, np.inf))


def _absolute(a: Interval) -> Interval:
    return Interval(np.maximum(np.maximum(a.low, -a.high), 0), np.maximum(a.high, -a.low))


def truth(a: Interval) -> Interval:
    return _absolute(a).map(lambda size: (size != 0) * 1.0)


def _not(a: Interval) -> Interval:
    return Interval(1 - a.high, 1 - a.low)


def _equal(a: Interval, b: Interval) -> Interval:
    return Interval(
        1.0 * (a.is_point & b.is_point & (a.low == b.low)), 1.0 * (a.low <= b.high) * (b.low <= a.high)
    )


def _where(condition: Interval, a: Interval, b: Interval) -> Interval:
    surely, maybe = truth(condition)
    return _hull(*(np.where(chosen, p, q) for chosen in (surely, maybe) for p, q in zip(a, b, strict=True)))


def _wave(function: Any, a: Interval) -> Interval:
    centre, radius = function((a.low + a.high) / 2), (a.high - a.low) / 2
    return Interval(np.fmax(centre - radius, -1), np.fmin(centre + radius, 1))


def _divide(a: Interval, b: Interval) -> Interval:
    return _only_if((b.low >= 0) | (b.high < 0), _corners(np.divide, a, b.map(lambda end: end + 0.0)))


def _fmod(a: Interval, b: Interval) -> Interval:
    whole, most = _divide(a, b).map(np.trunc), _absolute(b).high
    taken = _corners(np.multiply, whole, b)
    return Interval(
        np.where(whole.is_point, a.low - taken.high, -most),
        np.where(whole.is_point, a.high - taken.low, most),
    )


_RULES: dict[str, Callable[..., Interval]] = {
    "subtract": lambda a, b: Interval(a.low - b.high, a.high - b.low),
    "multiply": lambda a, b: _corners(np.multiply, a, b),
    "divide": _divide,
    "power": lambda a, b: _only_if((a.low >= 0) | (b.is_point & (a.high < 0)), _corners(np.power, a, b)),
    "sqrt": lambda a: Interval(np.sqrt(np.maximum(a.low, 0)), np.sqrt(a.high)),
    "absolute": _absolute,
    "cosh": lambda a: _absolute(a).map(np.cosh),
    "hypot": lambda a, b: Interval(*map(np.hypot, _absolute(a), _absolute(b))),
    "copysign": lambda a, b: _corners(np.copysign, _absolute(a), b),
    "sin": lambda a: _wave(np.sin, a),
    "cos": lambda a: _wave(np.cos, a),
    "tan": lambda a: _divide(_wave(np.sin, a), _wave(np.cos, a)),
    "fmod": _fmod,
    "less": lambda a, b: Interval(1.0 * (a.high < b.low), 1.0 * (a.low < b.high)),
    "less_equal": lambda a, b: Interval(1.0 * (a.high <= b.low), 1.0 * (a.low <= b.high)),
    "greater": lambda a, b: _RULES["less"](b, a),
    "greater_equal": lambda a, b: _RULES["less_equal"](b, a),
    "equal": _equal,
    "not_equal": lambda a, b: _not(_equal(a, b)),
    "logical_not": lambda a: _not(truth(a)),
    "logical_and": lambda a, b: Interval(*map(np.minimum, truth(a), truth(b))),
    "logical_or": lambda a, b: Interval(*map(np.maximum, truth(a), truth(b))),
    "logical_xor": lambda a, b: _not(_equal(truth(a), truth(b))),
    "where": _where,
}


def _elementwise(node: Node, args: list[Interval]) -> Interval:
    op = node.op
    if len(args) == 2 and node.args[0] is node.args[1]:
        if op == "multiply":
            return _absolute(args[0]).map(np.square)
        if op in ("equal", "not_equal"):  # a test for NaN
            same = Interval(args[0].is_finite.astype(np.float64), np.ones((1, 1)))
            return same if op == "equal" else _not(same)
    if op in _RULES:
        return _RULES[op](*args)
    lows, highs = zip(*args, strict=True)
    if op in RISING or op in FALLING:
        ends = _function(op)(*lows), _function(op)(*highs)
        return Interval(*ends[:: 1 if op in RISING else -1])
    return Interval(np.full((1, 1), -np.inf), np.full((1, 1), np.inf))


def _whole(values: Array, node: Node) -> Array:
    return np.broadcast_to(values, (len(values), node.size))


def _positions(node: Node, shape: tuple[int, ...]) -> Indices:
    steps = (np.arange(length) * stride for length, stride in zip(shape, node.detail.strides, strict=True))
    return np.reshape(sum(np.ix_(*steps), node.detail.offset), (1, -1))


def _view(node: Node, source: Interval, shift: Interval | None = None) -> Interval:
    source, at = source.map(lambda end: _whole(end, node.args[0])), _positions(node, node.shape)
    if shift is None:
        return source.map(lambda end: end[:, at[0]])
    at = np.clip(at + np.nan_to_num(shift.low).astype(int), 0, node.args[0].size - 1)
    low, high = source.map(lambda end: np.take_along_axis(end, at, axis=1))
    return Interval(
        np.where(shift.is_point, low, source.low.min(axis=1, keepdims=True)),
        np.where(shift.is_point, high, source.high.max(axis=1, keepdims=True)),
    )


def _update(node: Node, source: Interval, value: Interval, shift: Interval | None = None) -> Interval:
    at = _positions(node, node.args[1].shape)[0] + (0 if shift is None else int(shift.low.item(0)))
    ends = np.empty((2, max(map(len, (*source, *value))), node.size))
    for end, old, new in zip(ends, source, value, strict=True):
        end[:] = old
        end[:, at] = new
    return Interval(*ends)


def _reduced(node: Node, source: Interval) -> Interval:
    def along(values: Array) -> Array:
        whole = _whole(values, node.args[0]).reshape(len(values), *node.args[0].shape)
        reduced: Array = _function(node.op)(whole, axis=tuple(axis + 1 for axis in node.detail))
        return reduced.reshape(len(values), -1)

    if node.op != "prod":
        return source.map(along)
    most, rising = (
        along(_absolute(source).high),
        along((source.is_point | (source.low >= 0)).astype(np.float64)) > 0,
    )
    low, high = _hull(*source.map(along))
    return Interval(np.where(rising, low, -most), np.where(rising, high, most))


def _called(node: Node, args: list[Interval]) -> Interval:
    """A target's function is taken to lie between its values at the ends and the middle of the box."""
    function, shapes = node.detail.function, node.detail.shapes
    boxes = max(len(end) for arg in args for end in arg)
    points = [
        np.concatenate(
            [np.broadcast_to(end, (boxes, arg.size)) for end in (low, high, low + (high - low) / 2)]
        )
        for (low, high), arg in zip(args[1:], node.args[1:], strict=True)
    ]
    known = np.isfinite(np.hstack(points)).all(axis=1, keepdims=True)
    given = (np.where(known, p, 0).reshape(-1, *shape) for p, shape in zip(points, shapes, strict=True))
    values = function(*given).reshape(3, boxes, -1)
    return _only_if(known.reshape(3, boxes, 1).all(axis=0), _hull(*values))


def enclose(nodes: Sequence[Node], given: Mapping[Node, Interval]) -> dict[Node, Interval]:
    """`nodes` are in the order of the code, and hold no loop. `given` holds at least the variables."""
    values = dict(given)
    for node in (node for node in nodes if node not in given):
        args = [values[arg] for arg in node.args]
        if node.op in ("constant", "empty"):
            value = Interval(*[np.reshape(0.0 if node.op == "empty" else node.detail, (1, -1))] * 2)
        elif node.op in ("view", "update"):
            value = (_view if node.op == "view" else _update)(node, *args)
        elif node.op == "call":
            value = _called(node, args)
        else:
            value = _reduced(node, *args) if node.op in REDUCTIONS else _elementwise(node, args)
        # NaN becomes "anything".
        values[node] = Interval(np.fmax(value.low, -np.inf), np.fmin(value.high, np.inf))
    return values


def may_switch(node: Node, values: Mapping[Node, Interval]) -> Mask:
    """For each box, whether the operation may have a kink, a jump or a pole in it."""
    args = [values[arg] for arg in node.args]
    if node.op in COMPARISONS or node.op in ROUNDINGS:
        found = ~values[node].is_point
    elif node.op in ("absolute", "sqrt", "cbrt", "power", "hypot", "divide", "copysign"):
        low, high = args[node.op in ("divide", "copysign")]
        found = (low <= 0) & (high >= 0) & (low < high)
    elif node.op in ("minimum", "maximum"):
        found = (args[0].high > args[1].low) & (args[1].high > args[0].low)
    elif node.op in ("min", "max"):
        low, high = args[0] if node.op == "max" else (-args[0].high, -args[0].low)
        found = (high > low.max(axis=1, keepdims=True)).sum(axis=1, keepdims=True) > 1
    elif node.op == "fmod":
        found = ~_divide(*args).map(np.trunc).is_point
    else:
        found = ~values[node].is_finite
    return np.asarray(found.any(axis=1))


_SMOOTH = (RISING | FALLING | {"subtract", "multiply", "sin", "cos", "cosh", "where", "sum", "prod"}) - {
    *ROUNDINGS,
    *("minimum", "maximum", "cbrt"),
}


def is_switch(node: Node) -> bool:
    """Whether the operation is one that can have a kink, a jump or a pole as a chain's numbers vary."""
    if node.op == "divide":
        return node.args[1].varies
    if node.kind == "b":
        return node.varies and node.op in COMPARISONS
    return node.varies and (node.is_elementwise or node.op in REDUCTIONS) and node.op not in _SMOOTH
