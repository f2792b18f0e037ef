"""Comparisons, each with its tolerance and with words for what it measured."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr, bdtrc, ndtri

from samplerbench.conformance.target_checks.subject import TargetUnderTest
from samplerbench.core.arrays import Array

FALSE_ALARMS = 1e-6  # for one comparison, however many numbers it holds
ROUNDING = 64 * float(np.finfo(np.float64).eps)


class Evidence(NamedTuple):
    holds: bool
    detail: str


# None: the target declares nothing for this check. An empty list: it does, but nothing can test it.
Check = Callable[[TargetUnderTest], list[Evidence] | None]


def verdict(evidence: list[Evidence]) -> tuple[bool, str]:
    """Whether all holds, and the details of what does not, or else of everything."""
    if not evidence:
        return True, "cannot tell: the target offers too little to test this, in this dimension"
    faults = [item for item in evidence if not item.holds]
    return not faults, "; ".join(item.detail for item in faults or evidence)


def critical_score(comparisons: int) -> float:
    """The number of standard errors that none of this many sound estimates exceeds."""
    return float(-ndtri(FALSE_ALARMS / (2 * comparisons)))


def agree(what: str, declared: ArrayLike, found: ArrayLike, tolerance: ArrayLike) -> Evidence:
    """Whether these numbers agree, described by the worst pair. NaN agrees with nothing."""
    stated, seen, allowed = (np.ravel(array) for array in np.broadcast_arrays(declared, found, tolerance))
    excess = np.where(stated == seen, 0.0, np.abs(stated - seen) / allowed)
    worst = excess.argmax()
    return Evidence(
        bool(excess[worst] <= 1),
        f"{what}: {stated[worst]:.9g} against {seen[worst]:.9g} ± {allowed[worst]:.2g}",
    )


def average_to_zero(what: str, values: Array) -> Evidence:
    """Whether each column of independent rows has mean 0."""
    n, mean = len(values), values.mean(axis=0)
    centred = values - mean
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / n) + 1e-150
    centred /= spread
    score = np.sqrt(n) * mean / spread
    # Hall's transformation. A skewed mean leaves the normal tails long before six standard errors.
    skew = np.einsum("ij,ij,ij->j", centred, centred, centred) / n**1.5
    score = score * (1 + skew * score / 3 + (skew * score) ** 2 / 27) + skew / 6
    return _within_errors(what, np.abs(score))


def match_shares(what: str, counts: ArrayLike, n: int, shares: ArrayLike) -> Evidence:
    """Whether these counts out of n fit these probabilities, by exact binomial tails."""
    hits, chance = np.asarray(counts), np.clip(shares, 0, 1)
    tail = np.minimum(bdtr(hits, n, chance), bdtrc(hits - 1, n, chance))
    return _within_errors(what, -ndtri(np.clip(tail, 1e-300, 0.5)))


def _within_errors(what: str, scores: Array) -> Evidence:
    worst, limit = abs(scores.max()), critical_score(scores.size)
    return Evidence(bool(worst <= limit), f"{what}: {worst:.3g} standard errors off, of {limit:.2g} allowed")
