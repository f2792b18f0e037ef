"""A sampler's real step as a function of its state and noise, with the premises that every method shares."""

import math
from collections.abc import Sequence
from typing import Any, NoReturn, Self, cast

import numpy as np

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.arrays import Array, Indices
from samplerbench.core.errors import Unsupported
from samplerbench.core.target import Target
from samplerbench.engine.transition import ScriptedStep, Transition
from samplerbench.laws.facts.enclosure import Interval
from samplerbench.laws.facts.step_graph import Box, Degree, StepGraph, point
from samplerbench.laws.facts.traced_step import TracedStep, read_step
from samplerbench.laws.grid.quadrature import NORMAL_REACH
from samplerbench.laws.interface import MOST_TIMED_STEPS

_PROBED_INDICES = (1, 2, 3, 10, 101, 1000, 10**5)
INFLATIONS = (1.0, 30.0, 1.0, 1e-3, 8.0, 1.0, 3.0)  # of the probes' distance from the mean
_PROBED_NUMBERS = 2**11
_BATCHES = (2**8, 2**11 + 32, 2**14)  # numbers in the positions of one call
NORMAL_ENDS, UNIFORM_ENDS = (-NORMAL_REACH, NORMAL_REACH), (2.0**-53, 1 - 2.0**-53)
BOX_REACH = 12.0  # standard deviations within which a branch counts as one that can be taken


