"""Error against cost."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from samplerbench.core.arrays import Array, Mask
from samplerbench.reports.leaderboard import is_baseline, judges_optimisers
from samplerbench.reports.style import (
    MUTED,
    PALE,
    ReportFigure,
    Styles,
    label_axes,
    log_ticks,
    panel_rows,
    short,
)
from samplerbench.studies.crossings.crossing import RAISED_FLOOR

Cost = Literal["evaluations", "seconds"]

_DEPTH_BELOW_FLOOR = 5  # the axis ends this factor below the floor


class Curve(NamedTuple):
    cost: Array
    value: Array
    low: Array
    high: Array
    floor: Array
    other_estimator: Mask  # than at the last point
    bound: bool
    diverged: bool


def drawable(curves: pd.DataFrame, cost: Cost) -> dict[str, dict[str, Curve]]:
    """One target's finite scores, by metric and method."""
    columns: dict[str, Any] = {
        name: curves[name].to_numpy() for name in (cost, *Curve._fields[1:5], "method")
    }
    metric, name, status, outcome, bound = (
        curves[column].to_numpy() for column in ("metric", "algorithm", "status", "outcome", "lower_bound")
    )
    shown = (status == "ok") & np.isfinite(columns["value"]) & (columns[cost] > 0)
    found: dict[str, dict[str, Curve]] = {}
    for rows in np.split(np.arange(len(curves)), np.flatnonzero(np.diff(curves["curve"])) + 1):
        rows = rows[shown[rows]]
        if len(rows) and not (cost == "seconds" and is_baseline(name[rows[0]])):
            x, value, low, high, floor, estimator = (values[rows] for values in columns.values())
            facts = (estimator != estimator[-1], bool(bound[rows].any()), outcome[rows[0]] == "diverged")
            found.setdefault(metric[rows[0]], {})[name[rows[0]]] = Curve(x, value, low, high, floor, *facts)
    return found


def _limits(curves: Mapping[str, Curve]) -> tuple[float, float, float]:
    """The bottom of the axis, the floor and the top."""
    values = np.concatenate([curve.value for curve in curves.values()])
    floors = np.concatenate([curve.floor for curve in curves.values()])
    floor = float(np.median(floors[floors > 0])) if (floors > 0).any() else 0.0
    bottom = floor / _DEPTH_BELOW_FLOOR or min(values[values > 0], default=1.0) / 2
    # A chain on its way to blowing up must not flatten the others.
    sound = max((curve.value.max() for curve in curves.values() if not curve.diverged), default=values.max())
    return bottom, floor, 2 * max(sound, 5 * bottom)


def _draw(axes: Axes, metric: str, curves: Mapping[str, Curve], styles: Styles) -> None:
    """The methods of `styles` in colour, and the rest in grey behind them."""
    bottom, floor, top = _limits(curves)
    costs = np.concatenate([curve.cost for curve in curves.values()])
    left, right = costs.min() / 1.3, costs.max() * 1.3
    axes.set(xlim=(left, right), ylim=(bottom, top))
    if floor:
        axes.add_artist(Rectangle((left, bottom), right - left, floor - bottom, color=PALE, lw=0, zorder=0))
        # The ligature in "floor" would embed the font a second time, which is a sixth of a figure's cost.
        label = "Converged" if judges_optimisers(metric) else "Floor"
        axes.text(0.02, 0.02, label, transform=axes.transAxes, color=MUTED, fontsize=8)

    others, bands, colours = [], [], []
    for name, curve in curves.items():
        # A sound estimate near zero may be negative. It is drawn on the axis.
        x, value = curve.cost, curve.value.clip(bottom, 1e3 * top)
        if (style := styles.get(name)) is None:
            others.append(np.column_stack([x, value]))
            continue
        axes.add_artist(style.line_2d(x, value))
        low, high = (
            np.where(np.isfinite(end), end, value).clip(bottom, top) for end in (curve.low, curve.high)
        )
        if not is_baseline(name):
            bands.append(np.column_stack([np.r_[x, x[::-1]], np.r_[low, high[::-1]]]))
            colours.append(style.colour)
        if 0 < floor < curve.floor.max() / RAISED_FLOOR:
            axes.add_artist(Line2D(x, curve.floor, lw=0.7, ls="--", color=style.colour))
        if (changed := curve.other_estimator).any():
            axes.add_artist(
                Line2D(x[changed], value[changed], lw=0, color=style.colour, marker="o", fillstyle="none")
            )
        if curve.diverged:
            axes.add_artist(
                Line2D(x[-1:], [min(value[-1], top / 1.2)], color=style.colour, marker="x", markersize=8)
            )
    axes.add_collection(LineCollection(others, colors="#c9ced4", linewidths=0.5, zorder=1), autolim=False)
    axes.add_collection(
        PolyCollection(bands, color=colours, alpha=0.16, linewidths=0.5, zorder=1.5), autolim=False
    )
    log_ticks(axes.xaxis)
    log_ticks(axes.yaxis)


def error_figure(by_metric: Mapping[str, Mapping[str, Curve]], cost: Cost, styles: Styles) -> ReportFigure:
    """A panel for each metric, and a row of them for each group of methods."""
    figure, rows = panel_rows(styles, len(by_metric))
    for group, panels in rows:
        for axes, (metric, curves) in zip(panels, by_metric.items(), strict=True):
            _draw(axes, metric, curves, {name: styles[name] for name in group})
            title = short(metric, 24) + " (lower bound)" * any(curve.bound for curve in curves.values())
            label_axes(axes, title, "evaluations for a chain" if cost == "evaluations" else cost)
    return figure


def bias_figure(
    by_metric: Mapping[str, Mapping[str, Curve]], accuracies: Mapping[str, float], styles: Styles
) -> ReportFigure:
    """For the close points of a long chain's curves, of which few get a marker."""
    figure = error_figure(by_metric, "evaluations", styles)
    for axes, accuracy in zip(figure.axes, cycle(accuracies.values())):
        for line in axes.lines:
            line.set_markevery(0.2)
        axes.axhline(accuracy, color=MUTED, lw=0.8, ls=":")
    return figure
