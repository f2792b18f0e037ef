"""Estimates of the log density ratio of a sample to the target, each at the points of both.

A witness need not be right: whatever it is, the distance between the two laws of its value is at most the
distance between the laws themselves.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from samplerbench.core.arrays import Array, Indices
from samplerbench.core.target import Target
from samplerbench.metrics.estimation.floors import kept_for_latest
from samplerbench.metrics.two_sample.cells import cells, nearest_centre
from samplerbench.metrics.two_sample.histograms import Bins, Singles
from samplerbench.metrics.two_sample.point_sets import ComparisonSet, PointColumns, comparison_set
from samplerbench.runtime.numba.compiled import compiled

_BINS = 256
_REACH = 6.0  # standard deviations that the bins span on either side
_HIGHEST = 1e30  # stands for an infinite potential
_PSEUDOCOUNT = 4
_TAIL = 0.002  # the share of the mass beyond the last knot
_ROUNDING = 1e-3  # a log ratio that varies less than this is constant
_SHELLS = (0.3, 0.7, 0.95, 0.998)  # levels of the potential, as shares of the target's mass


class Witness(NamedTuple):
    sample: Array
    comparison: Array
    rough: bool = True


def _moments(rows: Singles) -> tuple[Array, Array]:
    mean = rows.mean(axis=1)
    centred = rows - mean[:, None]
    return mean.astype(float), np.vecdot(centred, centred).astype(float) / rows.shape[1]


@compiled
def _smooth_log_ratios(ours: Array, theirs: Array, floor: float, masses: Array, table: Array) -> None:
    """`table` comes with each bin's place among the knots, and leaves with its log ratio."""
    knots = masses.shape[1]
    for r in range(len(table)):
        row = table[r]
        for k in range(knots):
            masses[0, k] = masses[1, k] = floor
        for b in range(len(row)):
            k = min(int(row[b]), knots - 2)
            upper = row[b] - k
            masses[0, k] += (1 - upper) * ours[r, b]
            masses[0, k + 1] += upper * ours[r, b]
            masses[1, k] += (1 - upper) * theirs[r, b]
            masses[1, k + 1] += upper * theirs[r, b]
        for k in range(knots):
            masses[0, k] = np.log(masses[0, k] / masses[1, k])
        for b in range(len(row)):
            k = min(int(row[b]), knots - 2)
            row[b] = masses[0, k] + (row[b] - k) * (masses[0, k + 1] - masses[0, k])


def _additive(ours: Singles, theirs: Singles) -> Witness:
    """The sum over rows of a smooth log ratio of histograms, with knots at equal steps of normal score."""
    n = ours.shape[1]
    (mean, variance), (their_mean, their_variance) = _moments(ours), _moments(theirs[:, :n])
    centre = (mean + their_mean) / 2
    reach = _REACH * np.sqrt((variance + their_variance) / 2 + (mean - centre) ** 2)
    bins = Bins.spanning(centre - reach, 2 * reach, _BINS)
    shares = [bins.counts(side) / side.shape[1] for side in (ours, theirs)]
    pooled, knots = (shares[0] + shares[1]) / 2, max(3, round(1.7 * n**0.2))
    scores = ndtri((pooled.cumsum(axis=1) - pooled / 2).clip(_TAIL, 1 - _TAIL))
    table = (1 - scores / ndtri(_TAIL)) * ((knots - 1) / 2)
    _smooth_log_ratios(shares[0], shares[1], 1 / n, np.empty((2, knots)), table)
    return Witness(bins.summed(table, ours), bins.summed(table, theirs), rough=False)


def _partition(ours: Indices, theirs: Indices) -> Witness:
    count = max(ours.max(), theirs.max()) + 1
    shares = [np.bincount(side, minlength=count) / len(side) + 0.5 / len(ours) for side in (ours, theirs)]
    table = np.log(shares[0] / shares[1])
    return Witness(table[ours], table[theirs])


def _local_gaussians(
    sample: PointColumns, comparison: ComparisonSet, labels: tuple[Indices, Indices]
) -> Witness:
    """The ratio of two mixtures that have a normal law with independent coordinates in each region."""
    weights = _partition(*labels)
    sums = [weights.sample, weights.comparison]
    count = max(side.max() for side in labels) + 1
    own = np.bincount(labels[0], minlength=count)

    def their_fit(theirs: Array) -> tuple[Array, Array, Array]:
        total = np.bincount(labels[1], minlength=count).clip(1)
        centres = np.bincount(labels[1], theirs, count) / total
        offsets = theirs - centres[labels[1]]
        return centres, offsets, (np.bincount(labels[1], offsets**2, count) / total).clip(1e-12)

    fits = comparison.kept(("local fits", count), lambda: [their_fit(row) for row in comparison.columns])
    for ours, (centres, their_offsets, variances) in zip(sample.columns, fits, strict=True):
        offsets = [ours - centres[labels[0]], their_offsets]
        # A few imagined points from the target steady the regions that hold few of the sample's.
        shifts = np.bincount(labels[0], offsets[0], count) / (own + _PSEUDOCOUNT)
        squares = (np.bincount(labels[0], offsets[0] ** 2, count) + _PSEUDOCOUNT * variances) / (
            own + _PSEUDOCOUNT
        )
        fitted = (squares - shifts**2).clip(1e-12)
        square, linear = (1 / variances - 1 / fitted) / 2, shifts / fitted
        constant = (np.log(variances / fitted) - shifts * linear) / 2
        for result, offset, region in zip(sums, offsets, labels, strict=True):
            result += (square[region] * offset + linear[region]) * offset + constant[region]
    return weights


