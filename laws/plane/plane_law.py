"""Widens a lattice until it holds the law, and refines it until three lattices agree."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.laws.cascade import WrongTarget
from samplerbench.laws.facts.branches import require_regular
from samplerbench.laws.facts.enclosure import Interval
from samplerbench.laws.grid.space import TooLarge
from samplerbench.laws.interface import EPSILON, Distance, Evolution
from samplerbench.laws.metrics import is_of_laws_only
from samplerbench.laws.plane import distances
from samplerbench.laws.plane.lattice import Lattice, axes_of
from samplerbench.laws.plane.model import PlaneModel
from samplerbench.laws.step import UNIFORM_ENDS, ProbedStep
from samplerbench.laws.tails import GapEstimate

_MOST_NOISES = 5
_SPACINGS = 0.8 / 1.25 ** np.arange(8)  # in units of the target's scale
_RISES = (18.0, 27.0, 40.0)  # of V, at the rim of ever wider lattices
_START_REACH = 6.0  # standard deviations
_TOLERANCES = (5e-3, 2e-2)  # relative: the aim, and the most that is accepted when no finer lattice is left
_NEAR_ZERO = 1e-8
_ESCAPE = 1e-6  # the most mass that may lie on the rim, or leave in a step

Measure = Callable[[PlaneModel, Array], tuple[float, float]]  # a value, and the error of its method


class PlaneLaw(Evolution):
    def __init__(self, step: ProbedStep) -> None:
        if step.dim != 2:
            raise WrongTarget("the target has more than two dimensions")
        if step.variables > 1 or step.timed or (step.uniforms and step.reads_potential):
            raise Unsupported("a grid in the plane takes a fixed step, with no velocity and no accept step")
        if not 2 <= step.normals <= _MOST_NOISES - step.uniforms:
            raise Unsupported(f"a grid in the plane takes from 2 normals up to {_MOST_NOISES} random numbers")
        self._step, self._axes = step, axes_of(step.target)
        self._reach, self._scale = self._noise_reach(), float(self._axes.scales.min())
        if not (np.linalg.svd(self._reach / self._axes.scales, compute_uv=False) > 1e-5).all():
            raise Unsupported("its noise barely moves the position along some direction")
        self._pace = min(1.0, float(np.sum((self._reach / self._axes.scales) ** 2, axis=0).min()))
        self._models: dict[tuple[bool, int], PlaneModel] = {}
        self._rise = {False: 0, True: 0}
        self._model(math.inf, 0, check=False)
        self.method = "plane grid" if (self._growth(1e3) < 2).all() else "plane grid, given no escape"

    def _with_median_noise(self, x: Array, column: int = 0, value: float = 0.0) -> Array:
        """The step with the median noise, but for one number."""
        noise = np.tile(np.repeat([0.0, 0.5], [self._step.normals, self._step.uniforms]), (len(x), 1))
        noise[:, column] = value
        return self._step(x[:, None], noise[:, : self._step.normals], noise[:, self._step.normals :])[:, 0]

    def _noise_reach(self) -> Array:
        """(noise, axis): half the move from a low value of each noise to a high one, at its longest."""
        x, ends = (
            self._axes.typical,
            [(-1.0, 1.0)] * self._step.normals + [UNIFORM_ENDS] * self._step.uniforms,
        )
        moves = (
            np.array(
                [
                    self._with_median_noise(x, j, b) - self._with_median_noise(x, j, a)
                    for j, (a, b) in enumerate(ends)
                ]
            )
            / 2
        )
        if not np.isfinite(moves).all():
            raise Unsupported("its step gives NaN or inf at typical points of the target")
        longest = np.linalg.norm(moves, axis=2).argmax(axis=1)
        reach: Array = moves[np.arange(len(moves)), longest] @ self._axes.directions
        return reach

    def _growth(self, widths: float) -> Array:
        """The factor by which two steps without noise move points outwards, from so many widths away."""
        x = widths * (self._axes.typical - self._axes.typical.mean(axis=0))
        return np.asarray(
            np.linalg.norm(self._with_median_noise(self._with_median_noise(x)), axis=1)
            / np.linalg.norm(x, axis=1)
        )

    def _build(self, transient: bool, level: int) -> PlaneModel:
        (mean, variance), axes = self._step.start, self._axes
        scales, held = axes.scales, axes.typical
        if transient:
            if not variance.all():
                raise Unsupported("a grid in the plane needs a start with some variance")
            turns = np.linspace(0, 2 * np.pi, 64)
            held = mean + _START_REACH * np.sqrt(variance) * np.column_stack([np.cos(turns), np.sin(turns)])
            scales = np.minimum(scales, ((1 / variance) @ axes.directions**2) ** -0.5)
        # The rim moves with the level, so that two lattices do not share an error made there.
        rise = _RISES[self._rise[transient]] + level
        lattice = Lattice(self._step.target, axes, _SPACINGS[level] * scales, rise, held)
        if level == 0:
            ends = Interval(*(end(lattice.points, axis=0, keepdims=True) for end in (np.min, np.max)))
            require_regular(self._step, ends, [self._scale])
        return PlaneModel(self._step, lattice, self._reach, level)

    def _excess(self, model: PlaneModel, time: float) -> Array:
        if time == math.inf:
            return model.limit
        mean, variance = self._step.start
        start = np.exp(-((model.lattice.points - mean) ** 2 / (2 * variance)).sum(axis=1))
        return model.after(start / start.sum(), int(time))

    def _holds(self, model: PlaneModel, time: float) -> bool:
        early = [] if time == math.inf else [4**k for k in range(5) if 4**k < time]
        for moment in (*early, time):
            masses = model.lattice.masses + self._excess(model, moment)
            # What is no more than the lattice's own error, as negative masses show it, does not count.
            masses = np.where(masses > -4 * masses.min(), masses, 0)
            if masses[model.lattice.rim].sum() > _ESCAPE or masses @ model.leaving > 10 * _ESCAPE:
                return False
        return True

    def _model(self, time: float, level: int, check: bool = True) -> PlaneModel:
        transient = time < math.inf
        while True:
            if (transient, level) not in self._models:
                self._models[transient, level] = self._build(transient, level)
            if not check or self._holds(self._models[transient, level], time):
                return self._models[transient, level]
            if self._rise[transient] + 1 == len(_RISES):
                raise Unsupported("its mass does not stay on a grid in the plane")
            self._rise[transient] += 1
            del self._models[transient, level]

    def _is_sound(self, model: PlaneModel, coarser: PlaneModel, time: float) -> bool:
        """A long run needs a stable step, and lattices that do not leak through a barrier."""
        if time * self._pace < 30:
            return True
        return model.gap > 0 and abs(model.gap - coarser.gap) < max(0.05 * model.gap, 0.01 / time)

    def _settle(self, time: float, measure: Measure, near_zero: float) -> tuple[float, float]:
        """The measure on the first lattice that agrees with the two before it, and its error.

        Across a kink the error changes sign from one lattice to the next, so that two may agree by chance.
        """
        values: list[float] = []
        best, reason = None, "finer grids in the plane do not agree on this value"
        for level in range(len(_SPACINGS)):
            try:
                model = self._model(time, level)
            except TooLarge as limit:
                reason = reason if level > 2 else str(limit)
                break
            excess = self._excess(model, time)
            is_law = np.abs(model.lattice.masses + excess).sum() < 1.02
            value, method_error = measure(model, excess) if is_law else (math.nan, math.nan)
            values, best = [*values[-2:], value], None
            change = float(np.ptp(values)) if len(values) == 3 else math.inf
            if change <= _TOLERANCES[1] * value + method_error + near_zero and self._is_sound(
                model, self._model(time, level - 1), time
            ):
                best = value, 2 * change + method_error + 1e-3 * value + near_zero
                if change <= _TOLERANCES[0] * value + method_error / 2 + near_zero:
                    break
        if best is None:
            raise Unsupported(reason)
        return best

    def distance(self, metric: str, time: float) -> Distance:
        if is_of_laws_only(metric):
            raise Unsupported(f"a grid in the plane does not reach the tails that {metric} needs")
        error = _NEAR_ZERO + 100 * EPSILON * min(time, 1 / self._pace)
        if metric in ("kl", "tv"):
            function, error = (distances.kl, error**2) if metric == "kl" else (distances.tv, error)
            return Distance.of(*self._settle(time, lambda model, p: (function(model.lattice, p), 0.0), error))
        value, floor = self._settle(
            time, lambda model, p: distances.w2(model.lattice, p), error * self._scale
        )
        if metric == "w2":
            return Distance.of(value, floor)
        low = self._settle(time, lambda model, p: (distances.w1_at_least(model.lattice, p), 0.0), floor)[0]
        return Distance.of(value, floor, low)

    def density(self, x: Array, time: float) -> Array:
        raise Unsupported("a density is offered in one dimension")

    @cached_property
    def _bulk_gap(self) -> GapEstimate:
        return GapEstimate(*self._settle(math.inf, lambda model, _: (model.gap, 0.0), 0.0))

    def relaxation(self) -> float:
        return 1 / self._bulk_gap.value

    def gap(self) -> GapEstimate:
        """That of the bulk, if the pull far out is linear, since the tails then hold no slow mode."""
        near, far = (1 - self._growth(widths) for widths in (1e5, 1e7))
        if not ((near > 0) & (far > 0.9 * near)).all():
            raise Unsupported("in the plane, its spectral gap may be decided by tails that no grid holds")
        return self._bulk_gap
