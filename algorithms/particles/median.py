"""The median of the squared distances within a cloud."""

import math

from samplerbench.core.arrays import Array, Indices
from samplerbench.core.compiled import compiled
from samplerbench.core.simd import each

_ROUNDING = 2.0**-44  # of the squared norms: a smaller squared distance is taken for zero


@compiled
def _count_below(values: Array, limit: float) -> int:
    count = 0
    for k in range(values.size):
        count += values[k] < limit
    return count


@compiled
def positive_median(values: Array) -> float:
    """The upper median of the values above zero, or 0 if there are none. It overwrites them.

    Counting vectorises and partitioning does not, so values are dropped only when most can go at once.
    """
    zeros = _count_below(values, 5e-324)
    rank = zeros + (values.size - zeros) // 2
    low, high, below_low, below_high, dropped, tried = 0.0, math.inf, 0, values.size, 0, 0
    while tried < values.size:
        pivot = values[tried]
        tried += 1
        if not low < pivot < high:
            continue
        below = dropped + _count_below(values, pivot)
        if below <= rank:
            low, below_low = pivot, below
        else:
            high, below_high = pivot, below
        if 8 * (below_high - below_low) < values.size:
            kept = 0
            for k in range(values.size):
                value = values[kept] = values[k]
                kept += (low <= value) & (value < high)
            values, dropped, tried = values[:kept], below_low, 0
    return low


@compiled
def median_square(tiles: Array, spans: Indices, norms: Array, squares: Array) -> float:
    """From the inner products in each span. Zeros are left out, and if all are zero the answer is 1."""
    filled = 0
    for t in range(len(spans)):
        for j in range(spans[t, 0], spans[t, 1]):
            first = max(j + 1, spans[t, 2])
            inner, others = tiles[t, j - spans[t, 0], first - spans[t, 2] :], norms[first : spans[t, 3]]
            out, norm = squares[filled:], norms[j]
            for k in each(others.size):
                square = norm + others[k] - 2.0 * inner[k]
                out[k] = square if square > _ROUNDING * norm + 1e-300 else 0.0
            filled += others.size
    return positive_median(squares) or 1.0
