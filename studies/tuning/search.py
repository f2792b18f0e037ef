"""Minimises a noisy loss with cliffs in a limited number of trials: scan, close in, and confirm."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, count, product
from statistics import fmean
from typing import NamedTuple

from samplerbench.studies.tuning.record import NEARLY_AS_GOOD
from samplerbench.studies.tuning.space import Axis


class Attempt(NamedTuple):
    rerun: int = 0  # the number of the point's earlier runs, which picks the seed
    to_beat: float = math.inf  # the best loss so far
    to_the_end: bool = False  # whether a blow-up must be looked for up to the whole budget


Point = tuple[float, ...]  # a value on each axis
Loss = Callable[[Point, Attempt], float]

STOPPED = 1e9  # the loss of a first run that was given up, since it was not nearly as good as the best
MARGIN = 0.01  # a smaller gain in the loss is taken for noise
_SCAN_STRIDE = 2.0  # doublings between the steps that are scanned
_SCAN_REACH = 3  # strides on either side of the default, and more while the best is the outermost
_RANGE_POINTS = 5  # across a declared range
_FINEST = 1 / 8  # doublings; closer values differ by less than their noise
_CONFIRMING_SHARE = 6  # one trial in so many is kept for reruns
_RUNS_TO_CONFIRM = 3
_LUCK = 0.05  # about what the best single run gains by chance
_REFUTED = math.log(1.3)  # a rise in the best loss, after which the search closes in again
_CLEARANCE = 0.8  # doublings, a factor of 1.7, that a wary search keeps from a step that blew up
_ALIKE = 2.5  # doublings within which another parameter does not make that step safe


class ParameterSearch:
    """Be `wary` of the step, the first axis, where blow-ups begin gradually as it grows."""

    def __init__(self, axes: Sequence[Axis], loss: Loss, trials: int, *, wary: bool = False) -> None:
        self.axes, self._wary = axes, wary
        self.default: Point = tuple(axis.default for axis in axes)
        self.history: list[tuple[Point, float]] = []
        self._runs: dict[Point, list[float]] = {}
        self._loss = loss
        self._stopped_by: dict[Point, float] = {}
        self._explore(self._proposals(), trials - trials // _CONFIRMING_SHARE)
        while len(self.history) < trials and len(self._runs[best := self._favourite()]) < _RUNS_TO_CONFIRM:
            if (before := self.losses[best]) == math.inf:
                break
            self._try(best)
            if min(self.losses.values()) > before + _REFUTED:
                self._explore(self._close_in(), trials - (_RUNS_TO_CONFIRM - 1))

    def _explore(self, points: Iterator[Point], trials: int) -> None:
        while len(self.history) < trials and (point := next(points, None)) is not None:
            if (point := self._known(point)) not in self._runs or self._was_stopped_unfairly(point):
                self._try(point)

    def _known(self, point: Point) -> Point:
        return next((each for each in self._runs if self._differ_by_rounding(each, point)), point)

    def _differ_by_rounding(self, first: Point, second: Point) -> bool:
        return all(
            a == b if axis.whole else abs(axis.position(a) - axis.position(b)) < _FINEST / 4
            for axis, a, b in zip(self.axes, first, second, strict=True)
        )

    def _was_stopped_unfairly(self, point: Point) -> bool:
        """Whether the point that beat it has since been refuted."""
        rival = self._stopped_by.get(point, math.inf)
        return rival + math.log(NEARLY_AS_GOOD) < min(self.losses.values())

    def _try(self, point: Point) -> None:
        best, to_beat = min(self.losses.items(), key=lambda each: each[1], default=(point, math.inf))
        runs = [] if point in self._stopped_by else self._runs.get(point, [])
        self._stopped_by.pop(point, None)
        to_the_end = bool(runs) or (self._wary and point[0] > best[0])
        loss = self._loss(point, Attempt(len(runs), to_beat, to_the_end))
        self._runs[point] = [*runs, loss]
        self.history.append((point, loss))
        if loss == STOPPED:
            self._stopped_by[point] = to_beat

    @property
    def losses(self) -> dict[Point, float]:
        """The mean over a point's runs: infinite if any blew up, or if a wary search distrusts it."""
        means = {point: fmean(runs) for point, runs in self._runs.items()}
        if not self._wary:
            return means
        # A step below all that work did not fail for being too long.
        shortest = min((point[0] for point, mean in means.items() if mean < math.inf), default=math.inf)
        blown = [point for point, mean in means.items() if mean == math.inf and point[0] > shortest]
        return {p: math.inf if any(self._is_risky(p, each) for each in blown) else means[p] for p in means}

    def _is_risky(self, point: Point, blown: Point) -> bool:
        longer, *others = (
            axis.position(a) - axis.position(b) for axis, a, b in zip(self.axes, point, blown, strict=True)
        )
        return longer >= -_CLEARANCE and all(abs(distance) <= _ALIKE for distance in others)

    @property
    def choice(self) -> Point | None:
        """The best of the points that were rerun, since the best single run was partly lucky."""
        sound = {point: loss for point, loss in self.losses.items() if loss < math.inf}
        if not sound:
            return None
        if sound.get(self.default, math.inf) <= min(sound.values()) + MARGIN:
            return self.default
        return min(sound, key=lambda point: (len(self._runs[point]) < 2, sound[point]))

    def _best(self) -> Point:
        losses = self.losses
        return min(losses, key=losses.__getitem__)

    def _favourite(self) -> Point:
        """A point that has been rerun keeps its place unless a single run is clearly better."""
        losses = self.losses
        return min(losses, key=lambda point: losses[point] + (_LUCK if len(self._runs[point]) == 1 else 0))

    def _moved(self, point: Point, distances: dict[int, float]) -> Point:
        return tuple(
            axis.moved(value, distances[k]) if k in distances else value
            for k, (axis, value) in enumerate(zip(self.axes, point, strict=True))
        )

    def _proposals(self) -> Iterator[Point]:
        """Each point has been run by the time that the next is asked for."""
        yield self.default
        for k, axis in enumerate(self.axes):
            yield from self._scan_range(k) if axis.declared else self._scan_step(k)
        yield from self._close_in()

    def _scan_step(self, k: int) -> Iterator[Point]:
        centre = self._best()

        def at(strides: int) -> Point:
            return self._moved(centre, {k: strides * _SCAN_STRIDE})

        sides = [1, -1]
        for far in count():
            for side in tuple(sides):
                edge, beyond = at(side * far), at(side * (far + 1))
                if beyond != edge and self._may_gain_beyond(edge, side, within_reach=far < _SCAN_REACH):
                    yield beyond
                else:
                    sides.remove(side)
            if not sides:
                return

    def _may_gain_beyond(self, edge: Point, side: int, within_reach: bool) -> bool:
        """Whether to try a longer step than this one, for `side` 1, or a shorter one, for -1."""
        losses = self.losses
        others = min((loss for point, loss in losses.items() if point != edge), default=math.inf)
        if within_reach:  # a step past one that blew up does so too, and one under a slow one is slower
            return others == math.inf or self._runs[edge] != [math.inf if side > 0 else STOPPED]
        # Steps that all blow up, or are all rejected, look alike; smaller ones may yet work.
        lost = side < 0 and (others == math.inf or max(losses.values()) < others + MARGIN)
        return losses[edge] < others - MARGIN or lost

    def _scan_range(self, k: int) -> Iterator[Point]:
        centre, axis = self._best(), self.axes[k]
        for part in range(_RANGE_POINTS):
            position = axis.length * part / (_RANGE_POINTS - 1)
            if abs(position - axis.position(centre[k])) > axis.length / _RANGE_POINTS / 2:
                yield (*centre[:k], axis.value(position), *centre[k + 1 :])

    def _close_in(self) -> Iterator[Point]:
        """A pattern search. Moves of two parameters at once follow valleys such as step × leapfrog."""
        indices, radius = list(range(len(self.axes))), _SCAN_STRIDE / 2
        while indices and radius >= _FINEST:
            centre = self._best()
            single = [{k: sign} for k in indices for sign in (1, -1)]
            paired = [
                {j: first, k: second}
                for j, k in combinations(indices, 2)
                for first, second in product((1, -1), repeat=2)
            ]
            # The loss is far steeper in the first parameter, the step, so late trials go to that one.
            for direction in single + paired if radius > 1 / 2 else single:
                yield self._moved(centre, {k: sign * radius for k, sign in direction.items()})
                if self._best() != centre:
                    break
            else:
                indices = [k for k in indices if not self._is_flat(centre, k, radius)]
                radius /= 2

    def _is_flat(self, centre: Point, k: int, radius: float) -> bool:
        """Whether both neighbours along this axis are nearly as good, so that no point between gains much."""
        losses = self.losses
        neighbours = (self._known(self._moved(centre, {k: side * radius})) for side in (1, -1))
        return all(losses[point] < losses[centre] + math.log(NEARLY_AS_GOOD) for point in neighbours)
