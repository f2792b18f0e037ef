"""Systematic resampling."""

import numpy as np

from samplerbench.core.arrays import Array, Indices


def systematic_resample(weights: Array, count: int, offset: float = 0.5) -> Indices:
    """`count` ascending indices, each as often as its share of `count`, rounded up or down.

    The weights need not sum to 1. A uniform `offset` in [0, 1) makes the counts unbiased.
    """
    edges = np.cumsum(weights)
    levels = (np.arange(count) + offset) * (edges[-1] / count)
    # Rounding may lift the last level to the total, past the last index that has weight.
    return np.asarray(np.searchsorted(edges, levels.clip(max=np.nextafter(edges[-1], 0)), side="right"))
