"""Results averaged over repeats, and ranked at the end of the budget."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd

from samplerbench.claims.results import joined
from samplerbench.core.arrays import Indices
from samplerbench.core.metric import Metric
from samplerbench.core.registry import built_in
from samplerbench.core.specs import normal_name
from samplerbench.metrics.optimisation.optimality import Optimality
from samplerbench.reports.ranking import places
from samplerbench.studies.crossings.crossing import RAISED_FLOOR
from samplerbench.studies.study import BASELINE

CURVE = ["target", "metric", "algorithm"]
_STATUSES = ["ok", "skipped", "failed", "diverged"]  # the worst among its repeats is a method's status
_BUDGET_SLACK = 1.1  # a last step of variable cost may overshoot
_CLOCK_SLACK = 1.1  # no timing is trusted more closely than this factor
_MEANS = ["value", "low", "high", "floor", "evaluations", "seconds", "acceptance"]


def is_baseline(algorithm: str) -> bool:
    return normal_name(algorithm.partition(" [")[0]) == BASELINE


@cache
def judges_optimisers(metric: str) -> bool:
    """Whether this metric's floor is a tolerance for convergence, and no statement about exact draws."""
    kind = built_in(Metric).get(normal_name(metric.partition(":")[0]))
    return kind is not None and issubclass(kind, Optimality)


def severity(statuses: "pd.Series[str]") -> Indices:
    """Higher for a worse status."""
    return pd.Index(_STATUSES).get_indexer(pd.Index(statuses))


def _average(rows: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    rows = rows.assign(severity=severity(rows["status"])).reset_index(drop=True)
    groups = rows.groupby(by, sort=False)
    # The mean of the repeats' intervals is wide for their mean, but covers errors that they share.
    table = groups[_MEANS].mean(skipna=False)
    table["method"] = groups["method"].first()
    if (mixed := groups["method"].transform("nunique") > 1).any():
        table.update(rows[mixed].groupby(by, sort=False)[["method"]].agg(joined, "; "))
    table["lower_bound"], table["settings"] = groups["lower_bound"].any(), groups["settings"].first()
    worst = rows.loc[groups["severity"].idxmax()]
    table["status"], table["note"] = worst["status"].array, worst["note"].array
    table["repeats"] = groups.size()
    table["soonest"] = groups["seconds"].min() / _CLOCK_SLACK
    table["latest"] = groups["seconds"].max() * _CLOCK_SLACK
    value, low, high, floor = (table[column] for column in _MEANS[:4])
    table["at_floor"] = (table["status"] == "ok") & (value <= floor)
    # Above the floor, but with an interval that reaches zero, a score is neither.
    table["off"] = (table["status"] == "ok") & value.notna() & ~table["at_floor"] & ~(low <= 0)
    # The ends by which scores are compared. Where there is no interval, the floor stands for the noise.
    # An interval without an upper end is mirrored. No error is below zero, whatever its estimate.
    least = low.fillna(value.where(value == np.inf, value - floor.abs()))
    most = high.where(np.isfinite(high), (2 * value - least).mask(value == np.inf, np.inf))
    table["least"], table["most"] = least, most.mask((most < 0) & floor.notna(), 0.0)
    return table.reset_index()


def curves(results: pd.DataFrame, also_by: Sequence[str] = ()) -> pd.DataFrame:
    """The mean over repeats at each checkpoint. `outcome` is the status in which the whole curve ends."""
    key = [*CURVE, *also_by]
    table = _average(results, [*key, "checkpoint"])
    table["curve"] = table.groupby(key, sort=False).ngroup()
    table = table.sort_values(["curve", "checkpoint"], ignore_index=True)
    # An external sampler runs afresh for each budget. A shorter run that took longer was disturbed.
    times = ["seconds", "soonest", "latest"]
    table[times] = table[times].iloc[::-1].groupby(table["curve"]).cummin()
    ends = _ends(results, key)[[*key, "status"]].rename(columns={"status": "outcome"})
    return table.merge(ends, on=key, how="left")


def _ends(results: pd.DataFrame, key: list[str]) -> pd.DataFrame:
    return _average(results.groupby([*CURVE, "repeat"], sort=False).tail(1), key)


def _never_again(events: "pd.Series[bool]", curve: "pd.Series[int]") -> "pd.Series[bool]":
    """Whether a checkpoint lies after the last of these events on its curve."""
    return ~events.iloc[::-1].groupby(curve.iloc[::-1]).cummax().iloc[::-1]


def _cost_to_floor(rows: pd.DataFrame) -> "pd.Series[float]":
    """The evaluations at the first checkpoint at the floor after which no interval lies wholly above it."""
    left = ~rows["at_floor"] & ~(rows["low"] <= rows["floor"])
    # While uneven weights leave few effective draws, the floor is so high that being under it says little.
    usual = rows["floor"] <= RAISED_FLOOR * rows.groupby("curve")["floor"].transform("min")
    cost = rows["evaluations"].where(rows["at_floor"] & usual & _never_again(left, rows["curve"]))
    return cost.groupby([rows[column] for column in CURVE]).min().rename("evaluations_to_floor")


def leaderboard(results: pd.DataFrame, averaged: pd.DataFrame | None = None) -> pd.DataFrame:
    """A row for each target, metric and algorithm at the end of the budget. `averaged` is their `curves`.

    A method's place by all metrics lies between `rank` and `worst_rank`; `metric_rank` is its best place in
    the row's metric alone. One that diverged in any repeat ranks last. The baseline has no rank, nor has one
    that was skipped or failed. `evaluations_to_floor` is the cost of the floor of every metric that has one.
    """
    table = _ends(results, CURVE).drop(columns=["soonest", "latest"])
    contenders = table[~table["algorithm"].map(is_baseline).astype(bool)]
    table = table.join(places(contenders, ["target"]))
    table["metric_rank"] = places(contenders, ["target", "metric"])["rank"]
    table = table.join(_cost_to_floor(curves(results) if averaged is None else averaged), on=CURVE)
    counted = table["evaluations"] > 0  # another library may use its own gradient
    has_floor = table["floor"].notna().groupby([table["target"], table["metric"]]).transform("any")
    cost = table["evaluations_to_floor"].where(table["at_floor"] & counted).fillna(np.inf).where(has_floor)
    dearest = cost.groupby([table["target"], table["algorithm"]]).transform("max")
    table["evaluations_to_floor"] = dearest.where(dearest < np.inf)
    budget = results.groupby("target")["checkpoint"].max().reindex(table["target"]).to_numpy()
    over = table["evaluations"] > _BUDGET_SLACK * budget
    table["off_budget"] = (table["status"] == "ok") & (over | ~counted)
    return table


def problems(results: pd.DataFrame) -> pd.DataFrame:
    """What diverged, was skipped or failed: once for each algorithm, target and status, with the metrics
    that it concerns if others were scored."""
    key = ["algorithm", "target", "metric"]
    rows = results[results["status"] != "ok"].drop_duplicates([*key, "status"])
    asked = results.drop_duplicates(key).groupby(key[:2]).size().to_dict()
    found: dict[tuple[str, str, str], dict[str, str]] = {}
    for status, algorithm, target, metric, note in rows[["status", *key, "note"]].to_numpy():
        found.setdefault((status, algorithm, target), {})[metric] = note
    lines = [
        (*pair, "all" if len(notes) == asked[pair[1:]] else ", ".join(notes), joined(notes.values(), "; "))
        for pair, notes in sorted(found.items(), key=lambda item: -_STATUSES.index(item[0][0]))
    ]
    return pd.DataFrame(lines, columns=["status", "algorithm", "target", "metrics", "cause"])
