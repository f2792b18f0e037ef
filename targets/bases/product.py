"""Targets whose coordinates are independent and symmetric about 0."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple, Self

import numba
import numpy as np
from numpy.typing import ArrayLike

from samplerbench.core.arrays import Array, Indices
from samplerbench.core.oracle import Query
from samplerbench.core.target import CompiledTarget, Factor
from samplerbench.targets.bases.table import Table

# One coordinate's potential and its derivative at x, given that coordinate's two parameters.
Term = Callable[[float, float, float], tuple[float, float]]

_MOST_REGIONS = 16


# Numba cannot cache a kernel that passes a function on, unless the callee is inlined before typing.
@numba.njit(inline="always")  # type: ignore[untyped-decorator]
def sum_terms(term: Term, parameters: Array, query: Query) -> None:
    """The kernel of V = Σ term(xᵢ). The compiler drops the half of `term` that a loop does not use."""
    x, potential, gradient = query.x, query.potential, query.gradient
    if query.wants_potential:
        for c in range(query.active):
            potential[c] = 0.0
    for i in range(x.shape[0]):
        p, q = parameters[2 * i], parameters[2 * i + 1]
        if query.wants_potential and query.wants_gradient:
            for c in range(query.active):
                value, gradient[i, c] = term(x[i, c], p, q)
                potential[c] += value
        elif query.wants_gradient:
            for c in range(query.active):
                gradient[i, c] = term(x[i, c], p, q)[1]
        elif query.wants_potential:
            for c in range(query.active):
                potential[c] += term(x[i, c], p, q)[0]


@numba.njit(inline="always")  # type: ignore[untyped-decorator]
def fill_diagonal(
    second: Callable[[float, float, float], float], parameters: Array, x: Array, hessian: Array
) -> None:
    """The Hessian kernel that goes with `sum_terms`, from the term's second derivative."""
    hessian[:] = 0.0
    for i in range(x.shape[0]):
        for c in range(x.shape[1]):
            hessian[c, i, i] = second(x[i, c], parameters[2 * i], parameters[2 * i + 1])


class Columns(NamedTuple):
    """Consecutive coordinates, each of which is a tabulated variable times its scale."""

    table: Table
    scales: Array


@cache
def standard_normal() -> Table:
    return Table(lambda x: x * x / 2, [0.0])


@lru_cache(maxsize=32)
def _tabulate(kind: "Callable[..., Product]", **parameters: Any) -> Table:
    line = kind(**parameters)
    landmarks = np.concatenate([line.landmarks(), line.kinks, line.minimiser, -line.minimiser])
    return Table(lambda x: line.potential(x[:, None]), landmarks)


class Product(CompiledTarget):
    """V(x) = Σ f(xᵢ) for an even f, unless a subclass describes its own `columns` and `factors`."""

    def term_parameters(self, first: ArrayLike, second: ArrayLike) -> Array:
        """What `sum_terms` receives, from two values that are shared or given for each coordinate."""
        return np.column_stack([np.broadcast_to(value, self.dim) for value in (first, second)])

    def landmarks(self) -> ArrayLike:
        """Points that quadrature must not step over, besides the kinks and the minimisers."""
        return ()

    @property
    def line(self) -> Self:
        """The one-dimensional target whose potential is f."""
        return self.replace(dim=1)

    @property
    def table(self) -> Table:
        kind: Callable[..., Product] = type(self)
        return _tabulate(kind, **self.line.parameters)

    @property
    def columns(self) -> list[Columns]:
        return [Columns(self.table, np.ones(self.dim))]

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
    def parted_coordinates(self) -> int:
        return min(self.dim, int(np.log2(_MOST_REGIONS) / np.log2(len(self.ridges) + 1)))

    def mode_of(self, x: Array) -> Indices:
        wells = np.searchsorted(self.ridges, self.as_points(x)[:, : self.parted_coordinates])
        return wells @ (len(self.ridges) + 1) ** np.arange(self.parted_coordinates)

    @property
    def mode_weights(self) -> Array:
        wells = np.diff([0.0, *map(self.table.mass_below, self.ridges), 1.0])
        weights: Array = np.prod(np.meshgrid(*[wells] * self.parted_coordinates), axis=0).ravel()
        return weights
