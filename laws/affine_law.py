"""The law of a chain whose step is affine, on a Gaussian target: it stays Gaussian."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.normal_law import GaussianForm
from samplerbench.laws.affine_map import AffineMap, Normal, times
from samplerbench.laws.cascade import WrongTarget
from samplerbench.laws.facts.enclosure import Interval
from samplerbench.laws.interface import EPSILON, Distance, Evolution, NoStationaryLaw, RunsAway
from samplerbench.laws.normal import NormalPair, dense_distance, normal_density
from samplerbench.laws.step import BOX_REACH, INFLATIONS, ProbedStep, probe_rows, require_reachable, script

MOST_COUPLED = 2048  # variables of a step that mixes coordinates
_TOLERANCE = 1e-12  # relative; what a step misses by, below this, goes into the floor
_FAR_INFLATIONS = (1.0, 1e12, 1e3, 1e-3, 8.0, 1e6, 30.0)  # for a chain that runs away
_KEPT_NUMBERS = 2**22  # in laws that are remembered


class BlockLayout(NamedTuple):
    """How the state and the noise fall into blocks: one for each coordinate, or one for all."""

    blocks: int
    interleaved: bool = False


class _AffineStep(NamedTuple):
    map: AffineMap
    loading: Array  # (size, draws, blocks): the response to each normal


class AffineLaw(Evolution):
    """Raises `Unsupported` unless the step is affine wherever the chain goes."""

    def __init__(self, step: ProbedStep, form: GaussianForm, layout: BlockLayout) -> None:
        self._step, self._form, self._layout = step, form, layout
        self._width = step.dim // layout.blocks  # coordinates in a block
        self._size, self._draws = step.variables * self._width, step.normals // layout.blocks
        self.is_product = layout.blocks > 1
        self.method = "affine, product" if self.is_product else "affine"
        self._rng = np.random.default_rng(1)
        self._residual = EPSILON
        self._start = self._start_law(*step.start)
        self._copies = 1
        self._laws: dict[float, Normal] = {}

        reading = self._read(0)
        if step.timed:
            self._require_affine(reading, [self._start], INFLATIONS, 0)
            return
        self._map = reading.map
        if self.is_product and all(_same_blocks(a) for a in (*reading.map, *self._start, *form[:2])):
            self._copies = step.dim
            self._map = AffineMap(*(a[..., :1].copy() for a in reading.map))
            self._start = Normal(*(a[..., :1].copy() for a in self._start))
        self._gaps = 1 - self._map.radii()
        self._stable = bool(self._gaps.min() > 8 * EPSILON)
        visited = [self._start]
        if self._stable:
            self._laws[math.inf] = self._map.repeated(self._start, math.inf)
            if self._map.matrix.size <= 2**14:
                visited += [self._law(round(share * self.relaxation()) + 1) for share in (0, 0.03, 0.3, 1)]
            visited.append(self._laws[math.inf])
        self._require_affine(reading, visited, INFLATIONS if self._stable else _FAR_INFLATIONS, 0)

    def _start_law(self, mean: Array, variance: Array) -> Normal:
        means, variances = np.zeros((2, self._step.variables, self._step.dim))
        means[0], variances[0], variances[1:] = mean, variance, self._step.velocity_variance or 0.0
        shape = (self._size, 1, self._layout.blocks)
        return Normal(means.reshape(shape), variances.reshape(shape) * np.eye(self._size)[:, :, None])

    def _take(self, inputs: Array, index: int) -> Array:
        """The real step on (chain, size + draws, blocks)."""
        states = inputs[:, : self._size].reshape(len(inputs), self._step.variables, self._step.dim)
        moved = self._step(states, script(inputs[:, self._size :], self._layout.interleaved), index=index)
        return moved.reshape(len(inputs), self._size, -1)

    def _read(self, index: int) -> _AffineStep:
        inputs = self._size + self._draws
        units = np.eye(inputs + 1, inputs)[:, :, None]  # and a last row of zeros
        moved = self._take(np.broadcast_to(units, (*units.shape[:2], self._layout.blocks)), index)
        if not np.isfinite(moved).all():
            raise Unsupported("its step is not affine")
        response = np.ascontiguousarray((moved[:-1] - moved[-1]).transpose(1, 0, 2))
        matrix, loading = response[:, : self._size], response[:, self._size :]
        covariance = times(loading, loading.transpose(1, 0, 2))
        return _AffineStep(AffineMap(matrix, moved[-1][:, None], covariance), loading)

    def _require_affine(
        self, reading: _AffineStep, laws: Sequence[Normal], inflations: Sequence[float], index: int
    ) -> None:
        """By the trace, where these laws have their mass.

        A comparison with the real step then measures its rounding, and shows that the blocks are right.
        For a step that has no trace, it is also the probe: hence its points far out in the tails.
        """
        rows = probe_rows(self._step.dim * (16 if index else 1), 5)
        inputs = self._rng.standard_normal((rows, self._size + self._draws, self._layout.blocks))
        means = np.stack([law.mean[:, 0] for law in laws])
        deviations = np.sqrt(np.abs(np.stack([np.diagonal(law.covariance).T for law in laws])))
        target_deviation = 1 / math.sqrt(self._form.precisions.max())
        reach = BOX_REACH * np.maximum(deviations, target_deviation) * (max(inflations) / max(INFLATIONS))
        ends = (means - reach).min(axis=0), (means + reach).max(axis=0)
        shape = 1, self._step.variables, -1
        self._step.require_affine(Interval(*(end.reshape(shape) for end in ends)), index)
        position = np.linspace(0, len(laws) - 1, rows)
        earlier, later = np.floor(position).astype(int), np.ceil(position).astype(int)
        share = (position - earlier)[:, None, None]
        inflation = np.resize(inflations, rows)[:, None, None]
        states, normals = inputs[:, : self._size], inputs[:, self._size :]
        states *= inflation * np.maximum(np.maximum(deviations[earlier], deviations[later]), target_deviation)
        states += np.maximum(inflation / 8, 1) * ((1 - share) * means[earlier] + share * means[later])
        normals *= np.minimum(inflation, 8)

        response = np.concatenate([reading.map.matrix, reading.loading], axis=1)
        columns, offset = inputs.transpose(1, 0, 2), reading.map.offset
        miss = np.abs(times(response, columns) + offset - self._take(inputs, index).transpose(1, 0, 2))
        # Reading the response subtracts the offset, whose rounding error stays in it.
        size = times(np.abs(response) + np.abs(offset), np.abs(columns)) + np.abs(offset)
        size += np.abs(columns[: self._size]) + 1e-300
        residual = float((miss / size).max())
        if not residual <= _TOLERANCE:
            raise Unsupported("its step is not affine")
        self._residual = max(self._residual, residual)

    def _law(self, step: float) -> Normal:
        if step not in self._laws:
            law = self._stepped(require_reachable(step)) if self._step.timed else self._powered(step)
            if len(self._laws) * law.covariance.size > _KEPT_NUMBERS:
                self._laws = {key: kept for key, kept in self._laws.items() if key == math.inf}
            self._laws[step] = law
        return self._laws[step]

    def _powered(self, step: float) -> Normal:
        if step == math.inf or (self._stable and step * self._gaps.min() > 200):
            self._require_stable()
            return self._laws[math.inf]
        return self._map.repeated(self._start, step)

    def _stepped(self, step: int) -> Normal:
        reached = max((int(known) for known in self._laws if known < step), default=0)
        law = self._laws.get(reached, self._start)
        for index in range(reached, step):
            reading = self._read(index)
            if not np.abs(law.covariance).max() < 1e200:
                raise Unsupported(f"the chain has diverged by step {index:,}")
            self._require_affine(reading, [law], INFLATIONS, index)
            law = reading.map(law)
        return law

    def _require_stable(self) -> None:
        if not self._stable:
            # Near a double eigenvalue, the radius has only half its digits.
            raise (RunsAway if self._gaps.min() < -1e-6 else NoStationaryLaw)(
                f"the step is unstable, with spectral radius {1 - self._gaps.min():.6g}, where it must be "
                "below 1 by more than rounding"
            )

    def relaxation(self) -> float:
        if self._step.timed:
            require_reachable(math.inf)
        self._require_stable()
        return float(1 / self._gaps.min())

    def distance(self, metric: str, time: float) -> Distance:
        law, width = self._law(time), self._width
        blocks = law.mean.shape[2]
        # Each step's rounding lasts until the chain forgets it.
        memory = np.full(blocks, float(time))
        if not self._step.timed:
            memory = np.minimum(memory, 1 / np.maximum(self._gaps, 1e-300))
        rounding = 2 * self._residual * (1 + memory)
        mean, covariance = law.mean[:width, 0], law.covariance[:width, :width]
        if width > 1:
            return dense_distance(metric, mean[:, 0], covariance[:, :, 0], self._form, float(rounding[0]))
        shift, target_variance = mean[0] - self._form.mean[:blocks], 1 / self._form.precisions[:blocks]
        return NormalPair(shift, covariance[0, 0], target_variance, rounding, self._copies).distance(metric)

    def density(self, x: Array, time: float) -> Array:
        law = self._law(time)
        return normal_density(x, law.mean[0, 0, 0], law.covariance[0, 0, 0])


def _same_blocks(array: Array) -> bool:
    return bool((array == array[..., :1]).all())


def affine_law(step: ProbedStep) -> AffineLaw:
    """With a block for each coordinate if the step allows it, and otherwise with one for all."""
    form = step.target.structure.gaussian_form
    if form is None:
        raise WrongTarget("the target is not Gaussian")
    if step.uniforms or step.reads_potential:
        # An accept step can pass any number of probes.
        raise Unsupported("a step that draws a uniform or reads the potential is not affine")
    if step.dim > 1 and form.rotation is None and step.normals % step.dim == 0:
        for interleaved in (False, True)[: 1 + (step.normals > step.dim)]:
            try:
                return AffineLaw(step, form, BlockLayout(step.dim, interleaved))
            except Unsupported:
                continue
    if step.variables * step.dim > MOST_COUPLED:
        raise Unsupported(
            "its step is not affine in each coordinate alone, "
            f"and a law that couples them takes at most {MOST_COUPLED:,} variables"
        )
    return AffineLaw(step, form, BlockLayout(1))
