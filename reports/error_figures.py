"""Error against cost. Build and save these inside `house_style`."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from samplerbench.reports.leaderboard import RAISED_FLOOR, judges_optimisers

Styles = Mapping[str, Mapping[str, Any]]

_FLOOR_COLOUR = "#d9dde1"
_DEPTH_BELOW_FLOOR = 5  # the axis ends this factor below the floor


def method_styles(algorithms: Sequence[str]) -> Styles:
    """A colour and a marker for each method, kept throughout a report."""
    palette = sns.color_palette("colorblind").as_hex()
    colours = cycle(palette[k] for k in (0, 1, 2, 3, 4, 9, 5))  # without its yellow, grey and second pink
    markers = cycle("osD^vPX<>")
    baseline = {"color": "#333333", "marker": "", "linestyle": ":"}
    return {
        name: baseline if name == "exact" else {"color": next(colours), "marker": next(markers)}
        for name in algorithms
    }


def _log_axes(axes: Axes) -> None:
    axes.set(xscale="log", yscale="log")
    for axis in (axes.xaxis, axes.yaxis):
        low, high = axis.get_view_interval()
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 30 * low else (1,), numticks=8))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_locator(NullLocator())


def error_figure(curves: pd.DataFrame, styles: Styles) -> Figure:
    """One metric on one target. `curves` has at least one row with a finite score."""
    figure = Figure(figsize=(4.2, 3.3))
    axes = figure.add_axes((0.14, 0.14, 0.83, 0.77))
    scored = curves[(curves["status"] == "ok") & np.isfinite(curves["value"])]
    floor = scored["floor"].median()
    positive = scored["value"][scored["value"] > 0]
    smallest = positive.min() if len(positive) else 1.0
    bottom = floor / _DEPTH_BELOW_FLOOR if floor > 0 else smallest / 2
    # A chain on its way to blowing up must not flatten the others.
    lost = curves["algorithm"][curves["status"] == "diverged"]
    sound = scored["value"][~scored["algorithm"].isin(lost)]
    top = 2 * np.nanmax([(sound if len(sound) else scored["value"]).max(), 5 * bottom])
    if floor > 0:
        axes.axhspan(bottom, floor, color=_FLOOR_COLOUR, linewidth=0, zorder=0)
        label = "converged" if judges_optimisers(str(curves["metric"].iloc[0])) else "floor"
        axes.text(0.02, 0.02, label, transform=axes.transAxes, color="#5a646e")

    for name, curve in scored.groupby("algorithm", sort=False):
        style, cost = styles[str(name)], curve["evaluations"].clip(lower=1)
        # A sound estimate near zero may be negative. It is drawn on the axis.
        value, low, high = (curve[column].clip(lower=bottom) for column in ("value", "low", "high"))
        axes.plot(cost, value, markersize=3.5, linewidth=1.2, **style)
        above = ~curve["at_floor"].to_numpy()
        axes.vlines(
            cost[above],
            low[above],
            high.where(np.isfinite(high), value)[above],
            style["color"],
            linewidth=0.8,
        )
        if 0 < floor < curve["floor"].max() / RAISED_FLOOR:
            axes.plot(cost, curve["floor"], color=style["color"], linestyle="--", linewidth=0.7)
        if curve["method"].nunique() > 1:
            changed = (curve["method"] != curve["method"].iloc[-1]).to_numpy()
            axes.plot(
                cost[changed], value[changed], "o", markersize=8, fillstyle="none", color=style["color"]
            )
        if name in lost.to_numpy():
            axes.plot(cost.iloc[-1], min(value.iloc[-1], top / 1.1), "x", markersize=9, color=style["color"])

    costs = scored["evaluations"].clip(lower=1)
    axes.set(
        xlim=(costs.min() / 1.3, costs.max() * 1.3), ylim=(bottom, top), xlabel="evaluations for a chain"
    )
    axes.set_title(str(curves["metric"].iloc[0]), loc="left", fontweight="bold")
    _log_axes(axes)
    return figure
