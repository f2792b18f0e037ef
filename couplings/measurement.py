"""What a coupling yields, the ways in which it can fail, and the jackknife that gives its error."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported

Kind = Literal["estimate", "upper bound", "lower bound"]

GROUPS = 16  # of independent chains, from which every standard error is taken
_SECONDS = 10.0  # that one number may cost at a budget of 1, as `Step.seconds` predicts them


class LocalOrder(NamedTuple):
    """A local exponent, from steps that differ by a factor of two and share their noise."""

    value: float
    error: float


@dataclass(frozen=True)
class Measurement:
    value: float
    error: float  # one standard error
    method: str
    kind: Kind = "estimate"
    method_error: float = 0.0  # the size of the method's own error, which more chains would not lower
    order: LocalOrder | None = None  # in the step
    at_floor: bool = False  # the value cannot be told from zero
    limit: float = 0.0  # what is left of the value as the step tends to zero, where that is seen
    notes: tuple[str, ...] = ()

    @property
    def has_wrong_limit(self) -> bool:
        return self.limit > 0

    def scaled(self, factor: float) -> "Measurement":
        return replace(
            self,
            value=factor * self.value,
            error=factor * self.error,
            method_error=factor * self.method_error,
        )


class CannotCouple(Unsupported):
    """The sampler's step cannot be run against itself."""


class BlowsUp(Unsupported):
    """The chains leave every bounded set."""


class OverBudget(Unsupported):
    """The measurement needs more work than is allowed."""


def is_affordable(seconds: float, budget: float) -> bool:
    return seconds <= _SECONDS * budget


def require_affordable(seconds: float, budget: float, what: str) -> None:
    if not is_affordable(seconds, budget):
        raise OverBudget(f"{what} needs a budget of {np.ceil(seconds / _SECONDS):g}.")


def by_group(values: Array, axis: int = 0) -> Array:
    """The means of `GROUPS` equal runs along an axis, which becomes the first."""
    values = np.moveaxis(values, axis, 0)
    return np.asarray(values.reshape(GROUPS, -1, *values.shape[1:]).mean(axis=1))


def jackknife(statistic: Callable[..., ArrayLike], *groups: Array) -> tuple[Array, Array]:
    """A function of the means over groups, and its standard error.

    The bias of order 1/n is removed. For a square, that is the noise that would add to it.
    """
    totals = [group.sum(axis=0) for group in groups]
    with np.errstate(all="ignore"):
        whole = np.asarray(statistic(*(total / GROUPS for total in totals)))
        others = np.array(
            [
                statistic(
                    *((t - group[left]) / (GROUPS - 1) for t, group in zip(totals, groups, strict=True))
                )
                for left in range(GROUPS)
            ]
        )
        return GROUPS * whole - (GROUPS - 1) * others.mean(axis=0), others.std(axis=0) * (GROUPS - 1) ** 0.5
