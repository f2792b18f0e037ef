"""Reduces correlated, weighted or repeated draws to points that are as good as independent."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from samplerbench.core.arrays import Array, Indices
from samplerbench.core.metric import Sample
from samplerbench.core.resampling import systematic_resample
from samplerbench.core.seeds import derive_seed
from samplerbench.formats.order import interleaved_chains
from samplerbench.metrics.diagnostics.copies import original_chains, shared_motion
from samplerbench.metrics.diagnostics.repeated_rows import distinct_rows
from samplerbench.metrics.estimation.autocorrelation import autocorrelation_time, in_step_with, quasi_random
from samplerbench.metrics.estimation.samples import FEWEST_DRAWS

_STRIDE = 1.5  # autocorrelation times: an autoregressive chain keeps a correlation of 0.05
_FEWEST_EFFECTIVE = 20
_FEWEST_UNMIXED_CHAINS = 100  # with so many, one draw from each is a sample in its own right
_MOST_SHARED = 0.2  # a mean correlation between chains
_MIRRORED = 1e-4  # standard deviations: room for the rounding in a file
_REPEATS_ALLOWED = 1.1  # the factor by which repeated points may raise the variance of a mean


class Effective(NamedTuple):
    points: Array  # in random order
    notes: tuple[str, ...]
    # Why the points are no sample of any law. They are then all the draws, as they stand.
    doubt: str = ""


def most_copies(n: int) -> float:
    """A point with more copies than this among n is a point mass, and no accident of resampling."""
    return max(10, n / 100)


def _round_size(size: float) -> int:
    """The next size down among four to an octave, so that samples of similar size share a floor."""
    return round(2 ** (math.floor(4 * math.log2(size) + 1e-9) / 4))


def _resampled(points: Array, mass: Array, size: int, rng: np.random.Generator) -> Array:
    """Systematic resampling, in random order."""
    order = rng.permutation(len(points))
    chosen = systematic_resample(mass[order], size, rng.random())
    return np.asarray(points[order[rng.permutation(chosen)]])


def _size_without_repeats(mass: Array) -> int:
    """The largest resample in which few points come twice, so that it varies as independent draws do."""
    size = _round_size(len(mass))
    while size >= FEWEST_DRAWS:
        expected = size * mass
        fraction = expected % 1
        if np.sum(expected**2 + fraction * (1 - fraction)) <= _REPEATS_ALLOWED * size:
            break
        size = _round_size(size - 1)
    return size


def _without_shared_noise(sample: Sample) -> tuple[Sample, list[str]]:
    """Chains on one seed would fill the sample with close pairs, which look like a fault."""
    chains, length, _ = sample.draws.shape
    if chains == 1 or length == 1:
        return sample, []
    first, which = original_chains(sample.draws)
    copies = (
        [f"{chains - len(first):,} of {chains:,} chains are copies of others"] if len(first) < chains else []
    )
    if (shared_motion(sample.draws[first]).max() - 1) <= _MOST_SHARED * (len(first) - 1):
        return replace(sample, draws=sample.draws[first[which]]) if copies else sample, copies
    in_turn = (np.arange(length) * chains // length)[None], np.arange(length)[None]
    weights = None if sample.weights is None else sample.weights[in_turn]
    note = "the chains move together, as on a shared seed, and were read one at a time"
    return Sample(sample.draws[in_turn], weights, sample.independent), [note]


def _thinned(sample: Sample) -> tuple[Array, Array | None, list[str], str]:
    """The rows to keep, their weights, what was done, and any doubt."""
    rows: Indices = np.arange(len(sample.points)).reshape(len(sample.draws), -1)
    notes, doubt = [], ""
    time = autocorrelation_time(sample.draws)
    cycle = interleaved_chains(sample.points[None]) if rows.shape[1] > 1 else None
    # Every k-th point of a quasi-random sequence may lie in one corner, so thinning would make a fault.
    if (time > 1 or cycle) and quasi_random(sample.points, cycle):
        time, cycle = 1.0, None
        notes.append("the rows are spread like quasi-random points, and were all kept")
    # Copies of one chain also come round again, but they are repeats.
    if cycle and (sample.points[cycle:] != sample.points[:-cycle]).any():
        regrouped = rows.ravel()[rows.size % cycle :].reshape(-1, cycle).T
        if (regrouped_time := autocorrelation_time(sample.points[regrouped])) > time:
            rows, time = regrouped, regrouped_time
            notes.append(f"the rows cycle through {cycle:,} chains and were read so")
    if time > 1:
        chains, length = rows.shape
        stride = math.ceil(_STRIDE * time)
        unmixed = 4 * stride > length and chains * math.ceil(length / stride) < _FEWEST_UNMIXED_CHAINS
        stride = min(stride, rows.size // FEWEST_DRAWS)
        if (unmixed and chains > 1) or rows.size / time < _FEWEST_EFFECTIVE:
            doubt = f"the chains have not mixed (effective size {rows.size / time:.0f})"
        elif chains == 1 and in_step_with(stride, sample.points[rows[0]]):
            doubt = "the rows have a period, and cannot be thinned (give quasi-random points as (n, 1, dim))"
        else:
            rows = rows[:, ::-stride]
            kept = "the last draw of each chain" if stride >= length else f"one draw in {stride:,}"
            notes.append(f"correlated draws, thinned to {kept}")
    weights = None if sample.weights is None else sample.weights.ravel()[rows.ravel()]
    if weights is not None and not weights.any():
        return sample.points, sample.weights, notes, "a few draws hold all the weight"
    return sample.points[rows.ravel()], weights, notes, doubt


def _one_of_each_pair(points: Array, seed: int) -> Indices | None:
    """For antithetic points, each the mirror image of another, a random one of every pair.

    A pair counts as one draw for a variance, and the error of a covariance would otherwise pass for a fault.
    """
    if len(points) % 2 or len(points) < 2 * FEWEST_DRAWS:
        return None
    order = np.argsort(points[:, 0])
    lower, upper = order[: len(order) // 2], order[::-1][: len(order) // 2]
    for column in points.T:
        if np.std(column[lower] + column[upper]) >= _MIRRORED * np.std(column):
            return None
    return np.where(np.random.default_rng(seed).random(len(lower)) < 0.5, lower, upper)


def effective_points(sample: Sample, seed: int) -> Effective:
    """Thin by the measured autocorrelation, then resample away weights and repeats."""
    rng = np.random.default_rng(seed)
    apart, sharing = _without_shared_noise(sample)
    points, weights, notes, doubt = _thinned(apart)
    notes = sharing + notes
    if weights is None and (halves := _one_of_each_pair(points, derive_seed(seed, "pairs"))) is not None:
        points = points[halves]
        notes.append("antithetic pairs, of which one point each was kept")
    n = len(points)
    size = _round_size(n) if n < len(sample.points) else n
    first, labels = distinct_rows(points)
    copies = np.bincount(labels)
    mass = copies / n if weights is None else np.bincount(labels, weights.ravel()) / weights.sum()
    # Shrinking the sample around a point mass would hide it under a higher floor.
    repeated = np.sum(copies**2.0) > _REPEATS_ALLOWED * n and copies.max() <= most_copies(n)
    if not doubt and (weights is not None or repeated):
        cause = "repeated points" if weights is None else "weighted draws"
        if (smaller := _size_without_repeats(mass)) >= FEWEST_DRAWS:
            size = smaller
            notes.append(f"{cause}, resampled")
        else:
            doubt = f"{cause} leave an effective size of {1 / np.sum(mass**2):.0f}"
    if size < len(sample.points) and not doubt:
        notes.append(f"effective size {size:,} of {len(sample.points):,}")
    if not sample.independent:
        notes.append("the particles interact, so the interval may be too narrow: compare repeats")
    if weights is None and not repeated:
        return Effective(points[rng.permutation(n)[:size]], tuple(notes), doubt)
    return Effective(_resampled(points[first], mass, size, rng), tuple(notes), doubt)
