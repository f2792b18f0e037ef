"""A target's scores as the curves that its figures draw."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from samplerbench.reports.error_figures import CostUnit, Curve
from samplerbench.reports.leaderboard import is_baseline, judges_optimisers
from samplerbench.studies.crossings.crossing import RAISED_FLOOR

Curves = dict[str, dict[str, Curve]]  # by metric and method


def error_curves(scores: pd.DataFrame, cost: CostUnit) -> Curves:
    """Of the finite scores."""
    x, value, low, high, floor, estimator = (
        scores[column].to_numpy() for column in (cost, "value", "low", "high", "floor", "method")
    )
    metric, name, status, outcome, bound = (
        scores[column].to_numpy() for column in ("metric", "algorithm", "status", "outcome", "lower_bound")
    )
    shown = (status == "ok") & np.isfinite(value) & (x > 0)
    found: Curves = {}
    for rows in np.split(np.arange(len(scores)), np.flatnonzero(np.diff(scores["curve"])) + 1):
        rows = rows[shown[rows]]
        if not len(rows) or (cost == "seconds" and is_baseline(name[rows[0]])):
            continue
        floors = floor[shown & (metric == metric[rows[0]]) & (floor > 0)]
        usual_floor = float(np.median(floors)) if len(floors) else 0.0
        found.setdefault(metric[rows[0]], {})[name[rows[0]]] = Curve(
            x[rows],
            value[rows],
            low[rows],
            high[rows],
            usual_floor,
            # The ligature in "floor" would embed the font a second time, which is a sixth of a figure's cost.
            "Converged" if judges_optimisers(metric[rows[0]]) else "Floor",
            own_floor=floor[rows] if 0 < RAISED_FLOOR * usual_floor < floor[rows].max() else None,
            other_estimator=estimator[rows] != estimator[rows[-1]],
            bound=bool(bound[rows].any()),
            diverged=outcome[rows[0]] == "diverged",
        )
    return found


def bias_curves(stored: Mapping[str, Mapping[int, Any]]) -> Curves:
    """Of the first repeat of long chains. `stored` is by method and seed."""
    found: Curves = {}
    for name, repeats in stored.items():
        for metric, columns in next(iter(repeats.values())).items():
            cost, value, low, high = np.array(columns)
            if cost[0] > 0:
                found.setdefault(metric, {})[name] = Curve(cost, value, low, high)
    return found
