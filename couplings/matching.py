"""Makes the normals of one long step from those of the short steps that cover it, for any scheme.

Let B be the response of the long step to each of its normals, and C that of the short steps to theirs. With
BᵀC = UΣWᵀ, the long step takes UWᵀ times their normals. These rows are orthonormal, so each chain keeps its
exact law however good the match is.
"""

from contextlib import suppress
from typing import NamedTuple, cast

import numpy as np

from samplerbench.core.arrays import Array, Mask
from samplerbench.core.target import Target
from samplerbench.couplings.measurement import CannotCouple
from samplerbench.couplings.step import CoupledState, CoupledStep

_NUDGE = 1e-4  # of a normal, so that the response is linear
_VELOCITY_WEIGHT = 1e3  # in steps. It puts the Brownian increment first, and the area under the path second
_RANK = 1e-11
_MOST_SLOTS = 64


class NoiseLayout(NamedTuple):
    """A step's normals are `slots` arrays of one `width`, drawn one after another or in one call."""

    slots: int
    width: int
    interleaved: bool

    @classmethod
    def candidates(cls, step: CoupledStep) -> "list[NoiseLayout]":
        slots, rest = divmod(step.normals, step.target.dim)
        if rest or slots > _MOST_SLOTS:
            return [cls(1, step.normals, False)]
        orders = (False, True) if slots > 1 and step.target.dim > 1 else (False,)
        return [cls(slots, step.target.dim, interleaved) for interleaved in orders]

    def script(self, noise: Array) -> Array:
        """(slot, width, chain) as (chain, normal)."""
        return (noise.swapaxes(0, 1) if self.interleaved else noise).reshape(-1, noise.shape[-1]).T


class Uniforms(NamedTuple):
    """Of a long step and of the short ones that cover it, each as (setting, step, uniform)."""

    long: Array
    short: Array


class Match(NamedTuple):
    """Each field is given for each of several settings of the uniforms."""

    rotation: Array  # (setting, slot of the long step, slot of the short ones)
    increment: Array  # (setting, slot of the long step): the unit vector that carries the Brownian increment
    mismatch: float  # the relative difference of the responses that is left


def force_free(step: CoupledStep) -> CoupledStep | None:
    """The same step where V is flat. There the match is that of the Brownian path, whatever the target."""
    target = step.target
    with suppress(Exception):  # it may need minibatches, a Hessian, or any other member of its own target
        flat = Target.from_functions(target.dim, _zero_potential, np.zeros_like, m=target.m, L=target.L)
        free = CoupledStep(step.algorithm, flat)
        origin = free.with_velocities(np.zeros((3, target.dim)), rng := np.random.default_rng(0))
        is_finite = np.isfinite(free(origin, *free.noise(3, rng)).x).all()
        if is_finite and (free.normals, free.uniforms) == (step.normals, step.uniforms):
            return free
    return None


def _zero_potential(x: Array) -> Array:
    return np.zeros(len(x))


