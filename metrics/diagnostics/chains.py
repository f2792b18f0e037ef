"""What ESS and R-hat do to chains first: check, split and rank."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from samplerbench.core.arrays import Array, as_floats
from samplerbench.core.errors import Error
from samplerbench.core.series import mean_ranks

_BLOCK = 2**18  # numbers worked on at once, unless one coordinate has more


def as_chains(draws: ArrayLike) -> Array:
    """Finite draws of shape (chain, draw, dim)."""
    chains = as_floats(draws, "draws")
    if chains.ndim != 3 or not chains.size:
        raise Error(f"draws must have shape (chain, draw, dim) with no empty axis, not {chains.shape}.")
    if not (finite := np.isfinite(chains)).all():
        chain, draw, column = np.unravel_index(finite.argmin(), chains.shape)
        raise Error(
            f"draws[{chain}, {draw}, {column}] is {chains[chain, draw, column]}. "
            "Diagnostics need finite draws: the chain has probably diverged."
        )
    return chains


def by_coordinate(statistic: Callable[[Array], Array], chains: Array) -> Array:
    """Apply `statistic` to blocks of series, (series, chain, draw), one series for each coordinate."""
    width = max(1, _BLOCK // chains[..., 0].size)
    blocks = (chains[..., start : start + width] for start in range(0, chains.shape[2], width))
    return np.concatenate([statistic(np.ascontiguousarray(block.transpose(2, 0, 1))) for block in blocks])


def split(series: Array) -> Array:
    """Each half of a chain as a chain, so that a trend looks like disagreement. A middle draw is left out."""
    half = series.shape[2] // 2
    return np.concatenate([series[..., :half], series[..., -half:]], axis=1)


def normal_scores(series: Array) -> Array:
    """The normal quantile of each draw's rank among all chains. Tied draws share their mean rank."""
    ranks = mean_ranks(series.reshape(len(series), -1))
    return np.asarray(ndtri((ranks - 3 / 8) / (ranks.shape[1] + 1 / 4))).reshape(series.shape)
