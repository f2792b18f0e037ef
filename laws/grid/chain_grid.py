"""The law of a chain in one dimension: overdamped, kinetic, or with an accept step."""

import math
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.target import NormalLaw
from samplerbench.laws.grid.accept_rule import AcceptRule
from samplerbench.laws.grid.chain_model import ChainModel, FixedChain, StationaryChain, TimedChain
from samplerbench.laws.grid.extent import extent_of, potential_at
from samplerbench.laws.grid.far_tails import require_light_tails
from samplerbench.laws.grid.kernel import TransitionKernel, Velocities
from samplerbench.laws.grid.line_branches import LineBranches
from samplerbench.laws.grid.line_step import LineStep
from samplerbench.laws.grid.noise_rules import NoiseRule, Resolution, SmoothRule
from samplerbench.laws.grid.refinement import FINER, Bounds, GridEvolution, GridProcess, Uncontained
from samplerbench.laws.grid.space import Feature, Space, graded_edges
from samplerbench.laws.interface import EPSILON, Distance, RunsAway
from samplerbench.laws.metrics import is_squared, renyi_order
from samplerbench.laws.step import UNIFORM_ENDS, ProbedStep, require_reachable
from samplerbench.laws.tails import GapEstimate, return_rate, tail_slope


class _GridSettings(NamedTuple):
    """The coarsest grid for a kind of chain, and how far it may be refined."""

    method: str
    tolerances: tuple[float, float]
    spacing: float = 0.4  # in units of the target's scale
    growth: float = 0.3  # of cells, away from a kink
    sharpest: float = 1e-3  # the narrowest cell at a kink, as a share of the widest
    modes: int = 1  # in the velocity
    more_modes: int = 0  # at each level
    most_unknowns: int = 1200
    most_points: int = 3 * 10**7  # at which the step is run


_OVERDAMPED = _GridSettings("grid", (5e-5, 1e-3))
_METROPOLIS = _GridSettings("Metropolis grid", (2e-4, 2e-3), most_points=3 * 10**6)
_KINETIC = _GridSettings(
    "kinetic grid", (2e-3, 1e-2), 0.6, growth=0.6, sharpest=0.25, modes=10, more_modes=4, most_unknowns=4200
)
# Of a step's pace. An accept step keeps the target if it changes it by less than the first, or by less than
# the second and two grids show that change to be their own error.
_KEPT = (1e-7, 1e-4)
_RADIANS = 8.5  # of a ripple, in the length of which the grid's spacing is a share
_FAR = np.geomspace(1, 1e5, 51)  # in widths of the target
_PHASES = np.arange(8) ** 1.5 / 3  # in its scale, so that a ripple in the tails shows


