"""Grids of the target's quantiles, and the search for coordinates on whose grid a sample is wrong."""

import math

import numpy as np
from numpy.typing import NDArray

from samplerbench.core.arrays import Array, Indices
from samplerbench.metrics.two_sample.histograms import Whole
from samplerbench.runtime.numba.compiled import compiled

Levels = NDArray[np.uint8]  # (rows, n): which of 256 equal shares of the target's mass holds each value

BITS = 8
LEVELS = np.arange(1, 2**BITS) / 2**BITS
BEYOND_CHANCE = 6.0  # standard deviations, which the best of some ten thousand candidates seldom reaches
_PSEUDOCOUNT = 0.5  # points added to each cell
_MOST_GRID_BITS = 12


@compiled
def _bisect(rows: Array, edges: Array, levels: Levels) -> None:
    for r in range(len(rows)):
        row, own, found = rows[r], edges[r], levels[r]
        for bit in range(BITS - 1, -1, -1):
            step = np.uint8(1 << bit)
            for i in range(len(row)):
                found[i] += step * (row[i] > own[found[i] + step - 1])


def levels_of(rows: Array, edges: Array) -> Levels:
    """`edges` holds the target's quantiles at `LEVELS`, for each row."""
    levels = np.zeros(rows.shape, np.uint8)
    _bisect(np.ascontiguousarray(rows), np.ascontiguousarray(edges), levels)
    return levels


def _log_ratios(ours: Whole, theirs: Whole) -> tuple[Array, Array]:
    """The log ratio in each cell, as a point of either side finds it with itself left out.

    No point then helps to fit its own value, so a fine grid gains nothing from noise.
    """
    share = ours.sum() / theirs.sum()
    return (
        np.log(((ours - 1).clip(0) + _PSEUDOCOUNT) / (share * theirs + _PSEUDOCOUNT)),
        np.log((ours + _PSEUDOCOUNT) / (share * (theirs - 1).clip(0) + _PSEUDOCOUNT)),
    )


def _gain(ours: Whole, theirs: Whole) -> float:
    """The lower bound on KL that these counts give (Donsker and Varadhan)."""
    own, other = _log_ratios(ours, theirs)
    return float(np.vdot(ours, own) / ours.sum() - math.log(np.vdot(theirs, np.exp(other)) / theirs.sum()))


def in_cells(ours: Indices, theirs: Indices) -> tuple[Array, Array]:
    """The log ratio at the points of both sides, from the cell of each."""
    count = max(ours.max(), theirs.max()) + 1
    own, other = _log_ratios(np.bincount(ours, minlength=count), np.bincount(theirs, minlength=count))
    return own[ours], other[theirs]


def on_best_grid(ours: Levels, theirs: Levels) -> tuple[float, Array, Array]:
    """For one row or two: the gain of the grid that tells the sides apart best, and its log ratios."""
    most = min(int(math.log2(ours.shape[1])), BITS * len(ours), _MOST_GRID_BITS)

    def cells(side: Levels, first: int) -> Indices:
        """`most` bits, of which so many are from the first row and the rest from the second."""
        wide = side.astype(np.int64)
        return np.asarray((wide[0] >> (BITS - first) << (most - first)) + (wide[-1] >> (BITS - most + first)))

    best = (-math.inf, most, 0, 0)
    for first in [most] if len(ours) == 1 else range(max(most - BITS, 1), min(most - 1, BITS) + 1):
        tables = np.stack([np.bincount(cells(side, first), minlength=2**most) for side in (ours, theirs)])
        tables = tables.reshape(2, 2**first, -1)
        down = across = 0
        while tables[0].size > 1:  # merge neighbours along each axis in turn
            best = max(best, (_gain(*tables), first, down, across))
            if tables.shape[2] == 1 or (down <= across and tables.shape[1] > 1):
                tables, down = tables[:, ::2] + tables[:, 1::2], down + 1
            else:
                tables, across = tables[..., ::2] + tables[..., 1::2], across + 1
    gain, first, down, across = best
    merged = (2**down - 1) << (most - first) | (2**across - 1)
    return gain, *in_cells(cells(ours, first) | merged, cells(theirs, first) | merged)


@compiled
def _tabulate(
    levels: Levels, firsts: Indices, seconds: Indices, bits: int, cells: Whole, tables: Whole
) -> None:
    drop = BITS - bits
    for pair in range(len(tables)):
        first, second, table = levels[firsts[pair]], levels[seconds[pair]], tables[pair]
        if firsts[pair] == seconds[pair]:
            for i in range(len(cells)):
                cells[i] = first[i] >> 1
        else:
            for i in range(len(cells)):
                cells[i] = (first[i] >> drop << bits) + (second[i] >> drop)
        for i in range(len(cells)):
            table[cells[i]] += 1


def pair_tables(levels: Levels, bits: int) -> Whole:
    """Counts on a square grid for each pair of rows, and on a finer one for each row with itself."""
    firsts, seconds = np.triu_indices(len(levels))
    tables = np.zeros((len(firsts), 4**bits), np.uint16)
    _tabulate(levels, firsts, seconds, bits, np.empty(levels.shape[1], np.uint16), tables)
    return tables


@compiled
def _compare(ours: Whole, theirs: Whole, share: float, terms: Array, z_scores: Array) -> None:
    for pair in range(len(ours)):
        own, other, used, total = ours[pair], theirs[pair], 1, 0.0
        for cell in range(len(own)):
            a, b = float(own[cell]), float(other[cell])
            excess = (1 - share) * a - share * b
            terms[cell] = (excess * excess - (1 - share) ** 2 * a - share * share * b) / max(a + b, 1.0)
            used += a + b > 0
        for cell in range(0, len(own), 4):
            total += (terms[cell] + terms[cell + 1]) + (terms[cell + 2] + terms[cell + 3])
        z_scores[pair] = total / (share * (1 - share) * np.sqrt(2.0 * used))


def wrong_pairs(ours: Whole, theirs: Whole, dim: int, most: int) -> list[list[int]]:
    """The pairs or single rows whose tables differ most, and beyond chance. No two share a row.

    The statistic is a two-sample χ², centred so that it holds for cells that are nearly empty.
    """
    z_scores, n = np.empty(len(ours)), int(ours[0].sum())
    _compare(ours, theirs, n / (n + int(theirs[0].sum())), np.empty(ours.shape[1]), z_scores)
    firsts, seconds = np.triu_indices(dim)
    found: list[list[int]] = []
    while len(found) < most and z_scores[best := z_scores.argmax()] > BEYOND_CHANCE:
        found.append(sorted({int(firsts[best]), int(seconds[best])}))
        z_scores[np.isin(firsts, found[-1]) | np.isin(seconds, found[-1])] = 0
    return found
