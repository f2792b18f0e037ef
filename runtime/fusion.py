"""Groups the nodes of a trace into passes. A pass is one nest of loops, with values in registers."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from samplerbench.runtime.elementary import cost_of
from samplerbench.tracing.graph import REDUCTIONS, Loop, Node, Shape, ancestors

# A node that is read, with its pattern of access. None means that element i is read to compute element i.
# Any other two patterns are equal only if they visit the same elements in the same order.
Read = tuple[Node, object]

_LONGEST_PASS = 120  # instructions. A longer one is cut between evaluations, so that its parts repeat
_CHEAP = frozenset({"add", "subtract", "multiply", "negative", "positive"})
_MOST_RECOMPUTED = 4
_ELSEWHERE = "other elements"


@dataclass(eq=False)
class Pass:
    shape: Shape
    summed: tuple[int, ...] = ()  # the axes of its reductions
    nodes: list[Node] = field(default_factory=list)
    stored: list[Node] = field(default_factory=list)  # those that something after it reads
    reads: list[Read] = field(default_factory=list)

    @property
    def cost(self) -> int:
        return sum(cost_of(node.op) if node.is_elementwise else 1 for node in self.nodes)


@dataclass(eq=False)
class Standalone:
    """A node that runs by itself: noise, a call of Python, an empty array or a loop."""

    node: Node
    reads: list[Read]
    body: "Body | None" = None
    results: dict[int, Node] = field(default_factory=dict)  # of a loop, by variable, where they are used


@dataclass(eq=False)
class Body:
    """One round of a loop."""

    loop: Loop
    parts: list[Pass | Standalone]
    outer: list[Node]  # what it reads of the code around it


def access_of(node: Node) -> object:
    """How a node's memory is written, in the terms of `Read`."""
    if node.op == "update":
        return node.detail if len(node.args) == 2 else node
    return None if node.is_elementwise else node


def _domain(node: Node) -> Shape | None:
    """What its pass loops over."""
    if node.op == "update":
        return node.args[1].shape  # that of the value which is written
    if node.op in REDUCTIONS:
        return node.args[0].shape
    return node.shape if node.is_elementwise else None


