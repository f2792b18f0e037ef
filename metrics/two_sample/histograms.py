"""Histograms of many rows at once. A row's value x falls in bin ⌊scale·x + offset⌋, or in the nearest one."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from samplerbench.core.arrays import Array
from samplerbench.runtime.numba.compiled import compiled, inlined

Singles = NDArray[Any]  # (rows, n) in single precision, whose rounding is far below the noise
Whole = NDArray[np.integer[Any]]  # of the width that suits the loop

_FEWEST_FINE_BINS = 4096


@inlined
def bin_at(place: Any, last: Any) -> np.uint32:
    """The whole part of `place`, kept within 0 to `last`. NaN gives 0."""
    place = place if place > 0 else np.float32(0)
    return np.uint32(np.int32(place if place < last else last))


@compiled
def _count(rows: Singles, scales: Singles, offsets: Singles, places: Whole, counts: Whole) -> None:
    last = np.float32(counts.shape[1] - 1)
    for r in range(len(rows)):
        row, own, scale, offset = rows[r], counts[r], scales[r], offsets[r]
        for i in range(len(row)):  # a loop of its own, which vectorises
            places[i] = bin_at(row[i] * scale + offset, last)
        for i in range(len(row)):
            own[places[i]] += 1


@compiled
def _look_up(
    rows: Singles, scales: Singles, offsets: Singles, places: Whole, table: Array, sums: Array
) -> None:
    last = np.float32(table.shape[1] - 1)
    for r in range(len(rows)):
        row, own, scale, offset = rows[r], table[r], scales[r], offsets[r]
        for i in range(len(row)):
            places[i] = bin_at(row[i] * scale + offset, last)
        for i in range(len(row)):
            sums[i] += own[places[i]]


class Bins(NamedTuple):
    scales: Singles
    offsets: Singles
    number: int

    @classmethod
    def spanning(cls, lows: Array, widths: Array, number: int) -> Self:
        scales = (number / widths.clip(1e-20)).astype(np.float32)
        return cls(scales, (-lows * scales).astype(np.float32), number)

    def counts(self, rows: Singles) -> Whole:
        counts = np.zeros((len(rows), self.number), np.int32)
        _count(rows, self.scales, self.offsets, np.empty(rows.shape[1], np.uint32), counts)
        return counts

    def summed(self, table: Array, rows: Singles) -> Array:
        """For each point, the sum over rows of the table's entry at its bin."""
        sums = np.zeros(rows.shape[1])
        _look_up(rows, self.scales, self.offsets, np.empty(rows.shape[1], np.uint32), table, sums)
        return sums


@compiled
def _fill_quantiles(counts: Whole, total: int, below: Array, owners: Whole, quantiles: Array) -> None:
    """In units of bins. Each bin marks the first quantile past its start, so that no branch is guessed."""
    size = quantiles.shape[1]
    share, ratio = total / size, size / total
    for r in range(len(counts)):
        own, result, passed = counts[r], quantiles[r], 0
        for k in range(size):
            owners[k] = 0
        for b in range(len(own)):
            below[b] = passed
            owners[np.uint64(np.int64(passed * ratio + 0.5))] = b
            passed += own[b]
        owner = owners[0]
        for k in range(size):
            owner = max(owner, owners[k])
            result[k] = owner + ((k + 0.5) * share - below[owner]) / max(own[owner], 1)


def binned_quantiles(rows: Singles, size: int) -> Array:
    """The middles of `size` equal shares of each row, from a fine histogram: sorting is slower."""
    lows = rows.min(axis=1)
    bins = Bins.spanning(lows, rows.max(axis=1) - lows, max(_FEWEST_FINE_BINS, size))
    quantiles = np.empty((len(rows), size))
    _fill_quantiles(
        bins.counts(rows), rows.shape[1], np.empty(bins.number), np.empty(size + 1, np.uint32), quantiles
    )
    quantiles /= bins.scales[:, None]
    quantiles += lows[:, None]
    return quantiles
