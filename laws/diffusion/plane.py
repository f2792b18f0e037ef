"""The diffusion in two dimensions, by finite volumes whose rates keep the target exactly."""

import math
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.sparse import csc_array, diags_array, eye_array
from scipy.sparse.linalg import LinearOperator, eigsh, splu
from scipy.special import logsumexp

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.target import Target
from samplerbench.laws.interface import EPSILON, Distance, Evolution
from samplerbench.laws.tails import GapEstimate, tail_slope

_RISE = 22.0  # of V, beyond which lies less than 1e-9 of the mass
_START_REACH = 6.0
_SIDES = (48, 72, 108, 162, 243, 364)
_FASTEST = 12.0  # log of the largest rate, times dx²
_TOLERANCES = (1e-3, 1e-2)  # relative: the aim, and the most that is accepted from the finest grid
# The (1, 2) Padé approximant of eᶻ is 2·Re(residue/(z − pole)). It damps stiff modes.
_POLE, _RESIDUE = complex(2, math.sqrt(2)), complex(1, -5 / math.sqrt(2))


def mesh(box: Array, side: int) -> Array:
    first, second = np.linspace(box[0], box[1], side).T
    return np.column_stack([np.repeat(first, side), np.tile(second, side)])


def target_box(target: Target, rise: float = _RISE) -> Array:
    """(low or high, coordinate)."""
    centre = np.zeros(2) if target.truth.minimiser is None else target.truth.minimiser
    boxes = [centre + radius * np.array([[-1.0], [1.0]]) for radius in np.geomspace(1e-6, 1e6, 25)]
    points, margin = np.concatenate([mesh(box, 101) for box in boxes]), 0.1
    for _ in range(3):
        potential = target.potential(points)
        held = points[potential <= np.nanmin(potential) + rise]
        box = np.array([held.min(axis=0), held.max(axis=0)])
        if np.abs(box - centre).max() > 5e5 or not np.ptp(box, axis=0).all():
            raise Unsupported("no grid was found that holds the target's mass")
        box += margin * np.ptp(box, axis=0) * [[-1], [1]]
        points, margin = mesh(box, 301), 0.02
    if target.truth.log_normaliser is not None:
        log_mass = logsumexp(-target.potential(points)) + np.log(np.ptp(box, axis=0) / 300).sum()
        if not abs(log_mass - target.truth.log_normaliser) < 1e-2:
            raise Unsupported("the mass found on a grid differs from the target's declared normaliser")
    return box


