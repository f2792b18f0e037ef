"""Strongly convex products: a quadratic plus a convex bend, on coordinates of different scales."""

from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from samplerbench.core.arrays import Array
from samplerbench.core.normal_law import GaussianForm
from samplerbench.core.target import Factor, NormalLaw
from samplerbench.targets.bases.product import Product, ScaledCoordinates


class BentQuadratic(Product):
    """V(x) = Σ f(√λᵢ xᵢ), where f(y) = y²/2 + w·g(y), and g″ runs from 1 at the origin to 0 far out.

    `condition` is L/m. The bend supplies a factor 1 + w of it, at most 2. The rest is the spread of the
    λᵢ, log-spaced upwards from `precision`, which makes the target as anisotropic as a Gaussian of that
    condition. One dimension has no spread, and there w = condition − 1.
    """

    family = "strongly-convex"

    condition: Annotated[float, Field(ge=1, le=1e12)] = 2.0
    precision: Annotated[float, Field(ge=1e-30, le=1e30)] = 1.0

    @property
    def _bend_ratio(self) -> float:
        return self.condition if self.dim == 1 else min(self.condition, 2.0)

    @property
    def _precisions(self) -> Array:
        return self.precision * np.geomspace(1, self.condition / self._bend_ratio, self.dim)

    @cached_property
    def stretch(self) -> Array:
        """√λᵢ."""
        return np.sqrt(self._precisions)

    @property
    def bend(self) -> float:
        """w."""
        return self._bend_ratio - 1

    @property
    def line(self) -> Self:
        return type(self)(condition=self._bend_ratio)

    @property
    def columns(self) -> list[ScaledCoordinates]:
        return [ScaledCoordinates(self.table, self._precisions**-0.5)]

    @property
    def factors(self) -> tuple[Factor, ...]:
        if self.condition == self._bend_ratio:
            return (Factor(self.replace(dim=1), np.arange(self.dim)),)
        return tuple(
            Factor(type(self)(precision=precision), np.array([i]))
            for i, precision in enumerate(self._precisions)
        )

    @property
    def m(self) -> float:
        return self.precision

    @property
    def L(self) -> float:
        return self.precision * self.condition

    @property
    def gaussian_form(self) -> GaussianForm | None:
        return GaussianForm(self.mean, self._precisions, None) if self.condition == 1 else None

    @property
    def start(self) -> NormalLaw:
        return NormalLaw(3.0, 1.0)
