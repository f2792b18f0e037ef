"""Effective sample sizes, as in Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).

Each function takes (chain, draw, dim) and gives (dim,). Copies of a chain count once, and chains that move
together count as fewer. A chain that never moves, but for rounding, counts as one draw at most.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.series import lagged_products
from samplerbench.metrics.diagnostics.chains import (
    as_chains,
    by_coordinate,
    normal_scores,
    split,
)
from samplerbench.metrics.diagnostics.copies import distinct_chains, shared_motion

_FEWEST_FOR_LAGS = 12  # with fewer draws in a chain, Geyer's sum has no term
MANY_CHAINS = 32
_SHORT = 100
_TAILS = (0.05, 0.95)


def bulk_ess(draws: ArrayLike) -> Array:
    """The effective sample size of the draws' ranks, which exists even where their mean does not.

    Parameters
    ----------
    draws
        An array (chain, draw, dim).

    Returns
    -------
    ndarray
        A size for each coordinate.

    Examples
    --------
    >>> independent = sb.target("gaussian").draw(4000).reshape(4, 1000, 1)
    >>> print(sb.bulk_ess(independent).round(-3))
    [4000.]
    """
    return _ess(draws, lambda series: _of_prepared(normal_scores(_prepared(series)), series))


def tail_ess(draws: ArrayLike) -> Array:
    """The effective sample size of the 5% or the 95% quantile, whichever is smaller.

    Parameters
    ----------
    draws
        An array (chain, draw, dim).

    Returns
    -------
    ndarray
        A size for each coordinate.

    Examples
    --------
    >>> independent = sb.target("gaussian").draw(4000).reshape(4, 1000, 1)
    >>> print(sb.tail_ess(independent).round(-3))
    [4000.]
    """
    return _ess(draws, _of_tails)


def mean_ess(draws: ArrayLike) -> Array:
    """The effective sample size of the mean: the variance over the squared error of the mean.

    Parameters
    ----------
    draws
        An array (chain, draw, dim).

    Returns
    -------
    ndarray
        A size for each coordinate.

    Examples
    --------
    >>> independent = sb.target("gaussian").draw(2000).reshape(4, 500, 1)
    >>> print(sb.mean_ess(independent.repeat(2, axis=1)).round(-3))  # 4,000 draws, each of them twice
    [2000.]
    """
    return _ess(draws, _of_mean)


def series_ess(values: Array) -> Array:
    """`mean_ess` for finite functions of draws, such as indicators, whose equal chains are no copies."""
    return by_coordinate(_of_mean, values)


def is_short(chains: int, length: int) -> bool:
    """Whether the ESS comes from the spread of the chains' means, not from autocorrelations."""
    return length < _FEWEST_FOR_LAGS or (chains >= MANY_CHAINS and length < _SHORT)


def _ess(draws: ArrayLike, estimator: Callable[[Array], Array]) -> Array:
    chains, copies = distinct_chains(as_chains(draws))
    count, length, dim = chains.shape
    # Unequal numbers of copies act as weights.
    evenness = float(copies.sum() ** 2 / (count * (copies**2).sum()))
    if length == 1:
        return np.full(dim, count * evenness)
    ess = by_coordinate(estimator, chains)
    if not is_short(count, length):
        # A chain that is stuck near the centre adds no variance, and so escapes the estimator.
        stuck = (chains == chains[:, :1]).all(axis=1).sum(axis=0)
        ess = np.minimum(ess, ess * (1 - stuck / count) + stuck)
    return np.maximum(ess * evenness / shared_motion(chains), 1.0)


def _of_mean(series: Array) -> Array:
    # Squares of the raw draws could overflow or vanish.
    size = np.abs(series).max(axis=(1, 2), keepdims=True)
    return _of_prepared(_prepared(series / np.where(size > 0, size, 1.0)), series)


def _of_tails(series: Array) -> Array:
    sizes = []
    for cut in np.quantile(series, _TAILS, axis=(1, 2), keepdims=True):
        below = series <= cut
        # With ties at the maximum, no draw lies above the cut.
        below = np.where(below.all(axis=(1, 2), keepdims=True), series < cut, below)
        sizes.append(_of_prepared(_prepared(below.astype(np.float64)), series))
    return np.asarray(np.minimum(*sizes))


def _prepared(series: Array) -> Array:
    return series if is_short(*series.shape[1:]) else split(series)


def _of_prepared(series: Array, original: Array) -> Array:
    total = series[0].size
    varies = (series != series[:, :1, :1]).any(axis=(1, 2))
    ess = np.ones(len(series))
    if varies.any():
        time = _time_from_means if is_short(*original.shape[1:]) else _time_from_lags
        ess[varies] = total / np.maximum(time(series[varies]), 1 / max(1.0, np.log10(total)))
    return ess


def _time_from_means(series: Array) -> Array:
    """The autocorrelation time from the spread of the chains' means, which is right at any length."""
    _, chains, length = series.shape
    if chains == 1:
        raise Unsupported(
            f"One distinct chain of {length} draws is too short for an effective sample size. "
            f"Give at least {_FEWEST_FOR_LAGS} draws, or more chains."
        )
    between = series.mean(axis=2).var(axis=1, ddof=1)
    return np.asarray(length * between / (series.var(axis=2).mean(axis=1) + between))


def _time_from_lags(series: Array) -> Array:
    """The autocorrelation time by Geyer's initial monotone sequence, pooled over chains."""
    length = series.shape[2]
    means = series.mean(axis=2, keepdims=True)
    covariance = lagged_products(series - means) / length
    within = covariance[:, :1] * length / (length - 1)
    correlation = 1 - (within - covariance) / (covariance[:, :1] + means.var(axis=1, ddof=1))
    correlation[:, 0] = 1

    last = (length - 4) // 2  # the final lags rest on too few products
    even, odd = correlation[:, : 2 * last + 2 : 2], correlation[:, 1 : 2 * last + 2 : 2]
    pairs = np.minimum.accumulate(even + odd, axis=1)[:, :last]
    kept = (pairs > 0).sum(axis=1)
    # The next even lag lowers the variance of the estimate for antithetic chains.
    following = np.maximum(even[np.arange(len(even)), kept], 0)
    return np.asarray(2 * np.maximum(pairs, 0).sum(axis=1) - 1 + following)
