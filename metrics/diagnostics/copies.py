"""Draws that only seem to be new: chains on a shared seed, and chains that move by rounding alone."""

import numpy as np

from samplerbench.core.arrays import Array, Indices
from samplerbench.metrics.diagnostics.chains import by_coordinate
from samplerbench.metrics.diagnostics.repeated_rows import distinct_rows

_SHORTEST = 12  # shorter chains can agree by chance
_NEAR = 0.05  # of a chain's own spread
_COMPARED = 256  # draws of each chain
_DOUBLE_ROUNDING, _SINGLE_ROUNDING = 1e-12, 1e-6  # of a value, with room for errors that add up
_BATCHES = 16
_BEYOND_CHANCE = 7.0  # standard errors, each from so few batches


def _without_rounding(chains: Array) -> Array:
    """A coordinate that is back in its place at every second step, but for rounding, is held there."""
    if chains.shape[1] < _SHORTEST:
        return chains
    head = chains[:, :_SHORTEST]
    with np.errstate(over="ignore"):
        single = (head.astype(np.float32) == head).all(axis=(0, 1)) & (head % 1 != 0).any(axis=(0, 1))
    rounding = np.where(single, _SINGLE_ROUNDING, _DOUBLE_ROUNDING) * np.abs(head).max(axis=(0, 1))
    if not (np.ptp(head[:, ::2], axis=1) <= rounding).any():
        return chains
    still = np.maximum(np.ptp(chains[:, ::2], axis=1), np.ptp(chains[:, 1::2], axis=1)) <= rounding
    places = chains[:, 0]
    places = np.where(np.abs(places - places[0]) <= rounding, places[0], places)
    return np.where(still[:, None], places[:, None], chains)


def original_chains(chains: Array) -> tuple[Indices, Indices]:
    """The chains that are no copies, and for each chain which of them it follows.

    Chains on one seed meet, wherever they start. So a copy need only be near in its second half.
    """
    first, which = distinct_rows(chains.reshape(len(chains), -1))
    if (length := chains.shape[1]) < _SHORTEST or len(first) == 1:
        return first, which
    late = chains[first, length // 2 :: max(1, length // (2 * _COMPARED))]
    late /= np.abs(late).max(axis=(0, 1)) + 1e-300
    # Copies are neighbours in the order of any one summary, which spares the comparison of all pairs.
    order = np.argsort(late.sum(axis=(1, 2)))
    late = late[order]
    gaps = np.mean(np.diff(late, axis=0) ** 2, axis=1)
    opens = np.concatenate([[True], (gaps > _NEAR**2 * late[1:].var(axis=1)).any(axis=1)])
    if opens.all():
        return first, which
    groups = (np.cumsum(opens) - 1)[np.argsort(order)]
    return first[np.unique(groups, return_index=True)[1]], groups[which]


def distinct_chains(chains: Array) -> tuple[Array, Indices]:
    """The chains without copies or rounding, and how often each occurred."""
    chains = _without_rounding(chains)
    first, which = original_chains(chains)
    return chains if len(first) == len(chains) else chains[first], np.bincount(which)


def _standardised(series: Array) -> Array:
    centred = series - series.mean(axis=2, keepdims=True)
    centred /= np.abs(centred).max(axis=2, keepdims=True) + 1e-300
    return np.asarray(centred / (centred.std(axis=2, keepdims=True) + 1e-300))


def _inflation(series: Array) -> Array:
    # Steps forget their past far sooner than places do, and so show shared noise surely.
    steps, count = _standardised(np.diff(series, axis=2)), series.shape[1]
    products = (steps.sum(axis=1) ** 2 - np.sum(steps**2, axis=1)) / count
    means = np.array([batch.mean(axis=1) for batch in np.array_split(products, _BATCHES, axis=1)])
    shared = means.mean(axis=0) > _BEYOND_CHANCE * means.std(axis=0, ddof=1) / np.sqrt(_BATCHES)
    inflation = np.ones(len(series))
    of_places = count * _standardised(series[shared]).mean(axis=1).var(axis=1)
    inflation[shared] = np.maximum(of_places, 1 + means.mean(axis=0)[shared])
    return inflation


def shared_motion(chains: Array) -> Array:
    """For each coordinate, the factor by which chains that move together raise the variance of their mean.

    It is exactly 1 unless their steps are correlated beyond chance.
    """
    if len(chains) == 1 or chains.shape[1] <= 2 * _BATCHES:
        return np.ones(chains.shape[2])
    return by_coordinate(_inflation, chains)
