"""Undoes what rounding weights to whole masses does to a cost. It matters only over great distances."""

import numpy as np
from scipy.spatial import KDTree

from samplerbench.core.arrays import Array
from samplerbench.metrics.transport.solver.plan import Problem, TransportPlan

_TINY_WEIGHT = 1e-6  # larger weights are rounded by under 1e-9 of themselves


def without_dust(problem: Problem, plan: TransportPlan, costs: Array, tolerance: float) -> Problem | None:
    """The problem without the flows that rounding may have made, if they sway the cost.

    Two far points of equal weight may differ by one unit of mass, which must then cross to the rest.
    """
    n, m = len(problem.x), len(problem.y)
    dust = plan.masses <= n + m
    if plan.mean(costs * dust) <= tolerance * plan.mean(costs):
        return None
    kept = plan.masses * ~dust
    return problem._replace(
        x_masses=np.bincount(plan.rows, kept, n).astype(np.int64),
        y_masses=np.bincount(plan.columns, kept, m).astype(np.int64),
    )


def cost_of_lost_mass(side: Problem, x_shares: Array, y_shares: Array, negligible: float) -> float:
    """What x's tiny weights lost to rounding, moved to the nearest point of y: right for far points."""
    bulk = side.y[side.y_masses > 0]
    tiny = x_shares < _TINY_WEIGHT
    x, lost = side.x[tiny], (x_shares - side.x_masses / side.x_masses.sum())[tiny]
    beyond = np.linalg.norm(x - x.clip(bulk.min(axis=0), bulk.max(axis=0)), axis=1)
    if not (counts := np.abs(lost) * beyond**side.p > negligible).any():
        return 0.0
    return float(lost[counts] @ np.power(KDTree(side.y[y_shares > 0]).query(x[counts])[0], side.p))
