"""Estimates of the log density ratio of a sample to the target, each at the points of both.

A witness need not be right: whatever it is, the distance between the two laws of its value is at most the
distance between the laws themselves.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from samplerbench.core.arrays import Array, Indices
from samplerbench.core.target import Target
from samplerbench.metrics.distances.cloud import Cloud, Ground, cells, ground_for, nearest_centre

_BINS = 256
_REACH = 6.0  # standard deviations that the bins span on either side
_HIGHEST = 1e30  # stands for an infinite potential
_IMAGINED = 4
_ROUNDING = 1e-3  # a log ratio that varies less than this is constant
_SHELLS = (0.3, 0.7, 0.95, 0.998)  # levels of the potential, as shares of the target's mass


class Witness(NamedTuple):
    sample: Array
    ground: Array
    rough: bool = True


def _additive(ours: Array, theirs: Array) -> Witness:
    """The sum over rows of a smooth log ratio of histograms, with knots at equal steps of normal score."""
    rows, n = ours.shape
    means = ours.mean(axis=1), theirs[:, :n].mean(axis=1)
    centre = (means[0] + means[1]) / 2
    width = np.sqrt((ours.var(axis=1) + theirs[:, :n].var(axis=1)) / 2 + (means[0] - centre) ** 2)
    scale = (_BINS / (2 * _REACH) / width.clip(1e-20)).astype(np.float32)[:, None]
    offset = (_BINS / 2 - centre[:, None] * scale).astype(np.float32)
    bins = [(side * scale + offset).clip(0, _BINS - 1).astype(np.uint8) for side in (ours, theirs)]
    shares = np.array([[np.bincount(row, minlength=_BINS) / len(row) for row in side] for side in bins])
    pooled = shares.mean(axis=0)
    scores = ndtri((pooled.cumsum(axis=1) - pooled / 2).clip(0.002, 0.998))
    knots = np.linspace(ndtri(0.002), ndtri(0.998), max(3, round(1.7 * n**0.2)))
    hats = (1 - np.abs(scores[..., None] - knots) / (knots[1] - knots[0])).clip(0)
    logs = np.log(np.einsum("srb,rbk->srk", shares, hats) + 1 / n)
    table = np.einsum("rbk,rk->rb", hats, logs[0] - logs[1])
    sums = [sum((table[row].take(side[row]) for row in range(rows)), np.zeros(1)) for side in bins]
    return Witness(sums[0], sums[1], rough=False)


def _partition(ours: Indices, theirs: Indices) -> Witness:
    count = max(ours.max(), theirs.max()) + 1
    shares = [np.bincount(side, minlength=count) / len(side) + 0.5 / len(ours) for side in (ours, theirs)]
    table = np.log(shares[0] / shares[1])
    return Witness(table[ours], table[theirs])


def _local_gaussians(sides: tuple[Array, Array], labels: tuple[Indices, Indices]) -> Witness:
    """The ratio of two mixtures that have a normal law with independent coordinates in each region."""
    weights = _partition(*labels)
    sums = [weights.sample, weights.ground]
    count = max(side.max() for side in labels) + 1
    own, total = (np.bincount(side, minlength=count) for side in labels)
    for ours, theirs in zip(*sides, strict=True):
        centres = np.bincount(labels[1], theirs, count) / total.clip(1)
        offsets = [ours - centres[labels[0]], theirs - centres[labels[1]]]
        variances = (np.bincount(labels[1], offsets[1] ** 2, count) / total.clip(1)).clip(1e-12)
        # A few imagined points from the target steady the regions that hold few of the sample's.
        shifts = np.bincount(labels[0], offsets[0], count) / (own + _IMAGINED)
        squares = (np.bincount(labels[0], offsets[0] ** 2, count) + _IMAGINED * variances) / (own + _IMAGINED)
        fitted = (squares - shifts**2).clip(1e-12)
        square, linear = (1 / variances - 1 / fitted) / 2, shifts / fitted
        constant = (np.log(variances / fitted) - shifts * linear) / 2
        for result, offset, region in zip(sums, offsets, labels, strict=True):
            result += (square[region] * offset + linear[region]) * offset + constant[region]
    return weights


def _heights(points: Array, target: Target, sample: Cloud, ground: Ground) -> tuple[Array, Array]:
    """The potential on both sides, or for reference draws that of a fitted normal law."""

    def height(rows: Array, cloud: Cloud) -> Array:
        if "reference draws" in target.offers:
            return np.asarray(np.sum(_standardised(cloud, ground, sample) ** 2, axis=0) / 2)
        with np.errstate(all="ignore"):
            return np.nan_to_num(target.potential(rows.copy()), nan=_HIGHEST).clip(-_HIGHEST, _HIGHEST)

    return height(points, sample), ground.kept("heights", lambda: height(ground.points, ground))


def _levels(heights: Array, theirs: Array, ground: Ground) -> tuple[Array, Indices]:
    """The normal score of each height among the target's, and the shell that it lies in."""
    shares = np.searchsorted(ground.kept("ordered heights", lambda: np.sort(theirs)), heights) / ground.size
    return ndtri(shares.clip(1e-5, 1 - 1e-5))[None], np.searchsorted(_SHELLS, shares)


