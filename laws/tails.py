"""What the tails, which no grid holds, allow a spectral gap to be."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from samplerbench.core.arrays import Array
from samplerbench.core.target import Target

_RADII = np.geomspace(1, 1e100, 201)
_RAYS = 16
_FAR = 1e30  # from here on, a slope that still changes has no finite limit above zero


class GapEstimate(NamedTuple):
    value: float
    error: float


def tail_slope(target: Target) -> float:
    """The least limit of V(x)/|x| along rays: 0 for tails heavier than exponential, and inf for lighter ones.

    A gap λ makes exp(t|x|) integrable for all t < 2√λ, so the diffusion's is at most a quarter of its square.
    """
    if target.structure.gaussian_form is not None:
        return math.inf
    if target.dim > 1 and target.structure.factors is not None:
        return min(tail_slope(factor.target) for factor in target.structure.factors)
    rays = np.random.default_rng(0).standard_normal((_RAYS if target.dim > 1 else 1, target.dim))
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    with np.errstate(all="ignore"):
        return min(_last_slope(target.potential(np.outer(_RADII, ray))) for ray in (*rays, *-rays))


def _last_slope(potential: Array) -> float:
    slopes = np.diff(potential) / np.diff(_RADII)
    if not np.isfinite(slopes[_RADII[1:] <= _FAR]).all():
        return math.inf  # the potential overflows, and says nothing
    slopes = slopes[np.logical_and.accumulate(np.isfinite(slopes))]
    middle, last = slopes[len(slopes) // 2], slopes[-1]
    if not last > 0:
        return math.inf  # no density is like this, so rounding has taken over
    return 0.0 if last < 0.9 * middle else math.inf if last > 1.1 * middle else float(last)


def return_rate(moves: Array, weights: Array) -> float:
    """The gap that a chain can have at most, if far out it moves outwards by `moves` with these weights.

    That is 1 − min E exp(θ·move) over θ ≥ 0, the rate at which long stays far out become rare.
    A chain that rejects every proposal there, has no drift or is thrown further out has a rate of 0.
    """
    moves, weights = moves[weights > 0], weights[weights > 0]
    if not np.isfinite(moves).all():
        return math.nan
    if weights @ moves >= 0:
        return 0.0
    if moves.max() <= 0:
        return float(weights @ (moves < 0))
    moves = moves / moves.max()

    def excess(log_tilt: float) -> float:
        return float(weights @ np.expm1(math.exp(log_tilt) * moves))

    return max(0.0, -float(minimize_scalar(excess, bounds=(-30, 6), method="bounded").fun))
