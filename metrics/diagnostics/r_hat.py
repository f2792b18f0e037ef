"""Rank-normalised split R-hat, as in Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021)."""

import numpy as np
from numpy.typing import ArrayLike

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.metrics.diagnostics.chains import (
    as_chains,
    by_coordinate,
    normal_scores,
    split,
)
from samplerbench.metrics.diagnostics.copies import distinct_chains

FEWEST_DRAWS = 4  # each half of a chain needs a variance


def r_hat(draws: ArrayLike) -> Array:
    """Rank-normalised split R-hat, which is near 1 when the chains agree.

    Parameters
    ----------
    draws
        An array (chain, draw, dim). Copies of a chain count once.

    Returns
    -------
    ndarray
        For each coordinate, the larger R-hat of location and of scale. It is inf for one that never moves.

    Examples
    --------
    >>> independent = sb.target("gaussian").draw(4000).reshape(4, 1000, 1)
    >>> print(sb.r_hat(independent).round(2))
    [1.]
    """
    chains, _ = distinct_chains(as_chains(draws))
    if chains.shape[1] < FEWEST_DRAWS:
        raise Unsupported(
            f"R-hat needs at least {FEWEST_DRAWS} draws in each chain, not {chains.shape[1]}. Keep more."
        )
    return by_coordinate(_of_location_and_scale, chains)


def _of_location_and_scale(series: Array) -> Array:
    folded = np.abs(series - np.median(series, axis=(1, 2), keepdims=True))
    # Draws that take two values equally often fold to a constant, which says nothing of their scale.
    informative = (folded != folded[:, :1, :1]).any(axis=(1, 2))
    return np.maximum(_of_ranks(series), np.where(informative, _of_ranks(folded), 0.0))


def _of_ranks(series: Array) -> Array:
    scores = normal_scores(split(series))
    length = scores.shape[2]
    within = (scores - scores[..., :1]).var(axis=2, ddof=1).mean(axis=1)  # exactly 0 for constant chains
    between = scores.mean(axis=2).var(axis=1, ddof=1)
    ratio = np.divide(between, within, out=np.full(len(series), np.inf), where=within > 0)
    return np.asarray(np.sqrt((length - 1) / length + ratio))
