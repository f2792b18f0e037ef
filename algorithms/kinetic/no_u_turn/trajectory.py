"""One transition of multinomial NUTS, for a block of chains in lockstep.

Both ends of a trajectory face outwards, so it grows from the front, and turns round by swapping them.
Chains whose trajectories still grow are kept in the first columns: only those are moved and evaluated.
"""

import math
from typing import NamedTuple

import numpy as np

from samplerbench.algorithms.moves import (
    add_kinetic_energy,
    cache_potential_and_gradient,
    copy_into,
    drift,
    kick,
    take_accepted,
)
from samplerbench.algorithms.warmup.frame import ORIGIN, ask_in, frame_of
from samplerbench.core.arrays import Array, Indices
from samplerbench.core.compiled import bits_of, compiled, from_bits, inlined, unstack
from samplerbench.core.engine.block_ensemble import Block, Program
from samplerbench.core.noise import Noise, draw
from samplerbench.core.numerics import exp, log
from samplerbench.core.oracle import Oracle, Query

DIVERGENCE = 1000.0  # a rise in energy that ends a trajectory

_LOG_ACCEPTANCE = 1  # scalars
STEP, DEPTH = range(2)  # settings

_END = 4  # fields of an end: v, the path ∫v dt that leads to it, x and ∇V
_MARK = 2  # the first two of them, which are all that a test for a U-turn reads
_POINTS = 2 * _END + 2  # both ends, and the candidate's x and ∇V
_SCRATCH = 7  # scalars before those of `_Tree`: V, the acceptance, and scratch space
# NumPy integers, since Numba compiles a helper anew for each literal that it is called with.
_LEAF, _JOIN, _TURN = np.arange(3, dtype=np.int64)  # the choices for which a trajectory needs a uniform


class _Tree(NamedTuple):
    """The scalars that follow a chain from column to column."""

    owner: Array  # the chain's column in the block
    key: Array  # the uniform that all its choices are made from
    h: Array
    half_step: Array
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
def _leapfrog(end: Array, frame: Array, target: Oracle, h: Array, half_step: Array, potential: Array) -> None:
    """Move `end` by one step, leaving V there in `potential`."""
    v, path, x, gradient = unstack(end, _END)
    drift(path, v, half_step)
    kick(v, gradient, half_step)
    drift(x, v, h)
    ask_in(frame, target, Query(x, potential, gradient, h.size, True, True))
    kick(v, gradient, half_step)
    drift(path, v, half_step)


@compiled
def _swap_ends(front: Array, back: Array, swapped: Array) -> None:
    for k in range(_END):
        for i in range(front.shape[1]):
            for c in range(swapped.size):
                a, b = front[k, i, c], back[k, i, c]
                front[k, i, c] = b if swapped[c] else a
                back[k, i, c] = a if swapped[c] else b


@compiled
def _mark(mark: Array, front: Array, active: int) -> None:
    for k in range(_MARK):
        for i in range(front.shape[1]):
            for c in range(active):
                mark[k, i, c] = front[k, i, c]


@compiled
def _stop_at_u_turn(ended: Array, front: Array, rear: Array, facing: float, scratch: Array) -> None:
    """End the chains for which the path from `rear` to `front` runs against the velocity at either."""
    ahead, behind = unstack(scratch, 2)
    for c in range(ended.size):
        ahead[c] = behind[c] = 0.0
    for i in range(front.shape[1]):
        for c in range(ended.size):
            span = front[1, i, c] - rear[1, i, c]
            ahead[c] += span * front[0, i, c]
            behind[c] += span * rear[0, i, c]
    for c in range(ended.size):
        ended[c] = ended[c] if (ahead[c] > 0) & (facing * behind[c] > 0) else 1.0


@compiled
def _weigh(
    tree: _Tree, energy: Array, potential: Array, leaves: np.int64, picked: Array, ended: Array
) -> None:
    """Pick the newest point as the candidate in proportion to its weight, or end at a divergence."""
    for c in range(ended.size):
        rise = energy[c] + potential[c] - tree.first_energy[c]
        sound = (rise < DIVERGENCE) & (rise > -math.inf)  # false for NaN
        ended[c] = 0.0 if sound else 1.0
        energy[c] = rise if sound else math.inf
    for c in range(ended.size):
        tree.acceptance_sum[c] += exp(-energy[c] if energy[c] > 0 else 0.0)
    for c in range(ended.size):
        picked[c] = exp(-abs(energy[c] - tree.lowest_energy[c]))
    for c in range(ended.size):
        lower = energy[c] < tree.lowest_energy[c]
        weight, rescale = (1.0, picked[c]) if lower else (picked[c], 1.0)
        tree.lowest_energy[c] = min(tree.lowest_energy[c], energy[c])
        tree.old_weight[c] *= rescale
        tree.new_weight[c] = tree.new_weight[c] * rescale + weight
        picked[c] = _choice(tree.key[c], leaves, _LEAF) * tree.new_weight[c] < weight
        if picked[c]:
            tree.candidate_potential[c] = potential[c]


