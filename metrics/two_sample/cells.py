"""Splits points, given as columns, into cells around centroids."""

import numpy as np

from samplerbench.core.arrays import Array, Indices
from samplerbench.runtime.numba.compiled import compiled

_CELL_SEEDS = 1024
_BLOCK = 256  # points whose products with all centres stay in the cache


@compiled
def _label(products: Array, offsets: Array, best: Array, labels: Indices) -> None:
    for i in range(len(labels)):
        best[i], labels[i] = -np.inf, 0
    for centre in range(len(offsets)):
        row, offset = products[centre], offsets[centre]
        for i in range(len(labels)):
            closeness, so_far, label = row[i] - offset, best[i], labels[i]
            labels[i] = centre if closeness > so_far else label
            best[i] = max(so_far, closeness)


def nearest_centre(columns: Array, centres: Array) -> Indices:
    """For each point, the index of the nearest row of `centres`."""
    labels, best = np.empty(columns.shape[1], dtype=np.int64), np.empty(_BLOCK)
    offsets = np.vecdot(centres, centres) / 2
    for first in range(0, len(labels), _BLOCK):
        block = slice(first, first + _BLOCK)
        _label(centres @ columns[:, block], offsets, best, labels[block])
    return labels


@compiled
def _spread_out(pool: Array, gaps: Array, squares: Array, seeds: Indices) -> None:
    """Each seed after the first is the point that lies farthest from all before it."""
    for k in range(1, len(seeds)):
        for i in range(len(squares)):
            squares[i] = 0
        for axis in range(len(pool)):
            row, latest = pool[axis], pool[axis, seeds[k - 1]]
            for i in range(len(squares)):
                squares[i] += (row[i] - latest) * (row[i] - latest)
        widest = -1.0
        for i in range(len(gaps)):
            gaps[i] = min(gaps[i], squares[i])
            if gaps[i] > widest:
                widest, seeds[k] = gaps[i], i


def cells(columns: Array, count: int, rounds: int) -> tuple[Array, Indices]:
    """At most `count` centroids, and each point's own. Seeds are far apart, so that no mode lacks one."""
    mean = columns.mean(axis=1)
    centred = columns - mean[:, None]
    pool, seeds = centred[:, : max(_CELL_SEEDS, 8 * count)].copy(), np.zeros(count, np.int64)
    _spread_out(pool, np.full(pool.shape[1], np.inf), np.empty(pool.shape[1]), seeds)
    centres = pool[:, seeds].T
    for _ in range(rounds):
        labels = nearest_centre(centred, centres)
        sizes = np.bincount(labels)
        labels = (np.cumsum(sizes > 0) - 1)[labels]
        centres = np.stack([np.bincount(labels, row) for row in centred], axis=1) / sizes[sizes > 0, None]
    return centres + mean, labels
