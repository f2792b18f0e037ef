"""The law of a chain in one dimension: overdamped, kinetic, or with an accept step."""

import math
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.target import NormalLaw
from samplerbench.laws.grid.accept_rule import AcceptRule
from samplerbench.laws.grid.chain_model import ChainModel, FixedChain, Kernel, TimedChain
from samplerbench.laws.grid.extent import extent_of
from samplerbench.laws.grid.noise_rules import LineStep, NoiseRule, Resolution, SmoothRule
from samplerbench.laws.grid.quadrature import hermite_rule
from samplerbench.laws.grid.refinement import FINER, Bounds, GridEvolution, Model, Uncontained
from samplerbench.laws.grid.space import Feature, Space, graded_edges
from samplerbench.laws.interface import EPSILON, Distance, NoStationaryLaw
from samplerbench.laws.step import Step, require_reachable


class _Plan(NamedTuple):
    """The coarsest grid for a kind of chain, and how far it may be refined."""

    spacing: float  # in units of the target's scale
    growth: float  # of cells, away from a kink
    sharpest: float  # the narrowest cell at a kink, as a share of the widest
    modes: int
    most_unknowns: int
    most_points: int  # at which the step is run
    tolerances: tuple[float, float]


_OVERDAMPED = _Plan(0.4, 0.3, 1e-3, 1, 1200, 3 * 10**7, (5e-5, 1e-3))
_METROPOLIS = _OVERDAMPED._replace(most_points=3 * 10**6, tolerances=(2e-4, 2e-3))
_KINETIC = _Plan(0.6, 0.6, 0.25, 10, 4200, 3 * 10**7, (1e-3, 1e-2))
_MORE_MODES = 4  # at each level
# Of a step's pace. An accept step keeps the target if it changes it by less than the first, or by less than
# the second and two grids show that change to be their own error.
_KEPT = (1e-7, 1e-4)


