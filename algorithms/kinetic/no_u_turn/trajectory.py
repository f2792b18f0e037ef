"""One transition of multinomial NUTS, for a block of chains in lockstep.

Both ends of a trajectory face outwards, so it grows from the front, and turns round by swapping them.
An end holds its velocity as it was half a kick earlier, so that a leapfrog is one `leap`.
Chains whose trajectories still grow are kept in the first columns: only those are moved and evaluated.
"""

import math
from typing import NamedTuple

import numpy as np

from samplerbench.algorithms.kinetic.verlet import landing_energy, leap
from samplerbench.algorithms.moves import add_kinetic_energy, cache_potential_and_gradient, copy_into
from samplerbench.algorithms.warmup.frame import ORIGIN, ask_in, frame_of, whole_vectors
from samplerbench.core.arrays import Array, Indices
from samplerbench.core.compiled import bits_of, compiled, from_bits, inlined, unstack
from samplerbench.core.engine.block_ensemble import Block, Program
from samplerbench.core.noise import Noise, draw
from samplerbench.core.numerics import exp, log
from samplerbench.core.oracle import Oracle, Query
from samplerbench.core.simd import each
from samplerbench.core.sums import sum_both

DIVERGENCE = 1000.0  # a rise in energy that ends a trajectory

_LOG_ACCEPTANCE = 1  # scalars
STEP, DEPTH = range(2)  # settings

_END = 3  # fields of an end: its velocity, x and ∇V
_MARK = 2  # fields that a test for a U-turn reads of an earlier point
_POINTS = 2 * _END + 2  # both ends, and the candidate's x and ∇V
_SCRATCH = 7  # scalars before those of `_Tree`: V, the acceptance, and scratch space
# NumPy integers, since Numba compiles a helper anew for each literal that it is called with.
_LEAF, _JOIN, _TURN = np.arange(3, dtype=np.int64)  # the choices for which a trajectory needs a uniform


class _Tree(NamedTuple):
    """The scalars that follow a chain from column to column."""

    owner: Array  # the chain's column in the block
    key: Array  # the uniform that all its choices are made from
    h: Array
    first_energy: Array
    lowest_energy: Array  # weights are exp(this − energy), so that none overflows
    old_weight: Array  # of the trajectory before this doubling
    new_weight: Array  # of the part being added
    candidate_potential: Array  # V at the point drawn from the new part
    acceptance_sum: Array


_TREE_SCALARS = len(_Tree._fields)


@inlined
def _choice(key: float, leaves: np.int64, purpose: np.int64) -> float:
    """A uniform from a SplitMix64 stream seeded by `key`.

    A step takes one uniform from the chain's noise however long it runs. Otherwise the deepest tree of a
    block would decide which numbers its other chains get.
    """
    word = np.uint64(bits_of(key)) + np.uint64(3 * leaves + purpose) * np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    word ^= word >> np.uint64(31)
    return from_bits(int(np.int64(word >> np.uint64(12))) | bits_of(1.0)) - 1.0


@compiled
def _swap_ends(front: Array, back: Array, swapped: Array) -> None:
    for k in range(_END):
        for i in range(front.shape[1]):
            for c in each(swapped.size):
                a, b = front[k, i, c], back[k, i, c]
                front[k, i, c] = b if swapped[c] else a
                back[k, i, c] = a if swapped[c] else b


@inlined
def _velocity_and_path(earlier: float, x: float, gradient: float, h: float) -> tuple[float, float]:
    """Between two points of a trajectory, x − h²∇V/4 changes by h times the trapezoid sum of velocities."""
    half_kick = 0.5 * h * gradient
    return earlier - half_kick, x - 0.5 * h * half_kick


@compiled
def _mark(mark: Array, end: Array, h: Array) -> None:
    (earlier, x, gradient), (v, path) = unstack(end, _END), unstack(mark, _MARK)
    for i in range(x.shape[0]):
        for c in each(h.size):
            v[i, c], path[i, c] = _velocity_and_path(earlier[i, c], x[i, c], gradient[i, c], h[c])


@compiled
def _stop_at_u_turn(ended: Array, front: Array, mark: Array, facing: float, h: Array, scratch: Array) -> None:
    """End the chains for which the path from `mark` to `front` runs against the velocity at either."""
    (earlier, x, gradient), (rear_v, rear_path) = unstack(front, _END), unstack(mark, _MARK)
    ahead, behind = unstack(scratch, 2)

    def terms(i: int, c: int) -> tuple[float, float]:
        v, path = _velocity_and_path(earlier[i, c], x[i, c], gradient[i, c], h[c])
        span = path - rear_path[i, c]
        return span * v, span * rear_v[i, c]

    sum_both(ahead[: h.size], behind, len(x), terms)
    for c in each(h.size):
        ended[c] = ended[c] if (ahead[c] > 0) & (facing * behind[c] > 0) else 1.0


