from typing import Annotated, ClassVar, NamedTuple, Self, TypeVar

import numpy as np
from pydantic import Field
from scipy.special import expit

from samplerbench.algorithms.stepped import Stepped
from samplerbench.core.algorithm import ConformanceCase
from samplerbench.core.arrays import Array, Mask
from samplerbench.core.component import Probability
from samplerbench.core.noise import Noise
from samplerbench.core.state import State
from samplerbench.core.target import Target
from samplerbench.core.target_view import TargetView
from samplerbench.engine.divergences import DIVERGENCE
from samplerbench.engine.warmup.warmable import SHORTEST_WARMUP, Warmable, WarmupRules
from samplerbench.tracing.indexing import put, take
from samplerbench.tracing.loops import repeat
from samplerbench.tracing.split_mix import split_uniform

_USUAL_DEPTH, _EARLY_DEPTH = 10, 4
_USUAL_WARMUP = 160
_LEAF, _JOIN, _TURN = range(3)  # the choices for which a trajectory needs a uniform


class PhasePoint(NamedTuple):
    x: Array
    potential: Array
    gradient: Array


class End(NamedTuple):
    """Of a trajectory. Its velocity points outwards, so the trajectory turns round by swapping its ends."""

    x: Array
    v: Array
    gradient: Array


class Subtree(NamedTuple):
    """The points that a doubling has added so far."""

    end: End
    candidate: PhasePoint  # drawn from them by the weights exp(−energy)
    log_weight: Array
    growing: Mask  # it has neither turned back nor diverged
    acceptance_sum: Array
    leaves: Array
    divergent: Mask
    begun: tuple[Array, Array]  # stacks of `path` and v, at the first points of its unfinished subtrees


class Trajectory(NamedTuple):
    front: End
    back: End
    draw: PhasePoint
    log_weight: Array
    growing: Mask
    acceptance_sum: Array
    leaves: Array
    divergent: Mask


Rows = TypeVar("Rows", PhasePoint, End)


def _choose(mask: Mask, chosen: Rows, otherwise: Rows) -> Rows:
    pairs = zip(chosen, otherwise, strict=True)
    return type(chosen)._make(np.where(mask[:, None] if a.ndim == 2 else mask, a, b) for a, b in pairs)


def _ones_in(number: int) -> int:
    return np.bitwise_count(number).astype(int)


class _Builder(NamedTuple):
    """One transition. All chains double together, and those that have stopped wait for the rest."""

    target: TargetView
    step: float
    max_depth: int
    energy: Array  # at the start
    key: Array  # the one uniform from which all choices are made

    def path(self, end: End) -> Array:
        """Between two points, this changes by the step times the trapezoid sum of the velocities."""
        return end.x - self.step * self.step / 4 * end.gradient

    def goes_on(self, rear_path: Array, rear_v: Array, front: End) -> Mask:
        """Whether the way from the rear to the front runs along the velocities at both."""
        span = self.path(front) - rear_path
        return (np.vecdot(span, front.v) > 0) & (np.vecdot(span, rear_v) > 0)

    def add_leaf(self, depth: int, leaf: int, tree: Subtree) -> Subtree:
        h = np.where(tree.growing, self.step, 0.0)[:, None]
        v = tree.end.v - h / 2 * tree.end.gradient
        x = tree.end.x + h * v
        point = PhasePoint(x, self.target.potential(x), self.target.gradient(x))
        end = End(x, v - h / 2 * point.gradient, point.gradient)

        rise = point.potential + np.vecdot(end.v, end.v) / 2 - self.energy
        sound = tree.growing & (rise < DIVERGENCE) & (rise > -np.inf)
        log_weight = np.where(sound, -rise, -np.inf)
        picked = split_uniform(self.key, 3 * ((1 << depth) + leaf) + _LEAF) < expit(
            log_weight - tree.log_weight
        )

        # An even leaf begins a subtree, and each trailing 1 bit of an odd one is a subtree that it ends.
        top = _ones_in(leaf >> 1)

        def begin(_: int, stacks: tuple[Array, Array]) -> tuple[Array, Array]:
            return put(stacks[0], top, self.path(end)), put(stacks[1], top, end.v)

        def check(k: int, growing: Mask) -> Mask:
            return growing & self.goes_on(
                take(begun[0], top - k, axis=1), take(begun[1], top - k, axis=1), end
            )

        begun = repeat((leaf & 1) == 0, begin, tree.begun)
        return Subtree(
            end,
            _choose(picked, point, tree.candidate),
            np.logaddexp(log_weight, tree.log_weight),
            repeat(_ones_in(leaf ^ (leaf + 1)) - 1, check, sound),
            tree.acceptance_sum + np.exp(np.minimum(log_weight, 0.0)),
            tree.leaves + tree.growing,
            tree.divergent | (tree.growing & ~sound),
            begun,
        )

    def double(self, depth: int, old: Trajectory) -> Trajectory:
        before, after = (1 << depth) - 1, (2 << depth) - 1  # leaves, by which the choices are numbered
        turned = (split_uniform(self.key, 3 * before + _TURN) < 0.5) & (depth > 0)  # v is random already
        front, back = _choose(turned, old.back, old.front), _choose(turned, old.front, old.back)
        # Never fewer than usual, so that a warm-up's lower limits need no kernels of their own.
        shape = (len(front.x), max(self.max_depth, _USUAL_DEPTH), self.target.dim)
        stacks = np.empty_like(front.x, shape=shape), np.empty_like(front.x, shape=shape)
        nothing = np.full_like(old.log_weight, -np.inf)
        new = Subtree(
            front, old.draw, nothing, old.growing, old.acceptance_sum, old.leaves, old.divergent, stacks
        )
        new = repeat(
            1 << depth, lambda leaf, tree: self.add_leaf(depth, leaf, tree), new, lambda tree: tree.growing
        )

        # The new half is favoured: it is moved to with probability min(1, its weight / the old weight).
        taken = new.growing & (
            split_uniform(self.key, 3 * after + _JOIN) < np.exp(new.log_weight - old.log_weight)
        )
        return Trajectory(
            new.end,
            back,
            _choose(taken, new.candidate, old.draw),
            np.logaddexp(new.log_weight, old.log_weight),
            new.growing & self.goes_on(self.path(back), -back.v, new.end),
            new.acceptance_sum,
            new.leaves,
            new.divergent,
        )


