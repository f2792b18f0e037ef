"""Optimal transport on a line, where the plan keeps the order of the points."""

import numpy as np

from samplerbench.core.arrays import Array, Indices
from samplerbench.metrics.transport.solver.plan import TransportPlan


def monotone_plan(x_masses: Indices, y_masses: Indices) -> TransportPlan:
    """The plan between two sorted sets: the k-th unit of mass of one goes to the k-th of the other."""
    x_ends, y_ends = x_masses.cumsum(), y_masses.cumsum()
    ends = np.concatenate([x_ends, y_ends])
    order = ends.argsort(kind="stable")  # a merge of two sorted runs
    masses = np.diff(ends[order], prepend=0)
    from_x = order < len(x_ends)
    rows = from_x.cumsum() - from_x
    used = np.flatnonzero(masses)
    return TransportPlan(rows[used], used - rows[used], masses[used])


def line_plan(x: Array, x_masses: Indices, y: Array, y_masses: Indices) -> TransportPlan:
    """The optimal plan between two sets of numbers, for any p ≥ 1."""
    x_order, y_order = x.argsort(), y.argsort()
    plan = monotone_plan(x_masses[x_order], y_masses[y_order])
    return TransportPlan(x_order[plan.rows], y_order[plan.columns], plan.masses)
