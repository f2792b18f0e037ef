"""The sweeps of couplings. They are short, and their steps follow the sampler and not a declared constant."""

import math

from samplerbench.claims.case import Case
from samplerbench.claims.instruments.couplings import Couplings
from samplerbench.claims.quantity import Quantity
from samplerbench.claims.sweep_plan import Sweep, SweepPlan, powers

_FIRST, _MORE = 3, 4  # halvings of the step
_FINE = 1e-4  # an accuracy at which the bias limits the step


class CoupledSweepPlan(SweepPlan):
    def __init__(self, case: Case, quantity: type[Quantity], couplings: Couplings) -> None:
        super().__init__(case, quantity, is_exact=False)
        self._couplings = couplings

    def _default_sweep(self, variable: str, held: dict[str, float]) -> Sweep:
        setting = self._case.at(held)
        match variable:
            case "step":
                has_local_slope = self._quantity.name in ("bias", "weak-error", "strong-error")
                first = self._couplings.moderate_step(setting)
                if self._quantity.name == "strong-error":
                    first = held["time"] / math.ceil(held["time"] / first)
                return powers(first, 0.5, _FIRST + 2 * (not has_local_slope), _MORE)
            case "accuracy":
                accuracies = self._couplings.accuracies(setting, _FIRST + _MORE)
                return Sweep(accuracies[:_FIRST], accuracies[_FIRST:])
            case "dim":
                return powers(4, 4, 5, 2)
            case "condition":
                return powers(2, 3, 4, 2)
        return super()._default_sweep(variable, held)

    def _difficulties(self, variable: str | None) -> tuple[bool, ...]:
        return (False, True) if variable == "condition" else (True,)

    def _open(self, variable: str | None, held: dict[str, float]) -> list[str]:
        names = super()._open(variable, held)
        if self._quantity.name == "gap" and variable and self._couplings.is_metropolis(self._case.at(held)):
            return [name for name in names if name != "step"]  # the fastest is taken
        return names

    def _held(self, name: str, hard: bool, variable: str | None, held: dict[str, float]) -> float:
        case = self._case
        match name:
            case "dim" if "dim" not in case.claim.sweep or variable != "dim":
                return max(case.target.dim, 2 if "condition" in case.claim.swept else 1)
            case "condition":
                return float(case.target.parameters[name])
            case "accuracy":
                return _FINE**self._power if hard else math.inf  # where only stability limits the step
            case "step":
                ends = [held]
                if variable in case.target_variables:
                    values = self.sweep(variable, held).values
                    ends = [held | {variable: value} for value in (values[0], values[-1])]
                return min(self._couplings.moderate_step(case.at(end)) for end in ends) / 2
        return super()._held(name, hard, variable, held)