class ChainGrid(GridEvolution):
    def __init__(self, step: Step, start: NormalLaw) -> None:
        super().__init__(step.target, extent_of(step.target), start)
        self._step = LineStep(step, self.extent)
        self._timed, self._kinetic = step.timed, step.variables == 2
        self._accepts = AcceptRule.fits(self._step)
        self._rule: NoiseRule = AcceptRule(self._step) if self._accepts else SmoothRule(self._step)
        self._plan = _KINETIC if self._kinetic else _METROPOLIS if self._accepts else _OVERDAMPED
        self.tolerances = self._plan.tolerances
        self._kinks: dict[bool, tuple[Bounds, Array]] = {}
        self._spread = math.hypot(self._rule.spread, self._glide)
        if not self._spread > 1e-7 * self.extent.scale:
            raise Unsupported("its noise barely moves the position, so its law has no density for a grid")
        self._pace = min(1.0, self._spread / self.extent.scale) ** (1 if self._kinetic else 2)
        self.long_time = math.inf if self._timed else 1e3 / self._pace
        self.method = "Metropolis grid" if self._accepts else "kinetic grid" if self._kinetic else "grid"
        if self._explodes:
            self.method += ", given no escape"

    @cached_property
    def _glide(self) -> float:
        """How far a typical velocity moves the position in one step."""
        states, noise = self._step.quiet(self.extent.typical)
        pushed = states.copy()
        pushed[:, 1:] = 1.0
        return float(np.abs(self._step(pushed, noise) - self._step(states, noise))[:, 0].max())

    @cached_property
    def _explodes(self) -> bool:
        """Whether the step throws far points further out, as ULA does on a quartic."""
        radii = (self.extent.high - self.extent.low) * np.array([1e1, 1e3, 1e6, 1e12])
        x = np.concatenate([radii, -radii]) + self.extent.typical.mean()
        states, noise = self._step.quiet(x)
        growth = np.ones(len(x))
        for index in range(16 if self._kinetic else 2):
            states = self._step(states, noise, index)
            growth = np.fmax(growth, np.abs(states[:, 0] / x))
            if not np.isfinite(states).all():
                break
        return bool(growth[[3, 7]].max() > (4 if self._kinetic else 1.001))

    def _kinks_within(self, bounds: Bounds, transient: bool) -> Array:
        searched, kinks = self._kinks.get(transient, (Bounds(math.inf, -math.inf), np.empty(0)))
        if bounds.low < searched.low or bounds.high > searched.high:
            searched = Bounds(bounds.low - self.extent.scale, bounds.high + self.extent.scale)
            found = np.empty(0) if self._accepts else self._step.kinks(*searched)
            kinks = np.union1d(found, self.target.kinks)
            kinks = kinks[np.diff(kinks, prepend=-math.inf) > 1e-7 * self.extent.scale]
            self._kinks[transient] = searched, kinks
        return kinks

    def _moves(self, x: Array) -> Array:
        """How far the drift alone changes the position and the velocity in one step, up to their scales."""
        states, noise = self._step.quiet(x)
        return np.fmin(
            np.abs(self._step(states, noise) - states), [self.extent.scale, 1.0][: states.shape[1]]
        )

    @cached_property
    def _imbalance(self) -> float:
        """About the relative bias that the quadrature of an accept step leaves open; inf if there is a bias."""
        if not self._accepts or self._timed:
            return math.inf
        bounds = Bounds(self.extent.low, self.extent.high)
        x, spacing = np.linspace(*bounds, 4001, retstep=True)
        excesses = []
        for level in range(2):
            chain = FixedChain(self._kernel(bounds, level, None), None, keeps_target=True)
            pace = self.extent.scale * self._pace * chain.acceptance(math.inf)
            # The sum of this in absolute value is W1 from the target to its law one step later.
            excesses.append(np.cumsum(chain.imbalance(x)) * spacing**2 / pace)
            if (size := float(np.abs(excesses[-1]).sum())) < _KEPT[0]:
                return 10 * max(size, 1e-9)
        error = float(np.abs(excesses[0] - excesses[1]).sum())
        return 2 * max(size, error) if size < min(_KEPT[1], 3 * error) else math.inf

    def build(self, bounds: Bounds, level: int, start: NormalLaw | None) -> Model:
        if self._timed:
            return TimedChain(self._kernel(bounds, level, start), start)
        return FixedChain(self._kernel(bounds, level, start), start, self._imbalance < math.inf)

    def _kernel(self, bounds: Bounds, level: int, start: NormalLaw | None) -> Kernel:
        plan, fineness, scale = self._plan, FINER**-level, self.extent.scale
        spacing, kinks = plan.spacing * fineness * scale, self._kinks_within(bounds, start is not None)
        # One step smooths the law over its spread, so nothing finer needs resolving.
        sharp = max(plan.spacing * fineness * self._spread * 1.5, plan.sharpest * spacing)
        features = [Feature(kink, 0.0, sharp) for kink in kinks]
        if start is not None:
            deviation = math.sqrt(start.variance)
            width = math.hypot(deviation, self._spread)
            features.append(Feature(float(start.mean), 4 * width, plan.spacing * fineness * width))
            if self._accepts and not deviation:
                raise Unsupported("rejections keep an atom at a point start; give the start some variance")
            if self._accepts:
                features.append(
                    Feature(float(start.mean), 5 * deviation, plan.spacing * fineness * deviation)
                )
        modes = plan.modes + _MORE_MODES * level * self._kinetic
        edges = graded_edges(*bounds, spacing, features, plan.growth * fineness, plan.most_unknowns // modes)
        space = Space(self.target, edges, kinks, modes)
        frequency = 5 / (spacing if self._kinetic else float(np.diff(edges).min()))
        scatter = self._rule.at(Resolution(frequency, math.sqrt(modes), level))
        velocities = hermite_rule(modes + 3 + math.ceil(frequency * self._glide)) if self._kinetic else None
        flow = self._moves(edges)[:, 0] * (not self._accepts) + 3 * self._glide
        kicks = self._moves(space.nodes)[:, -1] * (self._kinetic and start is not None)
        return Kernel(space, scatter, velocities, flow, kicks, plan.most_points)

    def _model(self, time: float, level: int) -> Model:
        if self._timed:
            require_reachable(time)
        try:
            return super()._model(time, level)
        except Uncontained as reason:
            if time == math.inf and self._explodes:
                raise NoStationaryLaw(f"the step is unstable far out, and {reason}") from None
            raise

    def distance(self, metric: str, time: float) -> Distance:
        kept = self._imbalance < math.inf if time else False
        distance = Distance.of(0.0, 0.0) if kept and time == math.inf else super().distance(metric, time)
        rounding = self._imbalance if kept else 4 * EPSILON * min(time, 1 / self._pace)
        if metric == "kl":
            rounding *= rounding + 2 * math.sqrt(distance.value)
        unit = self.extent.scale if metric in ("w1", "w2") else 1.0
        return Distance.of(distance.value, distance.floor + unit * rounding)

    def relaxation(self) -> float:
        return float(self.settle(math.inf, lambda model: 1 / model.gap()).value)

    def acceptance(self, time: float) -> float:
        if not self._accepts:
            return 1.0
        rates = self._imbalance == math.inf or time < math.inf  # whether the law depends on how fast it mixes
        return float(self.settle(time, lambda m: cast(ChainModel, m).acceptance(time), rates=rates).value)
