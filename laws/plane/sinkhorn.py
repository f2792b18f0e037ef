"""W2 between two smooth laws on a lattice, from the Sinkhorn divergence.

That divergence at the regularisation ε is W2² + O(ε²) (Chizat, Roussillon, Léger, Vialard and Peyré 2020), so
two values extrapolate to ε = 0. The kernel factors over the two axes, which POT's solvers do not use.
"""

import math

import numpy as np
from scipy import ndimage

from samplerbench.core.arrays import Array

UNKNOWN = (math.nan, math.inf)
_MOST_STRETCH = 4  # of one axis' spacing over the other's; the iterations grow as its square
_MOST_ITERATIONS = 1500
_CHECKED_EVERY = 10
_TOLERANCE = 1e-3  # of W2², for the mass that is still unmatched
_TINY = 1e-290


def _kernels(axes: list[Array], shift: Array, epsilon: float) -> list[Array]:
    exponents = [(x[:, None] - x - move) ** 2 / epsilon for x, move in zip(axes, shift, strict=True)]
    return [np.where(exponent < 600, np.exp(-exponent), 0.0) for exponent in exponents]


def _mean_log(masses: Array, scaling: Array) -> float:
    return float(np.vdot(masses, np.log(scaling + _TINY)))


def _cost_to_itself(masses: Array, axes: list[Array], epsilon: float) -> float:
    rows, columns = _kernels(axes, np.zeros(2), epsilon)
    u = np.sqrt(masses)
    for _ in range(16):  # each at least halves the error of u, whose square is the error of the cost
        u = np.sqrt(u * masses / (rows @ u @ columns + _TINY))
    return epsilon * (2 * _mean_log(masses, u) + 1 - float(np.vdot(u, rows @ u @ columns)))


def _divergence(first: Array, second: Array, axes: list[Array], epsilon: float) -> float:
    """NaN unless it converges. The shift of the mean is taken out, so that the kernel need not reach far."""
    excess = first - second
    shift = np.array([excess.sum(axis=1) @ axes[0], excess.sum(axis=0) @ axes[1]])
    rows, columns = _kernels(axes, shift, epsilon)
    offset = float(shift @ shift) - sum(_cost_to_itself(law, axes, epsilon) for law in (first, second)) / 2
    largest_cost = sum(np.ptp(x) ** 2 for x in axes) / 4
    v = np.sqrt(second)
    for _ in range(_MOST_ITERATIONS // _CHECKED_EVERY):
        for _ in range(_CHECKED_EVERY):
            u = first / (rows @ v @ columns.T + _TINY)
            v = second / (rows.T @ u @ columns + _TINY)
        value = offset + epsilon * (_mean_log(first, u) + _mean_log(second, v))
        if not math.isfinite(value):
            break
        if largest_cost * np.abs(u * (rows @ v @ columns.T) - first).sum() < _TOLERANCE * value:
            return value
    return math.nan


def sinkhorn_w2(first: Array, second: Array, spacing: Array) -> tuple[float, float]:
    """Of masses on a box with this spacing, and its error. One ε serves both axes, so cells become square."""
    finer = np.ceil(spacing / spacing.min() - 0.25)
    if finer.max() > _MOST_STRETCH:
        return UNKNOWN
    places = [np.arange((size - 1) * n + 1) / n for size, n in zip(first.shape, finer, strict=True)]
    if finer.max() > 1:
        mesh = np.meshgrid(*places, indexing="ij")
        roots = (ndimage.map_coordinates(np.sqrt(law), mesh, order=5) for law in (first, second))
        first, second = (root**2 for root in roots)
    axes = [place * width for place, width in zip(places, spacing, strict=True)]
    epsilon = float((spacing / finer).max()) ** 2  # a narrower kernel would feel the lattice
    laws = first / first.sum(), second / second.sum()
    if math.isnan(coarse := _divergence(*laws, axes, 2 * epsilon)):
        return UNKNOWN
    fine = _divergence(*laws, axes, epsilon)
    correction = (fine - coarse) / 3
    if not fine + correction > 0:
        return UNKNOWN
    value = math.sqrt(fine + correction)
    return value, abs(correction) / (2 * value)
