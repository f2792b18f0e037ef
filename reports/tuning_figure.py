"""How the error depends on each tuned parameter."""

import math
from collections import Counter
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from samplerbench.reports.style import (
    COLOURS,
    PALE,
    ReportFigure,
    Styles,
    label_axes,
    log_ticks,
    panel_rows,
    short,
)
from samplerbench.studies.tuning.record import NEARLY_AS_GOOD, Tuning

_TOP = 20.0
_MOST_PARAMETERS = 3


def _profile(tuning: Tuning, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Each value that was tried, with its least loss on the first seed. Both are relative to the choice."""
    first: dict[tuple[float, ...], float] = {}
    for trial in (each for each in tuning.trials if not each.stopped):
        key = (trial.values[name], *(trial.values[other] for other in tuning.chosen))
        first.setdefault(key, math.inf if trial.loss is None else trial.loss)
    least: dict[float, float] = {}
    for (value, *_), loss in sorted(first.items(), reverse=True):
        least[value] = min(loss, least.get(value, math.inf))
    values, losses = np.array(list(least.items())).T
    chosen = first.get((tuning.chosen[name], *tuning.chosen.values()), losses.min())
    return values / tuning.chosen[name], np.exp(np.minimum(losses - chosen, math.log(_TOP)))


def _draw(axes: Axes, name: str, tunings: Mapping[str, Tuning], styles: Styles) -> None:
    profiles = {method: _profile(tuning, name) for method, tuning in tunings.items()}
    for method, profile in profiles.items():
        axes.add_artist(line := styles[method].line_2d(*profile))
        if len(tunings[method].parameters) > 1:  # the others vary too, so a line would zigzag
            line.set_linestyle("")
    x, y = np.concatenate(list(profiles.values()), axis=1)
    left, right = x[x > 0].min(initial=0.5) / 1.3, x.max(initial=2) * 1.3
    bottom = y[y > 0].min(initial=1) / 1.25  # a value may win on the first seed, and lose on the others
    axes.set(xlim=(left, right), ylim=(bottom, 1.15 * y.max(initial=2)))
    axes.add_artist(Rectangle((left, bottom), right - left, NEARLY_AS_GOOD - bottom, color=PALE, zorder=0))
    log_ticks(axes.xaxis)
    log_ticks(axes.yaxis)
    label_axes(axes, "loss ÷ loss at the chosen value", f"{short(name, 20)} ÷ chosen value")


def tuning_figure(tunings: Mapping[str, Tuning], styles: Styles) -> ReportFigure:
    """A panel for each of the commonest parameters, or for one if the methods are many."""
    counts = Counter(name for tuning in tunings.values() for name in tuning.chosen)
    names = [
        name for name, _ in counts.most_common(_MOST_PARAMETERS if len(styles) <= 2 * len(COLOURS) else 1)
    ]
    figure, rows = panel_rows(styles, len(names))
    for group, panels in rows:
        for axes, name in zip(panels, names, strict=True):
            if own := {each: tunings[each] for each in group if tunings[each].chosen.get(name, 0) > 0}:
                _draw(axes, name, own, styles)
            else:
                axes.remove()
    return figure
