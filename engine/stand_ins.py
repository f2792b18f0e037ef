"""The `target` and the `noise` that a step gets while it is traced."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from samplerbench.core.arrays import Array, Indices
from samplerbench.core.noise import Noise, Size
from samplerbench.core.target import Target
from samplerbench.core.target_view import TargetView
from samplerbench.tracing.graph import Call, Graph, Node, Shape, Untraceable, squeezed, unlikely_length
from samplerbench.tracing.purity import Reach
from samplerbench.tracing.recording import as_rows, recording, variable
from samplerbench.tracing.tracer import Tracer

_PAID = "paid for"
_SOME_BATCH = 7
_MOST_INLINED = 3000  # operations of a target, which are written out again for each evaluation in a step


class TracedNoise(Noise):
    """With `scripted`, each request is an input of the trace."""

    def __init__(self, graph: Graph, scripted: bool) -> None:
        self._graph, self._scripted = graph, scripted
        self.requests: list[tuple[str, Node]] = []
        self.ranges: dict[Node, range] = {}  # of the integers that were drawn

    def draw(self, kind: str, shape: Shape) -> Any:
        graph = self._graph
        if shape[:1] != (graph.chains,):
            graph.refuse(
                "it draws noise whose first axis is not the chains, so that they share it", "other chains"
            )
        if graph.depth:
            graph.refuse("it draws noise inside `repeat`")
        own = np.broadcast_to(0, shape).shape[1:]  # which refuses what is no shape
        node = graph.new("variable" if self._scripted else kind, (), squeezed(own), "f")
        self.requests.append((kind, node))
        return Tracer.of(graph, node, own)

    def _between(self, low: int, high: int, size: Size) -> Indices:
        integers: Any = super()._between(low, high, size)
        self.ranges[integers.node] = range(low, high)
        integers.node.magnitude = max(abs(low), abs(high))
        return integers  # type: ignore[no-any-return]


class TargetFunctions:
    """Which of a target's functions are traced into a step. The kernel calls Python for the others."""

    def __init__(self, target: Target, inline: bool = True) -> None:
        self.target, self._inline = target, inline
        self.refusals: dict[str, Untraceable | None] = {}  # of those that a step has asked for
        self.reaches: dict[str, Reach] = {}  # of the same

    @property
    def has_users_code(self) -> bool:
        """In a function that is traced."""
        return any(reach.users_code for name, reach in self.reaches.items() if self.is_known_to_trace(name))

    def like_these(self, target: Target) -> "TargetFunctions":
        other = TargetFunctions(target, self._inline)
        other.refusals = dict(self.refusals)
        return other

    def none_traced(self, refusal: Untraceable) -> "TargetFunctions":
        other = TargetFunctions(self.target, inline=False)
        other.refusals = {name: earlier or refusal for name, earlier in self.refusals.items()}
        other.reaches = self.reaches
        return other

    def require_no_side_effects(self, step: Reach, reused: set[str]) -> None:
        """Of the functions that are called in Python. `reused` are those that a kernel would call less often.

        A kernel holds what traced code reads as constants, and takes V and ∇V to depend on x alone.
        """
        traced = {name: reach for name, reach in self.reaches.items() if self.is_known_to_trace(name)}
        for name, reach in self.reaches.items():
            if (why := self.refusals[name]) is None:
                continue
            for reader, read in (traced | {"step": step}).items():
                if reach.may_change(read):
                    raise Untraceable(f"the target's {name} may change what the {reader} reads", "state")
            # A built-in method asks again only because that is free, and means the value that it has.
            if (
                step.users_code
                and name in reused
                and (why.cause == "own randomness" or reach.changed_something)
            ):
                raise Untraceable(f"it asks again for a {name} that may have changed, as {why}", "state")

    def is_known_to_trace(self, name: str) -> bool:
        return self._inline and name in self.refusals and self.refusals[name] is None

    def shape_of(self, name: str) -> Shape:
        return (self.target.dim,) * {"potential": 0, "hessian": 2}.get(name, 1)

    def why_not_traced(self, name: str) -> str | None:
        """For a function by itself, outside any step."""
        graph = Graph(chains=unlikely_length(self.target.dim))
        indices = [variable(graph, (_SOME_BATCH,), "i")] if name == "minibatch_gradient" else []
        traced = self.is_traced(name, graph.chains, [variable(graph, (self.target.dim,)), *indices])
        return None if traced else str(self.refusals[name])

    def is_traced(self, name: str, chains: int, arguments: list[Tracer]) -> bool:
        if self._inline and name not in self.refusals:
            graph, function = Graph(chains), getattr(self.target, name)
            reach = self.reaches[name] = Reach((function,))
            try:
                with recording(graph, reach):
                    values = function(*(variable(graph, a.own_shape, a.kind) for a in arguments))
                    as_rows(graph, values, self.shape_of(name))
                    if graph.size > _MOST_INLINED:
                        graph.refuse(f"it takes more than {_MOST_INLINED:,} operations")
            except Untraceable as refusal:
                self.refusals[name] = refusal
            else:
                self.refusals[name] = None
        return self.is_known_to_trace(name)


