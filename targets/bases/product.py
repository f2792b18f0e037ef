"""Targets whose coordinates are independent and symmetric about 0."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from samplerbench.core.arrays import Array, Indices
from samplerbench.core.target import Factor, Target
from samplerbench.targets.bases.table import TabulatedLaw

_MOST_REGIONS = 16


def diagonal(entries: Array) -> Array:
    """A diagonal matrix for each row: the Hessian of a product."""
    return np.where(np.eye(entries.shape[1], dtype=bool), entries[:, None], 0.0)


class ScaledCoordinates(NamedTuple):
    """Consecutive coordinates, each of which is a tabulated variable times its scale."""

    table: TabulatedLaw
    scales: Array


@cache
def standard_normal() -> TabulatedLaw:
    return TabulatedLaw(lambda x: x * x / 2, [0.0])


@lru_cache(maxsize=32)
def _tabulate(kind: "Callable[..., Product]", **parameters: Any) -> TabulatedLaw:
    line = kind(**parameters)
    landmarks = np.concatenate([line.landmarks(), line.structure.kinks, line.minimiser, -line.minimiser])
    return TabulatedLaw(lambda x: line.potential(x[:, None]), landmarks)


class Product(Target):
    """V(x) = Σ f(xᵢ) for an even f, unless a subclass describes its own `columns` and `factors`."""

    def landmarks(self) -> ArrayLike:
        """Points that quadrature must not step over, besides the kinks and the minimisers."""
        return ()

    @property
    def line(self) -> Self:
        """The one-dimensional target whose potential is f."""
        return self.replace(dim=1)

    @property
    def table(self) -> TabulatedLaw:
        kind: Callable[..., Product] = type(self)
        return _tabulate(kind, **self.line.parameters)

    @property
    def columns(self) -> list[ScaledCoordinates]:
        return [ScaledCoordinates(self.table, np.ones(self.dim))]

    @property
    def factors(self) -> tuple[Factor, ...]:
        return (Factor(self if self.dim == 1 else self.line, np.arange(self.dim)),)

    def compute_draws(self, n: int, rng: np.random.Generator) -> Array:
        return np.hstack([table.draw((n, len(scales)), rng) * scales for table, scales in self.columns])

    def quantiles(self, levels: Array) -> Array:
        return np.hstack([np.outer(table.quantiles(levels), scales) for table, scales in self.columns])

    @property
    def log_normaliser(self) -> float:
        return float(sum((table.log_normaliser + np.log(scales)).sum() for table, scales in self.columns))

    @property
    def minimiser(self) -> Array:
        return np.zeros(self.dim)

    def nearest_minimiser(self, x: Array) -> Array:
        return np.copysign(self.minimiser, x)

    @property
    def mean(self) -> Array:
        return np.zeros(self.dim)

    @property
    def variance(self) -> Array:
        return np.concatenate([table.variance * scales**2 for table, scales in self.columns])


class WellProduct(Product):
    """A product whose f has several wells.

    The modes multiply with the dimension, so regions tell apart only as many leading coordinates as give
    at most 16 of them.
    """

    @property
    def ridges(self) -> tuple[float, ...]:
        """The points that part the wells of f, in rising order."""
        return (0.0,)

    def landmarks(self) -> ArrayLike:
        return self.ridges

    @property
    def region_coordinates(self) -> int:
        return min(self.dim, int(np.log2(_MOST_REGIONS) / np.log2(len(self.ridges) + 1)))

    def mode_of(self, x: Array) -> Indices:
        wells = np.searchsorted(self.ridges, self.as_points(x)[:, : self.region_coordinates])
        return wells @ (len(self.ridges) + 1) ** np.arange(self.region_coordinates)

    @property
    def mode_weights(self) -> Array:
        wells = np.diff([0.0, *map(self.table.mass_below, self.ridges), 1.0])
        weights: Array = np.prod(np.meshgrid(*[wells] * self.region_coordinates), axis=0).ravel()
        return weights
