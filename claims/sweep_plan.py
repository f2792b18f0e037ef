"""Chooses the values that a variable runs through, and the settings at which the others are held."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from samplerbench.claims.case import Case, Setting
from samplerbench.claims.quantity import Quantity
from samplerbench.claims.step_search import largest_kinetic_level
from samplerbench.laws.metrics import is_squared

_TO_ZERO = ("step", "accuracy")
_POINTS_IN_RANGE = 7


class Sweep(NamedTuple):
    """Values in the order in which they approach the limit."""

    values: list[float]
    extension: list[float]  # measured only while the slope has not settled


def powers(first: float, ratio: float, count: int, more: int = 0) -> Sweep:
    values = [first * ratio**k for k in range(count + more)]
    return Sweep(values[:count], values[count:])


class SweepPlan:
    """Ensembles get short ranges of large errors, since they cannot see small ones."""

    def __init__(self, case: Case, quantity: type[Quantity], is_exact: bool) -> None:
        self._case, self._quantity, self._is_exact = case, quantity, is_exact
        self._power = 2 if is_squared(case.claim.metric) else 1
        self._is_gaussian = case.target.structure.gaussian_form is not None

    def limit(self, variable: str) -> int:
        """−1 if the claim is about small values of the variable, and +1 if about large ones."""
        if variable in _TO_ZERO:
            return -1
        given = self._case.claim.sweep.get(variable)
        is_known = variable in ("dim", "condition", "steps")
        return 1 if is_known or given is None or given[-1] > given[0] else -1

    def sweep(self, variable: str, held: dict[str, float]) -> Sweep:
        given = self._case.claim.sweep.get(variable)
        if given is None:
            sweep = self._default_sweep(variable, held)
        else:
            ordered = sorted(given, reverse=self.limit(variable) < 0)
            spaced = np.geomspace(ordered[0], ordered[-1], _POINTS_IN_RANGE).tolist()
            sweep = Sweep(ordered if len(given) > 2 else spaced, [])
        if not self._case.is_whole(variable):
            return sweep
        return Sweep(*(list(dict.fromkeys(float(max(1, round(x))) for x in part)) for part in sweep))

    def _default_sweep(self, variable: str, held: dict[str, float]) -> Sweep:
        exact, power = self._is_exact, self._power
        match variable:
            case "dim" if self._quantity.name == "best-step":
                return powers(64, math.sqrt(8), 5)  # below, MALA's slope is off by more than its noise
            case "dim" if not self._quantity.uses_laws and self._quantity.chooses_step:
                return powers(16, math.sqrt(8), 5)
            case "dim" if exact and (most := self._case.most_dimensions):
                return powers(max(2, most / 16), 2, 4 + (most > 16))
            case "dim":
                return powers(4, 4, 6, 0 if self._case.has_kinetic_grid else 2) if exact else powers(2, 2, 5)
            case "accuracy" if self._case.is_class:
                return powers(0.05**power, 0.25**power, 4, 2)
            case "accuracy":
                return powers(0.1**power, 0.25**power, 6, 3)
            case "step":
                curvature = self._case.at(held).curvature
                if exact and self._case.has_kinetic_grid:
                    return powers(2.0 ** largest_kinetic_level(curvature), 0.5, 7, 3)
                if self._case.is_class:
                    return powers(0.125 / curvature, 0.5, 7, 3)
                return powers(0.25 / curvature, 0.5, 11, 8) if exact else powers(0.7 / curvature, 0.7, 8)
            case "steps":
                is_cheap_error = exact and self._quantity.name == "error" and not self._case.has_kinetic_grid
                return powers(4, 2, 7, 2) if self._is_gaussian else powers(4, 2, 6, 3 * is_cheap_error)
            case "condition" if not exact:
                return powers(2, 2, 5)
            case "condition" if self._quantity.chooses_step and self._is_gaussian:
                return powers(10, 10, 6, 4)
            case "condition":
                return powers(4, 4, 6)
        owner = self._case.target if variable in self._case.target_variables else self._case.algorithm
        return powers(getattr(owner, variable, None) or 1.0, 2, 6, 2)

    def regimes(self, variable: str | None) -> list[dict[str, float]]:
        """The other variables at an easy and a distant hard setting, and at each value that is fixed."""
        case, claim = self._case, self._case.claim
        given = {name: [value] for name, value in case.written.items() if name not in claim.parameters}
        given |= claim.fixed
        if variable is None:
            given |= {name: self.sweep(name, {}).values for name in claim.sweep if name not in claim.swept}
        given.pop(variable or "", None)
        regimes: list[dict[str, float]] = []
        for values in itertools.product(*given.values()):
            for hard in self._difficulties(variable):
                held = dict(zip(given, values, strict=True))
                for name in self._open(variable, held):
                    held[name] = self._held(name, hard, variable, held)
                if held not in regimes:
                    regimes.append(held)
        return regimes

    def _difficulties(self, variable: str | None) -> tuple[bool, ...]:
        """Whether each regime is the hard one."""
        return (False, True) if self._is_exact else (False,)

    def _open(self, variable: str | None, held: dict[str, float]) -> list[str]:
        """The variables that need a value. The step comes last, since it follows the target."""
        case = self._case
        names = [*case.swept, *self._quantity.variables]
        if "condition" in names and case.target.dim == 1:
            names.append("dim")
        if "step" in case.algorithm_variables and not self._quantity.chooses_step:
            names.append("step")
        names = sorted(dict.fromkeys(names), key=lambda name: name == "step")
        return [name for name in names if name not in (variable, *held, *case.claim.parameters)]

    def _held(self, name: str, hard: bool, variable: str | None, held: dict[str, float]) -> float:
        case = self._case
        if name in case.claim.sweep and name in ("dim", "condition", "accuracy", "step"):
            return self.sweep(name, held).values[-hard]
        match name:
            case "dim" if variable == "condition" or "condition" in case.claim.swept:
                # Each coordinate has its own curvature, and so its own law.
                return (2, (case.most_dimensions or 64) if self._is_gaussian else 2)[hard]
            case "dim":
                most = 16 if case.has_kinetic_grid else 256
                return (case.target.dim, min(most, (case.most_dimensions or 4 * most) // 4))[hard]
            case "condition":
                return 100 if hard and self._is_gaussian else getattr(case.target, name)
            case "accuracy":
                return float((0.1, 0.0125 if case.has_kinetic_grid else 0.001)[hard] ** self._power)
            case "step" if (variable, self._quantity.name) == ("steps", "error"):
                return 0.5 / self._case.at(held).curvature  # smaller ones keep the start in mind for too long
            case "step":
                # A step near instability at the end of a sweep would bend the curve there.
                easy = 0.5 if not self._is_exact else 0.01 if variable == "condition" else 0.1
                return (easy, 0.001)[hard] / self._stiffest(variable, held).curvature
            case "steps":
                return (10, 1000)[hard]
            case "time":
                return 1.0
        if name in self._quantity.variables:
            return self.sweep(name, held).values[-hard]
        return case.at(held).symbol(name)

    def _stiffest(self, variable: str | None, held: dict[str, float]) -> Setting:
        if variable is None or variable not in self._case.target_variables:
            return self._case.at(held)
        values = self.sweep(variable, held).values
        ends = [self._case.at(held | {variable: value}) for value in (values[0], values[-1])]
        return max(ends, key=lambda setting: setting.curvature)
