"""Where the chains ended: their draws over the true density, and their shares of the modes."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from samplerbench.core.arrays import Array
from samplerbench.reports.style import INK, MUTED, PALE, ReportFigure, Style, Styles, label_axes, short

PlotData = Mapping[str, Any]

_MASSES = (0.99, 0.9, 0.5)  # that the shaded regions hold
_SHADES = ("#eceef0", "#d9dde1", "#bcc3ca")
_MOST_COLUMNS, _WIDTH, _LEFT, _GAP = 5, 7.05, 0.55, 0.08


def _box(target_plot: PlotData, draws_plots: Mapping[str, PlotData]) -> Array:
    if "box" in target_plot:
        return np.array(target_plot["box"])
    ends = [
        np.quantile(draws.get("points") or [draws["edges"]], [0, 1], axis=1) for draws in draws_plots.values()
    ]
    low, high = np.median(ends, axis=0)
    margin = np.maximum(0.2 * (high - low), 1e-6 * np.maximum(np.abs(low), 1))
    return np.column_stack([low - margin, high + margin])


def _levels(density: Array) -> list[float]:
    """The heights above which each of the masses lies."""
    heights = np.sort(density, axis=None)[::-1]
    found = heights[np.searchsorted(heights.cumsum(), np.array(_MASSES) * heights.sum())]
    return [*(found * (1 - 1e-9 * np.arange(len(found), 0, -1))), 2.0]  # strictly rising, even if it is flat


def _scatter(axes: Axes, truth: Array | None, draws: PlotData, box: Array, style: Style) -> float:
    """Returns the share of the draws that lies outside the box."""
    if truth is not None:
        axes.contourf(truth.T, _levels(truth), colors=_SHADES, extent=tuple(box.ravel()), zorder=0)
    x, y = points = np.array(draws["points"])
    axes.add_artist(
        Line2D(x, y, lw=0, color=style.colour, marker=style.marker or ".", markersize=1.9, markeredgewidth=0)
    )
    axes.set_ylim(*box[1])
    return float(((points < box[:, :1]) | (points > box[:, 1:])).any(axis=0).mean())


def _histogram(axes: Axes, truth: Array | None, draws: PlotData, box: Array, style: Style) -> float:
    """Returns the share of the draws that lies outside the box, to within a bin."""
    heights = np.array(draws["density"])
    edges, top = np.linspace(draws["edges"][0], draws["edges"][1], len(heights) + 1), heights.max()
    if truth is not None:
        x = np.linspace(box[0, 0], box[0, 1], len(truth))
        truth = truth / np.trapezoid(truth, x)
        axes.fill_between(x, truth, color=PALE, linewidth=0)
        top = 1.4 * truth.max()
    axes.add_artist(
        Line2D(edges.repeat(2), np.r_[0, heights.repeat(2), 0].clip(max=2 * top), lw=0.9, color=style.colour)
    )
    axes.set_ylim(0, top)
    return float((heights * np.diff(edges))[(edges[1:] < box[0, 0]) | (edges[:-1] > box[0, 1])].sum())


def draws_figure(target_plot: PlotData, draws_plots: Mapping[str, PlotData], styles: Styles) -> ReportFigure:
    """A panel for each method, all on the same axes."""
    rows = math.ceil(len(draws_plots) / _MOST_COLUMNS)
    columns = math.ceil(len(draws_plots) / rows)
    side = min((_WIDTH - _LEFT) / columns, 1.7) - _GAP
    box, truth = (
        _box(target_plot, draws_plots),
        np.array(target_plot["density"]) if "density" in target_plot else None,
    )
    draw, height = (_histogram, 0.7 * side) if len(box) == 1 else (_scatter, side)
    names = [short(name, 20) for name in target_plot.get("names", ["", ""])]
    figure = ReportFigure(figsize=(_LEFT + columns * (side + _GAP), rows * (height + 0.22) + 0.42))
    for k, (name, draws) in enumerate(draws_plots.items()):
        row, column = divmod(k, columns)
        axes = figure.panel(_LEFT + column * (side + _GAP), 0.22 + row * (height + 0.22), side, height)
        outside = draw(axes, truth, draws, box, styles[name])
        axes.set_xlim(*box[0])
        axes.grid(visible=False)
        if outside >= 0.04:
            axes.text(
                0.97,
                0.03,
                f"{outside:.0%} outside",
                transform=axes.transAxes,
                ha="right",
                color=MUTED,
                fontsize=8,
                bbox={"color": "white", "alpha": 0.85, "pad": 0.5},
            )
        label_axes(axes, x=names[0], y=names[-1] if len(box) == 2 else "density")
        axes.set_title(short(name, int(side / 0.052)), loc="left", fontsize=8.5)
        # Without a true density, each histogram has a scale of its own.
        has_scale = column == 0 and (truth is not None or len(box) == 2)
        for axis, is_outer in (
            (axes.xaxis, k + columns >= len(draws_plots) and row == rows - 1),
            (axes.yaxis, has_scale),
        ):
            axis.set_major_locator(MaxNLocator(4, prune="upper"))
            axis.set_visible(is_outer)
    return figure


def modes_figure(
    truth: Sequence[float], shares: Mapping[str, Sequence[float]], styles: Styles
) -> ReportFigure:
    """A bar for each method, cut into its shares, under one of the true weights."""
    labels = ["true weights", *(short(name, 40) for name in shares)]
    bars = [(INK, truth), *((styles[name].colour, own) for name, own in shares.items())]
    left, height = 0.25 + 0.056 * max(map(len, labels)), 0.19 * len(bars)
    figure = ReportFigure(figsize=(_WIDTH, height + 0.5))
    axes = figure.panel(left, 0.08, _WIDTH - left - 0.2, height)
    corners, colours = [], []
    for row, (colour, own) in enumerate(bars):
        ends = np.r_[0, np.cumsum(own)]
        for k, share in enumerate(own):
            corners.append([(ends[k + i], row + j) for i, j in ((0, -0.4), (1, -0.4), (1, 0.4), (0, 0.4))])
            colours.append(to_rgba(colour, 0.2 if k % 2 else 0.5))
            if share > 0.07:
                axes.text(
                    ends[k] + share / 2, row, f"{share:.0%}", ha="center", va="center_baseline", fontsize=7.5
                )
    axes.add_collection(PolyCollection(corners, facecolors=colours, edgecolors="white", linewidths=0.5))
    axes.vlines(np.cumsum(truth)[:-1], -0.5, len(bars) - 0.5, INK, "dotted", linewidth=0.6)
    axes.set(xlim=(0, 1), ylim=(len(bars) - 0.5, -0.5))
    axes.set_yticks(range(len(bars)), labels)
    axes.grid(visible=False)
    label_axes(axes, x="share of the draws, mode after mode")
    return figure
