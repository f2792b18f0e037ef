"""Small pictures of a target and of a run, stored so that a report can draw them without running any code.

Both show the first and the last coordinate, which on the built-in targets are the least alike.
"""

from contextlib import suppress
from typing import Any

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.resampling import systematic_resample
from samplerbench.core.target import Target
from samplerbench.engine.driver import Run

_POINTS = 300
_BINS = 40
_GRID = {1: 256, 2: 80}  # nodes along each axis, by the number of coordinates shown
_MOST_MODES = 64  # the lightest of more are pooled into the last
_MOST_NUMBERS = 2_000_000  # in the exact draws behind a marginal
_TAIL = 0.005


def _shown(target: Target) -> list[int]:
    return sorted({0, target.dim - 1})


def _rounded(values: Array) -> list[float]:
    return [float(f"{value:.6g}") for value in values]


def _pooled(shares: Array, weights: Array) -> list[float]:
    if len(weights) > _MOST_MODES:
        shares = shares[np.argsort(-weights, kind="stable")]
        shares = np.append(shares[: _MOST_MODES - 1], shares[_MOST_MODES - 1 :].sum())
    return _rounded(shares / shares.sum())


def draws_plot_data(run: Run, target: Target) -> dict[str, Any]:
    """Where a run ended: `points` as a list for each shown coordinate, or in one dimension a histogram's
    `edges` and `density`; and `modes`, the share of each. Weights are respected. Empty if it diverged."""
    if run.diverged.any():
        return {}
    x = run.draws.reshape(-1, target.dim)
    log_weights = np.zeros(len(run.draws)) if run.log_weights is None else run.log_weights
    weights = np.repeat(np.exp(log_weights - log_weights.max()), run.draws.shape[1])
    x, weights = x[weights > 0], weights[weights > 0] / weights.sum()
    draws_plot: dict[str, Any]
    if target.dim == 1:
        low, high = np.quantile(x[:, 0], [_TAIL, 1 - _TAIL], weights=weights, method="inverted_cdf")
        bins = min(_BINS, round(len(x) ** 0.5))
        # An optimiser's points coincide, but bins need a width.
        edges = np.linspace(low, max(high, low + 1e-6 * max(abs(low), 1e-6)), bins + 1)
        mass = np.histogram(x[:, 0], edges, weights=weights)[0]
        draws_plot = {
            "edges": [edges[0].item(), edges[-1].item()],
            "density": _rounded(mass / np.diff(edges)),
        }
    else:
        # A shuffle, because evenly spaced picks could fall in step with the order of chains and draws.
        order, count = np.random.default_rng(0).permutation(len(x)), min(_POINTS, len(x))
        picks = order[systematic_resample(weights[order], count)]
        draws_plot = {"points": [_rounded(x[picks, k]) for k in _shown(target)]}
    with suppress(Exception):  # a fault in a user's target must not cost a cell its scores
        if (truth := target.truth.mode_weights) is not None:
            draws_plot["modes"] = _pooled(
                np.bincount(target.truth.mode_of(x), weights, len(truth)).astype(float), truth
            )
    return draws_plot


def _true_draws(target: Target, seed: int) -> Array | None:
    if "exact draws" in target.offers:
        wanted = 40_000 if target.dim > 2 else 4000
        return target.draw(max(200, min(wanted, _MOST_NUMBERS // target.dim)), seed)[:, _shown(target)]
    if "reference draws" in target.offers:
        return target.truth.reference_draws.reshape(-1, target.dim)[:, _shown(target)]
    return None


def _nodes(box: Array) -> Array:
    """The grid over a box of (low, high) rows, as (nodes, …, coordinate)."""
    sides = [np.linspace(low, high, _GRID[len(box)]) for low, high in box]
    return np.stack(np.meshgrid(*sides, indexing="ij"), axis=-1)


def _density(target: Target, box: Array) -> Array:
    nodes = _nodes(box)
    potential = target.potential(nodes.reshape(-1, len(box))).reshape(nodes.shape[:-1])
    potential = np.where(np.isfinite(potential), potential, np.inf)
    return np.asarray(np.exp(potential.min() - potential))


def _widened(low: Array, high: Array) -> Array:
    margin = 0.2 * (high - low)
    return np.column_stack([low - margin, high + margin])


def _box_of_mass(target: Target) -> Array:
    """Without draws, close in on the mass from a wide box about the start."""
    mean, variance = (np.broadcast_to(value, target.dim) for value in target.start)
    box = _widened(mean - 20 * np.sqrt(variance), mean + 20 * np.sqrt(variance))
    for _ in range(3):
        held, spacing = _nodes(box)[_density(target, box) > 1e-3], np.ptp(box, axis=1) / _GRID[len(box)]
        box = _widened(held.min(axis=0) - spacing, held.max(axis=0) + spacing)
    return box


def _marginal(draws: Array, box: Array) -> Array:
    from scipy.ndimage import gaussian_filter

    half = np.ptp(box, axis=1, keepdims=True) / (_GRID[2] - 1) / 2
    counts = np.histogramdd(draws, _GRID[2], (box + half * [-1, 1]).tolist())[0]
    return np.asarray(gaussian_filter(counts, 1.6 * (40_000 / len(draws)) ** (1 / 4)))


def _picture(target: Target, seed: int) -> dict[str, Any]:
    draws = _true_draws(target, seed)
    if draws is None and target.dim > 2:
        return {}
    box = _box_of_mass(target) if draws is None else _widened(*np.quantile(draws, [_TAIL, 1 - _TAIL], axis=0))
    density = _marginal(draws, box) if draws is not None and target.dim > 2 else _density(target, box)
    density = (density / density.max()).round(4)
    if not np.isfinite(density).all():
        return {}
    return {"box": box.tolist(), "density": density.tolist(), "smoothed": target.dim > 2}


def target_plot_data(target: Target, seed: int) -> dict[str, Any]:
    """The `names` of the shown coordinates and, where they are known, the `modes`' weights and the `density`.

    That is relative to its peak, on a grid whose corners are `box`. Above two dimensions it is the marginal,
    `smoothed` from exact or reference draws.
    """
    target_plot: dict[str, Any] = {"names": [f"x{k + 1}" for k in _shown(target)]}
    with suppress(Exception), np.errstate(all="ignore"):  # a fault in a user's target is its cells' to report
        if target.names:
            target_plot["names"] = [target.names[k] for k in _shown(target)]
        if (weights := target.truth.mode_weights) is not None:
            target_plot["modes"] = _pooled(weights, weights)
        target_plot |= _picture(target, seed)
    return target_plot
