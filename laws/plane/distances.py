"""Distances to the target from masses on a lattice, which are given as their excess over the target's."""

import math
from operator import itemgetter

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import splu

from samplerbench.core.arrays import Array
from samplerbench.laws.grid.quadrature import uniform_rule
from samplerbench.laws.plane.lattice import Lattice
from samplerbench.laws.plane.sinkhorn import UNKNOWN, sinkhorn_w2

# Halfway between the middle two of four points.
_SLOPE, _VALUE = np.array([1, -27, 27, -1]) / 24, np.array([-1, 9, 9, -1]) / 16
_CURVATURE = np.array([1, -1, -1, 1]) / 2
_MOST_ATOMS = 2500
_NEAR = 3e-4  # a total excess below which the Sinkhorn divergence is a small difference of large numbers
# Relative errors: one at which no other method is tried, and one that is worth a linear program.
_PRECISE, _ROUGH = 5e-3, 3e-2


def _noise(lattice: Lattice, excess: Array) -> float:
    """The size of the masses' error, as negative ones show it."""
    return max(-float((lattice.masses + excess).min()), 1e-9 * np.abs(excess).max(), 1e-16)


def kl(lattice: Lattice, excess: Array) -> float:
    felt = np.maximum(lattice.masses, excess) > 4 * _noise(lattice, excess)
    target, excess = lattice.masses[felt], np.maximum(excess, -lattice.masses)[felt]
    masses = target + excess
    logs = np.where(excess < target, np.log1p(excess / target), np.log(masses) - lattice.log_masses[felt])
    return float(np.sum(np.where(masses > 0, masses * logs, 0) - excess))


def tv(lattice: Lattice, excess: Array) -> float:
    """On a finer lattice, since |p − π| has a kink."""
    places = np.indices(4 * np.array(lattice.shape) - 3) / 4
    return min(
        1.0, float(np.abs(ndimage.map_coordinates(lattice.on_box(excess), places, order=5)).sum()) / 32
    )


def w1_at_least(lattice: Lattice, excess: Array) -> float:
    """The length of the change in the mean."""
    return float(np.linalg.norm(excess @ lattice.points))


def _path_length(lattice: Lattice, excess: Array) -> tuple[float, float]:
    """Of the mixtures π + t·excess, in the metric of W2, and about how much longer that is than W2."""
    fours = [
        lattice.number_of(lattice.cells[:, None] + np.outer(np.arange(4), along))
        for along in np.eye(2, dtype=int)
    ]
    fours = [four[(four >= 0).all(axis=1)] for four in fours]
    spacings = np.repeat(lattice.spacing, [len(four) for four in fours])
    entries = np.outer(1 / spacings, _SLOPE).ravel()
    stencils, least = np.concatenate(fours), 4 * _noise(lattice, excess)
    starts = 4 * np.arange(len(stencils) + 1)
    slopes = sparse.csr_array((entries, stencils.ravel(), starts), shape=(len(stencils), lattice.size))
    length = bend = 0.0
    for t, weight in zip(*uniform_rule(2), strict=True):
        masses = np.maximum(lattice.masses + t * excess, 0) + least
        between = np.exp(np.log(masses)[stencils] @ _VALUE)
        # The flow that moves the excess at least cost is a gradient.
        operator = slopes.T @ (between[:, None] * slopes) + sparse.diags_array(
            1e-12 * masses / lattice.spacing.prod()
        )
        potential = splu(operator.tocsc(), "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True}).solve(
            excess
        )
        energies = between * (slopes @ potential) ** 2
        # The path is straight if the flow hardly changes the density, and hardly varies over its own length.
        changes = (excess / masses)[stencils[:, 1]] ** 2 + (
            potential[stencils] @ _CURVATURE / spacings**2
        ) ** 2
        length += weight * math.sqrt(energies.sum())
        bend += weight * float(energies @ np.minimum(changes, 8)) / (energies.sum() + 1e-300)
    return length, length * bend / 16


def _between_atoms(lattice: Lattice, excess: Array) -> tuple[float, float]:
    """Optimal transport with a point for each mass, and the error of that."""
    import ot

    laws = np.maximum(lattice.masses + excess, 0), lattice.masses
    first, second = (np.argsort(-masses)[: min(_MOST_ATOMS, np.sum(masses > 1e-8))] for masses in laws)
    kept = laws[0][first], laws[1][second]
    if (missed := 2 - kept[0].sum() - kept[1].sum()) > 1e-3:
        return UNKNOWN
    costs = ot.dist(lattice.points[first], lattice.points[second])
    cost, log = ot.emd2(*(m / m.sum() for m in kept), costs, numItermax=10**8, log=True)
    if log["result_code"] != 1:
        return UNKNOWN
    # A move that ends between two points is shared out to both, which costs a sixth of a squared cell.
    rounding = float(lattice.spacing @ lattice.spacing) / 6
    value = math.sqrt(max(cost - rounding, 1e-300))
    return value, (rounding + abs(missed) * costs.max() / 8) / (2 * value)


def _by_sinkhorn(lattice: Lattice, excess: Array) -> tuple[float, float]:
    masses = lattice.masses + excess
    masses = np.where(masses > -2 * masses.min(), masses, 0)  # what is no larger than a negative one is error
    return sinkhorn_w2(lattice.on_box(masses), lattice.on_box(lattice.masses), lattice.spacing)


def w2(lattice: Lattice, excess: Array) -> tuple[float, float]:
    """With the error of the method, which finer lattices would not show. NaN if that is large."""
    is_near = np.abs(excess).sum() < _NEAR
    found = UNKNOWN
    for method in (_path_length, _by_sinkhorn) if is_near else (_by_sinkhorn, _path_length):
        found = min(found, method(lattice, excess), key=itemgetter(1))
        if found[1] <= _PRECISE * found[0]:
            return found
    if found[1] > _ROUGH * found[0] and found[0] > lattice.spacing.min():
        found = min(found, _between_atoms(lattice, excess), key=itemgetter(1))
    return found if found[1] <= 0.1 * found[0] else (math.nan, math.nan)
