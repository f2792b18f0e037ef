"""The measured points of a verdict, against what was claimed. Build and save these inside `house_style`."""

import math
from itertools import cycle

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from samplerbench.claims.results import Finding, Series, describe

_CLAIMED = "#333333"


def _draw_slopes(axes: Axes, finding: Finding, series: Series, colour: str) -> None:
    seen = [point for point in series.points if 0 < point.value < math.inf]
    x, y, error = np.array([(point.x, point.value, point.error) for point in seen]).T
    used = np.array([not point.left_out for point in seen])
    label = ": ".join(
        filter(None, (describe(series.held), f"slope {series.measured:.3g}" * math.isfinite(series.measured)))
    )
    axes.plot(x[used], y[used], "o", color=colour, markersize=3.5, label=label or "measured")
    axes.plot(x[~used], y[~used], "x", color=colour, markersize=4)
    if (noisy := used & (error > 0.02 * y)).any():
        axes.vlines(
            x[noisy], np.maximum(y - 2 * error, y / 4)[noisy], (y + 2 * error)[noisy], colour, linewidth=0.8
        )
    if not (fitted := np.array([point.fitted for point in seen])).any():
        return
    abscissa = x if finding.form == "exponential" else np.log(x)
    offsets, height = abscissa[used] - abscissa[fitted].mean(), np.log(y[fitted]).mean()
    axes.plot(x[used], np.exp(height + series.measured * offsets), color=colour, linewidth=1)
    if math.isfinite(finding.claimed):
        # A claimed line that leaves the points far behind must not squash them.
        line = np.exp(np.clip(height + finding.claimed * offsets, -700, 700))
        axes.plot(x[used], line, "--", color=_CLAIMED, linewidth=0.8, scaley=False)


def _draw_bound(axes: Axes, series: Series, colour: str) -> None:
    seen = [(point.x, point.value, point.claimed) for point in series.points if point.fitted and point.x > 0]
    if seen:
        x, y, bound = np.array(seen).T
        # Far past its limit a chain's curve is level, and only lengthens the axis.
        shown = slice(None, None if len(x) < 5 else len(x) - int((y[-4:] == y[-1]).sum()) + 1)
        axes.plot(x[shown], y[shown], color=colour, linewidth=1.2, label=describe(series.held) or "measured")
        axes.plot(x[shown], np.where(bound > 0, bound, np.nan)[shown], "--", color=colour, linewidth=0.9)


def finding_figure(finding: Finding) -> Figure | None:
    """None where nothing was measured, or only single numbers."""
    is_bound = bool(finding.curves)
    sweeps = [] if finding.form == "value" else finding.series
    drawn = [
        series for series in finding.curves or sweeps if any(0 < p.value < math.inf for p in series.points)
    ]
    if not drawn:
        return None
    figure = Figure(figsize=(4.2, 3.4))
    axes = figure.add_axes((0.22, 0.14, 0.75, 0.77))
    is_linear = finding.form == "exponential" or finding.x_label == "time"
    axes.set(
        xscale="linear" if is_linear else "log", yscale="log", xlabel=finding.x_label, ylabel=finding.y_label
    )
    for series, colour in zip(drawn, cycle(sns.color_palette("colorblind").as_hex())):
        if is_bound:
            _draw_bound(axes, series, colour)
        else:
            _draw_slopes(axes, finding, series, colour)
    if not is_bound:
        values = [point.value for series in drawn for point in series.points if 0 < point.value < math.inf]
        axes.set_ylim(
            min(values) / 2, max(values) * 2 * (max(values) / min(values)) ** 0.3
        )  # room for the legend
    if math.isfinite(finding.claimed):
        label = "bound" if is_bound else f"claimed slope {finding.claimed:.3g}"
        axes.plot([], [], "--", color=_CLAIMED, linewidth=0.8, label=label)
    for axis in (axes.yaxis,) if is_linear else (axes.xaxis, axes.yaxis):
        low, high = axis.get_view_interval()
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 30 * low else (1,), numticks=7))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_locator(NullLocator())
    axes.set_title(
        f"{finding.target}, {finding.variable}: {finding.verdict}"[-60:], loc="left", fontsize="medium"
    )
    axes.legend(fontsize="x-small", frameon=False, loc="best")
    return figure