class TracedTarget(TargetView):
    """Evaluates each point once, and adds what that costs to the graph's count."""

    def __init__(self, functions: TargetFunctions, graph: Graph, noise: TracedNoise, reach: Reach) -> None:
        """`reach` is that of the step."""
        super().__init__(functions.target)
        self._functions, self._graph, self._noise, self._reach = functions, graph, noise, reach
        # If these are given, a point is free when it equals one of them, as in NumPy. The latest is first.
        self.recent: list[Any] = []
        self.reused: set[str] = set()  # the functions that were asked about a point again
        self.prices: dict[Node, Tracer] = {}  # of points that an earlier step may have paid for
        self.most_cost = 0.0  # of the step, for a chain
        self.reads_potential = False

    def _member_of_target(self, name: str) -> Any:
        value = super()._member_of_target(name)
        self._reach.include(value, name=name)
        if name in ("draw", "of_chains", "untimed") or not self._reach.is_pure or _is_users_function(value):
            self._graph.refuse(f"it uses target.{name}, which is not traced")
        return value

    def _rows(self, value: Any, what: str) -> Tracer:
        if not (isinstance(value, Tracer) and value.ndim == 2 and value.chain_axis == 0):
            self._graph.refuse(f"it calls the target with {what} other than a row for each chain")
        return value

    def _point(self, x: Any) -> Tracer:
        return as_rows(self._graph, self._rows(x, "points"), (self.dim,))

    def _price(self, point: Node, found: dict[Node, Any]) -> Any:
        """What asking about this point costs each chain. `found` has the prices of the choices met so far."""
        if (_PAID, point) in self._graph.known:
            return 0.0
        if point.op != "where" or point.args[0].shape:
            return self.prices.get(point, 1.0)
        if point not in found:
            first, second = (self._price(side, found) for side in point.args[1:])
            same = isinstance(first, float) and isinstance(second, float) and first == second
            found[point] = (
                first if same else np.where(Tracer.of(self._graph, point.args[0], ()), first, second)
            )
        return found[point]

    def is_paid(self, point: Node) -> bool:
        price = self._price(point, {})
        return isinstance(price, float) and not price

    def _price_by_value(self, x: Tracer) -> Any:
        """Also moves x to the front of the recent points."""
        moving: Any = np.copy(x)
        unseen: Any = np.True_
        for k, held in enumerate(self.recent):
            self.recent[k] = np.where(unseen, moving, held)
            moving, unseen = held, unseen & (held != x).any(axis=1, keepdims=True)
        return unseen[:, 0] * 1.0

    def _charge(self, price: Any, most: float) -> None:
        graph = self._graph
        price = np.where(Tracer.of(graph, graph.active, ()), price, 0.0) if graph.depth else price
        graph.cost = (Tracer.of(graph, graph.cost, ()) + price).node
        graph.stage += 1
        self.most_cost += math.inf if graph.depth else most

    def evaluate(self, name: str, *arguments: Any) -> Any:
        graph, x = self._graph, self._point(arguments[0])
        if name == "minibatch_gradient":
            indices = self._rows(arguments[1], "indices")
            self._charge(*[indices.shape[1] / self._target.data_size] * 2)
            drawn = self._noise.ranges.get(indices.memory.node)
            # Other indices go through Python, where the target refuses those that are out of range.
            return self._apply(
                name, [x, indices], drawn is not None and 0 <= drawn.start < drawn.stop <= self.data_size
            )
        if name == "hessian":
            self._charge(*[float(self.dim)] * 2)
            return self._apply(name, [x])
        self.reads_potential |= name == "potential"
        if self.recent and not graph.depth:
            self._charge(self._price_by_value(x), 1.0)
        elif not self.is_paid(x.node):
            self._charge(self._price(x.node, {}), 1.0)
            graph.known[_PAID, x.node] = x.node
        if (value := graph.recall(name, x.node)) is None:
            value = graph.known[name, x.node] = self._apply(name, [x]).node
        else:
            self.reused.add(name)
        return Tracer.of(graph, value, self._functions.shape_of(name))

    def _apply(self, name: str, arguments: list[Tracer], may_inline: bool = True) -> Tracer:
        graph, function, shape = self._graph, getattr(self._target, name), self._functions.shape_of(name)
        if may_inline and self._functions.is_traced(name, graph.chains, arguments):
            return as_rows(graph, function(*map(np.copy, arguments)), shape)
        call = Call(
            name,
            partial(_ask, function, [a.dtype for a in arguments]),
            tuple(a.own_shape for a in arguments),
            _native_density(function),
        )
        nodes = (graph.stored(node, node.shape) for node in (graph.active, *(a.node for a in arguments)))
        return Tracer.of(graph, graph.new("call", tuple(nodes), squeezed(shape), "f", call), shape)

    def remember(self, x: Any, potential: Any, gradient: Any) -> None:
        point, known = self._point(x).node, self._graph.known
        known[_PAID, point], known["potential", point], known["gradient", point] = (
            point,
            potential.node,
            gradient.node,
        )


def _is_users_function(value: object) -> bool:
    return callable(value) and bool(Reach((value,)).users_code)


def _native_density(method: Any) -> Any:
    """That of a PyMC or Stan model, if this is a method of its own target."""
    owner = getattr(method, "__self__", None)
    model = vars(owner).get("compiled_model") if isinstance(owner, Target) else None
    return None if model is None else model.native_density


def _ask(function: Callable[..., Array], dtypes: list[Any], *arguments: Array) -> Array:
    return function(*(a.astype(dtype, copy=False) for a, dtype in zip(arguments, dtypes, strict=True)))
