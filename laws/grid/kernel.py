"""The real step at every quadrature node of a grid, projected onto that grid's basis."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from samplerbench.core.arrays import Array, Mask
from samplerbench.laws.grid.noise_rules import Scatter
from samplerbench.laws.grid.quadrature import hermite_rule
from samplerbench.laws.grid.space import Space, TooLarge
from samplerbench.laws.grid.splines import hermite_values

_CHUNK = 2**16  # points that are stepped at a time


class Velocities(NamedTuple):
    speed: float  # the standard deviation of the Hermite weight, over that of the first velocity
    nodes: int
    kicks: Array  # a step's change of velocity at each position node, in units of the speed
    remote: Array  # from 0 to 1: whether a node lies higher than the chain should ever climb


class Moves(NamedTuple):
    """From some position nodes, each with every velocity node: (state, outcome)."""

    nodes: slice
    x: Array
    v: Array
    weights: Array


class ProjectedStep(NamedTuple):
    change: Array  # of the coefficients in a step, for each of them
    source: Array  # what a step does to the target itself
    leaving: Array  # (node, mode): the probability of landing off the grid
    moving: Array  # and of not staying put


def _survival(kicks: Array, remote: Array, modes: int) -> Array:
    """(node, mode). A force feeds the highest modes, which cannot pass it on and must absorb it."""
    height, kicks = np.arange(modes) / modes, np.fmin(kicks, 1e6)
    # On a steep wall the lower ones would grow too, from rounding errors alone.
    rates = np.outer(np.minimum(kicks, 1), height**10) + 5 * np.outer(kicks * remote, height)
    return np.exp(-3 * math.sqrt(modes) * rates)


class TransitionKernel:
    def __init__(
        self,
        space: Space,
        scatter: Callable[[Array, int], Scatter],
        flow: Array,
        velocities: Velocities | None,
        most_points: int,
    ) -> None:
        """`flow` is about how far a step carries a point at each edge."""
        self.space, self._scatter = space, scatter
        self._damping = space.damping(flow)
        self._fit = space.fitter(self._damping)
        zeros = np.zeros(len(space.nodes))
        self._speed, count, kicks, remote = velocities or Velocities(1.0, 1, zeros, zeros)
        self._survival = _survival(kicks, remote, space.modes)
        v, weights = hermite_rule(count)
        self._in_velocity = hermite_values(v, space.modes).T * weights  # (mode, velocity node)
        self.first_velocity = weights @ hermite_values(v / self._speed, space.modes)
        states = np.stack(np.meshgrid(space.nodes, self._speed * v, indexing="ij"), axis=-1)
        self._states = states if velocities else states[:, :, :1]
        points = scatter(self._states[len(states) // 2], 0).weights.size
        if points * len(states) > most_points:
            raise TooLarge(f"the law needs the step at more than {most_points:,} points")
        self._rows = max(1, _CHUNK // points)

    def _moves(self, index: int) -> Iterator[Moves]:
        for first in range(0, len(self._states), self._rows):
            nodes = slice(first, first + self._rows)
            states, weights = self._scatter(self._states[nodes].reshape(-1, self._states.shape[2]), index)
            yield Moves(nodes, states[:, :, 0].copy(), states[:, :, -1] / self._speed, weights)

    def _probability(self, moves: Moves, chosen: Mask) -> Array:
        shares: Array = (moves.weights * chosen).sum(axis=1).reshape(-1, self._in_velocity.shape[1])
        return shares @ self._in_velocity.T

    def _off_grid(self, x: Array) -> Mask:
        inside: Mask = (self.space.splines.edges[0] <= x) & (x <= self.space.splines.edges[-1])
        return ~inside

    def _moving(self, moves: Moves) -> Array:
        return self._probability(moves, moves.x != self._states[moves.nodes, :, 0].reshape(-1, 1))

    def moving(self, index: int) -> Array:
        return np.concatenate([self._moving(moves) for moves in self._moves(index)])

    def projection(self) -> ProjectedStep:
        """The step as a matrix."""
        space, modes, splines = self.space, self.space.modes, self.space.splines.size
        # From each basis function, and from the target, to the integral of each basis function.
        moments, source = np.zeros((modes, splines, modes, splines)), np.zeros((modes, splines))
        leaving, moving = np.zeros((2, len(space.nodes), modes))
        for moves in self._moves(0):
            nodes, weights, basis = moves.nodes, space.weights[moves.nodes], space.basis[moves.nodes]
            reached, sums = space.splines.deposit(moves.x, moves.v, moves.weights, modes)
            width = reached.stop - reached.start
            sums = self._in_velocity @ sums.reshape(len(basis), self._in_velocity.shape[1], modes * width)
            sums = (sums * self._survival[nodes, :, None]).reshape(len(basis), modes, modes, width)
            used = np.flatnonzero(basis.any(axis=0))
            origin = slice(used[0], used[-1] + 1)
            block = np.tensordot(sums, weights[:, None] * basis[:, origin], axes=(0, 0))
            moments[:, reached, :, origin] += block.transpose(1, 2, 0, 3)
            source[:, reached] += np.tensordot(weights * space.target[nodes], sums[:, 0], axes=1)
            leaving[nodes] = self._probability(moves, self._off_grid(moves.x))
            moving[nodes] = self._moving(moves)
        for mode in range(modes):
            moments[mode, :, mode] -= space.gram + self._damping
        source[0] -= space.target_moments
        change = self._fit(moments.reshape(space.size, space.size))
        change[:splines, :splines] -= np.outer(space.unit, space.splines.integrals)
        return ProjectedStep(change, self._fit(source.ravel()), leaving, moving)

    def apply(self, coefficients: Array, index: int) -> tuple[Array, float]:
        """The coefficients after this step, and the probability that left the grid."""
        space = self.space
        density = space.density_at_nodes(coefficients) * self._survival
        masses = space.weights[:, None] * density @ self._in_velocity
        moments, lost = np.zeros((space.modes, space.splines.size)), 0.0
        for nodes, x, v, weights in self._moves(index):
            weights = weights * masses[nodes].reshape(-1, 1)
            x, v, weights = (a.reshape(1, -1) for a in (x, v, weights))
            reached, sums = space.splines.deposit(x, v, weights, space.modes)
            moments[:, reached] += sums[0]
            lost += float(np.vdot(weights, self._off_grid(x)))
        moments[0] -= space.target_moments
        return self._fit(moments.ravel()), lost
