import math
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import BeforeValidator, Field

from samplerbench.core.arrays import Array
from samplerbench.core.component import Finite, NonNegative, Positive
from samplerbench.core.errors import Error
from samplerbench.core.normal_law import GaussianForm
from samplerbench.core.specs import format_value
from samplerbench.core.target import Factor, NormalLaw, Target
from samplerbench.targets.bases.curvature_profile import CurvatureProfile
from samplerbench.targets.bases.product import diagonal, standard_normal
from samplerbench.targets.bases.table import TabulatedLaw

_MOST_NUMBERS = 17
_MOST_LANDMARKS = 2**14
_ROUNDING = 1e-12


def _numbers(text: str) -> Array:
    return np.array(text.split("/") if text != "none" else [], dtype=np.float64)


def _as_list(value: object) -> str:
    try:
        numbers = _numbers(value) if isinstance(value, str) else np.ravel(value).astype(np.float64)  # type: ignore[call-overload]
    except (TypeError, ValueError):
        raise ValueError("it should be numbers with slashes between them, as in 1/16/1") from None
    if len(numbers) > _MOST_NUMBERS or not (np.abs(numbers) < 1e30).all():
        raise ValueError(f"it should be at most {_MOST_NUMBERS} finite numbers")
    return "/".join(map(format_value, numbers.tolist())) or "none"


Numbers = Annotated[str, BeforeValidator(_as_list)]
Curvature = Annotated[float, Field(ge=1e-30, le=1e30)]