class Fusion:
    """The passes of a step. Its `draws` of noise run in order, even if nothing reads them."""

    def __init__(self, loop: Loop, draws: Sequence[Node]) -> None:
        nodes = ancestors([*loop.results, *draws])
        in_memory = {node.args[0] for node in nodes if node.op in ("view", "update")} | set(loop.results)
        for node in nodes:
            if node.op in ("call", "repeat"):
                in_memory.update(node.args, node.detail.results if node.op == "repeat" else ())
        # Cheap operations on broadcast arrays are done again by each reader, which beats storing the result.
        self._recomputed: dict[Node, int] = {}
        for node in nodes:
            if (
                node.op in _CHEAP
                and node.shape
                and node not in in_memory
                and all(map(self._is_small, node.args))
            ):
                operations = 1 + sum(self._recomputed.get(arg, 0) for arg in node.args)
                if operations <= _MOST_RECOMPUTED:
                    self._recomputed[node] = operations
        self.body = self._body(loop, draws)

    def _is_small(self, node: Node) -> bool:
        spread = node.op == "view" and 0 in node.detail.strides and len(node.args) == 1
        return spread or not node.shape or node in self._recomputed

    def is_read_through(self, node: Node) -> bool:
        """Whether a node belongs to no pass, and is found from its arguments wherever it is needed."""
        return node.op == "view" or node in self._recomputed

    def _through(self, node: Node, shape: Shape | None) -> Iterator[Read]:
        if node.op == "view":
            source, *shift = node.args
            if source.op != "constant":
                yield source, _ELSEWHERE if shift else node.detail
            yield from (read for arg in shift for read in self._through(arg, shape))
        elif node in self._recomputed:
            yield from (read for arg in node.args for read in self._through(arg, shape))
        elif node.op != "constant":
            yield node, None if node.shape == shape else _ELSEWHERE

    def _reads(self, node: Node, body: Body | None) -> list[Read]:
        if body is not None:
            count, *first = node.args
            others = [*body.outer, *([] if count.is_number else [count])]
            return [
                *((arg, (node, k)) for k, arg in enumerate(first)),
                *((arg, _ELSEWHERE) for arg in others),
            ]
        args = node.args[1:] if node.op == "update" else node.args
        own = [(node.args[0], access_of(node))] if node.op == "update" else []
        return [*own, *(read for arg in args for read in self._through(arg, _domain(node)))]

    def _body(self, loop: Loop, draws: Sequence[Node] = ()) -> Body:
        depth, roots = loop.counter.depth, [*loop.results, *draws]
        reads: dict[Node, list[Read]] = {}
        bodies: dict[Node, Body] = {}
        results: dict[Node, dict[int, Node]] = defaultdict(dict)
        outer: dict[Node, None] = {}
        waiting = list(roots)
        while waiting:
            if (node := waiting.pop()).depth < depth:
                outer[node] = None
            elif node.op == "result":
                results[node.args[0]][node.detail] = node
                waiting.append(node.args[0])
            elif node.op != "variable" and node not in reads:
                if node.op == "repeat":
                    bodies[node] = self._body(node.detail)
                reads[node] = self._reads(node, bodies.get(node))
                waiting += (source for source, _ in reads[node])

        parts: list[Pass | Standalone] = []
        for group in _groups(reads, draws):
            if (shape := _domain(first := group[0])) is None:
                parts.append(Standalone(first, reads[first], bodies.get(first), results[first]))
                continue
            summed = next((node.detail for node in group if node.op in REDUCTIONS), ())
            members = set(group)
            outside = [read for node in group for read in reads[node] if read[0] not in members]
            parts.append(Pass(shape, summed, group, reads=outside))
        read_later = {source for part in parts for source, _ in part.reads}.union(roots)
        for part in parts:
            if isinstance(part, Pass):
                part.stored = [node for node in part.nodes if node in read_later]
        return Body(loop, parts, list(outer))


def _groups(reads: dict[Node, list[Read]], draws: Sequence[Node]) -> list[list[Node]]:
    """Works back from the results, so that values are made late and each pass takes all that it can."""
    needs: dict[Node, dict[Node, bool]] = {node: {} for node in reads}  # with whether it can share the pass
    for node, sources in reads.items():
        for source, access in sources:
            if (source := source.args[0] if source.op == "result" else source) in reads:
                shares = access is None and source.is_elementwise
                needs[node][source] = needs[node].get(source, True) and shares
    for earlier, later in pairwise(draws):
        needs[later][earlier] = False
    readers = dict.fromkeys(reads, 0)
    for source in (source for sources in needs.values() for source in sources):
        readers[source] += 1

    ready, groups = [node for node, count in readers.items() if not count], []
    while ready:
        # What has no loop goes first, since it may free more nodes for the next pass that has one.
        first = max(ready, key=lambda node: (_domain(node) is None, not _domain(node), node.number))
        shape, apart = _domain(first), set[Node]()
        fitting = [n for n in ready if n is first or (shape is not None and _domain(n) == shape)]
        ready, group = [node for node in ready if node not in fitting], list[Node]()
        heap, cost, summed = sorted((-node.number, node) for node in fitting), 0, None
        while heap:
            _, node = heapq.heappop(heap)
            too_long = cost > _LONGEST_PASS and node.stage != group[-1].stage
            if too_long or (node.op in REDUCTIONS and summed not in (None, node.detail)):
                ready.append(node)
                continue
            group.append(node)
            cost += cost_of(node.op) if node.is_elementwise else 1
            summed = node.detail if node.op in REDUCTIONS else summed
            for source, shares in needs[node].items():
                readers[source] -= 1
                if not shares:
                    apart.add(source)
                if not readers[source]:
                    if source in apart or _domain(source) != shape:
                        ready.append(source)
                    else:
                        heapq.heappush(heap, (-source.number, source))
        groups.append(sorted(group, key=lambda node: node.number))
    return groups[::-1]
