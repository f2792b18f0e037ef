"""Exact optimal transport between two point sets."""

import numpy as np
from numpy.typing import ArrayLike

from samplerbench.core.arrays import Array, Indices
from samplerbench.core.errors import Error
from samplerbench.metrics.diagnostics.repeated_rows import distinct_rows
from samplerbench.metrics.transport.points import (
    WeightedPoints,
    as_order,
    as_point_sets,
    unit_of,
    whole_masses,
)
from samplerbench.metrics.transport.solver.line import line_plan
from samplerbench.metrics.transport.solver.multiscale import optimal
from samplerbench.metrics.transport.solver.plan import Problem, TransportPlan
from samplerbench.metrics.transport.solver.rounding import cost_of_lost_mass, without_dust

TOLERANCE = 1e-10  # of the duality gap, relative to the cost
MOST_POINTS = 200_000
MOST_WORK = 10**12  # pairs × dim
_SMALLEST_COST = 1e-290


def wasserstein(
    x: ArrayLike,
    y: ArrayLike,
    p: float = 2,
    x_weights: ArrayLike | None = None,
    y_weights: ArrayLike | None = None,
) -> float:
    """The exact Wasserstein distance between two sets of points.

    To estimate the distance between the laws that the points came from, use `score`.

    Parameters
    ----------
    x, y
        Points as rows, (n, dim) and (m, dim), or (n,) and (m,) on a line.
    p
        The order.
    x_weights, y_weights
        A weight for each point, up to a factor.

    Returns
    -------
    float
        The distance, not its p-th power.

    Examples
    --------
    >>> print(round(sb.wasserstein([0, 1], [2, 3]), 6))
    2.0
    """
    first, second = as_point_sets(x, y, x_weights, y_weights)
    problem, unit = _scaled(first, second, as_order(p))
    plan, costs = _plan_and_costs(problem)
    cost = plan.mean(costs)
    if first.weights is not None or second.weights is not None:
        if cleaned := without_dust(problem, plan, costs, TOLERANCE):
            problem, (plan, costs) = cleaned, _plan_and_costs(cleaned)
            cost = plan.mean(costs)
        negligible = TOLERANCE * cost / len(costs)
        cost += cost_of_lost_mass(problem, first.shares, second.shares, negligible)
        cost += cost_of_lost_mass(problem.reversed(), second.shares, first.shares, negligible)
    return unit * float(max(cost, 0.0) ** (1 / problem.p))


def _scaled(first: WeightedPoints, second: WeightedPoints, p: float) -> tuple[Problem, float]:
    unit = unit_of(first.points, second.points, p)
    x_masses, y_masses = whole_masses(first, second)
    x, y = (np.divide(side.points, unit, order="C") for side in (first, second))
    return Problem(x, x_masses, y, y_masses, p), unit


def _plan_and_costs(problem: Problem) -> tuple[TransportPlan, Array]:
    if problem.x.shape[1] == 1:
        plan = line_plan(problem.x[:, 0], problem.x_masses, problem.y[:, 0], problem.y_masses)
    else:
        plan = _optimal_plan(problem)
    gaps = problem.x[plan.rows] - problem.y[plan.columns]
    costs = np.einsum("ij,ij->i", gaps, gaps) ** (problem.p / 2)
    if plan.mean(costs) < _SMALLEST_COST and gaps.any():
        raise Error(
            f"At p = {problem.p:g}, the distances are too small beside the largest coordinate for float64. "
            "Use a smaller p, or remove far outliers."
        )
    return plan, costs


def _optimal_plan(problem: Problem) -> TransportPlan:
    """Solve for the distinct points that have mass. The plan names the first of equal points."""
    x_kept, x_masses = _support(problem.x, problem.x_masses)
    y_kept, y_masses = _support(problem.y, problem.y_masses)
    n, m, dim = len(x_kept), len(y_kept), problem.x.shape[1]
    if max(n, m) > MOST_POINTS or n * m * dim > MOST_WORK:
        raise Error(
            f"Exact transport between {n:,} and {m:,} distinct points in {dim:,} dimensions is past the "
            f"limit of {MOST_POINTS:,} points in a set and {MOST_WORK:.0e} for n × m × dim. "
            "Pass a random subset, or use the metric w2 or sliced-w2."
        )
    reduced = Problem(problem.x[x_kept], x_masses, problem.y[y_kept], y_masses, problem.p)
    rows, columns, masses = optimal(reduced, TOLERANCE).plan
    return TransportPlan(x_kept[rows], y_kept[columns], masses)


def _support(points: Array, masses: Indices) -> tuple[Indices, Indices]:
    """The distinct points with mass, and their masses."""
    first, which = distinct_rows(points)
    totals = np.bincount(which, masses).astype(np.int64)
    return first[totals > 0], totals[totals > 0]
