"""A set of points with the moments and directions that the estimators share."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.seeds import derive_seed
from samplerbench.core.target import Target
from samplerbench.metrics.estimation.floors import Kept, kept_for
from samplerbench.metrics.estimation.reference import COMPARISON_NUMBERS, comparison_draws, comparison_size
from samplerbench.metrics.two_sample.components import independent_components
from samplerbench.metrics.two_sample.histograms import Singles

_JITTER = 1e-4  # of a standard deviation
_ICA_POINTS = 2**14
_MOST_DIMENSIONS_ROTATED = 256


class PointColumns:
    """Points as columns, (dim, n), so that each coordinate is contiguous."""

    def __init__(self, columns: Array):
        self.columns = columns
        self.dim, self.size = len(columns), int(columns.shape[1])
        self.mean: Array = columns.mean(axis=1)

    @property
    def has_covariance(self) -> bool:
        """Whether there are enough points, and few enough dimensions, to look beyond the axes."""
        return 1 < self.dim <= min(self.size / 4, _MOST_DIMENSIONS_ROTATED)

    @property
    def has_components(self) -> bool:
        """With fewer points, the search finds only noise, and scrambles axes that were right."""
        return self.has_covariance and 4 * self.dim**2 <= self.size

    @cached_property
    def centred(self) -> Array:
        return self.columns - self.mean[:, None]

    @cached_property
    def deviations(self) -> Array:
        """The standard deviation of each coordinate, or 1 where that is 0."""
        deviations = np.sqrt(np.vecdot(self.centred, self.centred) / self.size)
        return np.where(deviations > 0, deviations, 1.0)

    @cached_property
    def covariance(self) -> Array:
        return np.asarray(self.centred @ self.centred.T / self.size)

    @cached_property
    def correlation_spectrum(self) -> tuple[Array, Array]:
        values, vectors = np.linalg.eigh(self.covariance / np.outer(self.deviations, self.deviations))
        return values, vectors

    @cached_property
    def whitening(self) -> Array:
        """Rows along which the points are uncorrelated with variance 1, as near the axes as can be."""
        values, vectors = self.correlation_spectrum
        whitening: Array = (vectors / np.sqrt(values.clip(1e-14))) @ vectors.T / self.deviations
        return whitening

    @cached_property
    def components(self) -> tuple[Array, Array]:
        """Whitening rows turned to be as far from normal as they can, and how far each is."""
        rotation, strengths = independent_components(self.whitening @ self.centred[:, :_ICA_POINTS])
        return rotation @ self.whitening, strengths


class ComparisonSet(PointColumns):
    """The target's side of a comparison: many of its draws, centred and of unit size overall."""

    def __init__(self, points: Array):
        self.points = points
        self.origin = points.mean(axis=0)
        self.unit = float(np.abs(points - self.origin).mean()) or 1.0
        exact = PointColumns(self.rescaled(points))
        # Constant columns, or ones that others determine, leave directions that hold only rounding error.
        # The same small noise on both sides hides that error, and can only lower a distance.
        flat = (np.ptp(points, axis=0) == 0).any() or (
            exact.has_covariance and exact.correlation_spectrum[0][0] < _JITTER**2
        )
        self._jitter = _JITTER * exact.deviations[:, None] if flat else None
        super().__init__(self._jittered(exact.columns, seed=0))
        self.single: Singles = self.columns.astype(np.float32)
        self._kept: dict[Hashable, Any] = {}

    def rescaled(self, points: Array) -> Array:
        columns = np.array(points.T, order="C")
        columns -= self.origin[:, None]
        columns /= self.unit
        return columns

    def projected(self, rows: Array) -> Singles:
        return np.asarray(rows.astype(np.float32) @ self.single)

    def _jittered(self, columns: Array, seed: int) -> Array:
        if self._jitter is None:
            return columns
        return columns + self._jitter * np.random.default_rng(derive_seed(seed, "blur")).standard_normal(
            columns.shape
        )

    def nearby(self, points: Array) -> PointColumns:
        """A sample in these units, with far points drawn in so that they cannot swamp its moments."""
        reach = self.kept("reach", lambda: 2 * np.abs(self.columns).max(axis=1, keepdims=True) + 1)
        return PointColumns(self._jittered(self.rescaled(points).clip(-reach, reach), seed=1))

    def kept(self, key: Hashable, make: Callable[[], Kept]) -> Kept:
        if key not in self._kept:
            self._kept[key] = make()
        result: Kept = self._kept[key]
        return result


def comparison_set(target: Target, size: int, seed: int) -> ComparisonSet:
    """The one for samples of this size. Weighted samples change size, so the latest few are kept."""
    recent: dict[tuple[int, int], ComparisonSet] = kept_for(target, ComparisonSet, dict)
    if (comparison := recent.pop((size, seed), None)) is None:
        count = comparison_size(size, target.dim)
        while (
            recent and (count + sum(each.size for each in recent.values())) * target.dim > COMPARISON_NUMBERS
        ):
            del recent[next(iter(recent))]
        comparison = ComparisonSet(comparison_draws(target, count, seed))
    recent[size, seed] = comparison
    return comparison
