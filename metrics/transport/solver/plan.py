"""A transport problem and its plans."""

from typing import NamedTuple

from samplerbench.core.arrays import Array, Indices


class Problem(NamedTuple):
    """Move the masses at x to those at y, at the cost |x − y|ᵖ for each unit. The totals are equal."""

    x: Array
    x_masses: Indices
    y: Array
    y_masses: Indices
    p: float

    def reversed(self) -> "Problem":
        return Problem(self.y, self.y_masses, self.x, self.x_masses, self.p)


class TransportPlan(NamedTuple):
    """Each edge moves a whole mass from a row of x to a row of y, its column."""

    rows: Indices
    columns: Indices
    masses: Indices

    def mean(self, values: Array) -> float:
        """The mean by mass of one value for each edge."""
        return float(self.masses / self.masses.sum() @ values)


class Solution(NamedTuple):
    """The duals satisfy uᵢ + vⱼ ≤ |xᵢ − yⱼ|ᵖ for all pairs, with equality, nearly, on the plan's edges."""

    plan: TransportPlan
    cost: float
    x_duals: Array
    y_duals: Array

    def reversed(self) -> "Solution":
        rows, columns, masses = self.plan
        return Solution(TransportPlan(columns, rows, masses), self.cost, self.y_duals, self.x_duals)
