"""Ranks and autocovariances of series, which lie along the last axis."""

import numpy as np
from scipy import fft

from samplerbench.core.arrays import Array


def mean_ranks(rows: Array) -> Array:
    """Each number's rank in its row, from 1. Ties share their mean rank. SciPy's is slow to import."""
    order = rows.argsort(axis=1)
    ordered = np.take_along_axis(rows, order, axis=1)
    opens_run = np.ones(rows.shape, dtype=bool)
    opens_run[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(opens_run)
    lengths = np.diff(starts, append=rows.size)
    in_order = np.repeat(starts % rows.shape[1] + (lengths + 1) / 2, lengths)
    ranks = np.empty(rows.shape)
    np.put_along_axis(ranks, order, in_order.reshape(rows.shape), axis=1)
    return ranks


def lagged_products(chains: Array) -> Array:
    """Σₜ xₜ·xₜ₊ₖ at each lag k, averaged over the chains of (…, chain, draw). Nothing is centred."""
    length = chains.shape[-1]
    padded = fft.next_fast_len(2 * length, real=True)
    spectrum = fft.rfft(chains, padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=-2)
    return np.asarray(fft.irfft(power, padded)[..., :length])
