"""A loop that stays a loop in a trace. A Python `for` is written out, once for each round."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from samplerbench.tracing.graph import Graph, Node, squeezed
from samplerbench.tracing.tracer import Tracer, broadcast, first_tracer

State = TypeVar("State")


def _leaves(state: Any) -> list[Any]:
    return [leaf for part in state for leaf in _leaves(part)] if isinstance(state, tuple) else [state]


def _rebuilt(model: Any, leaves: Iterator[Any]) -> Any:
    if not isinstance(model, tuple):
        return next(leaves)
    return getattr(model, "_make", tuple)([_rebuilt(part, leaves) for part in model])


def _of_chains(graph: Graph, value: Any, model: Any) -> Tracer:
    if np.shape(value) != np.shape(model) or value.dtype != model.dtype:
        graph.refuse("a round of its loop changes the shape or the type of an array")
    return broadcast(graph, value, np.shape(model), 0)


def repeat(
    rounds: Any,
    body: Callable[[Any, State], State],
    state: State,
    going: Callable[[State], Any] | None = None,
) -> State:
    """A loop for use in a step. It is compiled as a loop, while a Python `for` is written out in full.

    Parameters
    ----------
    rounds
        The most rounds, the same for all chains. It may depend on `index`, or be a truth value.
    body
        `body(k, state)` returns the state after round k. It may not draw noise.
    state
        An array with a row for each chain, or a tuple of states.
    going
        `going(state)` gives a truth value for each chain, and the loop ends once all are false. Until then
        `body` gets all chains, and must leave alone what is later read of one that has stopped. Such a chain
        pays for no evaluations.

    Returns
    -------
    ndarray or tuple
        The last state.

    Examples
    --------
    >>> def halve(k, x):
    ...     return np.where(x > 1, x / 2, x)
    >>> print(sb.repeat(100, halve, np.array([3.0, 8.0]), going=lambda x: x > 1))
    [0.75 1.  ]
    """
    tracer = first_tracer([rounds, *_leaves(state)])
    if tracer is None or (tracer.graph.decide is not None and tracer is not rounds):
        for k in range(int(rounds)):
            if going is not None and not going(state).any():
                break
            state = body(k, state)
        return state

    graph = tracer.graph
    count = broadcast(graph, rounds, (), None).node
    count = graph.apply("positive", (count,), (), count.kind) if count.op == "view" else count
    if count.varies:
        graph.refuse("the length of its loop differs from chain to chain")

    def carried(state: State) -> list[Any]:
        """The state, the chains that go on, and their cost."""
        active = Tracer.of(graph, outer_active, ())
        active = active if going is None else active & going(state)
        return [*_leaves(state), active, Tracer.of(graph, graph.cost, ())]

    outer_active = graph.active
    before = [_of_chains(graph, value, value) for value in carried(state)]
    first = [graph.stored(value.node, squeezed(value.own_shape)) for value in before]

    def rebuilt(nodes: list[Node]) -> State:
        arrays = (Tracer.of(graph, node, value.own_shape) for node, value in zip(nodes, before, strict=True))
        return _rebuilt(state, arrays)  # type: ignore[no-any-return]

    with graph.loop_body():
        counter = graph.new("variable", (), (), "i", varies=False)
        counter.magnitude = 1 if count.kind == "b" else broadcast(graph, rounds, (), None).node.magnitude
        variables = [graph.new("variable", (), node.shape, node.kind) for node in first]
        graph.active, graph.cost = variables[-2:]
        after = carried(body(Tracer.of(graph, counter, (), None), rebuilt(variables)))
        results = [_of_chains(graph, *pair).node for pair in zip(after, before, strict=True)]
        if going is None:
            results[-2] = variables[-2]
        loop = graph.loop(counter, variables, results, None if going is None else len(variables) - 2)
    node = graph.new("repeat", (count, *first), (), "f", loop)
    last = [
        start if result is variable else graph.new("result", (node,), start.shape, start.kind, k)
        for k, (start, variable, result) in enumerate(zip(first, variables, loop.results, strict=True))
    ]
    graph.cost = last[-1]
    return rebuilt(last)