class ChainGrid(GridEvolution):
    def __init__(self, step: ProbedStep, start: NormalLaw) -> None:
        super().__init__(step.target, extent_of(step.target), start)
        self._step = LineStep(step, self.extent)
        self._timed, self._kinetic = step.timed, step.variables == 2
        self._accepts = AcceptRule.fits(self._step)
        self._rule: NoiseRule = AcceptRule(self._step) if self._accepts else SmoothRule(self._step)
        self._settings = _KINETIC if self._kinetic else _METROPOLIS if self._accepts else _OVERDAMPED
        self.tolerances = self._settings.tolerances
        self._probed: list[int] = []  # for each index tested so far, a hash of what its step does
        self._resolved = self._rule.reach  # the noise for which the grids were built
        self._kinks: dict[bool, tuple[Bounds, Array]] = {}
        self._branches = LineBranches(self._step, self._accepts)
        landings = self._branches.landings(*self._bounds[False][0])
        for transient, ((low, high),) in self._bounds.items():
            self._bounds[transient] = [Bounds(landings.min(initial=low), landings.max(initial=high))]
        self._spread = math.hypot(
            self._rule.spread, self._step.position_per_velocity * self._step.settled_speed
        )
        if not self._spread > 1e-7 * self.extent.scale:
            raise Unsupported("its noise barely moves the position, so its law has no density for a grid")
        # About the share of the way across a well that one step makes.
        self._pace = min(1.0, self._spread / self.extent.scale) ** (1 if self._kinetic else 2)
        self.long_time = math.inf if self._timed else 1e3 / self._pace
        self.method = self._settings.method + (", given no escape" if self._step.explodes else "")

    def _kinks_within(self, bounds: Bounds, transient: bool) -> Array:
        searched, kinks = self._kinks.get(transient, (Bounds(math.inf, -math.inf), np.empty(0)))
        if bounds.low < searched.low or bounds.high > searched.high:
            searched = Bounds(bounds.low - self.extent.scale, bounds.high + self.extent.scale)
            found = [self._step.kinks(*searched, u) for u in (UNIFORM_ENDS if self._accepts else (None,))]
            kinks = np.union1d(np.concatenate(found), self.target.structure.kinks)
            kinks = kinks[np.diff(kinks, prepend=-math.inf) > 1e-7 * self.extent.scale]
            kinks = np.union1d(kinks, self._branches.breaks(*searched))
            self._kinks[transient] = searched, kinks
        return kinks

    def _space(self, bounds: Bounds, level: int, start: NormalLaw | None) -> Space:
        settings, kinks = self._settings, self._kinks_within(bounds, start is not None)
        share = settings.spacing / FINER**level
        # Grids that all step over a ripple would agree on a law without it.
        spacing = share * self.extent.scale / max(1.0, self.extent.frequency * self.extent.scale / _RADIANS)
        # One step smooths the law over its spread, so nothing finer needs resolving.
        sharp = max(1.5 * share * self._spread, settings.sharpest * spacing)
        features = [Feature(kink, 0.0, sharp) for kink in kinks]
        if start is not None:
            # A rejection does not smooth it.
            width = math.hypot(math.sqrt(start.variance), 0.0 if self._accepts else self._spread)
            if not width:
                raise Unsupported("rejections keep an atom at a point start; give the start some variance")
            self._branches.require_resolved(start, self._spread)
            features.append(Feature(float(start.mean), 4 * width, share * width))
        modes = settings.modes + settings.more_modes * level
        growth = settings.growth / FINER**level
        edges = graded_edges(*bounds, spacing, features, growth, settings.most_unknowns // modes)
        return Space(self.target, edges, kinks, modes)

    def _remoteness(self, x: Array, level: int, start: NormalLaw | None) -> Array:
        """0 up to a height that less than 1e-6 of the mass reaches, and soon 1 beyond it on either side."""
        potential = potential_at(self.target, x)
        height = potential.min() + 14 + 2 * level
        if start is not None:
            tails = start.mean + (5 + level / 3) * math.sqrt(start.variance) * np.array([-1.0, 1.0])
            height = max(height, potential_at(self.target, tails).max())
        reached = x[potential <= height]
        return np.where((x < reached[0]) | (x > reached[-1]), np.minimum((potential - height) / 6, 1), 0.0)

    def _kernel(self, bounds: Bounds, level: int, start: NormalLaw | None) -> TransitionKernel:
        space, step = self._space(bounds, level, start), self._step
        edges = space.splines.edges
        frequency = 5 / float(np.diff(edges).max() if self._kinetic else np.diff(edges).min())
        flow = np.fmin(step.drift(edges)[:, 0], self.extent.scale) * (not self._accepts)
        speed, velocities = 1.0, None
        if self._kinetic:
            # Hermite series converge for laws narrower than their weight, but not for much wider ones.
            speed = step.settled_speed if start is None else max(step.settled_speed, 1.0)
            kicks = step.drift(space.nodes)[:, 1] / speed
            if start is None:
                kicks = np.maximum(kicks - step.drift(self.extent.typical)[:, 1].max() / speed, 0)
            nodes = space.modes + 3 + math.ceil(frequency * step.position_per_velocity * speed)
            velocities = Velocities(speed, nodes, kicks, self._remoteness(space.nodes, level, start))
        scatter = self._rule.at(Resolution(frequency, math.sqrt(space.modes) / speed, level))
        return TransitionKernel(
            space,
            scatter,
            flow + 3 * step.position_per_velocity * speed,
            velocities,
            self._settings.most_points,
        )

    @cached_property
    def _imbalance(self) -> float:
        """For an accept step that keeps the target, the relative bias that quadrature leaves open, or inf."""
        if not self._accepts or self._timed:
            return math.inf
        bounds = Bounds(self.extent.low, self.extent.high)
        x, spacing = np.linspace(*bounds, 4001, retstep=True)
        excesses = []
        for level in range(2):
            chain = StationaryChain(self._kernel(bounds, level, None), keeps_target=True)
            pace = self.extent.scale * self._pace * chain.acceptance(math.inf)
            # The sum of this in absolute value is W1 from the target to its law one step later.
            excesses.append(np.cumsum(chain.imbalance(x)) * spacing**2 / pace)
            if (size := float(np.abs(excesses[-1]).sum())) < _KEPT[0]:
                return 10 * max(size, 1e-9)
        error = float(np.abs(excesses[0] - excesses[1]).sum())
        return 2 * max(size, error) if size < min(_KEPT[1], 3 * error) else math.inf

    def build(self, bounds: Bounds, level: int, start: NormalLaw | None) -> GridProcess:
        kernel, keeps_target = self._kernel(bounds, level, start), self._imbalance < math.inf
        if start is None:
            return StationaryChain(kernel, keeps_target)
        return TimedChain(kernel, start) if self._timed else FixedChain(kernel, start, keeps_target)

    def is_current(self) -> bool:
        """Whether each index that has been run still has the same step."""
        step = self._step.step
        return all(hash(step.require_autonomy(k).tobytes()) == then for k, then in enumerate(self._probed))

    def _model(self, time: float, level: int) -> GridProcess:
        if self._timed:
            for index in range(len(self._probed), require_reachable(time)):
                moved = self._step.step.require_autonomy(index)
                self._rule.require_premises(index)
                self._branches.require_continuous(*self._bounds[True][-1], index)
                self._probed.append(hash(moved.tobytes()))
            if (self._rule.reach > 1.1 * self._resolved).any():
                self._resolved = self._rule.reach
                self._models.clear()
                self._held.clear()
        try:
            return super()._model(time, level)
        except Uncontained as reason:
            if not self._step.explodes:
                raise
            refusal = RunsAway if time == math.inf else Unsupported
            raise refusal(f"the step is unstable far out, and {reason}") from None

    def distance(self, metric: str, time: float) -> Distance:
        kept = time > 0 and self._imbalance < math.inf
        if (order := renyi_order(metric)) is not None and time > 0:
            self._require_light_tails(order, time)
        distance = Distance.of(0.0, 0.0) if kept and time == math.inf else super().distance(metric, time)
        error = self._imbalance if kept else 4 * EPSILON * min(time, 1 / self._pace)
        unit = self.unit_of(metric)
        if is_squared(metric):
            error *= (order or 1) * (error + 2 * math.sqrt(distance.value / unit))
        return Distance.of(distance.value, distance.floor + unit * error)

    def _require_light_tails(self, order: float, time: float) -> None:
        if self._imbalance < math.inf:
            # A step that keeps the target cannot raise a divergence.
            if time < math.inf and self._start_outweighs_tails(order):
                raise Unsupported("the divergence of the start is infinite, and rejections may keep it so")
        elif self._accepts or self._timed:
            raise Unsupported(
                "its far tails, which decide such a divergence, are known only for a fixed smooth step"
            )
        else:
            self._settled_distance("kl", time)  # a step that is unstable has that for its cause
            require_light_tails(self._step, self.start, self._spread, order, time)

    def _depends_on_rates(self, time: float) -> bool:
        return super()._depends_on_rates(time) and (time < math.inf or self._imbalance == math.inf)

    @cached_property
    def _bulk_gap(self) -> GapEstimate:
        self._settled_distance("tv", math.inf)  # a stationary law must exist
        settled = self.settle(math.inf, lambda model: np.divide(1, model.gap()), tolerance=0.01)
        if not (steps := float(settled.value)) > 0:
            raise Unsupported("a grid does not resolve its slowest mode")
        return GapEstimate(1 / steps, max(1e-4, settled.floor / steps / 2) / steps)

    def relaxation(self) -> float:
        return 1 / self._bulk_gap.value

    def _return_rates(self, side: float) -> Array:
        """(distance, phase): how fast the chain comes back from far out in one tail."""
        extent = self.extent
        centre, ladder = float(extent.typical.mean()), _FAR * (extent.high - extent.low)
        # Where the potential overflows, every step rejects or fails, which says nothing of the chain.
        ladder = ladder[np.abs(potential_at(self.target, centre + 2 * side * ladder)) < 1e200][-21:]
        if len(ladder) < 3:
            return np.full((3, 1), math.nan)
        distances = (ladder[[0, len(ladder) // 2, -1], None] + extent.scale * _PHASES).ravel()
        scatter = self._rule.at(Resolution(8 / self._spread, 0.0, 2))
        landed, weights = scatter(centre + side * distances[:, None], 0)
        outwards = np.abs(landed[:, :, 0] - centre) - np.abs(centre + side * distances - centre)[:, None]
        return np.reshape(list(map(return_rate, outwards, weights)), (3, -1))

    @cached_property
    def _tail_gaps(self) -> tuple[float, float]:
        """The least and the most that the tails may allow the gap to be."""
        if self._step.explodes:
            return 0.0, 0.0
        if self._kinetic:
            slope = tail_slope(self.target)
            return math.inf if slope == math.inf else 0.0, math.inf if slope else 0.0
        least = most = math.inf
        for side in (-1.0, 1.0):
            rates = self._return_rates(side)
            near, middle, far = rates.max(axis=1)
            if far < 1e-9 * self._pace or far < 0.98 * middle < 0.98**2 * near:
                return 0.0, 0.0
            least, most = float(np.minimum(least, rates[1:].min())), min(most, float(rates[1:].max()))
        return least, most

    def gap(self) -> GapEstimate:
        if self._timed:
            require_reachable(math.inf)
        least, most = self._tail_gaps
        if most == 0:
            return GapEstimate(0.0, 0.0)
        gap, error = self._bulk_gap
        if gap < 0.9 * least:
            return GapEstimate(gap, error)
        if not min(most, gap) < 1.01 * least:
            raise Unsupported("its spectral gap may be decided by tails that no grid holds")
        # A mode that is nearly as slow as the tails reaches the ends of the grid.
        return GapEstimate(min(gap, most), error + 4e-3 * min(gap, most))

    def acceptance(self, time: float) -> float:
        if not self._accepts:
            return 1.0
        return float(self.settle(time, lambda model: cast(ChainModel, model).acceptance(time)).value)
