"""Maximum mean discrepancy (Gretton, Borgwardt, Rasch, Schölkopf and Smola, 2012)."""

import numpy as np
from scipy.spatial.distance import pdist

from samplerbench.core.arrays import Array
from samplerbench.core.component import Positive
from samplerbench.core.errors import Unsupported
from samplerbench.core.target import Target
from samplerbench.metrics.discrepancies.u_statistic import PairKernel, UStatistic, pair_products
from samplerbench.metrics.estimation.floors import kept_for
from samplerbench.metrics.estimation.pairing import paired_draws
from samplerbench.metrics.estimation.reference import ReferenceTarget, comparison_draws

_BANDWIDTH_DRAWS = 1000
_NEGLIGIBLE = -100.0  # exponents are cut here, since underflow is slow


class MMD(UStatistic):
    """Maximum mean discrepancy to draws from the target, with the kernel exp(−|x − y|²/(2·bandwidth²)).

    The default bandwidth is the median distance between the target's draws, so it is one for all samplers.
    """

    name = "mmd"
    needs = frozenset({"draws"})

    bandwidth: Positive | None = None

    def kernel(self, x: Array, target: Target, seed: int) -> PairKernel:
        y, width = paired_draws(x, target, seed), self._width(target) * np.sqrt(2)
        # Each set is centred on itself for its own pairs, which keeps them accurate wherever it lies.
        own, theirs, across = (
            (points - np.median(centre, axis=0)) / width for points, centre in ((x, x), (y, y), (x, y))
        )
        (own_left, own_right), (left, right) = pair_products(own, own), pair_products(theirs, theirs)
        across_left = pair_products(across, across)[0]

        def tile(rows: slice, columns: slice) -> Array:
            total = _gaussian(own_left[rows], own_right[columns])
            total += _gaussian(left[rows], right[columns])
            total -= _gaussian(across_left[rows], right[columns])
            total -= _gaussian(right[rows], across_left[columns])
            return total

        return tile

    def method(self, target: Target) -> str:
        return f"U-statistic, Gaussian kernel of bandwidth {self._width(target):.4g}"

    def _width(self, target: Target) -> float:
        return self.bandwidth or kept_for(target, "median distance", lambda: _median_distance(target))


def _gaussian(left: Array, right: Array) -> Array:
    exponents = -left @ right.T
    return np.exp(exponents.clip(_NEGLIGIBLE, 0, out=exponents), out=exponents)


def _median_distance(target: Target) -> float:
    if isinstance(target, ReferenceTarget):  # all of it, in an order that no split or seed changes
        pool = target.pool
        draws = pool[pool[:, 0].argsort()[:: max(1, len(pool) // _BANDWIDTH_DRAWS)]]
    else:
        draws = comparison_draws(target, _BANDWIDTH_DRAWS, 0)
    if not (median := float(np.median(pdist(draws)))):
        raise Unsupported(
            "Most of the target's draws are equal, so mmd has no scale. Write mmd:bandwidth=VALUE."
        )
    return median
