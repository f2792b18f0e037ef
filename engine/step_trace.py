"""Traces a step into a program: the step itself, its counts, and what it hands the next one."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Literal, cast

import numpy as np

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.state import State
from samplerbench.engine.divergences import take_divergent
from samplerbench.engine.ensemble import REMEMBERED, Usage
from samplerbench.engine.stand_ins import TargetFunctions, TracedNoise, TracedTarget
from samplerbench.runtime.kernel import Program
from samplerbench.tracing.graph import Graph, Node, ancestors
from samplerbench.tracing.purity import Reach
from samplerbench.tracing.recording import as_rows, recording, variable
from samplerbench.tracing.tracer import DTYPES, Tracer, broadcast

# An array of the state: ("x", ""), ("memory", "momentum"), or ("known", "gradient") for ∇V(x).
Slot = tuple[str, str]
X, V, LOG_WEIGHTS = ("x", ""), ("v", ""), ("log_weights", "")
# What a run counts: evaluations, accepted moves, and what the next evaluation at x will cost.
COST, MOVES, PRICE = ("count", "cost"), ("count", "moves"), ("count", "price")
DIVERGENCES = "count", "divergences"
RECENT = [("recent", str(k)) for k in range(REMEMBERED)]  # points, where they are compared by value
HANDED_ON = ("potential", "gradient")  # the functions whose values at x a step may hand the next
# As `Graph.decide`. It also gets the step's variables so far, each with its kind, such as "x" or "normal".
Decide = Callable[[Node, bool, list[tuple[str, Node]]], bool]


@dataclass(frozen=True)
class StepTrace:
    program: Program
    variables: dict[Slot, Node]
    requests: list[tuple[str, Node]]  # for noise, in order: "normal" or "uniform", and the numbers
    usage: Usage
    most_cost: float  # of a step, for a chain
    prepaid: bool  # each step finds V or ∇V at its end for the next, so a run begins by paying for its start

    @property
    def known(self) -> tuple[str, ...]:
        """The functions whose values at x each step hands the next."""
        return tuple(name for field, name in self.variables if field == "known")

    def result(self, slot: Slot) -> Node:
        loop = self.program.loop
        return loop.results[loop.variables.index(self.variables[slot])]


def reach_of(algorithm: Algorithm) -> Reach:
    return Reach((algorithm.init, algorithm.update), (*algorithm.parameters, *algorithm.unwrapped.parameters))


def slots_of(state: State) -> dict[Slot, Any]:
    slots: dict[Slot, Any] = {}
    for field in fields(state):
        if isinstance(value := getattr(state, field.name), dict):
            slots |= {(field.name, key): entry for key, entry in value.items()}
        elif value is not None:
            slots[field.name, ""] = value
    return slots


def _is_of_chains(value: object, chains: int) -> bool:
    return isinstance(value, np.ndarray) and value.shape[:1] == (chains,) and value.dtype in DTYPES.values()


def _stand_in(graph: Graph, state: State) -> tuple[State, dict[Slot, Tracer]]:
    """A state of tracers, and its inputs. What has no row for each chain must not change."""
    inputs, traced = {}, State(state.x)
    for (field, key), value in slots_of(state).items():
        if _is_of_chains(value, graph.chains):
            inputs[field, key] = variable(graph, value.shape[1:], value.dtype.kind)
            value = Tracer.of(graph, inputs[field, key].node, value.shape[1:])
            value.writeable = field not in ("x", "v")
        elif isinstance(value, np.ndarray):
            value = np.broadcast_to(value, value.shape)  # which is read-only
        elif not isinstance(value, float | int | str | np.generic):
            graph.refuse(f"it keeps a {type(value).__name__} in state.{field}")
        if field in ("cache", "memory"):
            getattr(traced, field)[key] = value
        else:
            setattr(traced, field, value)
    return traced, inputs


def _name_of(slot: Slot) -> str:
    return f"state.{slot[0]}[{slot[1]!r}]" if slot[1] else f"state.{slot[0]}"


def _new_values(graph: Graph, before: dict[Slot, Any], after: dict[Slot, Any]) -> dict[Slot, Tracer]:
    values = {}
    for slot in before | after:
        old, new, name = before.get(slot), after.get(slot), _name_of(slot)
        if isinstance(old, Tracer) and new is not None:
            if slot in (X, V) and not (isinstance(new, Tracer) and new.kind == "f"):
                new = as_rows(graph, new, old.own_shape)
            if np.shape(new) != old.shape or new.dtype != old.dtype:
                graph.refuse(f"it changes the shape or the type of {name}")
            values[slot] = broadcast(graph, new, old.shape, 0)
        elif new is not old:
            graph.refuse(f"it sets {name}, which `init` did not make an array with a row for each chain")
    return values


def _require_own_memory(graph: Graph, state: State, written: set[Slot], results: dict[Slot, Tracer]) -> None:
    """A kernel gives each array of the state its own memory, so a write to one would not reach its alias."""
    first = slots_of(state)
    for slot, other in itertools.product(written, results.keys() & first.keys()):
        if slot != other and (
            results[slot].memory is results[other].memory or np.may_share_memory(first[slot], first[other])
        ):
            graph.refuse(f"it writes to {_name_of(slot)}, which is also {_name_of(other)}; copy one of them")


def trace_step(
    algorithm: Algorithm,
    functions: TargetFunctions,
    state: State,
    noise: Literal["seeded", "scripted"] = "seeded",
    known: tuple[str, ...] = HANDED_ON,
    decide: Decide | None = None,
    by_value: bool = False,
) -> StepTrace:
    """Raises `Untraceable`. A scripted step begins with `init`, and takes its noise as variables.

    `known` are the functions whose values at x each step is to hand the next. Those that it does not have
    at its end, or does not need at its start, are dropped. With `by_value`, the kernel compares points to
    see which were paid for. That is slower than reading it from the trace, and finds more.
    """
    graph, scripted, reach = Graph(len(state.x)), noise == "scripted", reach_of(algorithm)
    with recording(graph, reach):
        source = TracedNoise(graph, scripted)
        target = TracedTarget(functions, graph, source, reach)
        traced, inputs = _stand_in(graph, state)
        x, index = inputs[X], Tracer.of(graph, graph.new("variable", (), (), "i", varies=False), (), None)
        inputs |= {slot: variable(graph, ()) for slot in (COST, MOVES, PRICE, DIVERGENCES)}
        target.prices[x.node] = inputs[PRICE]
        if by_value:
            inputs |= {slot: variable(graph, x.own_shape) for slot in RECENT}
            target.recent = [inputs[slot] for slot in RECENT]
        for name in () if scripted else known:
            inputs["known", name] = variable(graph, functions.shape_of(name))
            graph.known[name, x.node] = inputs["known", name].node
        if decide is not None:
            given = [*((slot[0], value.node) for slot, value in inputs.items()), ("index", index.node)]
            graph.decide = lambda condition, of_any: decide(condition, of_any, [*given, *source.requests])
        if scripted:
            algorithm.init(traced, target)
        before, graph.cost = slots_of(traced), inputs[COST].node
        has_memory = bool(traced.memory) or traced.log_weights is not None
        members = {*vars(target), *vars(source), "last_log_ratio"}

        algorithm.update(traced, target, source, cast(int, index))

        if added := {*vars(target), *vars(source)} - members:
            graph.refuse(f"it sets .{min(added)} of its target or noise, which outlives the call", "state")
        acceptance, traced.acceptance, traced.energy_error = traced.acceptance, None, None
        divergent = take_divergent(traced, target, source)
        after = slots_of(traced)
        results = _new_values(
            graph, *({s: v for s, v in d.items() if s in inputs or not scripted} for d in (before, after))
        )
        if not scripted:
            written = {slot for slot in results if before[slot].node is not inputs[slot].node}
            _require_own_memory(graph, state, written, results)
        results |= zip(RECENT, target.recent, strict=False)
        end = results[X].node
        moved = (results[X] != x).any(axis=1)
        prepaid = target.is_paid(x.node) and target.is_paid(end)
        results[COST] = Tracer.of(graph, graph.cost, ())
        results[MOVES] = inputs[MOVES] + (moved if acceptance is None else acceptance)
        if divergent is not None:  # next to x, so that the two can be recorded together
            results = {X: results[X], DIVERGENCES: inputs[DIVERGENCES] + divergent} | results
        # A chain that stays where it was evaluated does not pay for that point again.
        results[PRICE] = moved.astype(float) if target.is_paid(x.node) and not prepaid else inputs[PRICE]

        nodes = {slot: value.node for slot, value in results.items()}
        draws = [] if scripted else [node for _, node in source.requests]
        needed = set(ancestors(nodes.values()))
        wanted = [name for name in known if not scripted and inputs["known", name].node in needed]
        handed = {name: value for name in wanted if (value := graph.recall(name, end)) is not None}
        nodes |= {("known", name): value for name, value in handed.items()}
    if len(handed) < len(wanted):
        return trace_step(algorithm, functions, state, noise, tuple(handed), by_value=by_value)
    functions.require_no_side_effects(reach, target.reused)

    variables = {slot: inputs[slot].node for slot in nodes}
    script = [node for _, node in source.requests if scripted]
    loop = graph.loop(index.node, [*variables.values(), *script], [*nodes.values(), *script])
    normals, uniforms = (
        sum(n.size for k, n in source.requests if k == kind) for kind in ("normal", "uniform")
    )
    usage = Usage(normals, uniforms, target.reads_potential, memory=has_memory or bool(traced.memory))
    return StepTrace(
        Program(loop, draws, recorded=1 + (DIVERGENCES in variables)),
        variables,
        source.requests,
        usage,
        target.most_cost,
        prepaid,
    )
