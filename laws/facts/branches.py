"""Where a step in one dimension branches, found by cutting up its inputs until each branch is decided."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce

import numpy as np

from samplerbench.core.arrays import Array, Mask
from samplerbench.core.errors import Unsupported
from samplerbench.laws.facts.enclosure import FALLING, RISING, Interval, enclose, may_switch
from samplerbench.laws.facts.step_graph import Box, Degree, StepGraph, point
from samplerbench.laws.step import NORMAL_ENDS, UNIFORM_ENDS, ProbedStep
from samplerbench.tracing.graph import Node, ancestors

_PARTS = 32  # into which an interval is cut on the way to a break
_CUTS = 10  # which then leave 1e-15 of it
_MOST_OPEN = 512  # boxes that are cut further
_QUARTERINGS = 15  # of each side of a box
_JUMP = 1e-5  # of a variable's unit, over the 1e-9 of each side that is then left
_CELLS = 2**12  # on a line along which a sharp feature is looked for
_SHARP = 30  # times the change in the cells nearby
_INPUT_NAMES = {"uniform": "a uniform", "normal": "a normal", "v": "the velocity", "x": "the position"}


def _any_of(masks: Iterable[Mask], boxes: int) -> Mask:
    return reduce(np.logical_or, masks, np.zeros(boxes, dtype=bool))


class Branches:
    """A box is a row of lower ends and one of upper ends, with a column for each input of the step.

    `box_of` lays such ends out for the graph, whose outputs are read at `place` and measured in `units`.
    """

    def __init__(
        self, graph: StepGraph, box_of: Callable[[Interval], Box], place: slice, units: Sequence[float]
    ) -> None:
        self._graph, self._box_of, self._place, self._units = graph, box_of, place, units

    def breaks(self, kind: str, whole: Interval, column: int) -> Array:
        """(break, end): tiny intervals of this input, outside which nothing that reads it alone switches.

        None is given if there would be too many. A search for jumps then meets them.
        """
        switches = [node for node in self._graph.switches if self._graph.sources[node] == {kind}]
        return np.empty((0, 2)) if (found := self.breaks_of(switches, whole, column)) is None else found

    def breaks_of(self, switches: Sequence[Node], whole: Interval, column: int) -> Array | None:
        nodes, cells = ancestors(switches), np.array([[whole.low[0, column], whole.high[0, column]]])
        for _ in range(_CUTS):
            if len(cells) > _MOST_OPEN:
                return None
            if not (switches and len(cells)):
                return np.empty((0, 2))
            edges = np.linspace(cells[:, 0], cells[:, 1], _PARTS + 1, axis=1)
            cells = np.column_stack([edges[:, :-1].ravel(), edges[:, 1:].ravel()])
            values = enclose(nodes, self._graph.variables_in(self._box_of(_along(whole, column, cells))))
            cells = cells[_any_of((may_switch(node, values) for node in switches), len(cells))]
        apart = np.flatnonzero(cells[1:, 0] > cells[:-1, 1])
        return (
            np.column_stack([cells[np.r_[0, apart + 1], 0], cells[np.r_[apart, -1], 1]])
            if len(cells)
            else cells
        )

    def threshold(self) -> Node | None:
        """The one comparison of an accept step, if it is true for the uniforms on one side of a number."""
        graph = self._graph
        chain = [next(node for kind, node in graph.inputs if kind == "uniform")]
        while len(readers := [node for node in graph.nodes if chain[-1] in node.args]) == 1:
            node, op = readers[0], readers[0].op
            if op in ("less", "less_equal", "greater", "greater_equal"):
                return node
            is_monotone = op in RISING or op in FALLING or op in ("subtract", "multiply", "view", "sqrt")
            if node.args.count(chain[-1]) > 1 or not (
                is_monotone or (op, node.args[0]) == ("divide", chain[-1])
            ):
                break
            chain.append(node)
        return None

    def _enclose(self, boxes: Interval, threshold: Node | None) -> tuple[Array, dict[Node, Mask]]:
        """How far the step may vary in each box, and whether each switch may act there.

        The threshold of an accept step is held true or false by the last column, which is its uniform.
        """
        graph, given = self._graph, self._graph.variables_in(self._box_of(boxes))
        results = list(zip(graph.outputs, self._units, strict=True))
        if threshold is not None:
            given[threshold] = boxes.map(lambda end: 1.0 * (end[:, -1:] > 0.5))
        values = enclose(graph.nodes, given)
        if threshold is not None:  # a log ratio counts only where it leaves the outcome open
            values |= {side: values[side].map(np.tanh) for side in threshold.args}
            results += [(side, 1.0) for side in threshold.args]
        widths = np.zeros(len(boxes.low))
        for node, unit in results:
            low, high = values[node].map(lambda end: end[:, self._place] if end.shape[1] > 1 else end)
            size = np.minimum(np.abs(low), np.abs(high))
            widths = np.fmax(widths, np.where(low == high, 0, (high - low) / (unit + size)).max(axis=1))
        return widths, {node: may_switch(node, values) for node in graph.switches if node is not threshold}

    def require_continuous(self, boxes: Interval, threshold: Node | None) -> None:
        """Raises `Unsupported` if the step jumps within these boxes, however narrow the branch."""
        sides = np.flatnonzero((boxes.low < boxes.high).any(axis=0))
        for column in np.tile(sides, _QUARTERINGS + 1):
            widths, switching = self._enclose(boxes, threshold)
            suspects = np.flatnonzero(_any_of(switching.values(), len(widths)) & (widths > _JUMP))
            if not len(suspects):
                return
            kept = suspects[np.argsort(-widths[suspects], kind="stable")[:_MOST_OPEN]]
            edges = np.linspace(boxes.low[kept, column], boxes.high[kept, column], 5, axis=1)
            boxes = Interval(*(np.repeat(end[kept], 4, axis=0) for end in boxes))
            boxes.low[:, column], boxes.high[:, column] = edges[:, :-1].ravel(), edges[:, 1:].ravel()
        kinds = {
            kind for node, found in switching.items() if found.any() for kind in self._graph.sources[node]
        }
        what = next(name for kind, name in _INPUT_NAMES.items() if kind in kinds or kind == "x")
        raise Unsupported(f"its step jumps as {what} varies, and is no single accept step")

    def require_gradual(
        self, through: Interval, whole: Interval, breaks: Array, threshold: Node | None
    ) -> None:
        """Raises `Unsupported` if the step has a narrow peak as any one input moves from this point."""
        for column in range(whole.low.shape[1] - (threshold is not None)):
            edges = np.linspace(whole.low[0, column], whole.high[0, column], _CELLS + 1)
            cells = np.column_stack([edges[:-1], edges[1:]])
            widths = self._enclose(_along(through, column, cells), threshold)[0]
            if column == 0:
                widths[np.searchsorted(edges[1:-1], breaks.ravel())] = np.inf  # these are known
            around = np.lib.stride_tricks.sliding_window_view(np.pad(widths, 3, mode="reflect"), 7)
            sharp = widths > _SHARP * np.maximum(around[:, 0], around[:, -1]) + _JUMP
            if (sharp & np.isfinite(around).all(axis=1)).any():
                raise Unsupported("its step has a peak that is too narrow for a grid")


def require_regular(step: ProbedStep, positions: Interval, units: Sequence[float], index: int = 0) -> None:
    """Raises `Unsupported` if a step without a velocity has a jump or a narrow peak at these positions."""
    if (graph := step.graph(index)) is None or graph.form().degree <= Degree.AFFINE:
        return

    def box_of(ends: Interval) -> Box:
        return step.box(
            ends.map(lambda e: e[:, None, : step.dim]), index, ends.map(lambda e: e[:, step.dim :])
        )

    noise = np.reshape([NORMAL_ENDS] * step.normals + [UNIFORM_ENDS] * step.uniforms, (-1, 2)).T[:, None]
    whole = Interval(*np.concatenate([positions, noise], axis=2))
    branches = Branches(graph, box_of, slice(None), units)
    branches.require_continuous(whole, None)
    branches.require_gradual(point(0.53 * whole.low + 0.47 * whole.high), whole, np.empty((0, 2)), None)


def _along(box: Interval, column: int, cells: Array) -> Interval:
    """Copies of one box, with these intervals in a column."""
    boxes = box.map(lambda end: np.repeat(end, len(cells), axis=0))
    boxes.low[:, column], boxes.high[:, column] = cells.T
    return boxes


def between(whole: Interval, column: int, breaks: Array) -> Interval:
    """The boxes that are left when these breaks are taken out of a column of each."""
    ends = np.r_[whole.low[0, column], breaks.ravel(), whole.high[0, column]].reshape(-1, 2)
    # Rounding may put the end of a break on either side of it.
    margin = 1e-14 * np.abs(ends).max()
    cells = (ends + np.array([margin, -margin]))[np.diff(ends)[:, 0] > 2 * margin]
    parts = [_along(Interval(low[None], high[None]), column, cells) for low, high in zip(*whole, strict=True)]
    return Interval(*map(np.concatenate, zip(*parts, strict=True)))
