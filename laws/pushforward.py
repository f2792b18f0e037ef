"""The law of a step without noise, in one dimension: the start's quantiles, carried along by the step."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.target import NormalLaw
from samplerbench.laws.facts.branches import require_regular
from samplerbench.laws.facts.enclosure import Interval
from samplerbench.laws.grid.extent import extent_of
from samplerbench.laws.grid.line import Line
from samplerbench.laws.grid.line_evolution import LineEvolution
from samplerbench.laws.interface import MOST_TIMED_STEPS, Distance, NoStationaryLaw, RunsAway
from samplerbench.laws.metrics import farthest, is_of_laws_only
from samplerbench.laws.product_tv import Complexes
from samplerbench.laws.step import ProbedStep, require_reachable

_Z = np.linspace(-7.5, 7.5, 5461)  # the start's points, in its standard deviations; a batch holds 3 of each
_WEIGHTS = np.exp(-_Z * _Z / 2) / np.exp(-_Z * _Z / 2).sum()
_NUDGE = 1e-5  # of the target's scale, for the step's derivative
_AT_REST = 1e-14  # of that scale
_AGREEMENT = 5e-3


class _Points(NamedTuple):
    x: Array
    log_stretch: Array  # log dx/dz; NaN once the step has folded the line
    rate: Array | None = None  # by which that grows in each further step, once the points are at rest


class Pushforward(LineEvolution):
    method = "quantiles"

    def __init__(self, step: ProbedStep, start: NormalLaw) -> None:
        if step.variables > 1:
            raise Unsupported("its step draws no noise, and has a velocity as well as a position")
        self._step, self.extent = step, extent_of(step.target)
        breaks = np.linspace(self.extent.low, self.extent.high, 2000)
        self._line = Line(step.target, np.union1d(breaks, step.target.structure.kinks))
        deviation = np.sqrt(start.variance)
        self._history = {0: _Points(start.mean + deviation * _Z, np.full(len(_Z), np.log(deviation)))}
        self._regular = math.inf, -math.inf  # where the step is known to have no jump

    def _take(self, points: _Points, index: int) -> _Points:
        step, nudge, (low, high) = self._step, _NUDGE * self.extent.scale, self._regular
        if step.timed or points.x.min() < low or points.x.max() > high:
            margin = np.ptp(points.x) + self.extent.scale
            self._regular = points.x.min() - margin, points.x.max() + margin
            step.require_autonomy(index)
            require_regular(step, Interval(*np.reshape(self._regular, (2, 1, 1))), [self.extent.scale], index)
        around = (points.x + nudge * np.array([[0], [-1], [1]])).reshape(-1, 1, 1)
        x, left, right = step(around, np.empty((len(around), 0)), index=index).reshape(3, -1)
        if not (np.abs(x) < 1e100).all():
            raise RunsAway(f"the step throws part of the start to infinity by step {index + 1:,}")
        slopes = (right - left) / (2 * nudge)
        rate = np.log(np.abs(slopes)) if (slopes >= 0).all() or (slopes <= 0).all() else slopes * np.nan
        rests = not step.timed and np.abs(x - points.x).max() <= _AT_REST * (
            self.extent.scale + np.abs(x).max()
        )
        return _Points(x, points.log_stretch + rate, rate if rests else None)

    def _at(self, time: float) -> _Points:
        time = require_reachable(time) if self._step.timed else time
        index = max(known for known in self._history if known <= time)
        points = self._history[index]
        try:
            while index < time and points.rate is None:
                if index == MOST_TIMED_STEPS:
                    raise Unsupported(f"it has not come to rest by step {index:,}, where such laws end")
                before, points, index = points, self._take(points, index), index + 1
                if time == math.inf and index % 256 == 0:
                    self._refuse_cycle(before, points, index)
        except RunsAway as reason:
            raise (RunsAway if time == math.inf else Unsupported)(str(reason)) from None
        self._history[index] = points
        rest = 0.0 if points.rate is None or time == index else (time - index) * points.rate
        return points._replace(log_stretch=points.log_stretch + rest)

    def _refuse_cycle(self, before: _Points, points: _Points, index: int) -> None:
        moves, returns = (np.abs(other.x - before.x).max() for other in (points, self._take(points, index)))
        if returns < 1e-9 * moves and moves > 1e-4 * self.extent.scale:
            raise NoStationaryLaw("the step goes back and forth for ever")

    def _log_ratio(self, points: _Points) -> Array:
        """log p/π at each point."""
        if np.isnan(points.log_stretch).any():
            raise Unsupported("its step draws no noise and folds the line, so that only w1 and w2 are known")
        log_start = -(_Z * _Z + math.log(2 * math.pi)) / 2
        return log_start - points.log_stretch - self._line.log_target_at(points.x)

    def _terms(self, metric: str, points: _Points, taken: slice) -> Array:
        """Whose mean is the metric, or its square. A slice of the points gives a coarser rule."""
        if metric in ("kl", "tv"):
            ratio = self._log_ratio(points)[taken]
            return ratio if metric == "kl" else -np.expm1(-np.maximum(ratio, 0))
        order, weights, line = (
            np.argsort(points.x[taken]),
            _WEIGHTS[taken] / _WEIGHTS[taken].sum(),
            self._line,
        )
        levels = np.empty_like(weights)
        levels[order] = np.cumsum(weights[order]) - weights[order] / 2
        quantiles = np.interp(levels, np.cumsum(np.append(0, line.cell_masses(line.target))), line.x[::2])
        gaps: Array = np.abs(points.x[taken] - quantiles) ** int(metric[1])
        return gaps

    def distance(self, metric: str, time: float) -> Distance:
        points = self._at(time)
        if metric not in ("w1", "w2") and (time == math.inf or (points.log_stretch == -math.inf).all()):
            return Distance.of(farthest(metric), 0.0)
        if is_of_laws_only(metric):
            raise Unsupported(f"its step draws no noise, and {metric} is not computed for such a step")
        rules = np.s_[:, ::2, 1::2, ::3]
        means = np.array([np.average(self._terms(metric, points, s), weights=_WEIGHTS[s]) for s in rules])
        values = np.sqrt(means) if metric == "w2" else means
        floor = np.ptp(values) + 1e-5 * (values[0] + (self.extent.scale if metric in ("w1", "w2") else 0.1))
        if not np.ptp(values) <= _AGREEMENT * values[0] + 1e-4 * self.extent.scale:
            raise Unsupported("its step stretches the start too unevenly for its quantiles to follow")
        return Distance.of(max(values[0], 0.0), floor)

    def log_transform(self, time: float) -> Callable[[Array], Complexes]:
        ratio = self._log_ratio(self._at(time))
        return lambda t: np.log(np.exp(np.outer(1j * t - 0.5, ratio)) @ _WEIGHTS)

    def density(self, x: Array, time: float) -> Array:
        raise Unsupported("a density is offered for steps that draw noise")

    def relaxation(self) -> float:
        rate = self._at(math.inf).rate
        # A point that rests on a ridge has no mass around it.
        if rate is None or not (slowest := np.max(rate, where=rate < 0, initial=-math.inf)) < -1e-7:
            raise Unsupported("it does not come to rest at a fixed rate")
        return float(-1 / np.expm1(slowest))
