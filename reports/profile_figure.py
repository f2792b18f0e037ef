"""The performance profile (Dolan and Moré, 2002), which sums up the table of costs."""

from collections.abc import Mapping, Sequence

import numpy as np

from samplerbench.reports.style import ReportFigure, Styles, label_axes, log_ticks, panel_rows

_NUDGE = 0.035  # of one target, between curves that would otherwise hide each other


def profile_figure(ratios: Mapping[str, Sequence[float]], targets: int, styles: Styles) -> ReportFigure:
    """`ratios` are each method's sorted costs over the least, on the targets where it arrives."""
    figure, rows = panel_rows(styles, 1)
    right = 1.5 * max([2.0, *(ratio for own in ratios.values() for ratio in own)])
    for group, (axes,) in rows:
        axes.set(yscale="linear", xlim=(0.95, right), ylim=(-0.06 * targets, 1.06 * targets))
        for k, name in enumerate(group):
            x = np.array([1, *(ratio for ratio in ratios[name] if ratio > 1), right])
            count = np.searchsorted(ratios[name], x, side="right")
            line = styles[name].line_2d(x, count + _NUDGE * ((len(group) - 1) / 2 - k))
            line.set(drawstyle="steps-post", markevery=slice(0, -1), markersize=4.5)
            axes.add_artist(line)
        log_ticks(axes.xaxis)
        axes.set_yticks(range(0, targets + 1, -(-targets // 6)))
        label_axes(axes, "Performance profile", "cost ÷ the best method's cost", "targets reached")
    return figure
