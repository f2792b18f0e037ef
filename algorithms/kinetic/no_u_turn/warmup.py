"""The warm-up of NUTS. Each chain learns a step and a mass matrix from its own past, then keeps them.

What happens after a step depends on its index alone, so threads and checkpoints change nothing.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from samplerbench.algorithms.kinetic.no_u_turn.trajectory import ACCEPTANCE, DEPTH, GRADIENT, SCALE, STEP
from samplerbench.core.arrays import Array
from samplerbench.core.engine.block_ensemble import Block, BlockEnsemble, Program
from samplerbench.core.engine.ensemble import Setup

_SHORTEST_WINDOW = 5
_EARLY_DEPTH = 4  # until the scales are known, long trajectories cost much and teach little
_RIDGE = 1e-8  # keeps the covariances invertible, relative to their diagonals


class Schedule(NamedTuple):
    steps: int
    acceptance: float
    max_depth: int
    mass: str  # "identity", "diagonal" or "dense"


def window_ends(warmup: int) -> list[int]:
    """The steps after which the mass is estimated. Windows double, and the last quarter tunes the step."""
    ends = (3 * warmup // 4 >> halvings for halvings in reversed(range(warmup.bit_length())))
    return [end for end in ends if end >= _SHORTEST_WINDOW]


def fills_a_matrix(draws: int, dim: int) -> bool:
    """Whether a window is long enough for a dense estimate, though some of its draws repeat."""
    return draws >= 2 * dim + 2


def unit_step(dim: int) -> float:
    """About the right step for N(0, I)."""
    return float(1.2 / dim**0.25)


class DualAveraging:
    """Steers each chain's step towards a mean acceptance (Hoffman and Gelman 2014, §3.2)."""

    _SHRINKAGE, _DELAY, _FORGETTING = 0.15, 10, 0.75

    def __init__(self, step: Array, acceptance: float) -> None:
        self._centre, self._aim = np.log(step), acceptance
        self._average, self._shortfall, self._count = self._centre.copy(), np.zeros_like(step), 0

    def update(self, acceptance: Array) -> Array:
        """The step to try next."""
        self._count += 1
        self._shortfall += (self._aim - acceptance - self._shortfall) / (self._count + self._DELAY)
        log_step = self._centre - self._count**0.5 / self._SHRINKAGE * self._shortfall
        self._average += (log_step - self._average) * self._count**-self._FORGETTING
        return np.asarray(np.exp(log_step))

    @property
    def settled(self) -> Array:
        return np.exp(self._average)


class Scatter:
    """Each chain's sums of squares about its mean, by Welford's update. Points are (dim, chains)."""

    def __init__(self, dim: int, chains: int, dense: bool) -> None:
        self._count, self._mean = 0, np.zeros((dim, chains))
        self.diagonal = np.zeros((dim, chains))
        self.matrix = np.zeros((dim, dim, chains)) if dense else None

    def add(self, points: Array) -> None:
        self._count += 1
        before = points - self._mean
        self._mean += before / self._count
        after = points - self._mean
        self.diagonal += before * after
        if self.matrix is not None:
            self.matrix += before[:, None] * after


def _power(matrices: Array, exponent: float) -> Array:
    values, vectors = np.linalg.eigh(matrices)
    values = np.maximum(values, 1e-16 * values[:, -1:])  # rounding may have made some negative
    return np.asarray((vectors * values[:, None] ** exponent) @ vectors.swapaxes(1, 2))


@np.errstate(all="ignore")
def fitted_scale(x: Scatter, gradient: Scatter) -> tuple[Array, Array]:
    """S as (1 or dim, dim, chains), and which chains moved enough for it to be known.

    Σ = SSᵀ solves Σ·Cov(∇V)·Σ = Cov(x), so that S⁻¹x and Sᵀ∇V spread alike. On a Gaussian that is
    its covariance from any dim + 1 points, however far the chain is from stationarity.
    """
    diagonal = (x.diagonal / gradient.diagonal) ** 0.25
    size = (np.sqrt(x.diagonal) * np.sqrt(gradient.diagonal)).max(axis=0)  # divided out, against overflow
    known = (np.isfinite(diagonal) & (diagonal > 0)).all(axis=0) & np.isfinite(size)
    if x.matrix is None or gradient.matrix is None:
        return diagonal[None], known
    identity, outer = np.eye(len(diagonal)), diagonal[:, None] * diagonal
    spread, slope = (
        np.where(known[:, None, None], (matrix / size).T * (1 + _RIDGE * identity), identity)
        for matrix in (x.matrix / outer, gradient.matrix * outer)
    )
    root = _power(spread, 0.5)
    scale = root @ _power(root @ slope @ root, -0.25)
    return diagonal[:, None] * scale.transpose(1, 2, 0), known


class WarmingEnsemble(BlockEnsemble):
    """Takes the first steps one at a time, and changes the blocks' settings between them."""

    def __init__(self, program: Program, setup: Setup, needs: frozenset[str], schedule: Schedule) -> None:
        super().__init__(program._replace(memory=True), setup, False, needs)
        self._schedule, self._taken = schedule, 0
        self._ends = [] if schedule.mass == "identity" else window_ends(schedule.steps)
        self._steering = DualAveraging(self.step_sizes, schedule.acceptance)
        self._begin_window()

    @property
    def step_sizes(self) -> Array:
        return self._collect(lambda block: block.settings[STEP])

    def _collect(self, read: Callable[[Block], Array]) -> Array:
        return np.concatenate([read(part.block) for part in self._parts], axis=-1)

    def _set(self, setting: int, values: Array) -> None:
        for part in self._parts:
            part.block.settings[setting] = values[part.chains]

    def _begin_window(self) -> None:
        depth, self._window = self._schedule.max_depth, []
        if self._ends:
            length = self._ends[0] - self._taken
            dense = self._schedule.mass == "dense" and fills_a_matrix(length, self.dim)
            self._window = [Scatter(self.dim, self.chains, dense) for _ in range(2)]
            depth = min(depth, max(_EARLY_DEPTH, length.bit_length() + 1))
        self._set(DEPTH, np.full(self.chains, float(depth)))

    def _end_window(self) -> None:
        scale, known = fitted_scale(*self._window)
        if self._schedule.mass == "dense" and len(scale) == 1:
            scale = scale * np.eye(self.dim)[:, :, None]
        for part in self._parts:
            current = part.block.fields[SCALE : SCALE + len(scale)]
            np.copyto(current, scale[:, :, part.chains], where=known[part.chains])
        step = np.where(known, unit_step(self.dim), self.step_sizes)
        self._set(STEP, step)
        self._steering = DualAveraging(step, self._schedule.acceptance)
        del self._ends[0]
        self._begin_window()

    @np.errstate(over="ignore", invalid="ignore")
    def _learn(self) -> None:
        self._taken += 1
        step = self._steering.update(self._collect(lambda block: block.scalars[ACCEPTANCE]))
        self._set(STEP, step if self._taken < self._schedule.steps else self._steering.settled)
        if self._ends:
            self._window[0].add(self._collect(lambda block: block.free[0]))
            self._window[1].add(self._collect(lambda block: block.fields[GRADIENT]))
            if self._taken == self._ends[0]:
                self._end_window()

    def step(self, steps: int, record: Array | None) -> None:
        warming = min(steps, self._schedule.steps - self._taken)
        for k in range(warming):
            super().step(1, None if record is None else record[:, k : k + 1])
            self._learn()
        if steps > warming:
            super().step(steps - warming, None if record is None else record[:, warming:])