@compiled
def _take_point(x: Array, gradient: Array, point: Array, picked: Array) -> None:
    """Copy x and ∇V, the two fields of `point`, for the chains that are picked."""
    count = 0
    for c in range(picked.size):
        count += picked[c] != 0
    for i in range(x.shape[0] if count else 0):
        for c in each(picked.size):
            new_x, new_gradient, old_x, old_gradient = point[0, i, c], point[1, i, c], x[i, c], gradient[i, c]
            x[i, c] = new_x if picked[c] else old_x
            gradient[i, c] = new_gradient if picked[c] else old_gradient


@compiled
def _weigh(
    tree: _Tree, energy: Array, potential: Array, leaves: np.int64, picked: Array, ended: Array
) -> None:
    """Pick the newest point as the candidate in proportion to its weight, or end at a divergence."""
    for c in each(picked.size):
        rise = energy[c] + potential[c] - tree.first_energy[c]
        sound = (rise < DIVERGENCE) & (rise > -math.inf)  # false for NaN
        ended[c] = 0.0 if sound else 1.0
        energy[c] = rise if sound else math.inf
    for c in each(picked.size):
        tree.acceptance_sum[c] += exp(-energy[c] if energy[c] > 0 else 0.0)
    for c in each(picked.size):
        picked[c] = exp(-abs(energy[c] - tree.lowest_energy[c]))
    for c in each(picked.size):
        lower = energy[c] < tree.lowest_energy[c]
        weight, rescale = (1.0, picked[c]) if lower else (picked[c], 1.0)
        tree.lowest_energy[c] = min(tree.lowest_energy[c], energy[c])
        tree.old_weight[c] *= rescale
        tree.new_weight[c] = tree.new_weight[c] * rescale + weight
        picked[c] = _choice(tree.key[c], leaves, _LEAF) * tree.new_weight[c] < weight
        new, old = potential[c], tree.candidate_potential[c]
        tree.candidate_potential[c] = new if picked[c] else old


@compiled
def _move_columns(destination: Array, source: Array, moves: Indices) -> None:
    for i in range(source.shape[0]):
        for k in range(len(moves)):
            destination[i, np.uint64(moves[k, 0])] = source[i, np.uint64(moves[k, 1])]


@compiled
def _join(
    block: Block, tree: _Tree, candidate: Array, leaves: np.int64, ended: Array, taken: Array, moves: Indices
) -> None:
    """Move each chain to its candidate with probability min(1, new weight / old weight)."""
    for c in each(ended.size):
        better = _choice(tree.key[c], leaves, _JOIN) * tree.old_weight[c] < tree.new_weight[c]
        taken[c] = better & (ended[c] == 0)
        tree.old_weight[c] += tree.new_weight[c]
        tree.new_weight[c] = 0.0
    count = 0
    for c in range(ended.size):
        if taken[c]:
            moves[count, 0], moves[count, 1] = int(tree.owner[c]), c
            block.scalars[0, moves[count, 0]] = tree.candidate_potential[c]
            count += 1
    if ended.size == len(moves):  # every chain is still in its own column
        _take_point(block.free[0], block.fields[0], candidate, taken)
    else:
        _move_columns(block.free[0], candidate[0], moves[:count])
        _move_columns(block.fields[0], candidate[1], moves[:count])


@compiled
def _retire(block: Block, tree: _Tree, fields: Array, leaves: np.int64, ended: Array, moves: Indices) -> int:
    """Fill the columns of the chains that have ended with the last that have not. Returns how many go on."""
    active = ended.size
    for c in range(ended.size):
        if ended[c]:
            chain, acceptance = int(tree.owner[c]), tree.acceptance_sum[c] / leaves
            block.scalars[_LOG_ACCEPTANCE, chain] = log(acceptance)
            block.rejected[chain] += 1.0 - acceptance
            active -= 1
    if active == ended.size:
        return active
    count, last = 0, ended.size - 1
    for c in range(active):
        if ended[c]:
            while ended[last]:
                last -= 1
            moves[count, 0], moves[count, 1] = c, last
            count, last = count + 1, last - 1
    for k in range(len(fields) if count else 0):
        _move_columns(fields[k], fields[k], moves[:count])
    scalars = block.scalars[_SCRATCH : _SCRATCH + _TREE_SCALARS]
    _move_columns(scalars, scalars, moves[:count])
    return active


