"""Total variation, from the classifier that best tells the sample from the target."""

import math

import numpy as np
from scipy.special import erfinv

from samplerbench.core.arrays import Array, Indices, Mask
from samplerbench.core.target import Target
from samplerbench.metrics.diagnostics.repeated_rows import distinct_rows
from samplerbench.metrics.estimation.calibrated import Z95, Calibrated, RawStatistic
from samplerbench.metrics.estimation.effective import most_copies
from samplerbench.metrics.two_sample.histograms import bin_at
from samplerbench.metrics.two_sample.search import search
from samplerbench.metrics.two_sample.witnesses import Witness, witnesses
from samplerbench.runtime.numba.compiled import compiled

_THRESHOLDS = 1024
_FEW_DIMENSIONS = 12  # with more, a classifier overfits a large fault more than it does exact draws


@compiled
def _count(values: Array, centre: float, width: float, places: Indices, counts: Indices) -> None:
    """A histogram whose bins widen away from the centre, so that they cover the whole line."""
    for i in range(len(values)):
        offset = values[i] - centre
        places[i] = bin_at(_THRESHOLDS / 2 * (1 + offset / (abs(offset) + width)), float(_THRESHOLDS))
    for i in range(len(values)):
        counts[places[i]] += 1


def _separation(witness: Witness, atoms: Mask, dim: int) -> RawStatistic:
    """The largest excess of the sample over the target on a set {witness ≥ t}, with any point masses."""
    n, m = len(witness.sample), len(witness.comparison)
    centre = float(np.partition(witness.sample, n // 2)[n // 2])
    width = float(np.abs(witness.sample - centre).sum()) / n + 1e-9

    def from_the_top(values: Array, size: int) -> Array:
        counts = np.zeros(_THRESHOLDS + 2, np.int64)
        counts[-1] = size - len(values)
        _count(values, centre, width, np.empty(len(values), np.uint32), counts)
        return np.asarray(counts[::-1].cumsum() / size)

    ours, theirs = from_the_top(witness.sample[~atoms], n), from_the_top(witness.comparison, m)
    best = np.argmax(ours - theirs)
    excess = min(ours[best] - theirs[best], 1 - 0.5 / n)
    error = math.sqrt((ours[best] * (1 - ours[best]) + 2 / n) / n + theirs[best] * (1 - theirs[best]) / m)
    # TV = erf(root) for two normal laws that lie 2√2·root apart, and noise adds to the square of that.
    square, lower = erfinv([excess, max(excess - Z95 * error, 0)]) ** 2
    return RawStatistic(square, lambda: (square - lower) / Z95, witness.rough or dim > _FEW_DIMENSIONS)


class TotalVariation(Calibrated):
    """Total variation ½∫|q − π|, from the classifier that best tells the draws from the target."""

    name = "tv"

    def readings(self, points: Array, target: Target, seed: int) -> dict[str, RawStatistic]:
        _, labels = distinct_rows(points)
        copies = np.bincount(labels)[labels]
        # Reference draws may have point masses of their own.
        atoms = (copies > most_copies(len(points))) & ("reference draws" not in target.offers)
        return {
            name: _separation(witness, atoms, target.dim)
            for name, witness in witnesses(points, target, seed).items()
        }

    def findings(self, points: Array, target: Target, seed: int) -> dict[str, RawStatistic]:
        no_atoms = np.zeros(len(points), bool)
        found = search(points, target, seed).witnesses
        return {name: _separation(witness, no_atoms, target.dim) for name, witness in found.items()}

    def distance(self, statistic: float) -> float:
        return math.erf(super().distance(statistic))

    def describe(self, target: Target, chosen: str) -> tuple[str, str]:
        return "debiased classifiers", f"lower bound, from {chosen}"
