"""The measured points of a verdict, against what was claimed."""

import math
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from samplerbench.claims.results import Finding, Series, describe
from samplerbench.reports.style import COLOURS, INK, ReportFigure, label_axes, log_ticks, short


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
        axes.plot(x[used], line, "--", color=INK, linewidth=0.8, scaley=False)


def _draw_bound(axes: Axes, series: Series, colour: str) -> None:
    seen = [(point.x, point.value, point.claimed) for point in series.points if point.fitted and point.x > 0]
    if seen:
        x, y, bound = np.array(seen).T
        # Far past its limit a chain's curve is level, and only lengthens the axis.
        shown = slice(None, None if len(x) < 5 else len(x) - int((y[-4:] == y[-1]).sum()) + 1)
        axes.plot(x[shown], y[shown], color=colour, linewidth=1.2, label=describe(series.held) or "measured")
        axes.plot(x[shown], np.where(bound > 0, bound, np.nan)[shown], "--", color=colour, linewidth=0.9)


def drawn_series(finding: Finding) -> list[Series]:
    """Empty where nothing was measured, or only single numbers."""
    sweeps = [] if finding.form == "value" else finding.series
    return [
        series for series in finding.curves or sweeps if any(0 < p.value < math.inf for p in series.points)
    ]


def finding_figure(finding: Finding) -> ReportFigure:
    """Of a finding that has `drawn_series`."""
    is_bound, drawn = bool(finding.curves), drawn_series(finding)
    figure = ReportFigure(figsize=(3.1, 2.6))
    axes = figure.panel(0.57, 0.24, 2.43, 1.93)
    is_linear = finding.form == "exponential" or finding.x_label == "time"
    axes.set(xscale="linear" if is_linear else "log", yscale="log")
    # What all series share would only lengthen the legend.
    shared = set.intersection(*(set(series.held.items()) for series in drawn)) if drawn[1:] else set()
    for whole, colour in zip(drawn, cycle(COLOURS)):
        series = whole.model_copy(
            update={"held": dict(item for item in whole.held.items() if item not in shared)}
        )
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
        axes.plot([], [], "--", color=INK, linewidth=0.8, label=label)
    for axis in (axes.yaxis,) if is_linear else (axes.xaxis, axes.yaxis):
        log_ticks(axis)
    title = f"{short(f'{finding.target}, {finding.variable}', 34)}: {finding.verdict}"
    label_axes(axes, title, short(finding.x_label, 44), short(finding.y_label, 38))
    axes.legend(fontsize=7, frameon=False, loc="best")
    return figure
