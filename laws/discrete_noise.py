"""The stationary law of a one-dimensional step whose noise takes a few values, as SGD's does, and of its SDE.

The step is a random choice among rising maps φⱼ, read from the real code. Its stationary distribution
function solves F(x) = Σ pⱼ F(φⱼ⁻¹(x)). The SDE is the one whose drift and variance are the step's own.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.integrate import cumulative_simpson
from scipy.interpolate import BSpline, CubicSpline
from scipy.sparse.linalg import spsolve

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.registry import resolve
from samplerbench.core.target import Target
from samplerbench.engine.driver import AlgorithmSpec, TargetSpec
from samplerbench.engine.transition import ScriptedStep, changes_with_time
from samplerbench.laws.interface import Distance, NoStationaryLaw

_MOST_ATOMS = 16
_DEPTH = 36.0  # the grid ends where the SDE's log density has fallen this far
_DEGREE = 5
_AGREEMENT = 5e-3


class SdeBias(NamedTuple):
    """What `sde_bias` returns.

    Attributes
    ----------
    w2
        The `Distance` between the stationary laws of the chain and of its SDE.
    relaxation_steps
        The SDE's variance over half that of one step. For a linear drift, it is the relaxation time.
    """

    w2: Distance
    relaxation_steps: float


class _Maps:
    """The outcomes of the step and their probabilities."""

    def __init__(self, algorithm: Algorithm, target: Target, point: float) -> None:
        self._algorithm, self._take = algorithm, ScriptedStep(algorithm, target)
        kinetic = algorithm.velocity_variance is not None
        if kinetic or changes_with_time(algorithm, target) or target.dim != 1:
            raise Unsupported(f"{algorithm.spec} must be one fixed step of the position, in one dimension.")
        if self._take(np.full((2, 1), point)).usage != (0, 1, False, False, False):
            raise Unsupported(f"{algorithm.spec} must draw one uniform a step, and nothing else.")
        u = np.linspace(1e-12, 1 - 1e-12, 4097)
        jumps = np.flatnonzero(np.diff(self._step(np.full_like(u, point), u)))
        if not 0 < len(jumps) < _MOST_ATOMS:
            raise Unsupported(f"The noise of {algorithm.spec} must take from 2 to {_MOST_ATOMS} values.")
        low, high, here = u[jumps], u[jumps + 1], np.full(len(jumps), point)
        left = self._step(here, low)
        for _ in range(40):
            same = self._step(here, middle := (low + high) / 2) == left
            low, high = np.where(same, middle, low), np.where(same, high, middle)
        self._edges = np.concatenate([[0], high, [1]])
        self.chances = np.diff(self._edges)

    def _step(self, x: Array, u: Array) -> Array:
        return self._take(x[:, None], uniforms=u[:, None]).x[:, 0]

    def at(self, x: Array) -> Array:
        """(outcome, point)."""
        u = self._edges[:-1] + np.outer([1e-6, 1 - 1e-6], self.chances)
        early, late = self._step(np.tile(x, u.size), np.repeat(u, len(x))).reshape(2, -1, len(x))
        if not np.array_equal(early, late):
            raise Unsupported(f"The chances of the outcomes of {self._algorithm.spec} depend on x.")
        return np.asarray(early)

    def sde(self, x: Array) -> tuple[Array, Array]:
        """The log of the SDE's stationary density, from its peak, and the variance of one step."""
        moves = self.at(x) - x
        drift = self.chances @ moves
        variance = self.chances @ (moves - drift) ** 2
        log_density = cumulative_simpson(2 * drift / variance, x=x, initial=0) - np.log(variance)
        return log_density - log_density.max(), variance


def _extent(maps: _Maps, centre: float) -> tuple[float, float]:
    for reach in np.geomspace(1e-6, 1e6, 21):
        x = centre + np.linspace(-reach, reach, 513)
        held = x[maps.sde(x)[0] > -_DEPTH]
        if len(held) and x[0] < held[0] and held[-1] < x[-1]:
            return held[0], held[-1]
    raise NoStationaryLaw("The step's drift does not hold it near the target.")


def _chain_distribution(maps: _Maps, x: Array) -> Array:
    """By collocation with splines. Beyond the grid F is 0 on the left and 1 on the right."""
    spacing, margin = x[1] - x[0], _DEGREE // 2
    knots = x[0] + spacing * np.arange(-_DEGREE, len(x) + _DEGREE)

    def basis(points: Array) -> sparse.csr_array:
        return BSpline.design_matrix(points.clip(knots[_DEGREE], knots[-_DEGREE - 1]), knots, _DEGREE)

    images = maps.at(x)
    if not (np.diff(images) > 0).all():
        raise Unsupported("The step is so large that it changes the order of two points.")
    here = system = basis(x)
    for chance, image in zip(maps.chances, images, strict=True):
        system = system - chance * basis(CubicSpline(image, x)(x.clip(image[0], image[-1])))
    ends = [*range(margin + 1), *range(-margin - 1, 0)]
    pinned = sparse.eye_array(here.shape[1], format="csr")[ends]
    known = np.concatenate([np.zeros(len(x) - 2 + margin + 1), np.ones(margin + 1)])
    return np.asarray(here @ spsolve(sparse.vstack([system[1:-1], pinned], format="csc"), known))


def _bias(maps: _Maps, x: Array) -> tuple[float, float]:
    log_density, step_variance = maps.sde(x)
    limit = cumulative_simpson(np.exp(log_density), x=x, initial=0)
    masses = np.exp(log_density) / np.exp(log_density).sum()
    chain, limit = np.maximum.accumulate(_chain_distribution(maps, x)), limit / limit[-1]
    if max(chain[len(x) // 50], 1 - chain[-len(x) // 50]) > 1e-7:
        raise Unsupported("The chain's tails are much heavier than its SDE's, so the grid does not hold it.")
    levels = limit.clip(1e-10, 1 - 1e-10)
    gaps = np.interp(levels, chain, x) - np.interp(levels, limit, x)
    return float(np.sqrt(masses @ gaps**2)), float(
        2 * masses @ (x - masses @ x) ** 2 / (masses @ step_variance)
    )


def sde_bias(algorithm: AlgorithmSpec, target: TargetSpec) -> SdeBias:
    """The W2 between the stationary laws of an SGD-like chain and of the SDE that approximates it.

    Parameters
    ----------
    algorithm
        Its step draws one uniform, has at most 16 outcomes, and keeps points in order.
    target
        A target in one dimension.

    Returns
    -------
    SdeBias
        The distance, with no Monte Carlo noise. If two grids disagree on it, `Error` is raised.

    Examples
    --------
    >>> print(round(sb.sde_bias("sgd-sampler:step=0.05", "gaussian").w2.value, 3))
    0.081
    """
    target = resolve(Target, target)
    algorithm = resolve(Algorithm, algorithm).prepared(target)
    centre = 0.0 if target.truth.minimiser is None else float(target.truth.minimiser[0])
    with np.errstate(all="ignore"):
        maps = _Maps(algorithm, target, centre)
        (rough, _), (fine, relaxation) = (
            _bias(maps, np.linspace(*_extent(maps, centre), n)) for n in (2001, 4001)
        )
    if not abs(fine - rough) < _AGREEMENT * fine:
        raise Unsupported(f"Two grids do not agree on the law of {algorithm.spec} on {target.spec}.")
    return SdeBias(Distance.of(fine, 2 * abs(fine - rough)), relaxation)
