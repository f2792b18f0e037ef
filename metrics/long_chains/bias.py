"""b² = (running mean of x² − E x²)² / Var x² for each chain, and its median over the chains."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, stdtrit

from samplerbench.core.arrays import Array
from samplerbench.core.target import Target
from samplerbench.metrics.discrepancies.second_moments import SquareMoments

_FLOOR_SAMPLES = 99
_FLOOR_NUMBERS = 2**14  # in one of them. Fewer chains than a run has only raise the floor a little


def _over_coordinates(squares: Array, worst: bool) -> Array:
    return np.asarray(squares.max(axis=-1) if worst else squares.mean(axis=-1))


@cache
def _outer_rank(count: int) -> int:
    """How many values may be left out at each end of a 95% interval for their median; −1 if too few."""
    return int((bdtr(np.arange(count), count, 0.5) <= 0.025).sum()) - 1


def median_with_interval(values: Array) -> tuple[float, float, float]:
    """From order statistics. Under six positive values, it is widened to a t interval of their logarithms."""
    ordered, count, rank = np.sort(values), len(values), _outer_rank(len(values))
    median = float(ordered[count // 2] + ordered[(count - 1) // 2]) / 2
    if rank >= 0:
        return median, float(ordered[rank]), float(ordered[-1 - rank])
    if count == 1 or not 0 < ordered[0] <= ordered[-1] < math.inf:
        return median, 0.0, math.inf
    logs = np.log(ordered)
    margin = stdtrit(count - 1, 0.975) * logs.std(ddof=1) / math.sqrt(count)
    low, high = np.exp(logs.mean() - margin), np.exp(logs.mean() + margin)
    return median, float(min(low, ordered[0])), float(max(high, ordered[-1]))


class SquaredBias(NamedTuple):
    """Averaged over the coordinates, or in the `worst` of them."""

    truth: SquareMoments
    worst: bool

    @property
    def reference_error(self) -> float:
        """The standard error of the reference, as a b."""
        return math.sqrt(_over_coordinates((self.truth.error / self.truth.deviation) ** 2, self.worst))

    @np.errstate(over="ignore", invalid="ignore")
    def of(self, second_moments: Array) -> tuple[float, float, float]:
        """The median over chains with its interval, which the reference's own error widens."""
        errors = (second_moments - self.truth.mean) / self.truth.deviation
        value, low, high = median_with_interval(_over_coordinates(errors**2, self.worst))
        b, margin = math.sqrt(value), 2 * self.reference_error
        below, above = (math.hypot(math.sqrt(end) - b, margin) for end in (low, high))
        return value, max(b - below, 0.0) ** 2, (b + above) * (b + above)

    def floor(self, chains: int, draws: int) -> float:
        """The 95th percentile for chains of independent exact draws, whose means are taken to be normal."""
        rng, dim = np.random.default_rng(0), len(self.truth.mean)
        shape = (int(np.clip(_FLOOR_NUMBERS // dim, 1, chains)), dim)
        shared = self.truth.error / self.truth.deviation
        errors = (
            rng.standard_normal(shape) / math.sqrt(draws) + shared * rng.standard_normal(dim)
            for _ in range(_FLOOR_SAMPLES)
        )
        return float(np.quantile([np.median(_over_coordinates(e**2, self.worst)) for e in errors], 0.95))


def bias_on(target: Target, *, worst: bool) -> SquaredBias:
    """Raises `Unsupported` where the target's moments are not known."""
    return SquaredBias(SquareMoments.of(target), worst)


def cost_of_staying_under(costs: Array, values: Array, accuracy: float) -> float:
    """The cost after which a curve is never above the accuracy again; infinite if it ends above it."""
    if not len(above := np.flatnonzero(~(values <= accuracy))):
        return float(costs[0])
    if (last := above[-1]) == len(values) - 1:
        return math.inf
    before, after = values[last : last + 2]
    share = (before - accuracy) / (before - after) if before < math.inf else 1.0
    return float(costs[last] + share * (costs[last + 1] - costs[last]))
