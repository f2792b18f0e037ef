"""What the order of the numbers says about their axes.

Successive draws of a chain resemble each other, and neighbouring chains do not. Read otherwise, correlated
draws pass for independent ones. The tests use ranks, for heavy tails, and ask for seven standard errors.
"""

from collections.abc import Iterator

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.series import lagged_products, mean_ranks

_STANDARD_ERRORS = 7.0
_LEAST_CORRELATION = 0.1  # less than this changes no effective size by much
_MOST_POINTS = 2**17
_MOST_COORDINATES = 12
_BLOCK = 4096  # draws, which stay in the processor's cache
_SHORTEST_JOINED, _MOST_JOINED = 20, 256
_CHANCE_OF_JOINTS = 1e-6


def _ranks(x: Array) -> Array:
    return (mean_ranks(x.reshape(1, -1)).reshape(x.shape) - 0.5) / x.size - 0.5


def _ranked_coordinates(values: Array) -> Iterator[Array]:
    """Some coordinates of a corner of the array, each (chain, draw). Nearly constant ones say nothing."""
    chains, draws, dim = values.shape
    for count, coordinate in enumerate(np.linspace(0, dim - 1, min(dim, _MOST_COORDINATES)).astype(int)):
        # Past 5,000 draws the tests get no sharper. More only reach further, for thousands of chains in turn.
        most = _MOST_POINTS if count < 2 or chains > 1 else _MOST_POINTS // 16
        taken = min(chains, max(most // draws, 256))
        ranks = _ranks(values[:taken, -(most // taken) :, coordinate])
        if ranks.var() > 0.05:  # 1/12 without ties
            yield ranks


def _roughness(x: Array) -> float:
    """Half the mean squared difference between neighbours along the first axis."""
    return float(np.mean(np.diff(x, axis=0) ** 2) / 2) if len(x) > 1 else np.inf


def _has_order(ranks: Array) -> bool:
    """Whether neighbours along the first axis are more alike than they would be in an arbitrary order."""
    x = ranks - ranks.mean(axis=0)  # a drift that all chains share is no evidence of order
    if x.shape[1] > 1:
        x -= x.mean(axis=1, keepdims=True)  # nor is a chain's own level
    if (variance := x.var(axis=0, ddof=1).mean()) < 1e-20:
        return False
    correlation = 1 - _roughness(x) / variance  # 0 in expectation, however few the rows
    # Bartlett's formula: the sum of squared autocorrelations along the rows, here from their spectrum.
    power = (np.abs(np.fft.fft(x, 2 * x.shape[1])) ** 2).mean(axis=0)
    pairs = (len(x) - 1) * max(x.shape[1] - 1, 1) * power.mean() ** 2 / (power**2).mean()
    return bool(correlation > max(_LEAST_CORRELATION, _STANDARD_ERRORS / np.sqrt(pairs)))


def runs_along_first_axis(values: Array) -> bool:
    """Whether the first axis of three behaves like time, and more so than the second."""
    return len(values) > 2 and any(
        _roughness(ranks) < _roughness(ranks.T) and _has_order(ranks) for ranks in _ranked_coordinates(values)
    )


def _variogram(x: Array) -> Array:
    """Half the mean squared difference at lags 0 to half the length, along the rows of x."""
    length = x.shape[1]
    lags = np.arange(length // 2 + 1)
    products = lagged_products(x)[lags]
    squares = np.concatenate([[0.0], np.cumsum((x**2).mean(axis=0))])
    return np.asarray(
        (squares[length - lags] + squares[-1] - squares[lags] - 2 * products) / (2 * (length - lags))
    )


def _period(ranks: Array) -> int | None:
    gaps = _variogram(ranks)
    lags = np.arange(2, len(gaps))
    errors = 1 / np.sqrt(len(ranks) * (ranks.shape[1] - lags))
    margin = np.maximum(_LEAST_CORRELATION, _STANDARD_ERRORS * errors)
    nearer = np.minimum.accumulate(gaps[1:-1])
    closer = (gaps[2:] < (1 - margin) * nearer) & (nearer > 1e-12)
    if not closer.any():
        return None
    lag = int(lags[closer][-1])
    return None if _swings(ranks, lag) else lag


def _least_correlation(x: Array, below_lag: int) -> float:
    return float(1 - _variogram(x)[1:below_lag].max(initial=0) / x.var()) if x.var() > 1e-20 else 0.0


def _swings(ranks: Array, lag: int) -> bool:
    """Whether this is one chain that comes back after swinging to the other side, as HMC can.

    On the way such a chain is anticorrelated, and so are its moves; separate chains move independently.
    """
    moves = ranks[:, lag:] - ranks[:, :-lag]
    likeness = 1 - np.mean(moves**2) / (2 * ranks.var())
    if _least_correlation(ranks, lag) < -0.4 * likeness and _least_correlation(moves, lag) < -0.1:
        return True
    distances = np.abs(ranks).T  # from the centre, which a chain that flips sides keeps
    return bool(_roughness(distances) < np.mean((distances[lag:] - distances[:-lag]) ** 2) / 2)


def _jump_lengths(chain: Array) -> Array:
    """From each draw of (draw, dim) to the next, with each coordinate measured in its usual move."""
    coordinates = np.linspace(0, chain.shape[1] - 1, min(chain.shape[1], _MOST_COORDINATES)).astype(int)

    def moves(first: int, stop: int, stride: int = 1) -> Array:
        before, after = (chain[first + lag : stop + lag : stride].T[coordinates] for lag in (0, 1))
        return np.asarray(np.abs(after - before))

    count = len(chain) - 1
    with np.errstate(over="ignore", invalid="ignore"):  # near the largest float, no jump stands out
        usual = moves(0, count, count // _BLOCK | 1).mean(axis=1)
        weights = 1 / np.where(usual > 1e-300, usual, 1)
        blocks = [weights @ moves(first, min(first + _BLOCK, count)) for first in range(0, count, _BLOCK)]
    return np.nan_to_num(np.concatenate(blocks), posinf=0.0)


def joined_chains(chain: Array) -> int | None:
    """The k for which (draw, dim) jumps wherever k chains of one length would meet, if there is such a k."""
    counts = [
        k for k in range(2, min(len(chain) // _SHORTEST_JOINED, _MOST_JOINED) + 1) if not len(chain) % k
    ]
    if not counts:
        return None
    jumps = _jump_lengths(chain)
    ordered, evidence = np.sort(jumps), {}
    for k in counts:
        shortest = jumps[len(chain) // k - 1 :: len(chain) // k].min()
        # Within one chain, this is the chance that k − 1 given jumps are all as long as that.
        log_chance = (k - 1) * np.log(1 - np.searchsorted(ordered, shortest) / len(jumps))
        if log_chance < np.log(_CHANCE_OF_JOINTS) or shortest > 2 * ordered[-k]:
            evidence[k] = log_chance
    return min(evidence, key=evidence.__getitem__, default=None)


def interleaved_chains(values: Array) -> int | None:
    """The k for which a draw resembles the one k places on more than any nearer one, if there is such a k."""
    if values.shape[1] < 8:
        return None
    periods = [period for ranks in _ranked_coordinates(values) if (period := _period(ranks))]
    return max(sorted(set(periods)), key=periods.count, default=None)
