"""The search of all pairs for each point's cheapest partners, one cache-sized tile at a time."""

import numpy as np

from samplerbench.core.arrays import Array, Indices
from samplerbench.runtime.numba.compiled import compiled, inlined

_TILE_ROWS = 96
_TILE_COLUMNS = 768
_RUN = 32  # entries that are tested at once, by vector instructions


@inlined
def _cost(x: Array, i: int, y: Array, j: int, p: float) -> float:
    # Differences keep their accuracy where |x|² + |y|² − 2⟨x, y⟩ cancels.
    square = 0.0
    for k in range(x.shape[1]):
        square += (x[i, k] - y[j, k]) ** 2
    return square if p == 2 else np.sqrt(square) if p == 1 else square ** (p / 2)


@compiled
def _fill_costs(x: Array, rows: Indices, y: Array, columns: Indices, p: float, costs: Array) -> None:
    for edge in range(len(costs)):
        costs[edge] = _cost(x, rows[edge], y, columns[edge], p)


@compiled
def _scan(
    bounds: Array, x: Array, y: Array, duals: Array, p: float, offset: int, best: Array, partners: Indices
) -> None:
    """Update each row's sorted `best`. Only pairs whose lower bound could enter it get their true cost."""
    last = best.shape[1] - 1
    for i in range(len(x)):
        worst = best[i, last]
        for start in range(0, len(y), _RUN):
            stop = min(start + _RUN, len(y))
            if stop - start == _RUN:
                promising = False
                for k in range(_RUN):
                    j = np.uint64(start + k)  # unsigned, or the test for a negative index stops vectorising
                    promising |= bounds[i, j] - duals[j] < worst
                if not promising:
                    continue
            for column in range(start, stop):
                if bounds[i, column] - duals[column] < worst:
                    value = _cost(x, i, y, column, p) - duals[column]
                    if value < worst:
                        slot = last
                        while slot and best[i, slot - 1] > value:
                            best[i, slot], partners[i, slot] = best[i, slot - 1], partners[i, slot - 1]
                            slot -= 1
                        best[i, slot], partners[i, slot] = value, offset + column
                        worst = best[i, last]


def edge_costs(x: Array, rows: Indices, y: Array, columns: Indices, p: float) -> Array:
    """|x[row] − y[column]|ᵖ for each edge."""
    costs = np.empty(len(rows))
    _fill_costs(x, rows, y, columns, p, costs)
    return costs


def cheapest(x: Array, y: Array, duals: Array, p: float, count: int) -> tuple[Array, Indices]:
    """For each row of x, the `count` least values of |x − yⱼ|ᵖ − dualsⱼ in rising order, and their j."""
    # In a spatial order, nearly every point on the way towards x would be the best so far.
    shuffle = np.random.default_rng(0).permutation(len(y))
    y, duals = y[shuffle], duals[shuffle]
    left, right = _factors(x, y)
    best = np.full((len(x), min(count, len(y))), np.inf)
    partners = np.zeros(best.shape, dtype=np.int64)
    for first in range(0, len(y), _TILE_COLUMNS):
        columns = slice(first, first + _TILE_COLUMNS)
        block = np.ascontiguousarray(right[columns].T)
        for top in range(0, len(x), _TILE_ROWS):
            rows = slice(top, top + _TILE_ROWS)
            bounds = left[rows] @ block
            if p != 2:
                np.maximum(bounds, 0, out=bounds)
                bounds **= p / 2
            _scan(bounds, x[rows], y[columns], duals[columns], p, first, best[rows], partners[rows])
    return best, shuffle[partners]


def _factors(x: Array, y: Array) -> tuple[Array, Array]:
    """Matrices whose product is at most each squared distance, rounding included."""
    centre = np.median(y[:64], axis=0)
    x, y = x - centre, y - centre
    shrink = 1 - 4 * (x.shape[1] + 4) * np.finfo(np.float64).eps
    x_squares, y_squares = (shrink * np.einsum("ij,ij->i", points, points) for points in (x, y))
    return np.column_stack([x, x_squares, np.ones(len(x))]), np.column_stack(
        [-2 * y, np.ones(len(y)), y_squares]
    )
