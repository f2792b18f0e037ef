"""lim n·Var(mean of an observable over n steps), from the autocovariances of stationary chains."""

import math

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.series import lagged_products
from samplerbench.core.target import Target
from samplerbench.couplings.autocorrelation import METHOD, StationaryRun
from samplerbench.couplings.halving import Observable
from samplerbench.couplings.measurement import GROUPS, Measurement, by_group, is_affordable, jackknife
from samplerbench.couplings.step import require_bounded

_WINDOW = 5  # relaxation times, over which autocovariances are summed
_BLOCKS = 2**17  # in all chains together, each of about a relaxation time
_RECORDING = 3  # times the cost of a step, with its observable and the shorter runs before this one
_RECORDED_NUMBERS = 2**21


def _block_means(
    run: StationaryRun, target: Target, observable: Observable, length: int, blocks: int
) -> Array:
    """(chain, block). Only these are kept, so that memory does not grow with the relaxation time."""
    ensemble = run.ensemble
    sums, done = np.zeros((blocks, ensemble.chains)), 0
    while (left := length * blocks - done) > 0:
        steps = min(left, max(1, _RECORDED_NUMBERS // (ensemble.chains * ensemble.dim)))
        path = np.empty((ensemble.chains, steps, ensemble.dim))
        with np.errstate(all="ignore"):
            ensemble.advance(steps, path)
        require_bounded(path[:, -1], run.step.algorithm, target)
        values = observable(target.to_natural(path.reshape(-1, ensemble.dim))).reshape(-1, steps)
        block, first = np.unique((done + np.arange(steps)) // length, return_index=True)
        sums[block] += np.add.reduceat(values, first, axis=1).T
        done += steps
    return sums.T / length


def asymptotic_variance(
    run: StationaryRun, target: Target, observable: Observable, budget: float, effort: int
) -> Measurement:
    """The asymptotic variance of the block means, times their length, is that of the steps."""
    length, chains = math.ceil(run.relaxation), run.ensemble.chains
    blocks = effort * _BLOCKS // chains
    while blocks > 16 * _WINDOW and not is_affordable(_RECORDING * run.seconds(blocks * length), budget):
        blocks //= 2
    means = _block_means(run, target, observable, length, blocks)
    means -= means.mean()
    lags = np.arange(2 * _WINDOW + 1)
    products = lagged_products(means.reshape(GROUPS, -1, blocks))[:, lags] / (blocks - lags)

    def sums(covariances: Array, mean: Array) -> Array:
        summed = 2 * np.cumsum(covariances - mean**2) - (covariances[0] - mean**2)
        return np.asarray(length * np.array([summed[_WINDOW], summed[-1], summed[-1] - summed[_WINDOW]]))

    (value, longer, rest), (error, longer_error, rest_error) = jackknife(
        sums, products, by_group(means.mean(axis=1))
    )
    if abs(rest) > 3 * rest_error:
        if abs(rest) > 0.15 * longer:
            raise Unsupported(
                f"The observable does not mix under {run.step.algorithm.spec}: its memory lasts."
            )
        return Measurement(longer, longer_error, METHOD, method_error=abs(rest) / 2)
    return Measurement(
        max(value, 0.0), error, METHOD, method_error=0.005 * abs(value), at_floor=not value > 3 * error
    )