@compiled
def _plant(block: Block, tree: _Tree, front: Array, back: Array, frame: Array, noise: Noise) -> None:
    """Begin each trajectory as its chain's one point, with a fresh velocity."""
    for k in range(ORIGIN, len(frame)):
        copy_into(frame[k], frame_of(block)[k])
    v, x, gradient, h = front[0], block.free[0], block.fields[0], block.settings[STEP]
    draw(noise.normal, v)
    draw(noise.uniform, tree.key)
    for c in each(h.size):
        tree.owner[c], tree.h[c], tree.first_energy[c] = c, h[c], block.scalars[0, c]
        tree.lowest_energy[c] = tree.new_weight[c] = tree.acceptance_sum[c] = 0.0
        tree.old_weight[c] = 1.0
    add_kinetic_energy(tree.first_energy, v, 1.0)
    for i in range(x.shape[0]):
        for c in each(h.size):
            half_kick = 0.5 * h[c] * gradient[i, c]
            front[0, i, c], back[0, i, c] = half_kick + v[i, c], half_kick - v[i, c]
            front[1, i, c] = back[1, i, c] = x[i, c]
            front[2, i, c] = back[2, i, c] = gradient[i, c]


@compiled
def _step(block: Block, target: Oracle, noise: Noise, index: int) -> None:
    max_depth, framed = int(block.settings[DEPTH, 0]), len(frame_of(block))
    work = block.fields[1:]  # with a copy of the frame, which follows its chain from column to column
    front, back, candidate = work[:_END], work[_END : 2 * _END], work[2 * _END : _POINTS]
    frame, marks = work[_POINTS : _POINTS + framed], work[_POINTS + framed :]
    scratch = block.scalars[2:4]
    energy, (potential, flags, endings) = scratch[0], unstack(block.scalars[4:_SCRATCH], 3)
    tree = _Tree(*unstack(block.scalars[_SCRATCH:], _TREE_SCALARS))
    (v, x, gradient), (candidate_x, candidate_gradient) = unstack(front, _END), unstack(candidate, 2)
    active, leaves = endings.size, np.int64(0)
    moves = np.empty((active, 2), dtype=np.int64)

    _plant(block, tree, front, back, frame, noise)
    for depth in range(max_depth):
        if depth:  # the first direction is as random as v
            swapped = flags[: whole_vectors(active, flags.size)]
            for c in each(swapped.size):
                swapped[c] = _choice(tree.key[c], leaves, _TURN) < 0.5
            _swap_ends(front, back, swapped)
        marked = 0  # a stack of the points at which the unfinished subtrees begin
        for leaf in range(1 << depth):
            h = tree.h[: whole_vectors(active, flags.size)]
            picked, ended = flags[: h.size], endings[:active]
            leap(x, x, v, gradient, h, 1.0)
            ask_in(frame, target, Query(x, potential, gradient, active, True, True))
            leaves += 1
            landing_energy(energy, v, gradient, h)
            _weigh(tree, energy, potential, leaves, picked, endings)
            _take_point(candidate_x, candidate_gradient, front[1:], picked)

            if depth and not leaf & 1:
                _mark(marks[_MARK * marked :], front, h)
                marked += 1
            finished = leaf  # each trailing 1 bit is a subtree that ends at this leaf
            while finished & 1:
                _stop_at_u_turn(endings, front, marks[_MARK * (marked - 1) :], 1.0, h, scratch)
                finished >>= 1
                marked -= finished & 1  # the largest of them begins the next larger one too

            if leaf + 1 == 1 << depth:
                _join(block, tree, candidate, leaves, ended, flags, moves)
                _mark(marks, back, h)
                _stop_at_u_turn(endings, front, marks, -1.0, h, scratch)
                marked = 0
                if depth + 1 == max_depth:
                    ended[:] = 1.0
            active = _retire(block, tree, work[: _POINTS + framed + _MARK * marked], leaves, ended, moves)
            if not active:
                return


def trajectory_program(step: float, max_depth: int, frame_fields: int) -> Program:
    fields = 1 + _POINTS + frame_fields + _MARK * max_depth
    return Program(_step, (step, max_depth), fields, _SCRATCH + _TREE_SCALARS, cache_potential_and_gradient)