@compiled
def _move_columns(destination: Array, source: Array, moves: Indices) -> None:
    for i in range(source.shape[0]):
        for k in range(len(moves)):
            destination[i, np.uint64(moves[k, 0])] = source[i, np.uint64(moves[k, 1])]


@compiled
def _join(
    block: Block, tree: _Tree, candidate: Array, leaves: np.int64, ended: Array, moves: Indices
) -> None:
    """Move each chain to its candidate with probability min(1, new weight / old weight)."""
    count = 0
    for c in range(ended.size):
        if not ended[c] and _choice(tree.key[c], leaves, _JOIN) * tree.old_weight[c] < tree.new_weight[c]:
            moves[count, 0], moves[count, 1] = int(tree.owner[c]), c
            block.scalars[0, moves[count, 0]] = tree.candidate_potential[c]
            count += 1
        tree.old_weight[c] += tree.new_weight[c]
        tree.new_weight[c] = 0.0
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
    v, path, x, gradient = unstack(front, _END)
    for k in range(ORIGIN, len(frame)):
        copy_into(frame[k], frame_of(block)[k])
    draw(noise.normal, v)
    draw(noise.uniform, tree.key)
    path[:] = 0.0
    copy_into(x, block.free[0])
    copy_into(gradient, block.fields[0])
    for k in range(_END):
        sign = 1.0 if k else -1.0
        for i in range(x.shape[0]):
            for c in range(x.shape[1]):
                back[k, i, c] = sign * front[k, i, c]
    for c in range(x.shape[1]):
        tree.owner[c], tree.first_energy[c], tree.old_weight[c] = c, block.scalars[0, c], 1.0
        tree.h[c], tree.half_step[c] = block.settings[STEP, c], block.settings[STEP, c] / 2
        tree.lowest_energy[c] = tree.new_weight[c] = tree.acceptance_sum[c] = 0.0
    add_kinetic_energy(tree.first_energy, v, 1.0)


@compiled
def _step(block: Block, target: Oracle, noise: Noise, index: int) -> None:
    max_depth, framed = int(block.settings[DEPTH, 0]), len(frame_of(block))
    work = block.fields[1:]  # with a copy of the frame, which follows its chain from column to column
    front, back, candidate = work[:_END], work[_END : 2 * _END], work[2 * _END : _POINTS]
    frame, marks = work[_POINTS : _POINTS + framed], work[_POINTS + framed :]
    scratch = block.scalars[2:4]
    energy, (potential, flags, endings) = scratch[0], unstack(block.scalars[4:_SCRATCH], 3)
    tree = _Tree(*unstack(block.scalars[_SCRATCH:], _TREE_SCALARS))
    active, leaves = endings.size, np.int64(0)
    moves = np.empty((active, 2), dtype=np.int64)

    _plant(block, tree, front, back, frame, noise)
    for depth in range(max_depth):
        if depth:  # the first direction is as random as v
            for c in range(active):
                flags[c] = _choice(tree.key[c], leaves, _TURN) < 0.5
            _swap_ends(front, back, flags[:active])
        marked = 0  # a stack of the points at which the unfinished subtrees begin
        for leaf in range(1 << depth):
            picked, ended = flags[:active], endings[:active]
            _leapfrog(front, frame, target, tree.h[:active], tree.half_step[:active], potential)
            leaves += 1
            energy[:active] = 0.0
            add_kinetic_energy(energy[:active], front[0], 1.0)
            _weigh(tree, energy, potential, leaves, picked, ended)
            take_accepted(candidate[0], front[2], picked)
            take_accepted(candidate[1], front[3], picked)

            if not leaf & 1:
                _mark(marks[_MARK * marked :], front, active)
                marked += 1
            finished = leaf  # each trailing 1 bit is a subtree that ends at this leaf
            while finished & 1:
                _stop_at_u_turn(ended, front, marks[_MARK * (marked - 1) :], 1.0, scratch)
                finished >>= 1
                marked -= finished & 1  # the largest of them begins the next larger one too

            if leaf + 1 == 1 << depth:
                _join(block, tree, candidate, leaves, ended, moves)
                _stop_at_u_turn(ended, front, back, -1.0, scratch)
                if depth + 1 == max_depth:
                    ended[:] = 1.0
            active = _retire(block, tree, work[: _POINTS + framed + _MARK * marked], leaves, ended, moves)
            if not active:
                return


def trajectory_program(step: float, max_depth: int, frame_fields: int) -> Program:
    fields = 1 + _POINTS + frame_fields + _MARK * max_depth
    return Program(_step, (step, max_depth), fields, _SCRATCH + _TREE_SCALARS, cache_potential_and_gradient)
