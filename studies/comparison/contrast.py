"""Judges differences against their noise, with a correction for their number."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import stdtrit

from samplerbench.core.arrays import Array
from samplerbench.studies.comparison.finding import ComparisonFinding, Verdict

Family = Literal["moments", "coordinates", "scores", "mixing", "mixing of coordinates", "time"]

# The chance of any false verdict in a family. Bonferroni's rule shares it among the family's tests.
LEVELS: dict[Family, float] = {
    "moments": 0.01,
    "coordinates": 0.002,
    "scores": 0.005,
    "mixing": 0.005,
    "mixing of coordinates": 0.001,
    "time": 0.01,
}
_POWER = 0.8
_CHANCE_IF_SUPPORTED = 0.1  # of mistaking the direction, once something is known to have changed


class StandardError(NamedTuple):
    """A standard error, with the degrees of freedom that it was estimated from."""

    error: float
    freedom: float = math.inf

    def plus(self, known: float) -> "StandardError":
        """With independent noise of a known size added, by Satterthwaite's rule."""
        total = math.hypot(self.error, known)
        if self.error <= 1e-6 * total:
            return StandardError(total, math.inf if known else self.freedom)
        return StandardError(total, self.freedom * (total / self.error) ** 4)

    def margin(self, chance: float) -> float:
        """What this noise exceeds with the given chance."""
        return -float(stdtrit(self.freedom, chance)) * self.error


def noise_between(old: Array, new: Array, old_size: int = 1, new_size: int = 1) -> StandardError | None:
    """Of the difference between the means of two sets of independent values, each a mean over `size` points.

    Welch's error is too small where the smaller set has missed a heavy tail, and the pooled one where that
    set is the wider, so the larger of the two is taken.
    """
    if (freedom := len(old) + len(new) - 2) < 1:
        return None
    sides = ((old, old_size), (new, new_size))
    variance = sum(size * len(values) * values.var() for values, size in sides) / freedom
    pooled = variance * sum(1 / (size * len(values)) for values, size in sides)
    welch = sum(values.var() / max(len(values) - 1, 1) for values, _ in sides)
    return StandardError(float(np.sqrt(max(pooled, welch))), freedom)


@dataclass(frozen=True)
class Contrast:
    """A difference that awaits its verdict."""

    finding: ComparisonFinding
    family: Family
    change: float  # new less old
    noises: Sequence[StandardError]  # one for each test of it; any of them may find it real
    least: float = 0.0  # a smaller change is of no account, however sure
    if_real: Verdict | None = None  # by default a rise is worse
    logarithmic: bool = False  # `change`, `noises` and `least` are of the logarithm
    higher_is_better: bool = False
    # The change and noise of a related quantity that is measured more sharply. If that change is real and
    # goes the same way, it has borne the risk of a false alarm, and this one needs less evidence.
    support: tuple[float, StandardError] | None = None

    def judged(self, level: float) -> ComparisonFinding:
        chance = level / 2 / (len(self.noises) + (self.support is not None))
        if self.support is not None:
            related, its_noise = self.support
            if related * self.change > 0 and abs(related) > max(self.least, its_noise.margin(chance)):
                chance = _CHANCE_IF_SUPPORTED
        threshold, noise = min((max(self.least, each.margin(chance)), each) for each in self.noises)
        detectable = threshold + noise.margin(1 - _POWER)
        if self.logarithmic:
            share = -math.expm1(-detectable) if self.higher_is_better else math.expm1(min(detectable, 700))
            detectable = self.finding.old * share
        verdict: Verdict = "no change"
        if abs(self.change) > threshold:
            verdict = self.if_real or ("worse" if (self.change > 0) != self.higher_is_better else "better")
        return self.finding._replace(verdict=verdict, detectable=detectable)


def judge(rows: Sequence[ComparisonFinding | Contrast]) -> Iterator[ComparisonFinding]:
    sizes = Counter(row.family for row in rows if isinstance(row, Contrast))
    for row in rows:
        yield row.judged(LEVELS[row.family] / sizes[row.family]) if isinstance(row, Contrast) else row
