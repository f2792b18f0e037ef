"""Widens a grid until it holds the law, and refines it until two grids agree."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.target import NormalLaw, Target
from samplerbench.laws.grid.extent import Extent
from samplerbench.laws.grid.line import Line, LineLaw
from samplerbench.laws.grid.line_evolution import LineEvolution
from samplerbench.laws.grid.space import Space, TooLarge, with_start
from samplerbench.laws.interface import Distance
from samplerbench.laws.metrics import is_squared, renyi_order
from samplerbench.laws.normal import normal_density
from samplerbench.laws.product_tv import Complexes

FINER = 1.4  # from one level to the next
_LEVELS = 9
_WIDENINGS = 6
_START_REACH = 7.5  # standard deviations
_ESCAPE = 1e-9  # the most probability that may leave the grid in a step
# What counts as agreement for a value near 0: at once, and when no finer grid is left.
_NEAR_ZERO, _NEAR_ZERO_KL, _NEAR_ZERO_SQUARED = (1e-10, 1e-7), (1e-14, 1e-10), (1e-13, 1e-9)
_AROUND = np.array([0.0, -0.3, -0.13, 0.13, 0.3])  # in units of the target's scale


class Uncontained(Unsupported):
    """No grid holds the law."""


class GridProcess(ABC):
    """A process on one grid."""

    space: Space

    @abstractmethod
    def coefficients(self, time: float) -> Array: ...

    @abstractmethod
    def gap(self) -> float: ...

    @property
    def numbers(self) -> int:
        """How many its matrices hold."""
        return 0

    def escape(self, time: float) -> float:
        """The probability of jumping off the grid in one step."""
        return 0.0


class Bounds(NamedTuple):
    low: float
    high: float


class Settled(NamedTuple):
    value: Array
    floor: float
    model: GridProcess
    coarser: Array | float = math.nan  # the value on the grid before


class GridEvolution(LineEvolution):
    """A subclass builds the model for a level of refinement."""

    tolerances = (5e-5, 1e-3)  # relative: the aim, and the most that is accepted when no finer grid is left
    first_time = 1.0  # from which the law is checked to be on the grid, at each doubling
    long_time = math.inf  # after which an error in the slowest rate could matter

    def __init__(self, target: Target, extent: Extent, start: NormalLaw) -> None:
        self.target, self.extent, self.start = target, extent, start
        reach = _START_REACH * math.sqrt(start.variance)
        low, high = min(extent.low, float(start.mean) - reach), max(extent.high, float(start.mean) + reach)
        # The stationary law has grids of its own, which need not hold the start.
        self._bounds = {False: [Bounds(extent.low, extent.high)], True: [Bounds(low, high)]}
        self._models: dict[tuple[bool, int], GridProcess] = {}
        self._held: dict[GridProcess, set[float]] = {}
        self._distances: dict[tuple[str, float], tuple[Distance, GridProcess]] = {}

    @abstractmethod
    def build(self, bounds: Bounds, level: int, start: NormalLaw | None) -> GridProcess: ...

    @property
    def numbers(self) -> int:
        """About how many it holds."""
        return sum(model.numbers + 4 * model.space.basis.size for model in self._models.values())

    def _model(self, time: float, level: int) -> GridProcess:
        """One that holds the law up to this time."""
        transient = time < math.inf
        tried = self._bounds[transient]
        for attempt in range(_WIDENINGS + 1):
            if (transient, level) not in self._models:
                # The ends move with the level, so that two grids do not share an error made there.
                margin = level * self.extent.scale / 4
                bounds = Bounds(tried[-1].low - margin, tried[-1].high + margin)
                try:
                    self._models[transient, level] = self.build(
                        bounds, level, self.start if transient else None
                    )
                except TooLarge:
                    if attempt:
                        break
                    raise
            lower, upper = self._crowded_ends(self._models[transient, level], time)
            if not (lower or upper):
                del tried[1:-1]  # later grids start from what held this one
                return self._models[transient, level]
            self._held.pop(self._models.pop((transient, level)), None)
            low, high = tried[-1]
            more = (high - low) * (0.15 if attempt < 2 else 0.5)
            tried.append(Bounds(low - lower * more, high + upper * more))
        widest = tried[-1]
        del tried[1:]
        raise Uncontained(
            f"its mass does not stay on a grid, even one from {widest.low:.3g} to {widest.high:.3g}"
        )

    def _crowded_ends(self, model: GridProcess, time: float) -> tuple[bool, bool]:
        times = [time]
        if time < math.inf:
            doublings = math.ceil(math.log2(max(time / self.first_time, 1)))
            times = [0.0, *(self.first_time * 2.0**k for k in range(min(doublings, 64))), time]
        held = self._held.setdefault(model, set())
        for moment in (moment for moment in times if moment not in held):
            coefficients = model.coefficients(moment)
            if not model.space.is_law(coefficients) and (
                time < math.inf or not np.isfinite(coefficients).all()
            ):
                continue  # the grid is too coarse to tell
            if any(ends := model.space.crowded_ends(coefficients)):
                return ends
            if model.escape(moment) > _ESCAPE:
                return True, True
            held.add(moment)
        return False, False

    def unit_of(self, metric: str | None) -> float:
        return float(self.extent.scale ** {"w1": 1, "w2": 1, "fisher": -2}.get(metric or "", 0))

    def settle(
        self,
        time: float,
        measure: Callable[[GridProcess], Array | float],
        metric: str | None = None,
        tolerance: float = 0.0,
    ) -> Settled:
        """The measure on the first grid that agrees with the one before it."""
        near_zero = (
            _NEAR_ZERO_KL if metric == "kl" else _NEAR_ZERO_SQUARED if is_squared(metric) else _NEAR_ZERO
        )
        unit = self.unit_of(metric)
        previous, best, reason = None, None, "finer grids do not agree on its law"
        for level in range(_LEVELS):
            try:
                model = self._model(time, level)
            except TooLarge as limit:
                reason = reason if level > 1 else str(limit)
                break
            sound = model.space.is_law(model.coefficients(time))
            current = Settled(np.asarray(measure(model) if sound else math.nan), 0.0, model)
            if previous is not None:
                change, size = (
                    float(np.abs(current.value - previous.value).max()),
                    np.abs(current.value).max(),
                )
                best = None
                if self._depends_on_rates(time) and not self._rates_agree(previous.model, model, time):
                    reason = "it mixes too slowly, if at all, for a grid to resolve its slowest mode"
                elif change <= max(tolerance, self.tolerances[1]) * size + near_zero[1] * unit:
                    floor = 2 * change + 1e-8 * size + 1e-2 * near_zero[0] * unit
                    best = current._replace(floor=floor, coarser=previous.value)
                    if change <= max(tolerance, self.tolerances[0]) * size + near_zero[0] * unit:
                        break
            previous = current
        if best is None:
            raise Unsupported(reason)
        return best

    def _depends_on_rates(self, time: float) -> bool:
        return time >= self.long_time

    def _rates_agree(self, coarse: GridProcess, fine: GridProcess, time: float) -> bool:
        """Two grids that both leak through a barrier would agree on a law that the chain never reaches."""
        gaps = coarse.gap(), fine.gap()
        if min(gaps) * self.long_time > 10:
            return True  # no mode is slow
        return abs(gaps[0] - gaps[1]) * time < 0.01 or abs(gaps[0] - gaps[1]) < 0.05 * min(gaps)

    @cached_property
    def _start_line(self) -> Line:
        extent = self.extent
        breaks = with_start(
            np.union1d(np.linspace(extent.low, extent.high, 400), self.target.structure.kinks), self.start, 30
        )
        return Line(self.target, breaks)

    @cached_property
    def _start_law(self) -> LineLaw:
        line = self._start_line
        density = normal_density(line.x, float(self.start.mean), float(self.start.variance))
        return LineLaw(line, density - line.target)

    def _start_outweighs_tails(self, order: float) -> bool:
        """Whether π·(p/π)^q grows far out, as it does for any normal start on a quartic."""
        z = np.outer([-1, 1], np.geomspace(30, 1e6, 50)).ravel()
        log_target = self._start_line.log_target_at(self.start.mean + np.sqrt(self.start.variance) * z)
        logs = -order * z * z / 2 + (1 - order) * log_target
        logs = np.where(np.isfinite(logs), logs, np.nan).reshape(2, -1)  # a potential may overflow
        if (np.diff(logs)[:, -1] > 0).any():
            return True
        if (logs > -25).any():
            raise Unsupported("the divergence of the start is decided by tails beyond 30 standard deviations")
        return False

    def _start_distance(self, metric: str) -> Distance:
        if self.start.variance == 0:
            value = self._start_line.distance_from_point(metric, float(self.start.mean))
        elif (order := renyi_order(metric)) is not None and self._start_outweighs_tails(order):
            value = math.inf
        elif metric == "fisher":  # the start's density is known however small it is
            x, log_target = self._start_line.x, self._start_line.log_target
            middles = (x[1:] + x[:-1]) / 2
            slopes = np.diff(log_target) / np.diff(x) + (middles - self.start.mean) / self.start.variance
            masses = normal_density(middles, float(self.start.mean), float(self.start.variance)) * np.diff(x)
            value = float(masses @ np.nan_to_num(slopes) ** 2)
            return Distance.of(value, 1e-4 * value + 1e-9)
        else:
            value = self._start_law.distance(metric)
        return Distance.of(value, 1e-6 * value + 1e-9)

    def _settled_distance(self, metric: str, time: float) -> tuple[Distance, GridProcess]:
        def measure(model: GridProcess) -> float:
            return model.space.law(model.coefficients(time)).distance(metric)

        if (metric, time) not in self._distances:
            value, floor, model, _ = self.settle(time, measure, metric)
            self._distances[metric, time] = Distance.of(float(value), floor), model
        return self._distances[metric, time]

    def distance(self, metric: str, time: float) -> Distance:
        if time == 0:
            return self._start_distance(metric)
        if (order := renyi_order(metric)) is None:
            return self._settled_distance(metric, time)[0]
        beyond = "the divergence is decided by tails in which the density is below the grid's error"
        model = self._settled_distance("kl", time)[1]  # so that a refusal below is about the tails
        if model.space.law(model.coefficients(time)).share_beyond(order) == math.inf:
            raise Unsupported(beyond)
        try:
            (value, _, _, floor), model = self._settled_distance(metric, time)
        except Unsupported:
            raise Unsupported(beyond) from None
        missed = model.space.law(model.coefficients(time)).share_beyond(order) * value
        if not missed <= self.tolerances[1] * value + 1e-9:
            raise Unsupported(beyond)
        return Distance.of(value, floor + 2 * missed)

    def log_transform(self, time: float) -> Callable[[Array], Complexes]:
        if time == 0:
            return self._start_law.log_transform
        model = self._settled_distance("tv", time)[1]
        return model.space.law(model.coefficients(time)).log_transform

    def _settled_density(self, x: Array, time: float) -> tuple[Array, Array]:
        """With its error, from two grids at and around each point, since they may cross at one."""
        around = x + self.extent.scale * _AROUND[:, None]
        # Agreement is judged against the peak, wherever the points are.
        points = np.concatenate([around.ravel(), self.extent.typical, [self.start.mean]])
        settled = self.settle(time, lambda model: model.space.density(model.coefficients(time), points))
        change = np.abs(settled.value - settled.coarser)[: around.size].reshape(around.shape)
        return settled.value[: len(x)], change.max(axis=0) + 1e-13 * settled.value.max()

    def density(self, x: Array, time: float) -> Array:
        if time == 0:
            return normal_density(x, float(self.start.mean), float(self.start.variance))
        return np.maximum(self._settled_density(x, time)[0], 0)

    def density_error(self, x: Array, time: float) -> Array:
        return self._settled_density(x, time)[1] if time else np.zeros_like(x)
