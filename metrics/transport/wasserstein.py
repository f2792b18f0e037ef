"""The Wasserstein distances to the target, from the best of several lower bounds."""

import math
from collections.abc import Callable
from functools import partial
from typing import ClassVar

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.target import Target
from samplerbench.metrics.estimation.calibrated import Calibrated, RawStatistic
from samplerbench.metrics.estimation.floors import spread
from samplerbench.metrics.transport import projections
from samplerbench.metrics.two_sample.point_sets import ComparisonSet, PointColumns, comparison_set
from samplerbench.metrics.two_sample.search import search

Bound = Callable[[PointColumns, ComparisonSet, int], projections.SquaredDistance]

_FARTHEST = 1e140  # in the target's units: its square is finite
# The cells of two sets never match, and part of that mismatch adds to the distance itself, most of all in W1.
_CELL_ALIGNMENT = {1: 0.6, 2: 0.2}


class _Wasserstein(Calibrated):
    order: ClassVar[int] = 2
    caution = 2.0
    reads_density = False

    def bounds(self, sample: PointColumns) -> dict[str, Bound]:
        bounds: dict[str, Bound] = {"the axes": projections.along_axes}
        if sample.dim > 1:
            bounds["the radius"] = projections.along_radius
        if sample.has_covariance:
            bounds["the target's principal axes"] = projections.along_principal_axes
            bounds["the axes of the Gaussian map"] = projections.along_gaussian_map
            bounds["exact transport between cells"] = projections.between_cells
        if sample.has_components:
            bounds["independent components"] = projections.along_components
        return bounds

    def readings(self, points: Array, target: Target, seed: int) -> dict[str, RawStatistic]:
        return self._read_bounds(self.bounds, points, target, seed)

    def findings(self, points: Array, target: Target, seed: int) -> dict[str, RawStatistic]:
        if not len(rows := search(points, target, seed).directions):
            return {}
        bound: Bound = partial(projections.along_directions, rows)
        return self._read_bounds(
            lambda _: {"directions that are far from normal": bound}, points, target, seed
        )

    def _read_bounds(
        self, bounds: Callable[[PointColumns], dict[str, Bound]], points: Array, target: Target, seed: int
    ) -> dict[str, RawStatistic]:
        comparison = comparison_set(target, len(points), seed)
        sample = PointColumns(np.clip(comparison.rescaled(points), -_FARTHEST, _FARTHEST))
        area, share = comparison.unit**2, math.sqrt(1 / sample.size + 1 / comparison.size)

        def read(bound: Bound) -> RawStatistic:
            part = bound(sample, comparison, self.order)
            coarse = bound is projections.between_cells
            # The bias of a fitted covariance grows with the sample's spread and with the dimension.
            fitted = bound is projections.along_gaussian_map and sample.dim > 12
            return RawStatistic(
                area * part.square,
                lambda: area * share * spread(part.influence()),
                rough=coarse or self.order == 1,
                alignment=_CELL_ALIGNMENT[self.order] if coarse else 0.0,
                bias_proxy=area * sample.covariance.trace() * sample.dim / (4 * sample.size)
                if fitted
                else 0.0,
            )

        return {name: read(bound) for name, bound in bounds(sample).items()}

    def can_miss(self, target: Target) -> bool:
        return target.dim > 1

    def describe(self, target: Target, chosen: str) -> tuple[str, str]:
        if target.dim == 1:
            return "debiased quantiles", ""
        return "debiased projections and cells", f"lower bound, from {chosen}"


class W2(_Wasserstein):
    """The 2-Wasserstein distance to the target, with the bias of a finite sample taken off."""

    name = "w2"


class W1(_Wasserstein):
    """The 1-Wasserstein distance to the target, with the bias of a finite sample taken off."""

    name = "w1"
    order = 1


class W2Marginal(_Wasserstein):
    """W2 from the marginals alone: exact for products, and blind to faults of dependence."""

    name = "w2-marginal"

    def bounds(self, sample: PointColumns) -> dict[str, Bound]:
        return {"the axes": projections.along_axes}

    def findings(self, points: Array, target: Target, seed: int) -> dict[str, RawStatistic]:
        return {}

    def describe(self, target: Target, chosen: str) -> tuple[str, str]:
        return "debiased quantiles", "lower bound, blind to dependence" if target.dim > 1 else ""


class W1Marginal(W2Marginal):
    """W1 from the marginals alone: exact for shifts, and blind to faults of dependence."""

    name = "w1-marginal"
    order = 1
