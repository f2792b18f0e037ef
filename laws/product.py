"""Laws whose coordinates are independent, from those of their factors."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from samplerbench.core.arrays import Array, Indices
from samplerbench.core.errors import Unsupported
from samplerbench.core.target import NormalLaw, Target
from samplerbench.laws.declared_product import factors_of
from samplerbench.laws.grid.line_evolution import LineEvolution
from samplerbench.laws.interface import Distance, Evolution
from samplerbench.laws.metrics import is_squared
from samplerbench.laws.product_tv import Complexes, product_tv
from samplerbench.laws.tails import GapEstimate

MOST_FACTORS = 256


class Group(NamedTuple):
    """Coordinates that have the same target and the same start."""

    target: Target
    start: NormalLaw
    coordinates: Indices


def groups_of(target: Target, mean: Array, variance: Array) -> list[Group]:
    too_many = Unsupported(f"a product law takes at most {MOST_FACTORS} different coordinates")
    form = target.structure.gaussian_form
    # Asked first, since listing a million factors takes long.
    if form is not None and len(np.unique(form.precisions)) > MOST_FACTORS:
        raise too_many
    if (factors := factors_of(target)) is None:
        raise Unsupported("the target is not a product of one-dimensional ones")
    groups = []
    for factor, coordinates in factors:
        starts = mean[coordinates] + 1j * variance[coordinates]
        for start in starts[:1] if (starts == starts[0]).all() else np.unique(starts):
            law = NormalLaw(float(start.real), float(start.imag))
            groups.append(Group(factor, law, coordinates[starts == start]))
            if len(groups) > MOST_FACTORS:
                raise too_many
    return groups


class ProductLaw(Evolution):
    is_product = True

    def __init__(
        self,
        factors: Sequence[LineEvolution],
        copies: Sequence[int],
        require_product: Callable[[float], None] = lambda time: None,
    ) -> None:
        """`require_product` raises `Unsupported` unless the coordinates stay independent up to a time."""
        self._require_product = require_product
        self._factors, self._copies = factors, np.array(copies, dtype=np.float64)
        self.method = f"{max((factor.method for factor in factors), key=len)}, product"

    def distance(self, metric: str, time: float) -> Distance:
        self._require_product(time)
        values, _, _, floors = np.array([factor.distance(metric, time) for factor in self._factors]).T
        if metric == "chi2":
            value = np.expm1(self._copies @ np.log1p(values))
            return Distance.of(value, (1 + value) * self._copies @ (floors / (1 + values)))
        if is_squared(metric):
            return Distance.of(self._copies @ values, self._copies @ floors)
        norm, floor = (math.sqrt(self._copies @ array**2) for array in (values, floors))
        if metric == "w2":
            return Distance.of(norm, floor)
        if metric == "w1":
            upper = self.distance("w2", time)
            return Distance.of(upper.value, max(floor, upper.floor), low=norm)
        if values.max() == 1:
            return Distance.of(1.0, floor)
        transforms = [factor.log_transform(time) for factor in self._factors]

        def log_transform(t: Array) -> Complexes:
            logs: Complexes = self._copies @ np.array([transform(t) for transform in transforms])
            return logs

        value, neglected = product_tv(log_transform, tolerance=1e-4)
        return Distance.of(value, floor + neglected)

    def density(self, x: Array, time: float) -> Array:
        raise Unsupported("a density is offered in one dimension")

    def gap(self) -> GapEstimate:
        self._require_product(math.inf)
        return min(factor.gap() for factor in self._factors)

    def relaxation(self) -> float:
        self._require_product(math.inf)
        return max(factor.relaxation() for factor in self._factors)