class Piecewise(Target):
    """A potential that is given by its curvature. The search for a worst case returns one.

    In each coordinate V″ takes the values `levels`, written as 2/1/2, and changes at `bends`. Each change is
    smoothed by a normal of standard deviation `width`. To V″ is added ripple·sin θ + overtone·sin 3θ, with
    θ = frequency·x + phase. V′(0) = 0. `m`, `L` and `R` name a class, and a potential outside it is refused.
    With R above 0, the coordinates after the first are normal with precision L.
    """

    name = "piecewise"
    family = "convex-outside-ball"

    m: NonNegative = 1.0
    L: Curvature = 2.0
    R: NonNegative = 0.0
    levels: Numbers = "1/2"
    bends: Numbers = "0.5"
    width: NonNegative = 0.0
    ripple: NonNegative = 0.0
    overtone: NonNegative = 0.0
    frequency: Positive = 1.0
    phase: Finite = 0.0

    def check(self) -> None:
        profile = self.profile
        if len(profile.levels) != len(profile.bends) + 1 or (np.diff(profile.bends) < 0).any():
            raise Error("piecewise: give rising bends, and one more level than bends. With one, bends=none.")
        least, most = profile.levels.min() - profile.ripple_peak, profile.levels.max() + profile.ripple_peak
        floor, slack = -self.L if self.R else self.m, _ROUNDING * self.L
        if least < floor - slack or most > self.L + slack:
            raise Error(
                f"piecewise: V″ runs from {least:g} to {most:g}, not within {floor:g} to {self.L:g}. "
                "Set m, L and R to suit it."
            )
        if least < self.m - slack and (chord := profile.least_chord(self.R)) < self.m - slack:
            raise Error(
                f"piecewise: between points that are R={self.R:g} apart, V′ has a slope of {chord:g}, "
                f"below m={self.m:g}. Raise R or lower m."
            )

    @cached_property
    def profile(self) -> CurvatureProfile:
        shape = self.width, self.ripple, self.overtone, self.frequency, self.phase
        return CurvatureProfile(_numbers(self.levels), _numbers(self.bends), *shape)

    @property
    def _shaped(self) -> int:
        """How many coordinates follow the profile."""
        return 1 if self.R else self.dim

    def _derivative(self, x: Array, order: int) -> Array:
        values = self.profile.derivative(x, order)
        if self._shaped == self.dim:
            return values
        return np.where(np.arange(self.dim) == 0, values, self.L * (x * x / 2, x, 1.0)[order])

    def potential(self, x: Array) -> Array:
        return np.sum(self._derivative(x, 0), axis=1)

    def gradient(self, x: Array) -> Array:
        return self._derivative(x, 1)

    def hessian(self, x: Array) -> Array:
        return diagonal(self._derivative(x, 2))

    @cached_property
    def _lowest_point(self) -> float:
        from scipy.optimize import brentq

        if not self.R:
            return 0.0
        # V′(0) = 0, so V′ has no other zero as far out as R.
        x = np.linspace(-self.R, self.R, 4001)
        near = int(np.clip(self.profile.derivative(x, 0).argmin(), 1, len(x) - 2))
        low, high = x[near - 1], x[near + 1]
        if self.profile.derivative(low, 1) * self.profile.derivative(high, 1) >= 0:
            return float(x[near])
        return float(brentq(lambda at: float(self.profile.derivative(np.array(at), 1)), low, high))

    @cached_property
    def _table(self) -> TabulatedLaw:
        profile = self.profile
        if not (profile.derivative(np.array([-1e9, 1e9]), 0) > 1e3).all():
            raise self.lacks("law, since its potential does not grow on both sides")
        reach = self.R + 9 / math.sqrt(self.m or self.L)
        count = min(_MOST_LANDMARKS, math.ceil(8 * reach / profile.period))
        bends = (profile.bends[:, None] + self.width * np.arange(-4, 5)).ravel()
        landmarks = np.concatenate([bends, np.linspace(-reach, reach, count), [self._lowest_point]])
        return TabulatedLaw(lambda x: profile.derivative(x, 0), np.round(landmarks, 12))

    def _each(self, shaped: Array | float, normal: Array | float) -> Array:
        """For each coordinate, along the last axis."""
        return np.where(np.arange(self.dim) < self._shaped, shaped, normal)

    def compute_draws(self, n: int, rng: np.random.Generator) -> Array:
        rest = rng.standard_normal((n, self.dim - self._shaped)) / math.sqrt(self.L)
        return np.hstack([self._table.draw((n, self._shaped), rng), rest])

    def quantiles(self, levels: Array) -> Array:
        normal = standard_normal().quantiles(levels) / math.sqrt(self.L)
        return self._each(self._table.quantiles(levels)[:, None], normal[:, None])

    @property
    def log_normaliser(self) -> float:
        return float(self._each(self._table.log_normaliser, math.log(2 * math.pi / self.L) / 2).sum())

    @property
    def minimiser(self) -> Array:
        return self._each(self._lowest_point, 0.0)

    @property
    def mean(self) -> Array:
        return self._each(self._table.mean, 0.0)

    @property
    def variance(self) -> Array:
        return self._each(self._table.variance, 1 / self.L)

    @property
    def line(self) -> Self:
        return self if self.dim == 1 else self.replace(dim=1)

    @property
    def factors(self) -> tuple[Factor, ...]:
        first = Factor(self.line, np.arange(self._shaped))
        if self._shaped == self.dim:
            return (first,)
        return first, Factor(
            Piecewise(m=self.L, L=self.L, levels=str(self.L), bends="none"), np.arange(1, self.dim)
        )

    @property
    def gaussian_form(self) -> GaussianForm | None:
        levels = self.profile.levels
        if self.profile.ripple_peak or np.ptp(levels) or not levels[0]:
            return None
        return GaussianForm(np.zeros(self.dim), self._each(levels[0], self.L), None)

    @property
    def kinks(self) -> tuple[float, ...]:
        """A change that is far narrower than the target counts as one, since a grid must treat it so."""
        is_sharp = self.dim == 1 and self.width * math.sqrt(self.L) < 0.1
        return tuple(np.unique(self.profile.bends).tolist()) if is_sharp else ()

    @property
    def start(self) -> NormalLaw:
        return NormalLaw(3.0, 1.0)
