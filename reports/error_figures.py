"""Error against cost."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from samplerbench.core.arrays import Array, Mask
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

CostUnit = Literal["evaluations", "seconds"]

_DEPTH_BELOW_FLOOR = 5  # the axis ends this factor below the floor
_DEPTH_BELOW_ACCURACY = 1e3  # or at most this far below the accuracy, since an exact law may fall to rounding


class Curve(NamedTuple):
    cost: Array
    value: Array
    low: Array
    high: Array
    floor: float = 0.0  # which the methods share; 0 if there is none
    floor_name: str = ""
    own_floor: Array | None = None  # where uneven weights raise it
    other_estimator: Mask | None = None  # than at the last point
    bound: bool = False
    diverged: bool = False


def _limits(curves: Mapping[str, Curve], accuracy: float) -> tuple[float, float, float]:
    """The bottom of the axis, the floor and the top."""
    values = np.concatenate([curve.value for curve in curves.values()])
    floor = max(curve.floor for curve in curves.values())
    least = min(values[values > 0], default=1.0) / 2
    bottom = floor / _DEPTH_BELOW_FLOOR or max(least, accuracy / _DEPTH_BELOW_ACCURACY)
    # A chain on its way to blowing up must not flatten the others.
    sound = max((curve.value.max() for curve in curves.values() if not curve.diverged), default=values.max())
    return bottom, floor, 2 * max(sound, 5 * bottom)


def _draw(axes: Axes, curves: Mapping[str, Curve], accuracy: float, styles: Styles) -> None:
    """The methods of `styles` in colour, and the rest in grey behind them. An `accuracy` of 0 is none."""
    bottom, floor, top = _limits(curves, accuracy)
    costs = np.concatenate([curve.cost for curve in curves.values()])
    left, right = costs.min() / 1.3, costs.max() * 1.3
    axes.set(xlim=(left, right), ylim=(bottom, top))
    if floor:
        axes.add_artist(Rectangle((left, bottom), right - left, floor - bottom, color=PALE, lw=0, zorder=0))
        label = next(iter(curves.values())).floor_name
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
        if not style.is_baseline:
            bands.append(np.column_stack([np.r_[x, x[::-1]], np.r_[low, high[::-1]]]))
            colours.append(style.colour)
        if curve.own_floor is not None:
            axes.add_artist(Line2D(x, curve.own_floor, lw=0.7, ls="--", color=style.colour))
        if (changed := curve.other_estimator) is not None and changed.any():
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
    if accuracy:
        axes.add_artist(Line2D([left, right], [accuracy] * 2, color=MUTED, lw=0.7, ls="-.", zorder=1.6))
    log_ticks(axes.xaxis)
    log_ticks(axes.yaxis)


def error_figure(
    by_metric: Mapping[str, Mapping[str, Curve]],
    cost: CostUnit,
    accuracies: Mapping[str, float],
    styles: Styles,
) -> ReportFigure:
    """A panel for each metric, and a row of them for each group of methods."""
    figure, rows = panel_rows(styles, len(by_metric))
    for group, panels in rows:
        for axes, (metric, curves) in zip(panels, by_metric.items(), strict=True):
            _draw(axes, curves, accuracies.get(metric, 0.0), {name: styles[name] for name in group})
            title = short(metric, 24)
            if any(curve.bound for curve in curves.values()):
                title += " (lower bound)"
            label_axes(axes, title, "evaluations for a chain" if cost == "evaluations" else cost)
    return figure


def bias_figure(
    by_metric: Mapping[str, Mapping[str, Curve]], accuracies: Mapping[str, float], styles: Styles
) -> ReportFigure:
    """For the close points of a long chain's curves, of which few get a marker."""
    figure = error_figure(by_metric, "evaluations", accuracies, styles)
    for axes in figure.axes:
        for line in axes.lines:
            line.set_markevery(0.2)
    return figure
