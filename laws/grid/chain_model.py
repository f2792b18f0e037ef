"""A chain on one grid: the Galerkin projection of its real step."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.target import NormalLaw
from samplerbench.laws.grid.noise_rules import Scatter
from samplerbench.laws.grid.propagation import Propagator
from samplerbench.laws.grid.quadrature import Rule
from samplerbench.laws.grid.refinement import Model
from samplerbench.laws.grid.space import Space, TooLarge
from samplerbench.laws.grid.splines import hermite_values
from samplerbench.laws.step import require_reachable

_CHUNK = 2**16  # points that are stepped at a time


class Kernel:
    """The step at every quadrature node of the position and the velocity."""

    def __init__(
        self,
        space: Space,
        scatter: Callable[[Array, int], Scatter],
        velocities: Rule | None,
        flow: Array,
        kicks: Array,
        most_points: int,
    ) -> None:
        """`flow` is a step's move at each edge, and `kicks` its change of velocity at each node."""
        self.space, self._scatter = space, scatter
        self.damping = space.damping(flow)
        self.fit = space.fitter(self.damping)
        # A strong force feeds the highest velocity modes, which have nowhere to pass it on and must absorb it.
        height = (np.arange(space.modes) / space.modes) ** 10
        self.survival = np.exp(-3 * math.sqrt(space.modes) * np.outer(kicks, height))  # (node, mode)
        v, weights = velocities or (np.zeros(1), np.ones(1))
        self.in_velocity = hermite_values(v, space.modes).T * weights  # (mode, node)
        states = np.stack(np.meshgrid(space.nodes, v, indexing="ij"), axis=-1)
        self._states = states if velocities else states[:, :, :1]
        points = scatter(self._states[len(states) // 2], 0).weights.size
        if points * len(states) > most_points:
            raise TooLarge(f"the law needs the step at more than {most_points:,} points")
        self._rows = max(1, _CHUNK // points)

    def chunks(self, index: int) -> Iterator[tuple[slice, Array, Array, Array]]:
        """Position nodes, and for each of them and each velocity node: new x, new v and their weights."""
        for first in range(0, len(self._states), self._rows):
            nodes = slice(first, first + self._rows)
            states, weights = self._scatter(self._states[nodes].reshape(-1, self._states.shape[2]), index)
            yield nodes, states[:, :, 0], states[:, :, -1], weights

    def for_each_node(self, chosen: Array, weights: Array) -> Array:
        """The probability of the chosen outcomes, as (position node, mode)."""
        shares: Array = (weights * chosen).sum(axis=1).reshape(-1, self.in_velocity.shape[1])
        return shares @ self.in_velocity.T

    def leaving(self, x: Array, weights: Array) -> Array:
        edges = self.space.splines.edges
        return self.for_each_node(~((edges[0] <= x) & (x <= edges[-1])), weights)

    def moving(self, nodes: slice, x: Array, weights: Array) -> Array:
        return self.for_each_node(x != self._states[nodes, :, 0].reshape(-1, 1), weights)


class ChainModel(Model):
    """What both kinds of chain share."""

    def __init__(self, kernel: Kernel, start: NormalLaw | None) -> None:
        self.space, self._kernel = kernel.space, kernel
        self._start = np.zeros(self.space.size) if start is None else self.space.of_start(start)

    def _mean(self, coefficients: Array, values: Array) -> float:
        return float(self.space.weights @ (self.space.density_at_nodes(coefficients) * values).sum(axis=1))

    @abstractmethod
    def acceptance(self, time: float) -> float: ...


class _Assembly(NamedTuple):
    change: Array  # of the coefficients in a step, for each of them
    source: Array  # what a step does to the target itself
    leaving: Array
    moving: Array


class FixedChain(ChainModel):
    """The step is a matrix."""

    def __init__(self, kernel: Kernel, start: NormalLaw | None, keeps_target: bool) -> None:
        super().__init__(kernel, start)
        self.keeps_target = keeps_target  # the source is then quadrature error, and is left out

    @cached_property
    def _assembled(self) -> _Assembly:
        space, kernel = self.space, self._kernel
        modes, splines = space.modes, space.splines.size
        # From each basis function, and from the target, to the integral of each basis function.
        moments, source = np.zeros((modes, splines, modes, splines)), np.zeros((modes, splines))
        leaving, moving = np.zeros((2, len(space.nodes), modes))
        for nodes, x, v, weights in kernel.chunks(0):
            reached, sums = space.splines.deposit(x, v, weights, modes)
            node_weights, basis = space.weights[nodes], space.basis[nodes]
            sums = kernel.in_velocity @ sums.reshape(len(basis), kernel.in_velocity.shape[1], -1)
            sums = sums.reshape(len(basis), modes, modes, reached.stop - reached.start)
            sums *= kernel.survival[nodes, :, None, None]
            used = np.flatnonzero(basis.any(axis=0))
            origin = slice(used[0], used[-1] + 1)
            block = np.tensordot(sums, node_weights[:, None] * basis[:, origin], axes=(0, 0))
            moments[:, reached, :, origin] += block.transpose(1, 2, 0, 3)
            source[:, reached] += np.tensordot(node_weights * space.target[nodes], sums[:, 0], axes=1)
            leaving[nodes], moving[nodes] = kernel.leaving(x, weights), kernel.moving(nodes, x, weights)
        for mode in range(modes):
            moments[mode, :, mode] -= space.gram + kernel.damping
        source[0] -= space.target_moments
        change = kernel.fit(moments.reshape(space.size, space.size))
        change[:splines, :splines] -= np.outer(space.unit, space.splines.integrals)
        return _Assembly(change, kernel.fit(source.ravel()), leaving, moving)

    @cached_property
    def _propagator(self) -> Propagator:
        return Propagator(
            self._assembled.change, self._assembled.source * (not self.keeps_target), self._start
        )

    def imbalance(self, x: Array) -> Array:
        """What one step adds to the target's density at these points."""
        change: Array = self.space.splines.at(x) @ self._assembled.source
        return change

    def coefficients(self, time: float) -> Array:
        if time < math.inf:
            return self._propagator.after(int(time))
        return np.zeros(self.space.size) if self.keeps_target else self._propagator.limit

    def escape(self, time: float) -> float:
        return self._mean(self.coefficients(time), self._assembled.leaving)

    def gap(self) -> float:
        return self._propagator.gap

    def acceptance(self, time: float) -> float:
        return self._mean(self.coefficients(time), self._assembled.moving)


class TimedChain(ChainModel):
    """The step is run afresh for each index."""

    @cached_property
    def _history(self) -> dict[int, tuple[Array, float]]:
        """The coefficients at some steps, and the most that any step before them lost."""
        return {0: (self._start, 0.0)}

    def _reach(self, time: float) -> tuple[Array, float]:
        steps, space, kernel = require_reachable(time), self.space, self._kernel
        known = max(step for step in self._history if step <= steps)
        coefficients, escape = self._history[known]
        for index in range(known, steps):
            masses = space.weights[:, None] * space.density_at_nodes(coefficients) * kernel.survival
            masses = masses @ kernel.in_velocity
            moments, lost = np.zeros((space.modes, space.splines.size)), 0.0
            for nodes, x, v, weights in kernel.chunks(index):
                weights = weights * masses[nodes].reshape(-1, 1)
                reached, sums = space.splines.deposit(
                    *(a.reshape(1, -1) for a in (x, v, weights)), space.modes
                )
                moments[:, reached] += sums[0]
                lost += weights[~((space.splines.edges[0] <= x) & (x <= space.splines.edges[-1]))].sum()
            moments[0] -= space.target_moments
            coefficients, escape = kernel.fit(moments.ravel()), max(escape, lost)
        self._history[steps] = coefficients, escape
        return coefficients, escape

    def coefficients(self, time: float) -> Array:
        return self._reach(time)[0]

    def escape(self, time: float) -> float:
        return self._reach(time)[1]

    def gap(self) -> float:
        return require_reachable(math.inf)

    def acceptance(self, time: float) -> float:
        chunks = self._kernel.chunks(require_reachable(time))
        moving = np.concatenate([self._kernel.moving(nodes, x, weights) for nodes, x, _, weights in chunks])
        return self._mean(self.coefficients(time), moving)
