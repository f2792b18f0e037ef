"""The edges that POT's network simplex may use: all of them, or a shortlist that grows."""

from typing import Any, Protocol

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from samplerbench.core.arrays import Array, Indices
from samplerbench.core.errors import Error
from samplerbench.metrics.transport.solver.plan import Problem, TransportPlan
from samplerbench.metrics.transport.solver.pricing import cheapest, edge_costs

# POT drops flows under 1e-15, and wants the totals to agree to 1e-8 after it has rescaled one of them.
_MASS_UNIT = 2.0**-48
_OPTIMAL = 1  # POT's result code
_PIVOTS_PER_POINT = 10_000  # hundreds of times what a solve takes; it only keeps a cycle from hanging
_ADDED = 5  # edges that each row offers in a round


class Network(Protocol):
    def costs(self, plan: TransportPlan) -> Array:
        """The cost of each edge of the plan."""

    def solve(self, u: Array, v: Array, cap: float) -> tuple[TransportPlan, Array]:
        """The best plan at the costs min(cᵢⱼ − uᵢ − vⱼ, cap), and what its duals add to v."""

    def tighten(self, v: Array) -> Array:
        """The largest u that is feasible with v over all pairs. The edges that decide it join the network."""


class FullNetwork:
    """Every edge, for a problem whose cost matrix is small."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._costs: Array = cdist(problem.x, problem.y, "sqeuclidean") ** (problem.p / 2)

    def costs(self, plan: TransportPlan) -> Array:
        return self._costs[plan.rows, plan.columns]

    def solve(self, u: Array, v: Array, cap: float) -> tuple[TransportPlan, Array]:
        costs, scale = _normalised(self._costs - v - u[:, None], cap)
        flows, duals = _simplex(self._problem, costs)
        rows, columns = flows.nonzero()
        return _checked_plan(self._problem, rows, columns, flows[rows, columns]), scale * duals

    def tighten(self, v: Array) -> Array:
        return np.asarray((self._costs - v).min(axis=1))


class Shortlist:
    """Some edges, which must admit a plan."""

    def __init__(self, problem: Problem, rows: Indices, columns: Indices) -> None:
        self._problem = problem
        self._edges = np.empty(0, dtype=np.int64)
        self._add(rows, columns)

    def costs(self, plan: TransportPlan) -> Array:
        return self._costs(plan.rows, plan.columns)

    def solve(self, u: Array, v: Array, cap: float) -> tuple[TransportPlan, Array]:
        rows, columns = np.divmod(self._edges, len(v))
        costs, scale = _normalised(self._costs(rows, columns) - v[columns] - u[rows], cap)
        flows, duals = _simplex(self._problem, sparse.coo_array((costs, (rows, columns)), (len(u), len(v))))
        return _checked_plan(self._problem, flows.row, flows.col, flows.data), scale * duals

    def tighten(self, v: Array) -> Array:
        x, _, y, _, p = self._problem
        best, partners = cheapest(x, y, v, p, _ADDED)
        self._add(np.arange(len(x))[:, None], partners)
        return best[:, 0]

    def _costs(self, rows: Indices, columns: Indices) -> Array:
        return edge_costs(self._problem.x, rows, self._problem.y, columns, self._problem.p)

    def _add(self, rows: Indices, columns: Indices) -> None:
        edges = np.sort(np.append(self._edges, rows * len(self._problem.y) + columns))
        self._edges = edges[np.diff(edges, prepend=-1) > 0]


def _normalised(reduced: Array, cap: float) -> tuple[Array, float]:
    """Costs in [0, 1], since POT ignores gains under about 2e-15 × nodes × (1 + the largest cost)."""
    scale = min(cap, float(reduced.max())) or 1.0
    return np.clip(reduced, 0, scale) / scale, scale


def _simplex(problem: Problem, costs: object) -> tuple[Any, Array]:
    import ot

    flows, log = ot.emd(
        problem.x_masses * _MASS_UNIT,
        problem.y_masses * _MASS_UNIT,
        costs,
        numItermax=_PIVOTS_PER_POINT * (len(problem.x) + len(problem.y)),
        log=True,
        center_dual=False,
        check_marginals=False,
    )
    if log["result_code"] != _OPTIMAL:
        raise Error(f"POT did not solve a transport problem: {log['warning']}")
    return flows, log["v"] - np.median(log["v"])


def _checked_plan(problem: Problem, rows: Indices, columns: Indices, flows: Array) -> TransportPlan:
    masses = np.rint(flows / _MASS_UNIT)
    for ends, wanted in ((rows, problem.x_masses), (columns, problem.y_masses)):
        if (np.bincount(ends, masses, len(wanted)) != wanted).any():
            raise Error("POT returned a transport plan that does not move the given masses.")
    used = masses > 0
    return TransportPlan(
        rows[used].astype(np.int64), columns[used].astype(np.int64), masses[used].astype(np.int64)
    )
