"""What the gradient and a step do far out, where no run goes."""

from typing import NamedTuple

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.target import Target
from samplerbench.couplings.step import CoupledState, CoupledStep, chain_count
from samplerbench.laws.tails import return_rate

_NEAR, _FAR = 32, 1024  # in the widths of the points
_REMOTE, _RAYS = 1e7, 16
_LOCAL = 1e-4  # of the distance: a longer move may lead inwards though its length grows
_CHANCE = 10  # over the trials: sampling noise, and rare moves that were not drawn, add less to a rate


class Tails(NamedTuple):
    are_heavy: bool  # the pull fades, so that no local chain has a gap
    are_steep: bool  # it grows faster than the distance, so that a fixed step overshoots


def tails_of(target: Target, sample: Array) -> Tails:
    """From the declared constants, or else along the rays through some points."""
    centre = sample.mean(axis=0)
    rays = sample[:64] - centre
    rays *= np.sqrt((rays**2).sum(axis=1).mean() / (rays**2).sum(axis=1, keepdims=True))
    power = np.full(1, np.nan)
    if "gradient" in target.offers and not (target.m and target.L):
        with np.errstate(all="ignore"):
            near, far = ((target.gradient(centre + size * rays) * rays).sum(axis=1) for size in (_NEAR, _FAR))
            power = np.log(np.maximum(far, 0) / np.abs(near)) / np.log(_FAR / _NEAR)
    return Tails(not target.m and bool((power < -0.2).any()), not target.L and not (power < 1.2).all())


def remote_gap(step: CoupledStep, sample: Array, rng: np.random.Generator) -> float:
    """An upper bound on the gap, if far out along every ray the step is not seen to come back. Else inf."""
    if step.algorithm.velocity_variance is not None:
        return np.inf
    step.require_markov()
    trials, centre = chain_count(step.target, 2**19, least=1024), sample.mean(axis=0)
    for ray in _REMOTE * (sample[:_RAYS] - centre):
        x = np.tile(centre + ray, (trials, 1))
        with np.errstate(all="ignore"):
            if not abs(step.target.potential(x[:1])[0]) < 1e200:  # a wall or an overflow rejects any move
                return np.inf
            moves = step(CoupledState(x, None), *step.noise(trials, rng)).x - x
        if not np.abs(moves).max() < _LOCAL * np.abs(ray).max():
            return np.inf
        outwards = moves @ ray / np.linalg.norm(ray)
        if not return_rate(outwards, np.full(trials, 1 / trials)) < _CHANCE / trials:
            return np.inf
    return 3 * _CHANCE / trials