def probe_rows(dim: int, least: int) -> int:
    """How many chains a test of a premise takes: many where they are cheap."""
    return max(least, _PROBED_NUMBERS // dim) | 1


def agree(a: Array, b: Array, scale: Array) -> bool:
    """Equal but for rounding, in a computation on numbers of this size."""
    close = np.abs(a - b) <= 1e-11 * (np.abs(scale) + np.abs(a))
    return bool(close.all() or (close | ~(np.isfinite(a) | np.isfinite(b))).all())


class _UnreadableIndex:
    """Passes through the engine, which adds 0 to it, and fails in a step that does anything with it."""

    def __add__(self, other: object) -> Self:
        return self if other == 0 else self._fail()

    def _fail(self, *_: object) -> NoReturn:
        raise TypeError("the index was read")

    __eq__ = __ne__ = __bool__ = __hash__ = __repr__ = _fail


class ProbedStep:
    """States are (chain, variable, dim): the variables are the position and, if there is one, the velocity.

    Raises `Unsupported` unless the new state follows from the chain's own state and noise alone.
    With `held`, it is the step with that index, taken again and again.
    """

    place = 0  # the coordinate of its trace's results that a step in one dimension stands for

    def __init__(
        self, algorithm: Algorithm, target: Target, mean: Array, variance: Array, held: int | None = None
    ) -> None:
        self.algorithm, self.target, self.dim, self.held = algorithm, target, target.dim, held
        self.start = mean, variance
        self._step = ScriptedStep(algorithm, target)
        self.velocity_variance = algorithm.velocity_variance
        self.variables = 1 if self.velocity_variance is None else 2
        rng = np.random.default_rng(0)
        rows = probe_rows(self.dim, 3)
        states = rng.standard_normal((rows + (rows == self.dim) * 2, self.variables, self.dim))
        states[::2, 0] = mean + np.sqrt(variance) * states[::2, 0]
        first = self._run(states, None, None, 0)
        self.normals, self.uniforms = first.usage.normals, first.usage.uniforms
        self.reads_potential, self.evaluations = first.usage.potential, first.evaluations
        normals = rng.standard_normal((len(states), self.normals))
        uniforms = rng.random((len(states), self.uniforms))
        self._probes = states, normals, uniforms

        self._first = self._read(held or 0)
        self._latest = 0, self._first
        if self._first.graph is None:
            self.timed = self._changes_with_time(*self._probes, self.require_autonomy(0))
        else:
            self.timed = held is None and (self._first.follows_index or self._first.graph.reads("index"))
            if self.is_probed:
                self.require_autonomy(0)

    def _read(self, index: int) -> TracedStep:
        reading, refusal = read_step(self.algorithm, self.target, self.wide_box, index), self._step.refusal
        # Code that tells a tracer from an array has a trace, but was found to differ from it.
        return reading if refusal is None or refusal.cause == "branch" else TracedStep(None)

    @property
    def is_probed(self) -> bool:
        """Whether some premise rests on probes alone, since the step has no trace that holds everywhere."""
        return self._first.graph is None or self._step.refusal is not None

    def graph(self, index: int = 0) -> StepGraph | None:
        """The trace of the step with this index, if it has one."""
        if not (index and self.timed and self._first.follows_index):
            return self._first.graph
        if self._latest[0] != index:
            self._latest = index, self._read(index)
        return self._latest[1].graph

    def box(self, states: Interval, index: int, noise: Interval | None = None) -> Box:
        """From (box, variable, dim), and from (box, normals and then uniforms) or else any noise."""
        low, high = noise or point(0.0)
        normals, uniforms = (
            Interval(low[:, part], high[:, part]) for part in np.s_[: self.normals, self.normals :]
        )
        if noise is None:
            normals, uniforms = (Interval(*np.reshape(e, (2, 1, 1))) for e in (NORMAL_ENDS, UNIFORM_ENDS))
        return {
            "x": states.map(lambda end: end[:, 0]),
            "v": states.map(lambda end: end[:, -1]),
            "normal": normals,
            "uniform": uniforms,
            "index": point(index if self.held is None else self.held),
        }

    def wide_box(self, index: int = 0) -> Box:
        """Far more than the start and the target hold."""
        mean, variance = self.start
        reach = np.empty((1, self.variables, self.dim))
        reach[:, -1] = BOX_REACH * math.sqrt(self.velocity_variance or 1.0)
        width = (self.target.m or self.target.curvature or 1.0) ** -0.5
        reach[:, 0] = np.abs(mean) + BOX_REACH * (np.sqrt(variance) + width)
        return self.box(Interval(-reach, reach), index)

    def __call__(self, states: Array, normals: Array, uniforms: Array | None = None, index: int = 0) -> Array:
        result = self._run(states, normals, uniforms, index)
        usage = result.usage
        if usage.normals > self.normals or usage.uniforms > self.uniforms:
            raise Unsupported("the amount of noise that its step draws varies")
        self.reads_potential |= usage.potential
        return result.x[:, None] if result.v is None else np.stack([result.x, result.v], axis=1)

    def _in_batches(self, inputs: Sequence[Any], index: int) -> Transition:
        """In a few sizes, since each number of chains is traced anew. The last chain fills a batch up."""
        count, sizes = len(inputs[0]), [numbers // self.dim for numbers in _BATCHES]
        size = next((size for size in sizes if size >= count), sizes[-1])

        def take(rows: slice | Indices) -> Transition:
            x, v, normals, uniforms = (array if array is None else array[rows] for array in inputs)
            return self._step(cast(Array, x), v, normals, uniforms, index)

        if self._step.refusal is not None or size < 8:
            return take(slice(None))
        batches = [
            slice(first, first + size)
            if first + size <= count
            else np.r_[first : first + size].clip(max=count - 1)
            for first in range(0, count, size)
        ]
        parts = [take(rows) for rows in batches]
        x = np.concatenate([part.x for part in parts])[:count]
        v = None if parts[0].v is None else np.concatenate([cast(Array, part.v) for part in parts])[:count]
        return parts[0]._replace(x=x, v=v)

    def _run(self, states: Array, normals: Array | None, uniforms: Array | None, index: int) -> Transition:
        if self.algorithm.kind == "external":
            raise Unsupported("it is external, and has no single step to script")
        v = states[:, 1] if self.variables == 2 else None
        index = index if self.held is None else self.held
        result = self._in_batches((states[:, 0], v, normals, uniforms), index)
        if result.usage.memory:
            raise Unsupported("it keeps memory or weights beyond the position and a velocity")
        if result.usage.shared_noise:
            raise Unsupported("it draws noise whose first axis is not the chains, so that they may share it")
        return result

    def require_autonomy(self, index: int) -> Array:
        """Returns where the step with this index takes the probes."""
        states, normals, uniforms = self._probes
        moved = self(states, normals, uniforms, index)
        self.graph(index)
        if not self.is_probed:
            return moved
        # Some of the chains again, in another order and in other company.
        kept = np.arange(len(states) // 2 + 1)[::-1]
        strangers = np.arange(1 if len(states) < 5 else 3) + len(kept)
        rows = np.concatenate([strangers % len(states), kept])
        mixed = states[rows]
        mixed[: len(strangers)] = 3 * mixed[: len(strangers)] + 1
        again = self(mixed, normals[rows], uniforms[rows], index)[len(strangers) :]
        if agree(again, moved[kept], states[kept]):
            return moved
        if not agree(self(states, normals, uniforms, index), moved, states):
            raise Unsupported(
                "the same state and noise gave two results, so it has random numbers or memory of its own "
                "(draw from `noise`)"
            )
        raise Unsupported("the step of one chain depends on the other chains")

    def require_affine(self, states: Interval, index: int) -> None:
        """On a Gaussian target, by the trace. A rational step is left to a test at random points."""
        graph = self.graph(index)
        if graph and graph.form(lambda: self.box(states, index), is_gaussian=True).degree > Degree.RATIONAL:
            raise Unsupported("its step is not affine")

    def require_slow_change(self, index: int) -> None:
        """Raises `Unsupported` unless the step changes like a power of the index on the way to this one."""
        states, normals, uniforms = self._probes
        move = self(states, normals, uniforms, index) - states
        for back in np.unique(np.r_[1:8, np.geomspace(1, index / 8 + 1, 24).astype(int)]).tolist():
            if back < index / 4:
                change = self(states, normals, uniforms, index - back) - states - move
                # The median passes over the few proposals that one index accepts and the other does not.
                if not np.median(np.abs(change)) <= (4 * back / index + 1e-6) * np.median(np.abs(move)):
                    raise Unsupported(
                        f"its step changes abruptly between indices {index - back:,} and {index:,}"
                    )

    def _changes_with_time(self, states: Array, normals: Array, uniforms: Array, moved: Array) -> bool:
        if self.algorithm.changes_with_time:
            # Probes would miss a rare change, so only a step that never looks at its index counts as fixed.
            try:
                self(states, normals, uniforms, cast(Any, _UnreadableIndex()))
            except Exception:
                return True
        indices = _PROBED_INDICES if self.dim < _PROBED_NUMBERS else (101,)
        return not all(agree(self(states, normals, uniforms, index), moved, states) for index in indices)


def require_reachable(step: float) -> int:
    """For a step that changes with time, which must be taken that often."""
    if step == math.inf:
        raise Unsupported("its step changes with time, so it has no stationary law to compute; give a number")
    if step > MOST_TIMED_STEPS:
        raise Unsupported(f"its step changes with time, and such laws go up to step {MOST_TIMED_STEPS:,}")
    return int(step)


def script(noise: Array, interleaved: bool) -> Array:
    """Noise for each coordinate, (chain, draw, dim), in the order in which a step asks for it.

    A step draws (chain, dim) several times, or draws (chain, dim, several) once, which interleaves them.
    """
    return (noise.transpose(0, 2, 1) if interleaved else noise).reshape(len(noise), noise[0].size)
