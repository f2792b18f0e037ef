"""Finds products of signs that are wrong, as they can be while all pairs of coordinates are right."""

import math

import numpy as np

from samplerbench.core.arrays import Array, Indices
from samplerbench.metrics.two_sample.grids import BEYOND_CHANCE, BITS, Levels

_MOST_DIMENSIONS_LISTED = 14
_SPARE = 32  # points past the dimension: a product that is constant on all is so by a chance of 2⁻³²
_MOST_PRODUCTS = 6
_MEDIAN = 2 ** (BITS - 1)


def product_means(levels: Levels) -> Array:
    """The mean of the product of signs over each set of rows, by the Walsh–Hadamard transform."""
    dim, n = levels.shape
    means: Array = np.bincount(2 ** np.arange(dim) @ (levels >= _MEDIAN), minlength=2**dim) / n
    for _ in range(dim):
        means = np.concatenate([means[::2] + means[1::2], means[::2] - means[1::2]])
    return means


def _constant_products(levels: Levels) -> list[int]:
    """Sets of rows, as bits, whose product is the same at every point: by elimination modulo 2."""
    # The target's medians have an error, so the points that lie furthest from them are used.
    margins = np.abs(levels - np.float32(_MEDIAN - 0.5)).min(axis=0)
    signs = levels[:, np.argsort(-margins, kind="stable")[: len(levels) + _SPARE]] >= _MEDIAN
    pivots: dict[int, tuple[int, int]] = {}
    constant = []
    for k, packed in enumerate(np.packbits(signs ^ signs[:, :1], axis=1)):
        row, members = int.from_bytes(packed.tobytes()), 1 << k
        while pivot := pivots.get(row.bit_length()):
            row, members = row ^ pivot[0], members ^ pivot[1]
        if row:
            pivots[row.bit_length()] = row, members
        else:
            constant.append(members)
    return constant


def wrong_products(ours: Levels, theirs: Levels) -> list[list[int]]:
    """Sets of rows. In few dimensions every set is tried, and in more only constant products are found."""
    (dim, n), m = ours.shape, theirs.shape[1]
    if dim <= _MOST_DIMENSIONS_LISTED:
        z_scores = np.abs(product_means(ours) - product_means(theirs)) / math.sqrt(1 / n + 1 / m)
        wrong = np.flatnonzero(z_scores > BEYOND_CHANCE)
        sets = wrong[np.argsort(-z_scores[wrong])].tolist()
    else:
        sets = _constant_products(ours) if n >= dim + _SPARE else []
    # The grids of pairs see the smaller sets better.
    sets = [members for members in sets if members.bit_count() > 2][:_MOST_PRODUCTS]
    return [[k for k in range(dim) if members >> k & 1] for members in sets]


def product_cells(levels: Levels, products: list[list[int]]) -> Indices:
    """For each point, the values of all these products as one number."""
    bits = [np.logical_xor.reduce(levels[rows] >= _MEDIAN) for rows in products]
    return np.asarray(2 ** np.arange(len(bits)) @ np.array(bits))
