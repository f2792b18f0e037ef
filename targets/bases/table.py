"""A law on the line, tabulated from its potential: normaliser, moments, quantiles and draws."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import ArrayLike

from samplerbench.core.arrays import Array
from samplerbench.runtime.numba.compiled import compiled

DEPTH = 750.0  # this far above its minimum, exp(−V) is zero in float64
_FIRST_PANELS = 1024
_MOST_PIECES = 16

# Chebyshev points of a panel [0, 1], and the matrix that integrates values there from 0 up to each.
_POINTS = chebyshev.chebpts2(10)
_NODES = (_POINTS + 1) / 2
_INTEGRATE = chebyshev.chebval(
    _POINTS,
    chebyshev.chebint(np.linalg.inv(chebyshev.chebvander(_POINTS, len(_POINTS) - 1)), lbnd=-1, scl=0.5),
)


def _panel_edges(potential: Callable[[Array], Array], landmarks: Array) -> Array:
    """Edges that cover all the mass, between which V changes little."""
    lowest = potential(landmarks).min()
    ends, margin = np.array([landmarks.min(), landmarks.max()]), np.array([-1.0, 1.0])
    while (short := potential(ends + margin) < lowest + DEPTH).any():
        margin[short] *= 2
    low, high = ends + margin
    edges = np.union1d(landmarks, np.linspace(low, high, _FIRST_PANELS + 1))
    while True:
        heights = potential(edges)
        heights = np.minimum(heights - heights.min(), DEPTH)
        # Near a minimum, a small change of V still bends the density much.
        allowed = np.minimum(0.02 + 0.05 * np.minimum(heights[:-1], heights[1:]), 0.3)
        pieces = np.clip(np.ceil(np.abs(np.diff(heights)) / allowed), 1, _MOST_PIECES)
        marks = np.append(0, np.cumsum(pieces))
        finer = np.unique(np.interp(np.arange(marks[-1] + 1), marks, edges))
        if len(finer) == len(edges):
            return edges
        edges = finer


def _divided_differences(shares: Array) -> Array:
    """Newton's form of the polynomial, one for each panel, that maps these shares of mass to the nodes."""
    differences = np.tile(_NODES, (len(shares), 1))
    for k in range(1, len(_NODES)):
        differences[:, k:] = np.diff(differences[:, k - 1 :]) / (shares[:, k:] - shares[:, :-k])
    return differences


@compiled
def _invert(levels: Array, edges: Array, tails: Array, shares: Array, differences: Array) -> None:
    """Replace each level by its quantile. Mass is counted from the nearer end, which keeps tails exact."""
    panels = len(shares)
    for j in range(len(levels)):
        upper = levels[j] > 0.5
        side, mass = (1, 1.0 - levels[j]) if upper else (0, levels[j])
        passed, left = 0, panels
        while left > 1:
            half = left >> 1
            passed += half * (tails[side, passed + half] < mass)
            left -= half
        share = (mass - tails[side, passed]) / (tails[side, passed + 1] - tails[side, passed])
        panel, share = (panels - 1 - passed, 1.0 - share) if upper else (passed, share)
        position = 0.0
        for k in range(shares.shape[1] - 1, -1, -1):
            position = position * (share - shares[panel, k]) + differences[panel, k]
        levels[j] = edges[panel] + position * (edges[panel + 1] - edges[panel])


class TabulatedLaw:
    """The law ∝ exp(−V), by Clenshaw–Curtis quadrature on panels over which V is nearly constant.

    `landmarks` hold V's kinks and a point in each of its wells, and resolve any detail that is finer than a
    thousandth of the law's range.
    """

    def __init__(self, potential: Callable[[Array], Array], landmarks: ArrayLike) -> None:
        self._edges = _panel_edges(potential, np.ravel(landmarks).astype(np.float64))
        widths = np.diff(self._edges)
        x = self._edges[:-1, None] + widths[:, None] * _NODES
        heights = potential(x.ravel()).reshape(x.shape)
        lowest = heights.min()
        heights = np.minimum(heights - lowest, DEPTH)

        # Each panel's density is taken relative to its left edge, so that none underflows.
        relative = np.exp(heights[:, :1] - heights)
        partial = relative @ _INTEGRATE
        self._shares = partial / partial[:, -1:]
        self._differences = _divided_differences(self._shares)

        weights = relative * _INTEGRATE[:, -1] * (widths * np.exp(-heights[:, 0]))[:, None]
        self.log_normaliser = float(np.log(weights.sum()) - lowest)
        weights /= weights.sum()
        self.mean = float((weights * x).sum())
        self.variance = float((weights * (x - self.mean) ** 2).sum())
        masses = weights.sum(axis=1)
        self._tails = np.pad(np.cumsum([masses, masses[::-1]], axis=1), ((0, 0), (1, 0)))

    def mass_below(self, landmark: float) -> float:
        return float(self._tails[0, np.searchsorted(self._edges, landmark)])

    def quantiles(self, levels: Array) -> Array:
        """The quantile at each level. As for `ndtri`, 0 and 1 give ∓∞, and a level beyond them NaN."""
        levels = np.asarray(levels, dtype=np.float64)
        inside = (levels > 0) & (levels < 1)
        outside = np.select([levels == 0, levels == 1], [-np.inf, np.inf], np.nan)
        return np.where(inside, self._inverted(np.where(inside, levels, 0.5)), outside)

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        levels = rng.random(shape)
        return self._inverted(np.maximum(levels, 2.0**-54, out=levels))

    def _inverted(self, levels: Array) -> Array:
        flat = levels.ravel()
        _invert(flat, self._edges, self._tails, self._shares, self._differences)
        return flat.reshape(levels.shape)