def _responses(
    each: list[CoupledStep], layout: NoiseLayout, points: Array, uniforms: Array, weight: float
) -> Array:
    """Of the position and of its next move, to each slot of some steps: (setting, slot, response).

    `uniforms` is (setting, step, uniform). The move stands for the velocity, whose units are the scheme's.
    """
    (settings, steps, _), step, rng = uniforms.shape, each[-1], np.random.default_rng(0)
    slots = steps * layout.slots
    shape = (settings, slots + 1, len(points))  # the last slot is the baseline
    chains = int(np.prod(shape))
    direction = _NUDGE * rng.standard_normal((layout.width, 1, 1, len(points)))
    noise = np.eye(slots, slots + 1)[:, None, None, :, None] * direction
    noise = np.broadcast_to(noise, (slots, layout.width, *shape)).reshape(steps, -1, layout.width, chains)
    x = np.tile(points, (chains // len(points), 1))
    state = CoupledState(x, None if step.algorithm.velocity_variance is None else np.zeros_like(x))
    for take, normals, own in zip(each, noise, uniforms.swapaxes(0, 1), strict=True):
        state = take(state, layout.script(normals), np.repeat(own, chains // settings, axis=0))
    parts = [state.x]
    if state.v is not None:
        quiet = np.zeros((chains, step.normals)), np.tile(rng.random(step.uniforms), (chains, 1))
        later = step(state, *quiet)
        move = steps * (step(later, *quiet).x - later.x)
        parts = [later.x - (move / steps if weight < _VELOCITY_WEIGHT else 0.0), weight * move]
    moved = np.hstack(parts).reshape(settings, slots + 1, -1)
    return np.asarray(moved[:, :-1] - moved[:, -1:])


def _probes(step: CoupledStep, points: Array, is_flat: bool) -> tuple[Array, float]:
    points = points[: max(1, 8 // step.target.dim)]
    return (0 * points[:1], _VELOCITY_WEIGHT) if is_flat else (points, 10.0)


def timing_uniforms(step: CoupledStep, layout: NoiseLayout, points: Array) -> Mask:
    """Those that change what the normals mean, as a random midpoint does and a minibatch does not."""
    free = force_free(step) if step.uniforms else None
    if free is None:
        return np.zeros(step.uniforms, dtype=bool)
    uniforms = 0.7 - 0.4 * np.eye(step.uniforms + 1, step.uniforms)[:, None]
    responses = _responses([free], layout, 0 * points[:1], uniforms, 1.0)
    change = np.linalg.norm(responses[:-1] - responses[-1], axis=(1, 2))
    return np.asarray(change > 1e-9 * np.linalg.norm(responses[-1]))


def match(
    long: CoupledStep,
    short: CoupledStep,
    layout: NoiseLayout,
    points: Array,
    uniforms: Uniforms,
    half: int | None = None,
) -> Match:
    """Normals that do nothing where V is flat, like the second of a Runge–Kutta step, are matched on V.

    With `half`, only that short step feels V, so the long step asks for the gradient where that one does.
    """
    settings, steps, _ = uniforms.short.shape
    free = force_free(short)
    stages = [
        (force_free(long), [free] * steps, True),
        (long, [short if half in (None, k) else free for k in range(steps)], False),
    ]
    rotation = np.zeros((settings, layout.slots, steps * layout.slots))
    left, right = (np.tile(np.eye(size), (settings, 1, 1)) for size in rotation.shape[1:])
    increment, mismatch = None, np.inf
    for coarse, fine, is_flat in stages:
        if coarse is None or None in fine or not left.shape[2]:
            continue
        where, weight = _probes(coarse, points, is_flat)
        b = _responses([coarse], layout, where, uniforms.long, weight)
        c = _responses(cast(list[CoupledStep], fine), layout, where, uniforms.short, weight)
        if not (np.isfinite(b).all() and np.isfinite(c).all() and b.any()):
            raise CannotCouple(f"The step of {long.algorithm.name} does not respond smoothly to its normals.")
        u, sizes, w = np.linalg.svd((left.mT @ b) @ (right.mT @ c).mT)
        rank = int(np.median((sizes > _RANK * sizes[:, :1]).sum(axis=1))) if is_flat else sizes.shape[1]
        left, right = left @ u, right @ w.mT
        rotation += left[:, :, :rank] @ right[:, :, :rank].mT
        if increment is None:
            moved = np.einsum("sk,skr->sr", left[:, :, 0], b)
            increment = left[:, :, 0] * np.where(moved @ moved[0] < 0, -1.0, 1.0)[:, None]
            mismatch = float(np.linalg.norm(rotation.mT @ b - c) / np.linalg.norm(c))
            mismatch += float(1 - sizes[0, 0] / sizes[0].sum())  # a wrong layout has several increments
        left, right = left[:, :, rank:], right[:, :, rank:]
    assert increment is not None
    return Match(rotation, increment, mismatch)


def times_nest(
    long: CoupledStep, short: CoupledStep, layout: NoiseLayout, points: Array, timing: Mask
) -> bool:
    """Whether the one random time is the share of the step at which the gradient is asked for.

    Then the mean response of two long steps, each at the instant of one half, is that of the halves.
    """
    if timing.sum() != 1:
        return False
    halves = np.where(timing, [[[0.3], [0.6]]], 0.5)
    where, weight = _probes(long, points, is_flat=False)
    wanted, errors = _responses([short] * 2, layout, where, halves, weight), []
    for half in range(2):
        own = np.where(timing, (half + halves[:, [half]]) / 2, 0.5)
        rotation = match(long, short, layout, points, Uniforms(own, halves), half).rotation
        errors.append(rotation.mT @ _responses([long], layout, where, own, weight) - wanted)
    # The ratio is of the order of the step if they nest, and 0.2 for a time that is counted from the end.
    return bool(np.linalg.norm(errors[0] + errors[1]) < 0.07 * np.linalg.norm(errors[0] - errors[1]))
