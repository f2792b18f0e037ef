"""What a search maximises: the logarithm of how bad a member is, from as few laws as will tell."""

import math
from collections.abc import Callable

import numpy as np

from samplerbench.claims.case import Setting
from samplerbench.claims.formula import Formula
from samplerbench.claims.instruments.instrument import Instrument
from samplerbench.claims.step_search import largest_kinetic_level
from samplerbench.core.arrays import Array
from samplerbench.laws.metrics import is_squared

Badness = Callable[[Instrument, Setting], float]

_TIMES = np.array([0.03, 0.1, 0.3, 1, 2, 4, 8])  # in relaxation times
_FLOOR = 1e-7  # an error below this may be the surrogate's own
_BROKEN = 1.01  # a ratio to the bound that is not the surrogate's error


def logarithm(value: float) -> float:
    return math.log(value) if value > 0 else -math.inf


def in_all_coordinates(setting: Setting, distance: float) -> float:
    """A product's distance, from its first factor's. It is exact for w2 and kl, and rough otherwise."""
    copies = 1 if setting.target.R else setting.declared.dim
    return distance * (copies if is_squared(setting.metric) else math.sqrt(copies))


def bias(surrogate: Instrument, setting: Setting) -> float:
    return math.log(max(surrogate.bias(setting).value, 1e-300))  # a member with no bias is still a member


def error(surrogate: Instrument, setting: Setting) -> float:
    return logarithm(surrogate.error(setting, round(setting.values["steps"])).value)


def slowness(surrogate: Instrument, setting: Setting) -> float:
    return logarithm(surrogate.relaxation(setting))


def steps_at_order(order: float) -> Badness:
    """The step that meets an accuracy goes as bias^(−1/order), so one step tells for all."""

    def badness(surrogate: Instrument, setting: Setting) -> float:
        return slowness(surrogate, setting) + (bias(surrogate, setting) / order if order < math.inf else 0.0)

    return badness


def largest_step(setting: Setting) -> float:
    if setting.case.has_kinetic_grid:
        return 2.0 ** largest_kinetic_level(setting.curvature)
    return 0.25 / setting.curvature


def step_and_order(surrogate: Instrument, setting: Setting) -> tuple[float, float]:
    """About the step whose bias is half the accuracy, and the order of that bias: inf if there is none."""
    step = largest_step(setting) / 2
    readings = [surrogate.bias(setting.with_values(step=each)) for each in (step, step / 2)]
    if any(reading.at_floor or reading.value < _FLOOR**2 for reading in readings):
        return step, math.inf
    order = float(np.clip(math.log2(readings[0].value / readings[1].value), 0.5, 8))
    excess = 2 * in_all_coordinates(setting, readings[0].value) / setting.values["accuracy"]
    return step * min(2.0, float(excess ** (-1 / order))), order


def ratio_to(bound: Formula) -> Badness:
    """At first any bound is near the error, so early times count only if they break it."""

    def badness(surrogate: Instrument, setting: Setting) -> float:
        times = surrogate.relaxation(setting) * _TIMES
        times = times if setting.is_diffusion else np.ceil(times)
        errors = np.array([surrogate.error(setting, float(time)).value for time in times])
        ratios = np.where(errors > _FLOOR, errors, 0) * in_all_coordinates(setting, 1.0)
        ratios /= np.maximum(bound_at(bound, surrogate, setting, times), 1e-300)
        return logarithm(float(np.max(ratios, where=(_TIMES >= 1) | (ratios > _BROKEN), initial=0.0)))

    return badness


def bound_at(bound: Formula, surrogate: Instrument, setting: Setting, times: Array) -> Array:
    known = {"time" if setting.is_diffusion else "steps": times}
    for name, measured in setting.initial_distances(bound).items():
        known[name] = np.array(in_all_coordinates(measured, surrogate.error(measured, 0.0).value))
    return np.broadcast_to(bound.values(setting.lookup(**known)), times.shape)
