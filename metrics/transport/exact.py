"""Exact optimal transport between two point sets."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from samplerbench.core.arrays import Array, Indices, Mask
from samplerbench.core.errors import Error
from samplerbench.metrics.rows import distinct_rows
from samplerbench.metrics.transport.line import line_plan
from samplerbench.metrics.transport.multiscale import MOST_DENSE_PAIRS, optimal
from samplerbench.metrics.transport.networks import FullNetwork
from samplerbench.metrics.transport.plan import Plan, Problem, Solution
from samplerbench.metrics.transport.points import Cloud, as_clouds, as_order, unit_of, whole_masses
from samplerbench.metrics.transport.pricing import cheapest
from samplerbench.metrics.transport.rounding import cost_of_lost_mass, without_dust

TOLERANCE = 1e-10  # of the duality gap, relative to the cost
MOST_POINTS = 200_000
MOST_WORK = 10**12  # pairs × dim
_SMALLEST_COST = 1e-290


class Transport(NamedTuple):
    cost: float  # W_p to the power p
    x_duals: Array  # the derivative of the cost in each weight of x, up to a constant
    y_duals: Array


def wasserstein(
    x: ArrayLike,
    y: ArrayLike,
    p: float = 2,
    x_weights: ArrayLike | None = None,
    y_weights: ArrayLike | None = None,
) -> float:
    """The exact W_p between two point sets, root taken.

    Points are rows, (n, dim) and (m, dim), or (n,) and (m,) on a line. Weights are normalised to sum to 1.
    """
    first, second = as_clouds(x, y, x_weights, y_weights)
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


def solve(
    x: ArrayLike,
    y: ArrayLike,
    p: float = 2,
    x_weights: ArrayLike | None = None,
    y_weights: ArrayLike | None = None,
) -> Transport:
    """The optimal cost with its duals, for the arguments of `wasserstein`."""
    problem, unit = _scaled(*as_clouds(x, y, x_weights, y_weights), as_order(p))
    _, cost, u, v = _solved(problem)
    # Points without mass took no part, and get the largest duals that are feasible.
    for side, duals, others in ((problem, u, v), (problem.reversed(), v, u)):
        if (idle := side.x_masses == 0).any():
            duals[idle] = _c_transform(side, idle, others)
    root = unit ** (problem.p / 2)  # the whole power could underflow
    return Transport(cost * root * root, u * root * root, v * root * root)


def _scaled(first: Cloud, second: Cloud, p: float) -> tuple[Problem, float]:
    unit = unit_of(first.points, second.points, p)
    x_masses, y_masses = whole_masses(first, second)
    x, y = (np.divide(cloud.points, unit, order="C") for cloud in (first, second))
    return Problem(x, x_masses, y, y_masses, p), unit


def _plan_and_costs(problem: Problem) -> tuple[Plan, Array]:
    if problem.x.shape[1] == 1:
        plan = line_plan(problem.x[:, 0], problem.x_masses, problem.y[:, 0], problem.y_masses)
    else:
        plan = _solved(problem).plan
    gaps = problem.x[plan.rows] - problem.y[plan.columns]
    costs = np.einsum("ij,ij->i", gaps, gaps) ** (problem.p / 2)
    if plan.mean(costs) < _SMALLEST_COST and gaps.any():
        raise Error(
            f"At p = {problem.p:g}, the distances are too small beside the largest coordinate for float64. "
            "Use a smaller p, or remove far outliers."
        )
    return plan, costs


def _solved(problem: Problem) -> Solution:
    """Solve for the distinct points that have mass. The plan names the first of equal points."""
    x_kept, x_masses, x_which = _support(problem.x, problem.x_masses)
    y_kept, y_masses, y_which = _support(problem.y, problem.y_masses)
    n, m, dim = len(x_kept), len(y_kept), problem.x.shape[1]
    if max(n, m) > MOST_POINTS or n * m * dim > MOST_WORK:
        raise Error(
            f"Exact transport between {n:,} and {m:,} distinct points in {dim:,} dimensions is past the "
            f"limit of {MOST_POINTS:,} points in a set and {MOST_WORK:.0e} for n × m × dim. "
            "Pass a random subset, or use the metric w2 or sliced-w2."
        )
    reduced = Problem(problem.x[x_kept], x_masses, problem.y[y_kept], y_masses, problem.p)
    (rows, columns, masses), cost, u, v = optimal(reduced, TOLERANCE)
    return Solution(Plan(x_kept[rows], y_kept[columns], masses), cost, u[x_which], v[y_which])


def _support(points: Array, masses: Indices) -> tuple[Indices, Indices, Indices]:
    """The distinct points with mass, their masses, and which of them each point with mass equals."""
    first, which = distinct_rows(points)
    totals = np.bincount(which, masses).astype(np.int64)
    return first[totals > 0], totals[totals > 0], ((totals > 0).cumsum() - 1)[which]


def _c_transform(side: Problem, chosen: Mask, duals: Array) -> Array:
    """For the chosen points of x, the least of cost less dual over the points of y that have mass."""
    x, y, duals = side.x[chosen], side.y[side.y_masses > 0], duals[side.y_masses > 0]
    if len(x) * len(y) <= MOST_DENSE_PAIRS:
        return FullNetwork(side._replace(x=x, y=y)).tighten(duals)
    return cheapest(x, y, duals, side.p, 1)[0][:, 0]