def _heights(
    points: Array, target: Target, sample: PointColumns, comparison: ComparisonSet
) -> tuple[Array, Array]:
    """The potential on both sides, or for reference draws that of a fitted normal law."""

    def height(rows: Array, point_set: PointColumns) -> Array:
        if "reference draws" in target.offers:
            return np.asarray(np.sum(_standardised(point_set, comparison, sample) ** 2, axis=0) / 2)
        with np.errstate(all="ignore"):
            return np.nan_to_num(target.potential(rows.copy()), nan=_HIGHEST).clip(-_HIGHEST, _HIGHEST)

    return height(points, sample), comparison.kept("heights", lambda: height(comparison.points, comparison))


def _levels(heights: Array, theirs: Array, comparison: ComparisonSet) -> tuple[Singles, Indices]:
    """The normal score of each height among the target's, and the shell that it lies in."""
    shares = (
        np.searchsorted(comparison.kept("ordered heights", lambda: np.sort(theirs)), heights)
        / comparison.size
    )
    return ndtri(shares.clip(1e-5, 1 - 1e-5)).astype(np.float32)[None], np.searchsorted(_SHELLS, shares)


@compiled
def _add_quadratics(rows: Singles, square: Array, linear: Array, sums: Array) -> None:
    for r in range(len(rows)):
        row, a, b = rows[r], square[r], linear[r]
        for i in range(len(row)):
            sums[i] += (a * row[i] + b) * row[i]


def _gaussian(sides: tuple[Singles, Singles], heights: tuple[Array, Array] | None = None) -> Witness:
    """A normal law fitted to uncorrelated coordinates, over the target, or else over the standard normal."""
    mean, variance = _moments(sides[0])
    precision = 1 / variance.clip(1e-8)
    ours, theirs = (np.zeros(side.shape[1]) for side in sides)
    for side, sums in zip(sides, (ours, theirs), strict=True):
        _add_quadratics(side, ((heights is None) - precision) / 2, mean * precision, sums)
    if heights is None:
        return Witness(ours, theirs, False)
    ours, theirs = ours + heights[0], theirs + heights[1]
    # Points with exactly a normal target's moments leave only rounding, and the two sides round differently.
    if max(ours.std(), theirs.std()) < _ROUNDING:
        return Witness(np.zeros_like(ours), np.zeros_like(theirs))
    return Witness(ours, theirs)


def _standardised(point_set: PointColumns, comparison: ComparisonSet, sample: PointColumns) -> Array:
    return (
        comparison.whitening @ point_set.columns
        if sample.has_covariance
        else point_set.columns / comparison.deviations[:, None]
    )


def _regions(
    points: Array, target: Target, sample: PointColumns, comparison: ComparisonSet
) -> dict[str, tuple[Indices, Indices]]:
    def their_cells() -> tuple[Array, Indices]:
        columns = _standardised(comparison, comparison, sample)
        centres, _ = cells(columns[:, : 2**14], min(round(sample.size**0.5), 128), rounds=3)
        return centres, nearest_centre(columns, centres)

    centres, theirs = comparison.kept("witness cells", their_cells)
    regions = {"cells": (nearest_centre(_standardised(sample, comparison, sample), centres), theirs)}
    if "modes" in target.offers:
        with np.errstate(all="ignore"):
            regions["modes"] = (
                target.truth.mode_of(points),
                comparison.kept("modes", lambda: target.truth.mode_of(comparison.points)),
            )
    return regions


def _projected(rows: Array, sample: PointColumns, comparison: ComparisonSet) -> tuple[Singles, Singles]:
    return (rows @ sample.columns).astype(np.float32), comparison.projected(rows)


def witnesses(points: Array, target: Target, seed: int) -> dict[str, Witness]:
    return kept_for_latest(target, Witness, points, seed, lambda: _witnesses(points, target, seed))


def _witnesses(points: Array, target: Target, seed: int) -> dict[str, Witness]:
    comparison = comparison_set(target, len(points), seed)
    sample = comparison.nearby(points)
    units = comparison.deviations[:, None]
    axes = (
        (sample.columns / units).astype(np.float32),
        comparison.kept("standard axes", lambda: comparison.single / units.astype(np.float32)),
    )
    found = {"the marginals": _additive(*axes)}
    if sample.has_covariance:
        _, vectors = np.linalg.eigh(comparison.whitening @ sample.covariance @ comparison.whitening.T)
        axes = _projected(vectors.T @ comparison.whitening, sample, comparison)
        found["the shared principal axes"] = _additive(*axes)
    found["fitted Gaussians"] = _gaussian(axes)
    heights = _heights(points, target, sample, comparison)
    found["a fitted Gaussian and the potential"] = _gaussian(axes, heights)
    if sample.has_components:
        rows = (
            sample.components[0]
            / np.linalg.norm(sample.components[0] * comparison.deviations, axis=1)[:, None]
        )
        found["independent components"] = _additive(*_projected(rows, sample, comparison))
    ours = _levels(*heights, comparison)
    theirs = comparison.kept("levels", lambda: _levels(heights[1], heights[1], comparison))
    found["the level sets"], shells = _additive(ours[0], theirs[0]), (ours[1], theirs[1])
    for name, sides in _regions(points, target, sample, comparison).items():
        found[name] = _partition(*sides)
        split = (side * (len(_SHELLS) + 1) + shell for side, shell in zip(sides, shells, strict=True))
        found[f"{name} split by level"] = _partition(*split)
    if sample.dim <= 3:  # in the last regions: the modes where they are known
        found[f"Gaussians fitted to {name}"] = _local_gaussians(sample, comparison, sides)
    return found
