"""The search for optimisers. A whole population of potentials runs at once, with rows of chains for each."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from samplerbench.claims.case import Setting
from samplerbench.claims.instruments.descent import STARTS
from samplerbench.claims.worst_case.direct_step import DirectChains
from samplerbench.claims.worst_case.potential_class import BENDS, LEVELS, PotentialClass
from samplerbench.core.arrays import Array
from samplerbench.core.start import start_points
from samplerbench.targets.bases.curvature_profile import CurvatureProfile
from samplerbench.targets.convex_outside_ball.piecewise import Piecewise

GENERATIONS = 60
_POPULATION = 8  # for each coordinate of the cube
_FINEST = 1 / 300  # of the furthest start: nearer the minimiser, bends are spread evenly
_LONG_RUN = 150
_NEAR = 1e-8


class _Paths(NamedTuple):
    x: Array  # (step, member, start)
    potential: Callable[[Array], Array]


def _suboptimality(paths: _Paths) -> Array:
    return np.log((paths.potential(paths.x[-1]) / paths.x[0] ** 2).max(axis=1) + 1e-300)  # type: ignore[no-any-return]


def _lingering(paths: _Paths) -> Array:
    """The area under the logarithm of the greatest distance that is still to come."""
    shares = np.abs(paths.x / paths.x[0]).max(axis=2)
    to_come = np.maximum.accumulate(shares[::-1])
    # The later steps weigh more, since a slow start is worth less than a slow end.
    return np.average(np.log(to_come + 1e-30), axis=0, weights=np.arange(len(shares), 0, -1))


def _least_fall(paths: _Paths) -> Array:
    heights = np.array([paths.potential(x) for x in paths.x])
    ratios = np.where(heights[:-1] > _NEAR * heights[0], heights[1:] / heights[:-1], 0.0)
    return np.log(ratios.max(axis=(0, 2)) + 1e-300)  # type: ignore[no-any-return]


# For each quantity, the steps to run unless it counts its own, and how bad each member's paths are.
BADNESS: dict[str, tuple[int, Callable[[_Paths], Array]]] = {
    "suboptimality": (0, _suboptimality),
    "iterations": (_LONG_RUN, _lingering),
    "slowest-rate": (2, _least_fall),
}


class _Population:
    def __init__(self, setting: Setting, potentials: PotentialClass, seed: int) -> None:
        self._potentials, self._algorithm = potentials, setting.algorithm
        self._starts = start_points(setting.start, potentials, STARTS, seed)[:, 0]
        self._unit = _FINEST * (float(np.abs(self._starts).max()) or 1.0)
        self._constants = potentials.quadratic(potentials.L).line
        sharpest = (potentials.L - potentials.m) / math.sqrt(2 * math.pi)
        self._width = sharpest / potentials.M if potentials.M else 0.0

    def profile(self, point: Array) -> CurvatureProfile:
        potentials = self._potentials
        # The cube reaches past the ends of the class, so that they are often tried.
        levels = potentials.m + (potentials.L - potentials.m) * np.clip(3 * point[LEVELS] - 1, 0, 1)
        bends = self._unit * np.sinh(math.asinh(1.5 / _FINEST) * (2 * np.sort(point[BENDS]) - 1))
        return potentials.admitted(CurvatureProfile(levels, bends, self._width))

    def paths(self, points: Array, steps: int) -> _Paths:
        profiles = [self.profile(point) for point in points]
        levels, bends = (np.array([each[k] for each in profiles]).T[:, :, None] for k in (0, 1))
        together, shape = CurvatureProfile(levels, bends, self._width), (len(points), STARTS)

        def derivative(x: Array, order: int) -> Array:
            return together.derivative(x.reshape(shape), order)

        x = [np.tile(self._starts, len(points))]
        chains = DirectChains(self._algorithm, self._constants, derivative, x[0], np.zeros_like(x[0]))
        x += [chains.step().copy() for _ in range(steps)]
        # Where V is flat it may round to below zero, and the NaN of its logarithm would pass for a blow-up.
        return _Paths(np.reshape(x, (-1, *shape)), lambda at: np.maximum(derivative(at, 0), 0.0))


def worst_for_optimiser(
    setting: Setting,
    potentials: PotentialClass,
    quantity: str,
    seed: int,
    generations: int,
    tick: Callable[[], None],
) -> Piecewise:
    from scipy.optimize import Bounds, differential_evolution

    population, (steps, badness) = _Population(setting, potentials, seed), BADNESS[quantity]

    def goodness(points: Array) -> Array:
        tick()
        values = badness(population.paths(points.T, steps or round(setting.values["steps"])))
        return -np.clip(np.nan_to_num(values, nan=1e3), -1e3, 1e3)

    best = differential_evolution(
        goodness,  # type: ignore[arg-type]  # the stubs do not know `vectorized`
        Bounds(np.zeros(BENDS.stop), np.ones(BENDS.stop)),
        maxiter=generations - 1,
        popsize=_POPULATION,
        tol=0,
        recombination=0.9,
        seed=seed,
        polish=False,
        updating="deferred",
        vectorized=True,
    )
    return potentials.member(population.profile(best.x))