def _gaussian(sides: tuple[Array, Array], heights: tuple[Array, Array] | None = None) -> Witness:
    """A normal law fitted to uncorrelated coordinates, over the target, or else over the standard normal."""
    mean, variance = sides[0].mean(axis=1), sides[0].var(axis=1).clip(1e-8)
    square, linear = ((heights is None) - 1 / variance) / 2, mean / variance
    ours, theirs = (square.astype(side.dtype) @ side**2 + linear.astype(side.dtype) @ side for side in sides)
    if heights is None:
        return Witness(ours, theirs, False)
    ours, theirs = ours + heights[0], theirs + heights[1]
    # Points with exactly a normal target's moments leave only rounding, and the two sides round differently.
    if max(ours.std(), theirs.std()) < _ROUNDING:
        return Witness(np.zeros_like(ours), np.zeros_like(theirs))
    return Witness(ours, theirs)


def _standardised(cloud: Cloud, ground: Ground, sample: Cloud) -> Array:
    return (
        ground.whitening @ cloud.columns
        if sample.has_covariance
        else cloud.columns / ground.deviations[:, None]
    )


def _regions(
    points: Array, target: Target, sample: Cloud, ground: Ground
) -> dict[str, tuple[Indices, Indices]]:
    def their_cells() -> tuple[Array, Indices]:
        columns = _standardised(ground, ground, sample)
        centres, _ = cells(columns[:, : 2**14], min(round(sample.size**0.5), 128), rounds=3)
        return centres, nearest_centre(columns, centres)

    centres, theirs = ground.kept("witness cells", their_cells)
    regions = {"cells": (nearest_centre(_standardised(sample, ground, sample), centres), theirs)}
    if "modes" in target.offers:
        with np.errstate(all="ignore"):
            regions["modes"] = (
                target.mode_of(points),
                ground.kept("modes", lambda: target.mode_of(ground.points)),
            )
    return regions


def _projected(rows: Array, sample: Cloud, ground: Ground) -> tuple[Array, Array]:
    return rows @ sample.columns, ground.projected(rows)


def witnesses(points: Array, target: Target, seed: int) -> dict[str, Witness]:
    ground = ground_for(target, len(points), seed)
    sample = ground.nearby(points)
    axes: tuple[Array, Array] = (
        sample.columns / ground.deviations[:, None],
        np.asarray(ground.single / ground.deviations[:, None].astype(np.float32)),
    )
    found = {"the marginals": _additive(*axes)}
    if sample.has_covariance:
        _, vectors = np.linalg.eigh(ground.whitening @ sample.covariance @ ground.whitening.T)
        axes = _projected(vectors.T @ ground.whitening, sample, ground)
        found["the shared principal axes"] = _additive(*axes)
    found["fitted Gaussians"] = _gaussian(axes)
    heights = _heights(points, target, sample, ground)
    found["a fitted Gaussian and the potential"] = _gaussian(axes, heights)
    if sample.has_components:
        rows = (
            sample.components[0] / np.linalg.norm(sample.components[0] * ground.deviations, axis=1)[:, None]
        )
        found["independent components"] = _additive(*_projected(rows, sample, ground))
    ours = _levels(*heights, ground)
    theirs = ground.kept("levels", lambda: _levels(heights[1], heights[1], ground))
    found["the level sets"], shells = _additive(ours[0], theirs[0]), (ours[1], theirs[1])
    for name, sides in _regions(points, target, sample, ground).items():
        found[name] = _partition(*sides)
        split = (side * (len(_SHELLS) + 1) + shell for side, shell in zip(sides, shells, strict=True))
        found[f"{name} split by level"] = _partition(*split)
    if sample.dim <= 3:  # in the last regions: the modes where they are known
        found[f"Gaussians fitted to {name}"] = _local_gaussians((sample.columns, ground.columns), sides)
    return found
