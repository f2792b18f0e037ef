"""Traces a step for the laws. Unlike a kernel, they can follow a Python `if` whose outcome is certain."""

import sys
import traceback
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.errors import Unsupported
from samplerbench.core.target import Target
from samplerbench.engine.stand_ins import TargetFunctions
from samplerbench.engine.step_trace import V, X, reach_of
from samplerbench.engine.transition import scripted_trace
from samplerbench.laws.facts.enclosure import Interval, truth
from samplerbench.laws.facts.step_graph import Box, StepGraph, point
from samplerbench.tracing.graph import Node, Untraceable, unlikely_length
from samplerbench.tracing.purity import place

_MOST_CONDITIONS = 64  # on the chains' values, in one step
_COMMON = 0.02  # probes try both arms of an `if` that each get this share of them
_PROBED_NUMBERS = 2**16  # in the largest array of a condition
_MOST_NUMBERS = 2**22  # in the positions of a trace's chains, since the step may fill a plain array of them


class TracedStep(NamedTuple):
    graph: StepGraph | None  # None if the step cannot be traced
    follows_index: bool = False  # a Python `if` does, so that the graph is that of one index


def _users_line() -> str:
    for frame, line in traceback.walk_stack(sys._getframe()):
        if not frame.f_globals.get("__name__", "").startswith(("numpy", "samplerbench")):
            return place(frame.f_code.co_filename, line)
        if frame.f_code.co_name == "update":
            break
    raise Untraceable("it ends a loop by the values of the chains", "branch")


def _sample(box: Box, graph: StepGraph) -> Box:
    """Points in the box, most of them near its middle."""
    rng, rows = np.random.default_rng(5), max(4, _PROBED_NUMBERS // 256 // max(n.size for n in graph.nodes))
    points = {}
    for kind, (low, high) in box.items():
        shape = rows, max(1, sum(node.size for own, node in graph.inputs if own == kind))
        shares = rng.random(shape) if kind == "uniform" else 0.5 + rng.standard_normal(shape) / 20
        points[kind] = point(low + (high - low) * shares)
    return points


class _Conditions:
    """Answers each Python `if` of a step as it is traced."""

    def __init__(self, box: Callable[[], Box], index: int) -> None:
        self._box, self._index = box, {"index": point(index)}
        self._answers: dict[str, set[bool]] = {}  # for each line
        self._open: list[str] = []  # lines whose outcome is not certain
        self._count, self.follows_index = 0, False

    def __call__(self, condition: Node, of_any: bool, inputs: Sequence[tuple[str, Node]]) -> bool:
        """Whether it is true of any number of any chain, or of all."""
        graph = StepGraph([condition], inputs)
        self.follows_index |= graph.reads("index")
        box = {**self._box(), **self._index} if condition.varies else self._index
        bounds = truth(graph.enclose(box)[condition])
        surely, maybe = (bool(end.any() if of_any else end.all()) for end in bounds)
        if not condition.varies:
            return surely
        line, self._count = _users_line(), self._count + 1
        answers = self._answers.setdefault(line, set())
        share = float(surely) if surely == maybe else self._share(graph, box)
        if _COMMON < share < 1 - _COMMON or self._count > _MOST_CONDITIONS:
            answers |= {False, True}
            raise Untraceable("it branches in Python on the values of the chains", "branch")
        answers.add(share > 0.5)
        if surely != maybe:
            self._open.append(line)
        return share > 0.5

    @staticmethod
    def _share(graph: StepGraph, box: Box) -> float:
        values: Interval = truth(graph.enclose(_sample(box, graph))[graph.outputs[0]])
        return float(values.high.mean())

    @property
    def are_certain(self) -> bool:
        """Raises `Unsupported` for an `if` that probes would not open. They do run a loop to its end."""
        for line in self._open:
            if len(self._answers[line]) == 1:
                raise Unsupported(
                    "a Python `if` opens a rare branch for all chains at once; "
                    f"np.where would open it for each chain alone ({line})"
                )
        return not self._open


def _read(algorithm: Algorithm, target: Target, chains: int, conditions: _Conditions) -> StepGraph | None:
    try:
        trace = scripted_trace(algorithm, TargetFunctions(target, inline=False), chains, conditions)
    except Untraceable as refusal:
        if refusal.cause == "other chains":
            raise Unsupported(f"the step of one chain depends on the other chains: {refusal}") from None
        if refusal.cause == "own randomness":
            raise Unsupported(str(refusal)) from None
        trace = None
    if not conditions.are_certain or trace is None:
        return None
    slots = [slot for slot in (X, V) if slot in trace.variables]
    inputs = [*((slot[0], trace.variables[slot]) for slot in slots), ("index", trace.program.loop.counter)]
    graph = StepGraph([trace.result(slot) for slot in slots], [*inputs, *trace.requests])
    return None if any(node.op == "repeat" for node in graph.nodes) else graph


def _telling_counts(algorithm: Algorithm, dim: int) -> set[int]:
    """Numbers of chains: few, many, and those that the user's code names."""
    if not (codes := reach_of(algorithm).users_code):
        return set()
    named = [*(value for code in codes for value in code.co_consts), *algorithm.parameters.values()]
    counts = {count + more for count in named if type(count) is int for more in (0, 1)}
    most = _MOST_NUMBERS // dim
    return {count for count in counts | {3, most} if 2 < count <= most} - {dim}


def read_step(algorithm: Algorithm, target: Target, box: Callable[[], Box], index: int) -> TracedStep:
    """Raises `Unsupported` where the trace shows that one chain has no law of its own.

    `box()` holds the inputs for which the outcome of an `if` must be certain.
    """
    usual = unlikely_length(target.dim)
    graph = _read(algorithm, target, usual, conditions := _Conditions(box, index))
    for count in sorted(_telling_counts(algorithm, target.dim)) if graph is not None else ():
        other = _read(algorithm, target, count, _Conditions(box, index))
        # With few chains, another axis of that length can be taken for theirs, which ends the trace.
        if count > usual if other is None else graph is not None and other.signature != graph.signature:
            raise Unsupported(
                f"its step depends on the number of chains: it differs for {usual} and {count:,}"
            )
    return TracedStep(graph, conditions.follows_index)
