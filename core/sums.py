"""Sums over the coordinates of each chain in a block."""

from collections.abc import Callable

from samplerbench.core.arrays import Array
from samplerbench.core.compiled import template
from samplerbench.core.simd import each


@template
def add_up(total: Array, rows: int, term: Callable[[int, int], float]) -> None:
    """total[c] += Σᵢ term(i, c), where `term` is a lambda written in the call.

    Four rows at a time, since with few chains each update of `total` waits for the one before.
    """
    whole = rows - rows % 4
    for i in range(0, whole, 4):
        for c in each(total.size):
            total[c] += (term(i, c) + term(i + 1, c)) + (term(i + 2, c) + term(i + 3, c))
    for i in range(whole, rows):
        for c in each(total.size):
            total[c] += term(i, c)


@template
def sum_both(
    first: Array, second: Array, rows: int, terms: Callable[[int, int], tuple[float, float]]
) -> None:
    """Set `first` and `second` to the sums of a pair of terms, in one pass over what they read."""
    for c in each(first.size):
        first[c] = second[c] = 0.0
    whole = rows - rows % 4
    for i in range(0, whole, 4):
        for c in each(first.size):
            p, q, r, s = terms(i, c), terms(i + 1, c), terms(i + 2, c), terms(i + 3, c)
            first[c] += (p[0] + q[0]) + (r[0] + s[0])
            second[c] += (p[1] + q[1]) + (r[1] + s[1])
    for i in range(whole, rows):
        for c in each(first.size):
            p = terms(i, c)
            first[c] += p[0]
            second[c] += p[1]
