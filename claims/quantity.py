"""The interface of a quantity: a number that a claim speaks of, measured at one setting."""

import importlib
import pkgutil
from typing import ClassVar

from samplerbench.claims.case import Setting
from samplerbench.claims.instruments.instrument import Instrument
from samplerbench.claims.reading import Reading
from samplerbench.core.errors import Error, unknown
from samplerbench.core.specs import normal_name

_DEFINED: dict[str, "type[Quantity]"] = {}


class Quantity:
    """The base class of a number that a claim speaks of, such as the bias.

    A subclass sets `name`, under which claims and `measure` find it, and defines `measure`. One instance
    measures all the points of a sweep, in order.

    Parameters
    ----------
    instrument
        What finds errors and relaxation times. It is kept as `self.instrument`, and has the methods
        `error(setting, steps)`, `bias(setting)`, `gap(setting)` and `relaxation(setting)`.
    seed
        For any simulation. It is kept as `self.seed`.

    Attributes
    ----------
    name
        The name by which a claim asks for it.
    label
        The text on a figure's axis, if not the name.
    worse
        +1 if more of it is worse, and −1 if less is.
    variables
        Its own variables, besides the parameters of the target and the algorithm.
    needs_metric, needs_observable
        Whether a claim must name a metric, or an observable.
    of_diffusion
        Whether the Langevin diffusion has it too.
    chooses_step
        Whether it chooses the algorithm's step itself.
    is_rate
        Whether it is a rate, whose claimed value is met within 5%.
    up_to_logarithms
        Whether a logarithm is divided out of it.
    uses_laws
        False if it never asks its instrument.
    instruments
        The instruments that are tried, in order.

    Examples
    --------
    >>> class Relaxation(sb.Quantity):
    ...     name = "relaxation-steps"
    ...     needs_metric = False
    ...
    ...     def measure(self, setting):
    ...         steps = self.instrument.relaxation(setting)
    ...         return sb.Reading(steps, error=1e-4 * steps, method="law")
    >>> print(round(sb.measure("relaxation-steps", "ula:step=0.1", "gaussian").value, 2))
    10.0
    """

    name: ClassVar[str]
    label: ClassVar[str] = ""
    worse: ClassVar[int] = +1
    variables: ClassVar[tuple[str, ...]] = ()
    needs_metric: ClassVar[bool] = True
    needs_observable: ClassVar[bool] = False
    of_diffusion: ClassVar[bool] = False
    chooses_step: ClassVar[bool] = False
    is_rate: ClassVar[bool] = False
    up_to_logarithms: ClassVar[bool] = False
    uses_laws: ClassVar[bool] = True
    instruments: ClassVar[tuple[str, ...]] = ("law", "couplings", "ensemble")

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            taken = _DEFINED.get(name := normal_name(cls.name))
            if taken is not None and taken.__module__.startswith("samplerbench."):
                raise Error(f"The quantity {name!r} is built in. Rename yours.")
            _DEFINED[name] = cls

    @classmethod
    def order_symbol(cls, lower_bound: bool = False) -> str:
        """Of what a claimed order says: at most, at most up to logarithms, or at least."""
        return "Ω" if (cls.worse < 0) != lower_bound else "Õ" if cls.up_to_logarithms else "O"

    def __init__(self, instrument: Instrument, seed: int) -> None:
        self.instrument, self.seed = instrument, seed

    def measure(self, setting: Setting) -> Reading:
        """Measure one point of a sweep.

        Raise `Unmeasured` to leave the point out, or `Refuted` if the quantity is infinite.

        Parameters
        ----------
        setting
            Has the point's `target`, its `algorithm`, and the `values` of its variables by name.

        Returns
        -------
        Reading
            The number and its error.
        """
        raise NotImplementedError(f"The quantity {self.name} must define measure(setting).")


def quantity_named(name: str) -> type[Quantity]:
    package = importlib.import_module("samplerbench.claims.quantities")
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)
    if name not in _DEFINED:
        raise unknown("quantity", name, _DEFINED)
    return _DEFINED[name]
