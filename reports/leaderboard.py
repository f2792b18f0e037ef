"""Results averaged over repeats, and ranked without claiming more than they show."""

import numpy as np
import pandas as pd

from samplerbench.core.metric import Metric
from samplerbench.core.registry import built_in
from samplerbench.core.specs import normal_name
from samplerbench.metrics.optimisation.optimality import Optimality

RAISED_FLOOR = 1.5  # a floor this many times another comes from fewer effective draws
_STATUSES = ["ok", "skipped", "failed", "diverged"]  # the worst among its repeats is a method's status
_BUDGET_SLACK = 1.1  # a last step of variable cost may overshoot
_CURVE = ["target", "metric", "algorithm"]


def judges_optimisers(metric: str) -> bool:
    """Whether this metric's floor is a tolerance for convergence, and no statement about exact draws."""
    kind = built_in(Metric).get(normal_name(metric.partition(":")[0]))
    return kind is not None and issubclass(kind, Optimality)


def _join(texts: "pd.Series[str]") -> str:
    return "; ".join(dict.fromkeys(filter(None, texts)))


def _average(rows: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    rows = rows.assign(
        severity=rows["status"].map(_STATUSES.index), bound=rows["note"].str.contains("lower bound")
    )
    groups = rows.groupby(by, sort=False)
    # The mean of the repeats' intervals is wide for their mean, but covers errors that they share.
    table = groups[["value", "low", "high", "floor", "evaluations", "seconds", "acceptance"]].mean(
        skipna=False
    )
    table["method"] = groups["method"].agg(_join)
    table["bound"] = groups["bound"].any()
    table["settings"] = groups["settings"].first()
    worst = rows.loc[groups["severity"].idxmax()]
    table["status"], table["note"] = worst["status"].to_numpy(), worst["note"].to_numpy()
    table["at_floor"] = (table["status"] == "ok") & (table["value"] <= table["floor"])
    # Above the floor, but with an interval that reaches zero, a score is neither.
    scored = (table["status"] == "ok") & table["value"].notna()
    table["off"] = scored & ~table["at_floor"] & ~(table["low"] <= 0)
    return table.reset_index()


def curves(results: pd.DataFrame) -> pd.DataFrame:
    """The mean over repeats at each checkpoint."""
    return _average(results, [*_CURVE, "checkpoint"]).sort_values("checkpoint", kind="stable")


def _ranks(rows: pd.DataFrame) -> pd.DataFrame:
    """The best and the worst place that each method may hold, given who beats whom beyond noise."""
    value, floor = rows["value"].to_numpy(), rows["floor"].to_numpy()
    ok, at_floor = (rows["status"] == "ok").to_numpy(), rows["at_floor"].to_numpy()
    diverged = (rows["status"] == "diverged").to_numpy()
    with np.errstate(invalid="ignore"):
        # Where there is no interval, the floor stands for the size of the noise.
        low = np.where(rows["low"].notna(), rows["low"], np.where(value == np.inf, value, value - floor))
        high = np.where(np.isfinite(rows["high"]), rows["high"], 2 * value - low)  # a bound has one end only
    beats = high[:, None] < low
    beats |= at_floor[:, None] & (floor[:, None] < value) & rows["off"].to_numpy()
    beats &= ~(at_floor[:, None] & at_floor)
    beats = ok[:, None] & (beats & ok | diverged)
    ranked = ok | diverged
    places = {"rank": 1 + beats.sum(axis=0), "worst_rank": ranked.sum() - beats.sum(axis=1)}
    return pd.DataFrame(places, index=rows.index, dtype=float)[ranked]


def _cost_to_floor(curve: pd.DataFrame) -> float:
    """The evaluations at the first checkpoint at the floor after which no interval lies wholly above it."""
    left = ~curve["at_floor"] & ~(curve["low"] <= curve["floor"])
    # While uneven weights leave few effective draws, the floor is so high that being under it says little.
    reached = curve["at_floor"] & (curve["floor"] <= RAISED_FLOOR * curve["floor"].min())
    return float(curve["evaluations"][reached & ~left[::-1].cummax()[::-1]].min())


def leaderboard(results: pd.DataFrame) -> pd.DataFrame:
    """A row for each target, metric and algorithm at the end of the budget.

    A method's place lies between `rank` and `worst_rank`: scores at their floor tie, and so do scores whose
    intervals overlap. One that diverged in any repeat ranks last. One that was skipped or failed has no rank.
    """
    last = results.groupby([*_CURVE, "repeat"], sort=False).tail(1)
    table = _average(last, _CURVE)
    ranks = [_ranks(rows) for _, rows in table.groupby(["target", "metric"], sort=False)]
    table = table.join(pd.concat(ranks) if ranks else pd.DataFrame(columns=["rank", "worst_rank"]))
    costs = {key: _cost_to_floor(curve) for key, curve in curves(results).groupby(_CURVE)}
    table["evaluations_to_floor"] = [costs[key] for key in table[_CURVE].itertuples(index=False, name=None)]
    counted = table["evaluations"] > 0  # another library may use its own gradient
    table["evaluations_to_floor"] = table["evaluations_to_floor"].where(table["at_floor"] & counted)
    over = table["evaluations"] > _BUDGET_SLACK * results["checkpoint"].max()
    table["off_budget"] = (table["status"] == "ok") & (over | ~counted)
    return table


def problems(results: pd.DataFrame) -> pd.DataFrame:
    """What diverged, was skipped or failed, once for each algorithm, target and status."""
    rows = results[results["status"] != "ok"].drop_duplicates(["algorithm", "target", "status", "metric"])
    groups = rows.groupby(["status", "algorithm", "target"], sort=False)
    return groups["note"].agg(_join).reset_index()
