"""A chain on one grid."""

import math
from abc import abstractmethod
from functools import cached_property

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.target import NormalLaw
from samplerbench.laws.grid.kernel import TransitionKernel
from samplerbench.laws.grid.propagation import Propagator
from samplerbench.laws.grid.refinement import GridProcess
from samplerbench.laws.step import require_reachable


class ChainModel(GridProcess):
    def _mean(self, time: float, values: Array) -> float:
        density = self.space.density_at_nodes(self.coefficients(time))
        return float(self.space.weights @ (density * values).sum(axis=1))

    def _slowest(self, propagator: Propagator) -> float:
        if self.space.modes == 1:
            return propagator.absolute_gap
        return propagator.gap_after(self.space.nudge(), self.space.splines.integrals)

    @abstractmethod
    def acceptance(self, time: float) -> float: ...


class StationaryChain(ChainModel):
    """Keeps the solution and lets the matrix go. With `keeps_target` the source is quadrature error."""

    def __init__(self, kernel: TransitionKernel, keeps_target: bool) -> None:
        self.space = kernel.space
        change, self._source, self._leaving, self._moving = kernel.projection()
        nothing = np.zeros(self.space.size)
        propagator = Propagator(change, self._source, nothing)
        self._limit, self._gap = nothing if keeps_target else propagator.limit, self._slowest(propagator)

    def imbalance(self, x: Array) -> Array:
        """What one step adds to the target's density at these points."""
        change: Array = self.space.splines.at(x) @ self._source
        return change

    def coefficients(self, time: float) -> Array:
        return self._limit

    def escape(self, time: float) -> float:
        return self._mean(time, self._leaving)

    def gap(self) -> float:
        return self._gap

    def acceptance(self, time: float) -> float:
        return self._mean(time, self._moving)


class FixedChain(ChainModel):
    """From a start, with a step that is the same matrix at every index."""

    def __init__(self, kernel: TransitionKernel, start: NormalLaw, keeps_target: bool) -> None:
        self.space = kernel.space
        change, source, self._leaving, self._moving = kernel.projection()
        first = self.space.of_start(start, kernel.first_velocity)
        self._propagator = Propagator(change, source * (not keeps_target), first)

    @property
    def numbers(self) -> int:
        return self._propagator.numbers

    def coefficients(self, time: float) -> Array:
        return self._propagator.after(int(time))

    def escape(self, time: float) -> float:
        return self._mean(time, self._leaving)

    @cached_property
    def _gap(self) -> float:
        return self._slowest(self._propagator)

    def gap(self) -> float:
        return self._gap

    def acceptance(self, time: float) -> float:
        return self._mean(time, self._moving)


class TimedChain(ChainModel):
    """From a start, with a step that is run afresh for each index."""

    def __init__(self, kernel: TransitionKernel, start: NormalLaw) -> None:
        self.space, self._kernel = kernel.space, kernel
        # The coefficients at some steps, and the most that any step before them lost.
        self._history = {0: (self.space.of_start(start, kernel.first_velocity), 0.0)}

    def _reach(self, time: float) -> tuple[Array, float]:
        steps = require_reachable(time)
        known = max(step for step in self._history if step <= steps)
        coefficients, escape = self._history[known]
        for index in range(known, steps):
            coefficients, lost = self._kernel.apply(coefficients, index)
            escape = max(escape, lost)
        self._history[steps] = coefficients, escape
        return coefficients, escape

    def coefficients(self, time: float) -> Array:
        return self._reach(time)[0]

    def escape(self, time: float) -> float:
        return self._reach(time)[1]

    def gap(self) -> float:
        return require_reachable(math.inf)

    def acceptance(self, time: float) -> float:
        return self._mean(time, self._kernel.moving(require_reachable(time)))
