"""Chains that each learn a step and a mass matrix from their own past, then keep them.

What happens after a step depends on its index alone, so threads and checkpoints change nothing.
"""

from typing import TYPE_CHECKING

import numba
import numpy as np

from samplerbench.algorithms.warmup import learning
from samplerbench.algorithms.warmup.frame import SCALE
from samplerbench.algorithms.warmup.mass import fills_a_matrix, fitted_scale, window_ends
from samplerbench.core.arrays import Array
from samplerbench.core.compiled import address, type_of
from samplerbench.core.engine.block_ensemble import Block, BlockEnsemble
from samplerbench.core.engine.ensemble import Setup

if TYPE_CHECKING:
    from samplerbench.algorithms.warmup.warmable import Warmable


def _restart_steering(block: Block, step: Array) -> None:
    block.scalars[learning.STEP] = step
    block.scalars[learning.CENTRE] = block.scalars[learning.AVERAGE] = np.log(step)
    block.scalars[learning.SHORTFALL] = block.scalars[learning.COUNT] = 0.0


class WarmingEnsemble(BlockEnsemble):
    """Runs from one end of a window to the next in compiled code, and changes the blocks between them."""

    def __init__(self, algorithm: "Warmable", setup: Setup) -> None:
        kernel, self._rows = algorithm.program(setup.target), algorithm.scale_rows(setup.target.dim)
        start, stop = kernel.fields, kernel.fields + SCALE + self._rows
        self._constants = np.array([start, stop, 0, algorithm.acceptance, algorithm.jitter, 1, 0], float)
        framed = kernel._replace(
            step=learning.framed_step,
            fields=stop + 2 * (learning.SQUARES + self._rows),
            scalars=kernel.scalars - learning.STEP,
            constants=self._constants,
            memory=True,
        )
        super().__init__(framed, setup, algorithm.fixed_cost, algorithm.needs)
        first = self._parts[0]
        types = map(type_of, (first.block, first.target, first.noise))
        self._constants[learning.KERNEL] = address(kernel.step, *types, numba.int64)  # under 2⁵³, so exact
        self._algorithm, self._taken = algorithm, 0
        self._ends = [] if algorithm.mass == "identity" else window_ends(algorithm.warmup)
        for block in self._blocks:
            self._scale(block)[:] = 1.0 if self._rows == 1 else np.eye(self.dim)[:, :, None]
            _restart_steering(block, block.settings[0])
        self._begin_window()

    @property
    def _blocks(self) -> list[Block]:
        return [part.block for part in self._parts]

    def _scale(self, block: Block) -> Array:
        start, stop = self._constants[: learning.KERNEL].astype(int)
        return block.fields[start + SCALE : stop]

    @property
    def adapted(self) -> dict[str, Array]:
        step = np.concatenate([block.scalars[learning.STEP] for block in self._blocks])
        scale = np.concatenate([self._scale(block).transpose(2, 0, 1) for block in self._blocks])
        inverse_mass = scale @ scale.mT if self._algorithm.mass == "dense" else scale[:, 0] ** 2
        return {"step": self._algorithm.as_step(step), "inverse_mass": inverse_mass}

    def _begin_window(self) -> None:
        self._length = self._ends[0] - self._taken if self._ends else 0
        self._constants[learning.GATHERING] = bool(self._ends)
        for block in self._blocks:
            self._algorithm.begin_window(block, self._length)

    def _refit(self, block: Block) -> None:
        """The window's sums are in the frame's variables, so what they give is a correction to S."""
        sums = block.fields[int(self._constants[learning.FRAME_STOP]) :]
        spread, slope = (half[learning.SQUARES :] for half in np.split(sums, 2))
        change, known = fitted_scale(spread, slope, fills_a_matrix(self._length, self.dim))
        scale, gradient = self._scale(block), block.fields[0]
        if self._rows == 1:
            scale *= change
            gradient *= change[0]
        else:
            scale[:] = np.einsum("ijc,jkc->ikc", scale, change)
            gradient[:] = np.einsum("jic,jc->ic", change, gradient)
        sums[:] = 0.0
        unit = self._algorithm.unit_step(self.dim)
        _restart_steering(block, np.where(known, unit, block.scalars[learning.STEP]))

    @np.errstate(all="ignore")
    def _pause(self) -> None:
        if self._ends and self._taken == self._ends[0]:
            for block in self._blocks:
                self._refit(block)
            del self._ends[0]
            self._begin_window()
        if self._taken == self._algorithm.warmup:
            self._constants[learning.STEERING] = False
            for block in self._blocks:
                block.scalars[learning.STEP] = np.exp(block.scalars[learning.AVERAGE])

    def step(self, steps: int, record: Array | None) -> None:
        done = 0
        while done < steps:
            pause = self._ends[0] if self._ends else self._algorithm.warmup
            count = min(steps - done, pause - self._taken) if self._taken < pause else steps - done
            super().step(count, None if record is None else record[:, done : done + count])
            self._taken += count
            done += count
            self._pause()
