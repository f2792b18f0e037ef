"""Quantities that only couplings measure."""

from samplerbench.claims.case import Setting
from samplerbench.claims.instruments.couplings import Couplings
from samplerbench.claims.observable import Observable
from samplerbench.claims.quantity import Quantity
from samplerbench.claims.reading import Reading


class _CoupledQuantity(Quantity):
    needs_metric = False
    instruments = ("couplings",)
    instrument: Couplings


def _observable(setting: Setting) -> Observable:
    assert setting.case.claim.observable is not None
    return Observable(setting.case.claim.observable, setting.target)


class WeakError(_CoupledQuantity):
    """|E f − E_π f| at stationarity."""

    name = "weak-error"
    label = "weak error"
    needs_observable = True

    def measure(self, setting: Setting) -> Reading:
        return self.instrument.weak_error(setting, _observable(setting))


class StrongError(_CoupledQuantity):
    """The root mean square distance from the scheme's limit on the same path, a `time` after stationarity."""

    name = "strong-error"
    label = "strong error"
    variables = ("time",)

    def measure(self, setting: Setting) -> Reading:
        return self.instrument.strong_error(setting, setting.values["time"])


class AsymptoticVariance(_CoupledQuantity):
    """lim n·Var(mean of f over n steps)."""

    name = "asymptotic-variance"
    label = "asymptotic variance"
    needs_observable = True

    def measure(self, setting: Setting) -> Reading:
        return self.instrument.asymptotic_variance(setting, _observable(setting))


class Contraction(_CoupledQuantity):
    """−lim log E‖Z − Z′‖² / 2k, for two chains on shared noise."""

    name = "contraction"
    label = "contraction in a step"
    worse = -1
    is_rate = True

    def measure(self, setting: Setting) -> Reading:
        return self.instrument.contraction(setting)
