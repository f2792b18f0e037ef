"""The parameters that are searched, each along an axis on which equal distances matter equally."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.errors import Error
from samplerbench.core.target import Target

_PLAIN_STEP = 0.1  # where the search begins if the method has no default on this target
_STEP_REACH = 4.0**10  # a step has no natural bounds, so it is sought this far on either side
_LINEAR_LENGTH = 6.0  # of an axis that is not logarithmic; a range of 1 to 64 has the same


@dataclass(frozen=True)
class Axis:
    """Positions count doublings from `low`, or equal parts of a range that reaches 0."""

    name: str
    low: float
    high: float
    default: float
    whole: bool = False
    declared: bool = True  # False for a step, whose range only keeps the search finite

    @property
    def length(self) -> float:
        return math.log2(self.high / self.low) if self.low > 0 else _LINEAR_LENGTH

    def position(self, value: float) -> float:
        if self.low > 0:
            return math.log2(value / self.low)
        return self.length * (value - self.low) / (self.high - self.low)

    def value(self, position: float) -> float:
        """The nearest value in the range, to three digits so that a report prints what was run."""
        share = position / self.length
        if self.low > 0:
            value = self.low * (self.high / self.low) ** share
        else:
            value = self.low + (self.high - self.low) * share
        return min(max(round(value) if self.whole else float(f"{value:.3g}"), self.low), self.high)

    def moved(self, value: float, distance: float) -> float:
        """A whole number moves by at least 1, unless it is at the end of its range."""
        moved = self.value(self.position(value) + distance)
        if self.whole and distance and moved == value:
            return min(max(value + (1 if distance > 0 else -1), self.low), self.high)
        return moved


def searched_names(algorithm: Algorithm) -> tuple[str, ...]:
    """The step and the parameters with a range, less those that the spec sets or the method adapts."""
    candidates = dict.fromkeys(name for name in ("step", *algorithm.tune) if name in algorithm.defaults())
    settled = algorithm.explicit_parameters.keys() | algorithm.adapted
    return tuple(name for name in candidates if name not in settled)


def axes_of(algorithm: Algorithm, target: Target, names: tuple[str, ...]) -> list[Axis]:
    defaults = algorithm.parameters
    with suppress(Error):  # it may have no default here
        defaults = algorithm.prepared(target).parameters
    return [_axis(name, defaults[name], algorithm.tune.get(name)) for name in names]


def untuned(algorithm: Algorithm, target: Target, names: tuple[str, ...]) -> Algorithm:
    """The algorithm at the values from which the search begins."""
    return algorithm.replace(**{axis.name: axis.default for axis in axes_of(algorithm, target, names)})


def _axis(name: str, default: object, declared: tuple[float, float] | None) -> Axis:
    number = default if isinstance(default, int | float) else None
    if declared is None:
        step = float(number or _PLAIN_STEP)
        return Axis(name, step / _STEP_REACH, step * _STEP_REACH, step, declared=False)
    low, high = _checked(name, declared)
    whole = all(isinstance(each, int) for each in (low, high, 0 if number is None else number))
    if number is None:
        axis = Axis(name, low, high, low, whole)
        number = axis.value(axis.length / 2)
    return Axis(name, low, high, min(max(number, low), high), whole)


def _checked(name: str, declared: object) -> tuple[float, float]:
    with suppress(TypeError, ValueError):
        low, high = (end.item() if isinstance(end, np.generic) else end for end in cast(Any, declared))
        if -math.inf < low < high < math.inf:
            return low, high
    raise Error(f"The range of {name} in tune is {declared!r}. Give two finite numbers, the lower first.")
