"""A step of any kernel in its frame, after which each chain learns from what happened.

The kernel keeps its step in the first setting, ∇V in the first field, and the logarithm of its last
acceptance ratio in the second scalar. What is learnt lies behind its own fields and scalars.
"""

import math

from samplerbench.algorithms.moves import copy_into
from samplerbench.algorithms.warmup.frame import ORIGIN, frame_of, place
from samplerbench.core.arrays import Array
from samplerbench.core.compiled import call, compiled, unstack
from samplerbench.core.engine.block_ensemble import Block
from samplerbench.core.noise import Noise, draw
from samplerbench.core.numerics import exp
from samplerbench.core.oracle import Oracle
from samplerbench.core.simd import each

# Constants. The first two bound the frame, and the last two are switches.
FRAME_START, FRAME_STOP, KERNEL, AIM, JITTER, STEERING, GATHERING = range(7)
# Scalars, counted from the end: the step, the state of dual averaging, and the steps since it restarted.
STEP, CENTRE, AVERAGE, SHORTFALL, COUNT = range(-5, 0)
SQUARES = 2  # the sums of a window are a stack of fields: the mean, scratch space, then the squares

_SHRINKAGE, _DELAY, _FORGETTING = 0.15, 10, 0.75


@compiled
def _steer(state: Array, log_acceptance: Array, aim: float) -> None:
    """Dual averaging of the step's logarithm, towards a mean acceptance (Hoffman and Gelman 2014, §3.2)."""
    step, centre, average, shortfall, counts = unstack(state, 5)
    count = counts[0] + 1
    gain, weight = math.sqrt(count) / _SHRINKAGE, count**-_FORGETTING
    for c in each(step.size):
        acceptance = exp(min(log_acceptance[c], 0.0)) if log_acceptance[c] < math.inf else 0.0  # or NaN
        shortfall[c] += (aim - acceptance - shortfall[c]) / (count + _DELAY)
        log_step = centre[c] - gain * shortfall[c]
        average[c] += weight * (log_step - average[c])
        step[c], counts[c] = exp(log_step), count


@compiled
def gather(sums: Array, point: Array, count: float) -> None:
    """Welford's update of each chain's mean and squares about it, by its `count`-th point."""
    mean, offset, squares, share = sums[0], sums[1], sums[SQUARES:], 1 / count
    for i in range(point.shape[0]):
        for c in each(point.shape[1]):
            offset[i, c] = point[i, c] - mean[i, c]
            mean[i, c] += share * offset[i, c]
    for row in range(len(squares)):
        for i in range(point.shape[0]):
            j = i if len(squares) == 1 else row
            for c in each(point.shape[1]):
                squares[row, i, c] += (1 - share) * offset[j, c] * offset[i, c]


@compiled
def framed_step(block: Block, target: Oracle, noise: Noise, index: int) -> None:
    constants, frame, z = block.constants, frame_of(block), block.free[0]
    step, h, jitter = block.scalars[STEP], block.settings[0], constants[JITTER]
    if jitter:
        draw(noise.uniform, h)
    for c in each(h.size):
        h[c] = step[c] * (1 + jitter * (2 * h[c] - 1)) if jitter else step[c]

    copy_into(frame[ORIGIN], z)
    z[:] = 0.0
    call(int(constants[KERNEL]), (block, target, noise, index))

    if constants[STEERING]:
        _steer(block.scalars[STEP:], block.scalars[1], constants[AIM])
    if constants[GATHERING]:
        sums, count = block.fields[int(constants[FRAME_STOP]) :], block.scalars[COUNT, 0]
        gather(sums[: len(sums) // 2], z, count)
        gather(sums[len(sums) // 2 :], block.fields[0], count)
        for i in range(z.shape[0]):
            for c in each(z.shape[1]):
                sums[0, i, c] -= z[i, c]  # the mean is kept relative to the next origin
    place(frame[0], frame, z, h.size)
    copy_into(z, frame[0])
