"""Quadrature over one uniform of a step, on panels between the values at which the step branches."""

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.laws.facts.branches import Branches
from samplerbench.laws.facts.enclosure import COMPARISONS, ROUNDINGS, Interval, may_switch
from samplerbench.laws.facts.step_graph import StepGraph, point
from samplerbench.laws.grid.quadrature import Rule, uniform_rule
from samplerbench.laws.step import UNIFORM_ENDS, ProbedStep
from samplerbench.tracing.graph import Node

_MOST_VALUES = 10**5  # of an integer


def _integer_count(graph: StepGraph, uniform: Node) -> int | None:
    """n, if all that is read of this uniform u is floor(n·u)."""
    readers = [node for node in graph.nodes if uniform in node.args]
    if not readers:
        return 1
    factor = next((arg for arg in readers[0].args if arg.is_number), None)
    if len(readers) > 1 or readers[0].op != "multiply" or factor is None or not factor.detail.is_integer():
        return None
    is_floored = all(node.op == "floor" for node in graph.nodes if readers[0] in node.args)
    return int(factor.detail) if is_floored and 0 < factor.detail <= _MOST_VALUES else None


class UniformRules:
    def __init__(self, step: ProbedStep, graph: StepGraph) -> None:
        uniforms = [node for kind, node in graph.inputs if kind == "uniform"]
        counts = {node: _integer_count(graph, node) for node in uniforms}
        self._counts = [counts[node] for node in uniforms for _ in range(node.size)]
        self.are_exact = None not in self._counts
        self._edges = np.array([0.0, 1.0])
        continuous = [("uniform" if counts[node] is None else "integer", node) for node in uniforms]
        others = [pair for pair in graph.inputs if pair[0] != "uniform"]
        marked = StepGraph(graph.outputs, [*others, *continuous])
        switches = [
            node for node in marked.switches if marked.sources[node] in ({"uniform"}, {"uniform", "integer"})
        ]
        jumps = [node for node in switches if node.op in COMPARISONS | ROUNDINGS | {"fmod", "copysign"}]
        if switches and step.uniforms == 1:
            whole = Interval(*np.reshape(UNIFORM_ENDS, (2, 1, 1)))
            branches = Branches(
                graph, lambda ends: {"uniform": ends, "index": point(step.held or 0)}, slice(None), [1.0]
            )
            # Where cancellation hides a kink, rules of different sizes disagree instead.
            found = (branches.breaks_of(some, whole, 0) for some in (switches, jumps))
            if (breaks := next((each for each in found if each is not None), None)) is None:
                raise Unsupported("its step branches too often as its uniform varies")
            inner = breaks.mean(axis=1)
            self._edges = np.union1d(self._edges, inner[(inner > 1e-14) & (inner < 1 - 1e-14)])
        elif jumps and any(may_switch(node, graph.enclose(step.wide_box())).any() for node in jumps):
            raise Unsupported("its step branches on one of several uniforms")

    def rule(self, column: int, nodes: int) -> Rule:
        if (count := self._counts[column]) is not None:
            return (np.arange(count) + 0.5) / count, np.full(count, 1 / count)
        # u = sin²(πs/2) makes √u and √(1 − u) smooth in s.
        s, weights = uniform_rule(nodes)
        widths: Array = np.diff(self._edges)[:, None]
        weights = (widths * weights * np.sin(np.pi * s)).ravel()
        return (self._edges[:-1, None] + widths * np.sin(np.pi * s / 2) ** 2).ravel(), weights / weights.sum()
