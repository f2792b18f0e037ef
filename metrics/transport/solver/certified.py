"""Solves on a network, again and again, until the duality gap over all pairs proves the plan optimal."""

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Error
from samplerbench.metrics.transport.solver.networks import Network
from samplerbench.metrics.transport.solver.plan import Solution

_ROUNDING = 4 * float(np.finfo(np.float64).eps)
_MOST_ROUNDS = 200


def certified(network: Network, u: Array, v: Array, tolerance: float) -> Solution:
    """A plan whose cost is proved to be within `tolerance` of the optimum, relatively.

    (u, v) are feasible duals to start from. Each round works on the costs that the duals leave unexplained,
    so its error is relative to the last gap, not to the largest cost. That repairs what outliers break.
    """
    cap = np.inf
    for _ in range(_MOST_ROUNDS):
        plan, change = network.solve(u, v, cap)
        v = v + change
        u = network.tighten(v)
        costs = network.costs(plan)
        cost = plan.mean(costs)
        if cost == 0:
            return Solution(plan, cost, np.zeros_like(u), np.zeros_like(v))

        slack = costs - v[plan.columns] - u[plan.rows]
        gap = plan.mean(slack)
        blur = _ROUNDING * plan.mean(np.abs(u[plan.rows]) + np.abs(v[plan.columns]))
        # Where a tiny mass goes far, even the last bit of a weight changes the cost by this much.
        sharp = blur <= tolerance * cost + 16 * _ROUNDING * costs.max()
        if sharp and gap <= tolerance * cost + blur:
            return Solution(plan, cost, u, v)
        if not sharp and gap < 16 * blur:
            # An outlier has left duals so large that their rounding hides the gap.
            v = np.zeros_like(v)
            u = network.tighten(v)
            slack = costs - u[plan.rows]
        # No edge dearer than the whole plan's slack can be part of an improvement.
        cap = 2 * float(slack.sum())
    raise Error(
        "No transport plan could be proved optimal: the costs span more orders of magnitude than float64 "
        "resolves. Use a smaller p, or remove far outliers and weights near 0."
    )