class Nuts(Stepped, Warmable):
    """The no-U-turn sampler, which tunes its own step and mass matrix unless it is given a step.

    Draws a velocity, and doubles a leapfrog trajectory in random directions until it or a subtree turns
    back, it diverges, or it has doubled `max_depth` times. The next point is drawn from the trajectory by
    the weights exp(−energy), favouring the newer half. Each leapfrog costs one evaluation, in warm-up too.

    With `step`, the mass is I and every step keeps the target. Without, that holds after `warmup` steps.
    """

    name = "nuts"
    kind = "independent"
    promise = "keeps-target"
    source = "Hoffman and Gelman (2014); multinomial as in Betancourt (2017)"
    conformance: ClassVar = ConformanceCase(chains=1024, steps=180)  # past the warm-up
    warmup_rules = WarmupRules(
        unit_step=lambda dim: 1.2 / dim**0.25, largest_dense=16, usual_steps=_USUAL_WARMUP
    )

    warmup: Annotated[int, Field(ge=SHORTEST_WARMUP)] = _USUAL_WARMUP
    acceptance: Probability = 0.8
    max_depth: Annotated[int, Field(ge=1, le=20)] = _USUAL_DEPTH

    def in_window(self, length: int) -> Self:
        # Until the scales are known, long trajectories cost much and teach little.
        early = max(_EARLY_DEPTH, length.bit_length() + 1)
        return self.replace(max_depth=min(self.max_depth, early)) if length else self

    def arrays_per_chain(self, target: Target) -> float:
        return super().arrays_per_chain(target) + 16 + 2 * self.max_depth

    def update(self, state: State, target: TargetView, noise: Noise, index: int) -> None:
        x, v = state.x, noise.normal(state.x.shape)
        start = PhasePoint(x, target.potential(x), target.gradient(x))
        energy, zero = start.potential + np.vecdot(v, v) / 2, np.zeros_like(start.potential)
        builder = _Builder(target, self.h, self.max_depth, energy, noise.uniform(len(x)))
        first = Trajectory(
            End(x, v, start.gradient),
            End(x, -v, start.gradient),
            start,
            zero,
            zero == 0,
            zero,
            zero,
            zero != 0,
        )
        last = repeat(self.max_depth, builder.double, first, lambda trajectory: trajectory.growing)
        target.remember(*last.draw)
        state.x, state.acceptance = last.draw.x, last.acceptance_sum / last.leaves
        state.divergent = last.divergent
