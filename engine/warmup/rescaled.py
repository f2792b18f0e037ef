"""A step and a mass matrix as a change of variables, so that no sampler needs to know of either.

The plain step in z, where x = εSz, is that of the inverse mass SSᵀ with its lengths multiplied by ε. Each
chain has its own `scale` S, a diagonal or a matrix, and its own `factor` ε.
"""

import copy
from typing import Any, NamedTuple

import numpy as np

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.arrays import Array
from samplerbench.core.errors import Error
from samplerbench.core.noise import Noise
from samplerbench.core.state import State
from samplerbench.core.target_view import TargetView
from samplerbench.tracing.loops import repeat
from samplerbench.tracing.recording import once_at

_USUAL_FALL = 4.0  # of V in one step near the target, at most, over √dim
# Of a squared energy error to its aim: the most that one step counts for, and what no sound step reaches.
_LARGEST_ENERGY_RATIO, _WILD_RATIO = 20.0, 1000.0
_SHRINKAGE, _DELAY, _FORGETTING = 0.15, 10, 0.75


def _times(matrix: Array, vector: Array) -> Array:
    return matrix * vector if matrix.ndim == 2 else np.matvec(matrix, vector)


def _transposed(matrix: Array) -> Array:
    return matrix if matrix.ndim == 2 else matrix.mT


class _RescaledTarget(TargetView):
    def __init__(self, target: TargetView, x: Array, scale: Array, inverse: Array, factor: Array) -> None:
        super().__init__(target)  # type: ignore[arg-type]
        self._x, self._scale, self._inverse, self._factor = x, scale, inverse, factor[:, None]
        self.z = _times(inverse, x) * (1 / self._factor)
        once_at(self, self.z, lambda: x)

    def position(self, z: Array) -> Array:
        """As an offset, so that a chain which stays in z stays in x to the bit."""
        if np.shape(z) != self.z.shape:
            raise Error("A step that is warmed up must ask the target about all its chains at once.")
        return once_at(self, z, lambda: self._x + _times(self._scale, self._factor * (z - self.z)))

    def evaluate(self, name: str, *arguments: Any) -> Array:
        values = super().evaluate(name, self.position(arguments[0]), *arguments[1:])
        if name == "potential":
            return values
        if name != "hessian":
            return self._factor * _times(_transposed(self._scale), values)
        root = self._scale if self._scale.ndim == 3 else self._scale[:, None] * np.eye(self.dim)
        return self._factor[:, None] ** 2 * (root.mT @ values @ root)

    def remember(self, x: Array, potential: Array, gradient: Array) -> None:
        unscaled = _times(_transposed(self._inverse), gradient) * (1 / self._factor)
        self._target.remember(self.position(x), potential, unscaled)  # type: ignore[attr-defined]


class DualAveraging(NamedTuple):
    """Of log ε, towards a mean acceptance (Hoffman and Gelman 2014, §3.2)."""

    log_factor: Array
    centre: Array
    average: Array
    shortfall: Array

    def after(self, count: int, shortfall: Array) -> "DualAveraging":
        shortfall = self.shortfall + (shortfall - self.shortfall) / (count + _DELAY)
        log_factor = self.centre - np.sqrt(count) / _SHRINKAGE * shortfall
        average = self.average + count**-_FORGETTING * (log_factor - self.average)
        return DualAveraging(log_factor, self.centre, average, shortfall)


class WindowSums(NamedTuple):
    """Each chain's means of S⁻¹x and Sᵀ∇V in a window, and their squares about those."""

    position_mean: Array
    position_squares: Array
    gradient_mean: Array
    gradient_squares: Array


def _welford(mean: Array, squares: Array, point: Array, count: int) -> tuple[Array, Array]:
    offset = point - mean
    square = offset * offset if squares.ndim == 2 else offset[:, :, None] * offset[:, None]
    return mean + offset * (1 / count), squares + (1 - 1 / count) * square


