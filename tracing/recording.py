"""Calls a function on tracers, and turns whatever stops it into a reason and a line of its code."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

import samplerbench.tracing.functions  # noqa: F401 (which registers NumPy's functions)
from samplerbench.tracing.graph import Graph, Kind, Node, Shape, Untraceable, squeezed, unlikely_length
from samplerbench.tracing.purity import Reach, place
from samplerbench.tracing.tracer import Tracer, broadcast

_NOT_THE_CULPRIT = (
    "numpy",
    "scipy",
    "contextlib",
    "samplerbench.tracing",
    "samplerbench.core",
    "samplerbench.engine",
)


def _place_of(error: BaseException) -> str:
    """The innermost line that is neither a library's nor the engine's."""
    lines = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_globals.get("__name__", "").startswith(_NOT_THE_CULPRIT)
    ]
    return place(str(Path(lines[-1][0])), lines[-1][1]) if lines else ""


@contextmanager
def recording(graph: Graph, reach: Reach) -> Iterator[None]:
    """Code in this block is traced. An error is only a refusal here: NumPy raises it again if it is real."""
    try:
        with reach.unchanged(), np.errstate(all="ignore"):
            yield
    except Untraceable as refusal:
        refusal.place = refusal.place or _place_of(refusal)
        raise
    except Exception as error:
        swallowed = graph.refusal or Untraceable(f"tracing it raised {type(error).__name__}: {error}")
        raise Untraceable(swallowed.reason, swallowed.cause, _place_of(error)) from None
    if graph.refusal is not None:
        raise Untraceable(graph.refusal.reason, graph.refusal.cause, _place_of(graph.refusal))


def variable(graph: Graph, shape: Shape, kind: Kind = "f") -> Tracer:
    """An input, which has this shape for each chain."""
    return Tracer.of(graph, graph.new("variable", (), squeezed(shape), kind), shape)


def as_rows(graph: Graph, value: Any, shape: Shape) -> Tracer:
    """What a function returned, which must have this shape for each chain, as floats."""
    if np.shape(value) != (graph.chains, *shape):
        raise ValueError(f"the result has shape {np.shape(value)}, not {(graph.chains, *shape)}")
    return broadcast(graph, value, np.shape(value), 0).astype(float)  # type: ignore[no-any-return]


def each_point(function: Callable[[Any], Any], x: Tracer, shape: Shape) -> Tracer:
    """Apply a function of one point, whose result has this shape, to each row of x."""
    value = function(Tracer.of(x.graph, x.node, x.own_shape, None))
    if np.shape(value) != shape and not np.size(value) == 1 == x.shape[1]:
        raise ValueError(f"the result has shape {np.shape(value)}, not {shape}")
    return Tracer.of(x.graph, broadcast(x.graph, value, np.shape(value), None).astype(float).node, shape)


def once_at(name: object, point: Any, value: Callable[[], Any]) -> Any:
    """`value()`, which is the function `name` at this point, of the same shape.

    At a choice between two points where it is known, it is the same choice between its values there. So
    what is known of those values, such as the target's gradient, carries over.
    """
    if not isinstance(point, Tracer):
        return value()
    graph = point.graph
    if (node := graph.recall(name, point.node)) is None:
        node = graph.known[name, point.node] = value().node
    return Tracer.of(graph, node, point.own_shape)


def trace_function(function: Callable[[Any], Any], dim: int, shape: Shape) -> tuple[Node, Node]:
    """The point, and the value there, of a function of rows of points. Raises `Untraceable`."""
    graph = Graph(chains=unlikely_length(dim))
    with recording(graph, Reach((function,))):
        x = variable(graph, (dim,))
        return x.node, as_rows(graph, function(np.copy(x)), shape).node
