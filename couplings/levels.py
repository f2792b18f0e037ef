"""Runs a scheme at a step and at its halves, all on one Brownian path."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from samplerbench.core.arrays import Array, Mask
from samplerbench.core.target import Target
from samplerbench.couplings.matching import NoiseLayout, Uniforms, match, times_nest, timing_uniforms
from samplerbench.couplings.measurement import CannotCouple
from samplerbench.couplings.random_times import RandomTimes, mirrored_times, nested_times
from samplerbench.couplings.step import CoupledState, CoupledStep, Scheme, require_bounded

# How a step divides: the ratio of the steps, and how many short ones cover a long one. Time goes as the step,
# as its square (Hamiltonian steps with a fixed count), or not at all (those with a fixed duration).
_DIVISIONS = ((2.0, 2), (math.sqrt(2), 2), (2.0, 1))
_WORST_MISMATCH = 0.25


class Division(NamedTuple):
    ratio: float
    substeps: int
    layout: NoiseLayout
    timing: Mask  # of the uniforms
    times_nest: bool

    @property
    def time_power(self) -> float:
        """The time that a step covers goes as this power of it."""
        return math.log(self.substeps) / math.log(self.ratio)


def division_of(scheme: Scheme, target: Target, size: float, points: Array) -> Division:
    """The way to divide a small step that follows the same path."""
    long = CoupledStep(scheme(size), target)
    if not long.normals:
        raise CannotCouple(f"{long.algorithm.name} draws no normals, so it has no Brownian path to share.")
    best, least = None, math.inf
    for ratio, substeps in _DIVISIONS:
        short = CoupledStep(scheme(size / ratio), target)
        if (short.normals, short.uniforms) != (long.normals, long.uniforms):
            continue
        drawn = np.random.default_rng(0).random((1, substeps, long.uniforms))
        uniforms = Uniforms(drawn[:, :1], drawn)
        for layout in NoiseLayout.candidates(long):
            if (mismatch := match(long, short, layout, points, uniforms).mismatch) < least / 2:
                best, least = (ratio, substeps, layout), mismatch
        if least < 0.02:
            break
    if best is None or least > _WORST_MISMATCH:
        raise CannotCouple(f"Shorter steps of {long.algorithm.name} do not follow the path of a long one.")
    ratio, substeps, layout = best
    timing = timing_uniforms(long, layout, points)
    nest = substeps == 2 and times_nest(
        long, CoupledStep(scheme(size / ratio), target), layout, points, timing
    )
    return Division(*best, timing, nest)


class Levels:
    """Level 0 has the given step, and each further level divides the step of the one before.

    Chains come in antithetic families. They share the Brownian increments of level 0, and have opposite signs
    in the rest of the path, mirrored random times and permuted minibatches. The leading noise in a difference
    between levels is odd in those, so it cancels in the family's mean. Where the random times nest, the
    members share the whole path instead. Member s of family f is chain sF + f.
    """

    def __init__(
        self, scheme: Scheme, target: Target, division: Division, size: float, depth: int, points: Array
    ) -> None:
        self.steps = [CoupledStep(scheme(size / division.ratio**level), target) for level in range(depth)]
        self._target, self._division, self._layout = target, division, division.layout
        self._counts = [division.substeps**level for level in range(depth)]
        self._uniforms, self._finest = self.steps[0].uniforms, self._counts[-1]
        self.members = 4 if self._uniforms else 2
        self._times = self._random_times()
        self._mixing = self._mixing_matrices(points)

    def _random_times(self) -> RandomTimes:
        if self._division.times_nest:
            return nested_times(self._counts)
        if uniforms := int(self._division.timing.sum()):
            return mirrored_times(self._counts, uniforms)
        return RandomTimes([np.empty((1, count, 0)) for count in self._counts], (0,) * self.members)

    def _match(self, level: int, points: Array) -> tuple[Array, Array]:
        """The rotation and the increment of each step of this level, in each setting."""
        timing, tables = self._division.timing, self._times.times[level : level + 2]
        rows = tables[0].shape[0] * tables[0].shape[1]
        others = np.random.default_rng(0).random(self._uniforms)
        uniforms = Uniforms(*(np.tile(others, (rows, n, 1)) for n in (1, self._division.substeps)))
        for whole, table in zip(uniforms, tables, strict=True):
            whole[:, :, timing] = table.reshape(*whole.shape[:2], table.shape[2])
        matched = partial(match, self.steps[level], self.steps[level + 1], self._layout, points)
        if self._times.halves is None:
            return matched(uniforms)[:2]
        is_second = self._times.halves[level].ravel() == 1
        first, second = (matched(uniforms, half) for half in range(2))
        return np.where(is_second[:, None, None], second.rotation, first.rotation), first.increment

    def _mixing_matrices(self, points: Array) -> Array:
        """From the independent normals of a path to all levels' normals: (setting, slot, source)."""
        slots, settings = self._layout.slots, len(self._times.times[0])
        sources = self._finest * slots
        maps = [np.tile(np.eye(sources), (settings, 1, 1))]
        for level in reversed(range(len(self.steps) - 1)):
            rotation, increment = self._match(level, points)
            finer = maps[0].reshape(len(rotation), -1, sources)
            maps.insert(0, (rotation @ finer).reshape(settings, -1, sources))
        if self._division.times_nest:
            return np.concatenate(maps, axis=1)
        # The first source becomes the increment of level 0, which a family shares.
        increment = np.einsum("sk,skj->sj", increment, maps[0])
        basis = np.linalg.qr(increment[:, :, None], mode="complete").Q
        basis[:, :, 0] = increment
        return np.asarray(np.concatenate(maps, axis=1) @ basis)

    def seconds(self, chains: int, steps: float) -> float:
        return sum(step.seconds(chains, steps * n) for step, n in zip(self.steps, self._counts, strict=True))

    def _noise(self, families: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Normals, (slot, width, chain), and uniforms, (step, uniform, chain), of all levels."""
        width, (_, slots, sources) = self._layout.width, self._mixing.shape
        path: Array = np.empty((sources, width, self.members, families))
        path[:] = rng.standard_normal((sources, width, 1, families))
        if not self._division.times_nest:
            path[1:, :, 1::2] *= -1
        path = path.reshape(sources, width, -1)
        fresh = rng.random((self._finest, self._uniforms, families))
        firsts = np.concatenate([np.arange(0, self._finest, self._finest // n) for n in self._counts])
        uniforms = np.concatenate([fresh[(firsts ^ s) % self._finest] for s in range(self.members)], axis=2)
        if len(self._mixing) == 1:
            return (self._mixing[0] @ path.reshape(sources, -1)).reshape(slots, width, -1), uniforms
        chosen = self._times.choose(families, rng)
        uniforms[:, self._division.timing] = np.hstack(self._times.times)[chosen].transpose(1, 2, 0)
        normals = self._mixing[chosen] @ np.ascontiguousarray(path.transpose(2, 0, 1))
        return np.ascontiguousarray(normals.transpose(1, 2, 0)), uniforms

    def start(self, families: CoupledState) -> list[CoupledState]:
        rows = np.tile(np.arange(len(families.x)), self.members)
        return [families.rows(rows) for _ in self.steps]

    def advance(self, states: list[CoupledState], steps: int, rng: np.random.Generator) -> list[CoupledState]:
        """The states of all levels after so many steps of level 0."""
        states, families, layout = list(states), len(states[0].x) // self.members, self._layout
        levels = np.repeat(np.arange(len(self.steps)), self._counts).tolist()
        for done in range(1, steps + 1):
            normals, uniforms = self._noise(families, rng)
            normals = normals.reshape(-1, layout.slots, *normals.shape[1:])
            for level, own_normals, own_uniforms in zip(levels, normals, uniforms, strict=True):
                states[level] = self.steps[level](states[level], layout.script(own_normals), own_uniforms.T)
            if done == steps or done % 16 == 0:
                for step, state in zip(self.steps, states, strict=True):
                    require_bounded(state.x, step.algorithm, self._target)
        return states
