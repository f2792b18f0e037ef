"""The interface of a metric: an estimate of how far draws are from a target."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from samplerbench.core.arrays import Array
from samplerbench.core.component import Component
from samplerbench.core.target import Target


@dataclass(frozen=True)
class Sample:
    """Finite draws, with what is known of how they depend on each other."""

    draws: Array  # (chain, draw, dim); an ensemble at one step has one draw for each chain
    weights: Array | None = None  # (chain, draw), summing to 1
    independent: bool = True  # False where the chains interact

    @property
    def points(self) -> Array:
        """All draws as rows, (n, dim)."""
        return self.draws.reshape(-1, self.draws.shape[2])


class Estimate(NamedTuple):
    value: float
    low: float  # with `high`, a 95% interval
    high: float
    method: str  # the estimator that was used
    note: str = ""  # for example, that the value is a lower bound


class Metric(Component):
    """Lower is better. A subclass defines `estimate`; the floor comes from running it on exact draws."""

    role = "metric"
    needs: ClassVar[frozenset[str]] = frozenset()

    def estimate(self, sample: Sample, target: Target, seed: int) -> Estimate:
        """Raise `Unsupported` for a sample or a target that this metric cannot judge."""
        raise NotImplementedError(f"The metric {self.name} must define estimate(sample, target, seed).")
