"""What a grid must know of a step's branches, from its trace."""

import math
from functools import cached_property

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.target import NormalLaw
from samplerbench.laws.facts.branches import Branches, between
from samplerbench.laws.facts.enclosure import Interval
from samplerbench.laws.facts.step_graph import Box, Degree, graph_of, point
from samplerbench.laws.grid.extent import is_users
from samplerbench.laws.grid.line_step import LineStep
from samplerbench.laws.step import NORMAL_ENDS, UNIFORM_ENDS
from samplerbench.tracing.graph import Node

_NARROW = 0.01  # of the target's scale: the probes for kinks see any branch that is wider


class LineBranches:
    """A branch on the position alone becomes a break in the quadrature. Any other jump is refused."""

    def __init__(self, step: LineStep, accepts: bool) -> None:
        self._line, self._step, self._accepts = step, step.step, accepts
        self._found: dict[tuple[float, float], Array] = {}

    def _branches(self, index: int) -> Branches | None:
        graph, variables = self._step.graph(index), self._step.variables
        if graph is None or not (graph.switches or graph.form().degree > Degree.AFFINE):
            return None

        def box_of(ends: Interval) -> Box:
            states = ends.map(lambda end: (end[:, :variables] * self._line.units)[:, :, None])
            return self._step.box(states, index, ends.map(lambda end: end[:, variables:]))

        units = [self._line.extent.scale, *self._line.units[1:]]
        return Branches(graph, box_of, slice(self._step.place, self._step.place + 1), units)

    def _whole(self, low: float, high: float) -> Interval:
        step = self._step
        ends = [
            (low, high),
            *[NORMAL_ENDS] * (step.variables - 1 + step.normals),
            *[UNIFORM_ENDS] * step.uniforms,
        ]
        return Interval(*np.transpose(ends)[:, None])

    def _own_breaks(self, low: float, high: float) -> Array:
        if (low, high) not in self._found:
            branches = self._branches(0)
            self._found[low, high] = (
                branches.breaks("x", self._whole(low, high), 0) if branches else np.empty((0, 2))
            )
        return self._found[low, high]

    @cached_property
    def _of_target(self) -> Branches | None:
        target = self._step.target
        graph = graph_of(target.gradient) if is_users(target) and "gradient" in target.offers else None
        if graph is None or any(node.op == "repeat" for node in graph.nodes):
            return None
        return Branches(graph, lambda ends: {"x": ends}, slice(None), [1.0])

    def _narrow_in_target(self, low: float, high: float) -> Array:
        if self._of_target is None:
            return np.empty(0)
        breaks = self._of_target.breaks("x", Interval(np.array([[low]]), np.array([[high]])), 0).mean(axis=1)
        close = np.flatnonzero(np.diff(breaks) < _NARROW * self._line.extent.scale)
        return np.union1d(breaks[close], breaks[close + 1])

    def breaks(self, low: float, high: float) -> Array:
        """The positions at which it branches. Raises `Unsupported` unless it is gradual between them."""
        threshold = self.require_continuous(low, high, 0)
        breaks = self._own_breaks(low, high)
        if branches := self._branches(0):
            through = point(np.hstack(self._line.probes(self._line.extent.typical[[11]])))
            for uniform in (0.25, 0.75) if self._accepts else through.low[:, -1]:
                through.low[0, -1] = through.high[0, -1] = uniform
                branches.require_gradual(through, self._whole(low, high), breaks, threshold)
        return np.union1d(breaks.mean(axis=1), self._narrow_in_target(low, high))

    def require_continuous(self, low: float, high: float, index: int) -> Node | None:
        """Apart from its breaks and one accept step, whose comparison is returned."""
        if (branches := self._branches(index)) is None:
            return None
        whole = self._whole(low, high)
        boxes, threshold = between(whole, 0, self._own_breaks(low, high)), None
        if self._accepts and (threshold := branches.threshold()) is not None:
            boxes = boxes.map(lambda end: np.repeat(end, 2, axis=0))
            boxes.low[:, -1] = boxes.high[:, -1] = np.resize([0.25, 0.75], len(boxes.low))
        elif self._accepts and len(choices := branches.breaks("uniform", whole, -1)) == 1:
            boxes = between(boxes, -1, choices)
        branches.require_continuous(boxes, threshold)
        return threshold

    def _inside(self, low: float, high: float) -> Array:
        """A position in each branch that has two ends."""
        breaks = np.union1d(self._own_breaks(low, high).mean(axis=1), self._narrow_in_target(low, high))
        return np.asarray((breaks[1:] + breaks[:-1]) / 2)

    def _landed(self, x: Array) -> Array:
        """(outcome, point), without noise."""
        states, noise = self._line.quiet(x)
        ends = [np.column_stack([noise[:, :-1], np.full(len(x), u)]) for u in UNIFORM_ENDS]
        return np.array([self._line(states, each)[:, 0] for each in (ends if self._accepts else [noise])])

    def landings(self, low: float, high: float) -> Array:
        """Ends for a grid that holds what a rare branch throws out, which may be too little to notice."""
        x, reach = self._inside(low, high), (high - low) / 4
        if self._accepts and not self._step.reads_potential:
            x = np.append(x, self._line.extent.typical)
        landed = self._landed(x).ravel() if len(x) else x
        if not np.isfinite(landed).all():
            raise Unsupported("a branch of its step gives NaN or inf")
        return np.append(landed[landed < low + reach / 2] - reach, landed[landed > high - reach / 2] + reach)

    def require_resolved(self, start: NormalLaw, spread: float) -> None:
        """A grid holds the start only to the noise's spread, which would blur a branch that it lies in."""
        if (deviation := math.sqrt(start.variance)) > spread / 4 or self._accepts:
            return
        x = np.array([start.mean], dtype=np.float64)
        if deviation:
            x = np.append(x, self._inside(x[0] - 8 * deviation, x[0] + 8 * deviation))
        here, left, right = (self._landed(x + shift) for shift in (0, -spread / 100, spread / 100))
        if (np.abs(here - (left + right) / 2) > spread / 100).any():
            raise Unsupported("the start lies on a narrow branch of its step; give the start more variance")
