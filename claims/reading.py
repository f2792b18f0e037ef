"""One measured number, and the ways in which a measurement can end without one."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from samplerbench.couplings.measurement import LocalOrder


@dataclass(frozen=True)
class Reading:
    """One measured number, as `Quantity.measure` returns it.

    Attributes
    ----------
    value
        The number.
    error
        One standard error, or the numerical error of an exact law.
    method
        How it was found.
    at_floor
        Whether the value cannot be told from zero.
    slack
        Where only two bounds on a distance are known: the lower over the upper.
    is_product
        Whether it comes from the law of independent coordinates.
    notes
        Sentences for the verdict's note.
    details
        Further numbers, which are stored with the point.
    is_lower_bound, is_upper_bound
        Whether the truth may be any amount larger, or smaller.
    method_error
        The size of the method's own error, which changes slowly along a sweep.
    local_slope
        The exponent in the step or the accuracy, where one point gives it.

    Examples
    --------
    >>> reading = sb.Reading(0.25, error=0.01, method="simulation")
    >>> print(reading.value, reading.at_floor)
    0.25 False
    """

    value: float
    error: float
    method: str
    at_floor: bool = False
    slack: float = 1.0
    is_product: bool = False
    notes: tuple[str, ...] = ()
    details: Mapping[str, float] = field(default_factory=dict)
    is_lower_bound: bool = False
    is_upper_bound: bool = False
    method_error: float = 0.0
    local_slope: LocalOrder | None = None

    def interval(self, errors: float) -> tuple[float, float]:
        margin = errors * self.error + 1.5 * self.method_error
        low = 0.0 if self.at_floor or self.is_upper_bound else self.value * self.slack - margin
        return low, math.inf if self.is_lower_bound else self.value + margin


def evidence_of(readings: Sequence[Reading], is_law: bool) -> str:
    """What a verdict on these readings rests on."""
    if any(reading.is_lower_bound for reading in readings):
        return "lower bound"
    if any(reading.is_upper_bound for reading in readings):
        return "upper bound"
    if any(reading.slack < 0.99 for reading in readings):
        return "both bounds"
    return "" if not readings else "exact" if is_law else "estimate"


class Unmeasured(Exception):
    """This point cannot be measured. The message is a sentence that says why."""


class NoLaw(Unmeasured):
    """This instrument does not apply here, so the next may be tried."""


class Unstable(Unmeasured):
    """The chain has no stationary law."""


class Diverges(Unstable):
    """Nor is that a matter of rounding, so that no value of a bias or a rate is true of it."""


class TooCoarse(Unmeasured):
    """The point comes before the asymptotic range."""


class Refuted(Exception):
    """The quantity is infinite, or is a rate of 0, so that no order is true of it."""

    def __init__(self, reason: str, method: str) -> None:
        super().__init__(reason)
        self.method = method


class NotApplicable(Exception):
    """The target is outside what the claim assumes."""
