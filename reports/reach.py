"""The cost of reaching an accuracy in every metric, and of staying there."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import pandas as pd

from samplerbench.core.arrays import Array
from samplerbench.reports.leaderboard import CURVE, is_baseline, judges_optimisers, severity
from samplerbench.reports.merging import Contest
from samplerbench.reports.ranking import places
from samplerbench.studies.crossings.crossing import (
    Accuracy,
    CostToReach,
    Crossing,
    default_accuracy,
    luck_of,
    widening,
)
from samplerbench.studies.crossings.curve import COLUMNS, ErrorCurve, tables_of

_UNKNOWN = CostToReach(math.inf, 0.0, math.inf, 0.0, False)
_CLOCKS = {"value": "seconds", "low": "soonest", "least": "soonest", "high": "latest"}


def accuracies(board: pd.DataFrame, named: Mapping[tuple[str, str], float]) -> "pd.Series[float]":
    """By target and metric: the one that is named, or else twice the floor or an optimiser's tolerance."""
    floors = (
        board["floor"].where(board["status"] == "ok").groupby([board["target"], board["metric"]]).median()
    )
    chosen = [
        named.get((target, metric), default_accuracy(floor, judges_optimisers(metric)))
        for (target, metric), floor in zip(floors.index, floors, strict=True)
    ]
    return pd.Series(chosen, floors.index, dtype=float, name="accuracy").where(lambda value: value > 0)


def _all_scores(results: pd.DataFrame, contests: Sequence[Contest]) -> pd.DataFrame:
    """Those of the cells and of their refinements. Merged folders may hold one score twice."""
    rows = results.loc[results["status"] == "ok", [*CURVE, "seed", *COLUMNS]]
    further = [each.assign(target=contest.label) for contest in contests for each in contest.refinements]
    return pd.concat([rows, *further]).drop_duplicates([*CURVE, "seed", "checkpoint"]) if further else rows


def _luck_of_tunings(contests: Sequence[Contest]) -> dict[tuple[str, str], float]:
    """By target and method."""
    return {
        (contest.label, name): luck_of(tuning)
        for contest in contests
        for name, tuning in contest.tunings.items()
    }


def costs_of(
    results: pd.DataFrame, contests: Sequence[Contest], averaged: pd.DataFrame, accuracy: "pd.Series[float]"
) -> pd.DataFrame:
    """The cost of each curve that has an accuracy, in its own metric. `averaged` is `curves(results)`."""
    rows = averaged.join(accuracy, on=["target", "metric"])
    judges = (rows["status"] == "ok").groupby([rows["target"], rows["metric"]]).transform("any")
    rows = rows[judges & rows["accuracy"].notna() & ~rows["algorithm"].map(is_baseline).astype(bool)]
    ends = rows.groupby("curve").tail(1)
    is_sound = (ends["outcome"] == "ok").groupby([ends["target"], ends["algorithm"]]).all()
    methods, scores = is_sound.groupby("target").sum(), _all_scores(results, contests)
    tables, luck, costs = tables_of(scores, CURVE), _luck_of_tunings(contests), []
    for target, metric, name, level, outcome in ends[[*CURVE, "accuracy", "outcome"]].to_numpy():
        if outcome != "ok":
            costs.append(_UNKNOWN)
            continue
        curve, aim = ErrorCurve.of(tables[target, metric, name]), Accuracy(level, judges_optimisers(metric))
        costs.append(Crossing(curve, aim, widening(methods[target])).cost_with(luck.get((target, name), 0.0)))
    table = pd.DataFrame(costs, pd.MultiIndex.from_frame(ends[CURVE]), list(CostToReach._fields), dtype=float)
    repeats = scores.drop_duplicates(["target", "algorithm", "seed"]).groupby(["target", "algorithm"]).size()
    table["repeats"] = ends.join(repeats.rename("all"), on=["target", "algorithm"])["all"].to_numpy()
    return table.assign(accuracy=ends["accuracy"].to_numpy())


def _time_at(cost: float, costs: Array, seconds: Array) -> float:
    """Straight between the checkpoints of a timed curve, from the origin."""
    return cost if cost == math.inf else float(np.interp(cost, np.append(0, costs), np.append(0, seconds)))


def _in_seconds(table: pd.DataFrame, timed: pd.DataFrame) -> pd.DataFrame:
    """The same costs on each curve's clock. Only the cells' own checkpoints are timed."""
    rows = timed.groupby("curve").indices
    counted = timed["evaluations"].groupby(timed["curve"]).transform("max") > 0
    spent = timed["evaluations"].where(counted, timed["checkpoint"]).to_numpy(float)
    times = {}
    for column, clock in _CLOCKS.items():
        seconds = timed[clock].to_numpy(float)
        times[column] = np.array(
            [
                _time_at(cost, spent[rows[curve]], seconds[rows[curve]])
                for curve, cost in zip(table["curve"], table[column], strict=True)
            ]
        )
    return table.assign(**times)


def reach(
    averaged: pd.DataFrame, costs: pd.DataFrame, unit: Literal["evaluations", "seconds"]
) -> pd.DataFrame:
    """A row for each curve. `value` is the cost of all the accuracies, and `metric_value` of its own.

    The cost lies between `low` and `high`, by which the methods rank. `reached` is "yes", "no" or
    "cannot tell". `repeats` counts the further repeats of a close contest too.
    """
    race = ["target", *(["clock"] if unit == "seconds" else [])]
    ends = averaged.groupby("curve").tail(1)
    ends = ends[[*CURVE, *race[1:], "curve", "lower_bound"]].assign(
        status=ends["outcome"], counted=ends[unit] > 0
    )
    table = ends.join(costs, on=CURVE, how="inner").reset_index(drop=True)
    if unit == "seconds":
        table = _in_seconds(table, averaged)
    table["metric_value"] = table["value"].where((table["status"] == "ok") & (table["value"] < np.inf))
    table["severity"] = severity(table["status"])
    methods = table.groupby([*race, "algorithm"], sort=False)
    together = methods[[*CostToReach._fields, "lower_bound"]].transform("max")
    table["status"] = table["status"].to_numpy()[methods["severity"].transform("idxmax").to_numpy(int)]
    table[together.columns] = together
    table["value"] = table["value"].where(table["value"] < np.inf)
    table["reached"] = np.select(
        [np.isfinite(table["high"]), table["missed"].astype(bool)], ["yes", "no"], "cannot tell"
    )
    table.loc[(table["status"] == "ok") & ~table["counted"], "status"] = "not counted"
    table.loc[table["status"] != "ok", ["value", "low", "high", "least"]] = np.nan
    table.loc[table["status"] != "ok", "reached"] = ""
    table = table.assign(most=table["high"], at_floor=False)
    return table.join(places(table, race)).drop(columns=["curve", "missed", "counted", "severity"])
