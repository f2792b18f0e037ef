"""Total variation, from the classifier that best tells the sample from the target."""

import math

import numpy as np
from scipy.special import erfinv

from samplerbench.core.arrays import Array
from samplerbench.core.target import Target
from samplerbench.metrics.distances.witnesses import Witness, witnesses
from samplerbench.metrics.estimation.calibrated import Z95, Calibrated, Reading
from samplerbench.metrics.estimation.effective import is_atom
from samplerbench.metrics.rows import distinct_rows


def _separation(witness: Witness, atoms: Array) -> Reading:
    """The largest excess of the sample over the target on a set {witness ≥ t}, with any point masses."""
    n, m = len(witness.sample), len(witness.ground)
    thresholds = np.sort(np.where(atoms, np.inf, witness.sample))
    ours, theirs = 1 - np.arange(n) / n, 1 - np.searchsorted(np.sort(witness.ground), thresholds) / m
    best = np.argmax(ours - theirs)
    excess = min(ours[best] - theirs[best], 1 - 0.5 / n)
    error = math.sqrt((ours[best] * (1 - ours[best]) + 2 / n) / n + theirs[best] * (1 - theirs[best]) / m)
    # TV = erf(root) for two normal laws that lie 2√2·root apart, and noise adds to the square of that.
    square, lower = erfinv([excess, max(excess - Z95 * error, 0)]) ** 2
    return Reading(square, lambda: (square - lower) / Z95, witness.rough)


class TotalVariation(Calibrated):
    """Total variation ½∫|q − π|, from the classifier that best tells the draws from the target."""

    name = "tv"

    def readings(self, points: Array, target: Target, seed: int) -> dict[str, Reading]:
        _, labels = distinct_rows(points)
        copies = np.bincount(labels)[labels]
        # Reference draws may have point masses of their own.
        atoms = is_atom(copies, len(points)) & ("reference draws" not in target.offers)
        return {
            name: _separation(witness, atoms) for name, witness in witnesses(points, target, seed).items()
        }

    def distance(self, statistic: float) -> float:
        return math.erf(super().distance(statistic))

    def describe(self, target: Target, chosen: str) -> tuple[str, str]:
        return "debiased classifiers", f"lower bound, from {chosen}"