class _Volumes:
    """Mass moves to a neighbour at the rate exp(−(Vⱼ − Vᵢ)/2)/dx²."""

    def __init__(self, target: Target, box: Array, side: int) -> None:
        self.points, self._side = mesh(box, side), side
        self.spacing = np.ptp(box, axis=0) / (side - 1)
        potential = target.potential(self.points)
        if not np.isfinite(potential).all():
            raise Unsupported("the potential is not finite on the whole plane")
        self.log_target: Array = -potential - logsumexp(-potential)
        cells = np.arange(side * side).reshape(side, side)
        first = np.concatenate([cells[:-1].ravel(), cells[:, :-1].ravel()])
        second = np.concatenate([cells[1:].ravel(), cells[:, 1:].ravel()])
        origin, goal = np.append(first, second), np.append(second, first)
        fall = (potential[origin] - potential[goal]) / 2
        # On a steep wall both rates of a pair are slowed alike, which keeps their ratio.
        log_base = np.tile(np.repeat(-2 * np.log(self.spacing), len(first) // 2), 2)
        log_base -= np.maximum(np.abs(fall) - _FASTEST, 0)
        rates = np.exp(log_base + fall)
        leaving = diags_array(np.bincount(origin, rates))
        self._generator = csc_array((rates, (goal, origin))) - leaving
        self._symmetric = leaving - csc_array((np.exp(log_base), (goal, origin)))

    def evolve(self, masses: Array, time: float) -> Array:
        """The masses at that time less the target's."""
        steps, target = self._side, np.exp(self.log_target)
        deviation = masses - target
        matrix = csc_array(time / steps * self._generator - diags_array(np.full(len(masses), _POLE)))
        solver = splu(matrix, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0.0)
        for _ in range(steps):
            deviation = 2 * (_RESIDUE * solver.solve(deviation.astype(complex))).real
            deviation -= deviation.sum() * target
        return deviation

    def gap(self) -> float:
        rounding = EPSILON * float(np.sum(self.spacing**-2.0))
        shift, root = 1e5 * rounding, np.exp(self.log_target / 2)
        matrix = csc_array(self._symmetric + shift * eye_array(len(root)))
        solver = splu(matrix, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0.0)

        def inverse(f: Array) -> Array:
            solved: Array = solver.solve(f - root * (root @ f))
            return solved - root * float(root @ solved)

        operator = LinearOperator(matrix.shape, inverse, dtype=np.float64)
        first = np.random.default_rng(0).standard_normal(len(root))
        gap = 1 / float(eigsh(operator, k=1, v0=first, tol=1e-8, return_eigenvectors=False)[0]) - shift
        if gap < 1e4 * rounding:
            raise Unsupported("the spectral gap is below the rounding error of a grid in two dimensions")
        return gap


def _extrapolated(measure: Callable[[int], float], near_zero: float) -> tuple[float, float]:
    """The limit of a measure whose error falls as the square of the spacing, and that limit's error."""
    values, limits = [measure(_SIDES[0])], [math.nan]
    for coarse, fine in pairwise(_SIDES):
        values.append(measure(fine))
        limits.append(values[-1] + (values[-1] - values[-2]) / (((fine - 1) / (coarse - 1)) ** 2 - 1))
        error, tolerance = abs(limits[-1] - limits[-2]), _TOLERANCES[fine == _SIDES[-1]]
        if error <= tolerance * limits[-1] + near_zero:
            return max(limits[-1], 0.0), 2 * error + 1e-4 * abs(limits[-1]) + near_zero
    raise Unsupported("finer grids do not agree")


class PlaneDiffusion(Evolution):
    method = "finite volumes"

    def __init__(self, target: Target, mean: Array, variance: Array) -> None:
        self._target, self._mean, self._variance = target, mean, variance
        self._target_box = box = target_box(target)
        reach = _START_REACH * np.sqrt(variance)
        self._box = np.array([np.minimum(box[0], mean - reach), np.maximum(box[1], mean + reach)])
        self._grids: dict[int, _Volumes] = {}
        self._latest: dict[int, tuple[float, Array]] = {}

    def _measure(self, metric: str, time: float, side: int) -> float:
        if side not in self._grids:
            self._grids[side] = _Volumes(self._target, self._box, side)
        grid = self._grids[side]
        if (grid.spacing > 1.2 * np.sqrt(self._variance)).any():
            return math.nan  # the start falls between the points
        log_start = -((grid.points - self._mean) ** 2 / (2 * self._variance)).sum(axis=1)
        start, target = np.exp(log_start - logsumexp(log_start)), np.exp(grid.log_target)
        if self._latest.get(side, (None,))[0] != time:
            self._latest[side] = time, grid.evolve(start, time) if time else start - target
        deviation = self._latest[side][1]
        if metric == "tv":
            return float(np.abs(deviation).sum() / 2)
        masses = target + deviation
        felt = masses > max(0.0, -4 * masses.min())  # negative masses show the size of the error
        masses, deviation, log_target = masses[felt], deviation[felt], grid.log_target[felt]
        if metric == "kl":
            return float(np.sum(masses * (np.log(masses) - log_target) - deviation))
        terms = np.exp(2 * np.log(np.abs(deviation)) - log_target)
        rim = np.abs(grid.points[felt] - self._box.mean(axis=0)) > 0.48 * np.ptp(self._box, axis=0)
        outer = rim.any(axis=1) | (masses < 1e-14)
        if not terms[outer].sum() <= 1e-3 * terms.sum() + 1e-9:
            raise Unsupported("χ² is decided by tails that the grid does not hold")
        return float(terms.sum())

    def distance(self, metric: str, time: float) -> Distance:
        if time == math.inf:
            return Distance.of(0.0, 0.0)
        if metric not in ("kl", "tv", "chi2"):
            raise Unsupported("on a target in two dimensions that is no product, it has kl, tv and chi2 only")
        if (np.ptp(self._box, axis=0) / (_SIDES[-3] - 1) > 1.2 * np.sqrt(self._variance)).any():
            raise Unsupported("the start is too narrow for a grid in two dimensions; give it more variance")
        if time > 1e6 * np.ptp(self._box, axis=0).min() ** 2:
            self.relaxation()  # rounding would stand in for a gap that is not resolved
        value, floor = _extrapolated(lambda side: self._measure(metric, time, side), 1e-9)
        return Distance.of(min(value, 1.0) if metric == "tv" else value, floor)

    def density(self, x: Array, time: float) -> Array:
        raise Unsupported("a density is offered in one dimension")

    def _gap_within(self, box: Array) -> GapEstimate:
        return GapEstimate(*_extrapolated(lambda side: _Volumes(self._target, box, side).gap(), 0.0))

    @cached_property
    def _bulk_gap(self) -> GapEstimate:
        return self._gap_within(self._target_box)

    @cached_property
    def _gap(self) -> GapEstimate:
        if (most := tail_slope(self._target) ** 2 / 4) == 0:
            return GapEstimate(0.0, 0.0)
        gap, error = self._bulk_gap
        change = abs(self._gap_within(target_box(self._target, 2 * _RISE)).value - gap)
        if max(change, gap - most) > _TOLERANCES[1] * gap:
            raise Unsupported("the spectral gap is decided by tails that no grid holds")
        return GapEstimate(min(gap, most), error + change)

    def gap(self) -> GapEstimate:
        return self._gap

    def relaxation(self) -> float:
        return 1 / self._bulk_gap.value
