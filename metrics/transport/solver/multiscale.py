"""Finds a shortlist that nearly holds the optimal plan, by first solving a problem a quarter the size."""

import numpy as np

from samplerbench.core.arrays import Array, Indices
from samplerbench.metrics.transport.solver.certified import certified
from samplerbench.metrics.transport.solver.networks import FullNetwork, Shortlist
from samplerbench.metrics.transport.solver.plan import Problem, Solution, TransportPlan
from samplerbench.metrics.transport.solver.pricing import cheapest

_GROUP = 4  # points that merge into one
_LISTED = 10  # edges that each point brings to the first shortlist
MOST_DENSE_PAIRS = 2**17
_COARSE_TOLERANCE = 1e-3
_SPLIT_AXES = 8


def optimal(problem: Problem, tolerance: float) -> Solution:
    """The certified solution. All masses must be positive."""
    x, x_masses, y, y_masses, p = problem
    if len(x) < len(y):  # each row adds edges in a round, so the rows should be the many
        return optimal(problem.reversed(), tolerance).reversed()
    if len(x) * len(y) <= MOST_DENSE_PAIRS:
        network, v = FullNetwork(problem), np.zeros(len(y))
        return certified(network, network.tighten(v), v, tolerance)

    x_groups = _neighbour_groups(x, _GROUP)
    y_groups = _neighbour_groups(y, _GROUP if _GROUP * len(y) > len(x) else 1)
    coarse = Problem(*_merged(x, x_masses, x_groups), *_merged(y, y_masses, y_groups), p)
    guide = optimal(coarse, _COARSE_TOLERANCE)

    # Duals are carried over by alternating c-transforms, whose runners-up are the likely edges.
    v = cheapest(y, coarse.x, guide.x_duals, p, 1)[0][:, 0]
    best, row_partners = cheapest(x, y, v, p, _LISTED)
    u = best[:, 0]
    best, column_partners = cheapest(y, x, u, p, _LISTED)
    edges = [
        np.broadcast_arrays(np.arange(len(x))[:, None], row_partners),
        np.broadcast_arrays(column_partners, np.arange(len(y))[:, None]),
        _refined(guide.plan, x_groups, y_groups),
    ]
    rows, columns = (np.concatenate(ends, axis=None) for ends in zip(*edges, strict=True))
    return certified(Shortlist(problem, rows, columns), u, best[:, 0], tolerance)


def _neighbour_groups(points: Array, size: int) -> Indices:
    """The leaves of a k-d tree, (groups, size). A last group that is short repeats its final point."""
    n = len(points)
    points = points[:, np.argsort(-points.var(axis=0))[:_SPLIT_AXES]]
    order, place = np.arange(n), np.arange(n)
    width = 1 << (n - 1).bit_length()
    while width > size:
        ordered, starts, cell = points[order], place[::width], place // width
        widest = (np.maximum.reduceat(ordered, starts) - np.minimum.reduceat(ordered, starts)).argmax(axis=1)
        order = order[np.lexsort((ordered[place, widest[cell]], cell))]
        width //= 2
    return np.pad(order, (0, -n % size), mode="edge").reshape(-1, size)


def _merged(points: Array, masses: Indices, groups: Indices) -> tuple[Array, Indices]:
    """Each group's centre of mass, and its mass."""
    members = masses[groups]
    members.ravel()[len(points) :] = 0
    totals = members.sum(axis=1)
    return np.einsum("gk,gkd->gd", members / totals[:, None], points[groups]), totals


def _refined(plan: TransportPlan, x_groups: Indices, y_groups: Indices) -> tuple[Indices, ...]:
    """All edges between groups that the coarse plan joins. They make the shortlist admit a plan."""
    return np.broadcast_arrays(x_groups[plan.rows][:, :, None], y_groups[plan.columns][:, None, :])
