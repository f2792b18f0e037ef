"""A target in two dimensions on a square of cells, beyond which its mass is negligible."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.special import logsumexp, softmax

from samplerbench.core.arrays import Array
from samplerbench.core.target import Target


class PlaneGrid:
    """Facts come from the midpoint rule, and draws from rejection under a bound on each cell."""

    def __init__(
        self,
        target: Target,
        corner: Array,
        width: float,
        count: int,
        concavity: Callable[[Array], Array | float],
    ) -> None:
        """`concavity` bounds −∇²V on the cells that have the given centres."""
        self._target, self._width, self._concavity = target, width, concavity
        self.centres: Array = corner + width * (np.indices((count, count)).reshape(2, -1).T + 0.5)
        self._potential = target.potential(self.centres)
        self.masses: Array = softmax(-self._potential)
        self.log_normaliser = float(logsumexp(-self._potential) + 2 * np.log(width))

    @cached_property
    def _envelope(self) -> tuple[Array, Array]:
        """A lower bound of V on each cell, and the cells' cumulative shares of the mass under it."""
        slopes = np.abs(self._target.gradient(self.centres)).sum(axis=1)
        bounds = (
            self._potential - slopes * self._width / 2 - self._concavity(self.centres) * self._width**2 / 4
        )
        return bounds, np.cumsum(softmax(-bounds))

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        bounds, shares = self._envelope
        draws = np.empty((0, 2))
        while (wanted := n - len(draws)) > 0:
            cells = np.searchsorted(shares, shares[-1] * rng.random(2 * wanted))
            points = self.centres[cells] + self._width * (rng.random((len(cells), 2)) - 0.5)
            kept = rng.exponential(size=len(cells)) > self._target.potential(points) - bounds[cells]
            draws = np.vstack([draws, points[kept]])
        return draws[:n]