class Rescaled(Algorithm):
    """`inner` in each chain's own variables, which `state.memory` gives, from step `first` on."""

    inner: Algorithm
    first: int
    jitter: float  # each ε is the adapted one times a uniform within this of 1
    aim: float  # the mean acceptance, or the variance of the energy error for each dimension
    adapts_factor: bool
    sums_window: bool

    def __init__(self, inner: Algorithm, **settings: float) -> None:
        vars(self).update(settings, inner=inner, name=inner.name, kind=inner.kind)

    @property
    def unwrapped(self) -> Algorithm:
        return self.inner

    def _acceptance_shortfall(self, x: Array, state: State, noise: Noise) -> Array:
        """Of the step from x to `state`. It is positive on average if the step is too long."""
        if (log_ratio := noise.last_log_ratio) is not None and log_ratio.shape == (len(x),):
            acceptance = np.where(log_ratio < np.inf, np.exp(np.minimum(log_ratio, 0.0)), 0.0)  # 0 for NaN
        else:
            acceptance = (state.x != x).any(axis=1) if state.acceptance is None else state.acceptance
        return self.aim - acceptance

    def _energy_shortfall(
        self, x: Array, v: Array | None, state: State, target: TargetView, error: Array
    ) -> Array:
        """The same, for a step that rejects nothing. While it is being tuned, a wild step is undone."""
        # On the way down from a far start, an error is forgiven if it is small beside the fall in V.
        fall = target.potential(x) - target.potential(state.x) - _USUAL_FALL * np.sqrt(target.dim)
        error = np.maximum(abs(error) - 0.1 * np.maximum(fall, 0.0), 0.0)
        ratio = np.fmin(error**2 / (self.aim * target.dim), _WILD_RATIO)
        wild = ((ratio == _WILD_RATIO) & self.adapts_factor)[:, None]
        state.x = np.where(wild, x, state.x)
        if v is not None and state.v is not None:
            state.v = np.where(wild, -v, state.v)  # reversed, or it would take the same step again
        # The ratio grows as ε⁶, so this moves about as an acceptance does.
        return (np.minimum(ratio, _LARGEST_ENERGY_RATIO) - 1) / 12

    def update(self, state: State, target: TargetView, noise: Noise, index: int) -> None:
        memory, x, v, count = state.memory, state.x, state.v, index - self.first + 1
        factor = np.exp(memory["log_factor"])
        if self.jitter:
            factor = factor * (1 + self.jitter * (2 * noise.uniform(len(x)) - 1))
        rescaled = _RescaledTarget(target, x, memory["scale"], memory["inverse"], factor)
        inner = State(rescaled.z, state.v)
        sampler = self.inner
        if "length" in memory:  # a distance of each chain's own, which does not follow ε
            sampler = copy.copy(sampler)
            vars(sampler)["length"] = (memory["length"] / factor)[:, None]
        sampler.init(inner, rescaled)
        sampler.update(inner, rescaled, noise, index)
        if inner.memory or inner.log_weights is not None:
            raise Error(f"{self.name} keeps memory or weights, which a warm-up could not rescale.")
        state.x, state.v, state.acceptance = rescaled.position(inner.x), inner.v, inner.acceptance
        state.divergent = inner.divergent

        if inner.energy_error is None:
            shortfall = self._acceptance_shortfall(x, state, noise)
        else:
            shortfall = self._energy_shortfall(x, v, state, target, inner.energy_error)
        gradient = target.gradient(state.x) if rescaled.used_gradient else np.zeros_like(x)

        def add_point(_: int, sums: WindowSums) -> WindowSums:
            position = _times(memory["inverse"], state.x - memory["origin"])
            slope = _times(_transposed(memory["scale"]), gradient)
            return WindowSums(*_welford(*sums[:2], position, count), *_welford(*sums[2:], slope, count))

        # As loops of one round or none, so that all phases of a run share one kernel.
        averaging = DualAveraging(*(memory[key] for key in DualAveraging._fields))
        sums = WindowSums(*(memory[key] for key in WindowSums._fields))
        memory.update(repeat(self.adapts_factor, lambda _, a: a.after(count, shortfall), averaging)._asdict())
        memory.update(repeat(self.sums_window, add_point, sums)._asdict())
