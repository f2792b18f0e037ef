"""`worst-case:m=…,L=…`: a class of potentials, and its members as points of a unit cube."""

import math
from typing import NamedTuple

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.component import NonNegative, Positive
from samplerbench.core.errors import Error
from samplerbench.core.specs import parse_spec
from samplerbench.core.target import Factor, Target
from samplerbench.targets.bases.curvature_profile import CurvatureProfile
from samplerbench.targets.convex_outside_ball.piecewise import Curvature, Piecewise

# The coordinates of the cube.
LEVELS, BENDS = slice(0, 5), slice(5, 9)
CENTRAL_LEVEL, WIDTH, RIPPLE, FREQUENCY, PHASE = 2, 9, 10, 11, 12
SIZE = 13

_DIGITS = 6
_MARGIN = 2e-4  # inside the limits that M and R set, for the rounding to those digits
_MOST_CONDITION = 1e8
_MOST_BARRIER = 400  # LR², of which up to a sixteenth is a barrier in V


class PotentialClass(Target):
    """All potentials on the line with m ≤ V″ ≤ L and, if M is given, |V‴| ≤ M.

    With R above 0, |V″| ≤ L, and V′ has a slope of at least m between points that are R or more apart.
    It is not registered, since it cannot be sampled. As a target it stands for its stiffest member, from
    which a claim takes its default steps.
    """

    m: NonNegative = 1.0
    L: Curvature = 2.0
    M: Positive | None = None
    R: NonNegative = 0.0

    def check(self) -> None:
        if self.m > self.L:
            raise Error(f"worst-case: the class is empty, since m={self.m:g} is above L={self.L:g}.")
        if self.R and not self.m:
            raise Error("worst-case: R says from where m holds, so it needs m above 0.")
        if self.m and _MOST_CONDITION * self.m < self.L:
            raise Error(f"worst-case: L/m may be at most {_MOST_CONDITION:g}.")
        if self.L * self.R**2 > _MOST_BARRIER:
            raise Error(f"worst-case: LR² may be at most {_MOST_BARRIER}. No grid resolves higher barriers.")

    def potential(self, x: Array) -> Array:
        return np.asarray(self.L * np.sum(x * x, axis=1) / 2)

    def gradient(self, x: Array) -> Array:
        return self.L * x

    def hessian(self, x: Array) -> Array:
        return np.tile(self.L * np.eye(self.dim), (len(x), 1, 1))

    @property
    def factors(self) -> tuple[Factor, ...]:
        return (Factor(self.replace(dim=1), np.arange(self.dim)),)

    @property
    def least_curvature(self) -> float:
        return -self.L if self.R else self.m

    def quadratic(self, curvature: float) -> Piecewise:
        return self.member(CurvatureProfile(np.array([curvature]), np.empty(0)))

    @property
    def typical(self) -> Piecewise:
        """A smooth member like `log-cosh`, on which no scheme is exact by accident."""
        width = self.L**-0.5
        levels, bends = np.array([self.m, self.L, self.m]), np.array([-width, width])
        return self.member(CurvatureProfile(levels, bends, width / 2))

    def member(self, profile: CurvatureProfile) -> Piecewise:
        return self._written(self.admitted(profile))

    def admitted(self, profile: CurvatureProfile) -> CurvatureProfile:
        """Drawn towards a constant V″ as far as M and R require."""
        if self.M is not None and (steepest := profile.largest_third_derivative()) > self.M * (1 - _MARGIN):
            centre = max(self.m, float(profile.levels[len(profile.levels) // 2]))
            profile = profile.blended(centre, 1 - self.M * (1 - _MARGIN) / steepest)
        if profile.levels.min() - profile.ripple_peak < self.m and self.R:
            needed = min(self.L, self.m + 5 * _MARGIN * self.L)
            if (chord := profile.least_chord(self.R)) < needed:
                profile = profile.blended(self.L, (needed - chord) / (self.L - chord))
        return profile

    def _written(self, profile: CurvatureProfile) -> Piecewise:
        """With a short spec: numbers are rounded inwards, and what has no effect is left out."""
        ripple, overtone = (_rounded(each * (1 - 1e-4)) for each in (profile.ripple, profile.overtone))
        peak = profile._replace(ripple=ripple, overtone=overtone).ripple_peak
        levels = np.clip(list(map(_rounded, profile.levels)), self.least_curvature + peak, self.L - peak)
        changes = np.flatnonzero(np.diff(levels))
        shape: dict[str, object] = {
            "levels": levels[[0, *changes + 1]],
            "bends": list(map(_rounded, profile.bends[changes])),
            "width": _rounded(profile.width) if len(changes) else 0.0,
        }
        if ripple:
            wave = {"frequency": _rounded(profile.frequency), "phase": _rounded(profile.phase)}
            shape |= {"ripple": ripple, "overtone": overtone, **wave}
        return Piecewise(dim=self.dim, m=self.m, L=self.L, R=self.R, **shape)  # type: ignore[arg-type]

    def require_member(self, target: Piecewise) -> None:
        """A check by differences of the gradient alone, which shares nothing with `member`."""
        profile = target.profile
        reach = np.abs(profile.bends).max(initial=0) + 2 * self.R + 6 * profile.width + 4 / math.sqrt(self.L)
        x, spacing = np.linspace(-reach, reach, 2**14, retstep=True)
        slopes = target.line.gradient(x[:, None])[:, 0]
        second, slack = np.diff(slopes) / spacing, 1e-9 * self.L
        inside = self.least_curvature - slack <= second.min() and second.max() <= self.L + slack
        if self.M is not None:
            inside &= np.abs(np.diff(second)).max() <= self.M * spacing + slack
        if self.R:
            excess, apart = slopes - self.m * x, math.ceil(self.R / spacing)
            inside &= (excess[apart:] - np.maximum.accumulate(excess)[:-apart]).min() >= -slack * reach
        if not inside:
            raise AssertionError(f"The search left {self.spec} for {target.spec}.")


PotentialClass.name = "worst-case"  # set here, since a name in the body would register it


def class_named(spec: object) -> PotentialClass | None:
    """None unless the spec is that of a class."""
    if not isinstance(spec, str) or parse_spec(spec)[0] != PotentialClass.name:
        return None
    return PotentialClass(**parse_spec(spec)[1])  # type: ignore[arg-type]


def _rounded(value: float) -> float:
    return float(f"{value:.{_DIGITS}g}")


def _between(low: float, high: float, share: float) -> float:
    return float(low * (high / low) ** share)


class Parametrisation(NamedTuple):
    """Members whose features run from the width of the widest member down to the length `finest`."""

    potentials: PotentialClass
    finest: float

    def member(self, point: Array) -> Piecewise:
        potentials = self.potentials
        low, high = potentials.least_curvature, potentials.L
        narrow, wide = high**-0.5, potentials.m**-0.5
        levels = low + (high - low) * point[LEVELS]
        levels[[0, -1]] = potentials.m + (high - potentials.m) * point[LEVELS][[0, -1]]
        stretch = math.asinh((2.5 * wide + potentials.R / 2) / narrow)
        bends = narrow * np.sinh(stretch * (2 * np.sort(point[BENDS]) - 1))
        share = float(point[RIPPLE])
        # A sixth of the third harmonic flattens the crests, which lets the first be 15% higher.
        first, third = (1.0, 0.0) if potentials.M else (2 / math.sqrt(3), 1 / math.sqrt(27))
        amplitude, middle = share * (high - low) / 2, (low + high) / 2
        frequency = _between(0.5 / wide, 1.5 / self.finest, point[FREQUENCY])
        if potentials.M and (high - low) * frequency > 2 * potentials.M:
            room = (high - low) / 2 - potentials.M / frequency
            amplitude, middle = (
                share * potentials.M / frequency,
                middle + room * (2 * point[CENTRAL_LEVEL] - 1),
            )
        return potentials.member(
            CurvatureProfile(
                (1 - share) * levels + share * middle,
                bends,
                _between(self.finest, max(wide, self.finest), point[WIDTH]),
                first * amplitude,
                third * amplitude,
                frequency,
                2 * math.pi * point[PHASE],
            )
        )
