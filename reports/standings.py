"""One target's leaderboard as text, for the terminal and the page."""

import re

import numpy as np
import pandas as pd

from samplerbench.reports.leaderboard import judges_optimisers
from samplerbench.reports.page import number


def _score(row: "pd.Series") -> str:
    if row["status"] != "ok":
        return str(row["status"])
    if row["at_floor"]:
        reached = "converged" if judges_optimisers(row["metric"]) else "at floor"
        return f"{reached} ({number(row['floor'], 2)})"
    if np.isnan(row["low"]) or np.isinf(row["value"]):
        return number(row["value"])
    upper = f"{number(row['high'])}]" if np.isfinite(row["high"]) else "∞)"
    sign = "≥" if row["bound"] else ""
    return f"{sign}{number(row['value'])} [{number(row['low'])}, {upper}"


def _place(row: "pd.Series") -> str:
    return "–".join(dict.fromkeys(number(row[end]) for end in ("rank", "worst_rank")))


def _settings(spec: str) -> str:
    pairs = spec.partition(":")[2].replace(",", ", ")
    return re.sub(r"(?<==)\d+\.\d{9,}", lambda match: f"{float(match[0]):.4g}", pairs)


def _formatted(values: "pd.Series[float]", form: str) -> "pd.Series[str]":
    return values.map(lambda value: "–" if np.isnan(value) else format(value, form))


def standings(board: pd.DataFrame, target: str) -> pd.DataFrame:
    """Indexed by algorithm, in the order of the first metric that could judge this target."""
    rows = board[board["target"] == target]
    judged = rows[rows["status"] == "ok"]
    lead = (rows if judged.empty else judged)["metric"].iloc[0]
    order = rows[rows["metric"] == lead].set_index("algorithm")
    # Samplers at their floor keep the study's order, which says nothing about merit. Optimisers go by cost.
    by_cost = judges_optimisers(lead)
    keys = {
        "diverged": order["status"] == "diverged",
        "error": order["value"].mask(order["at_floor"], -np.inf),
        "cost": order["evaluations_to_floor"] if by_cost else 0.0,
    }
    order = order.assign(**keys).sort_values(["diverged", "rank", "error", "cost"], kind="stable")
    columns = {
        f"rank in {lead}": order.apply(_place, axis=1),
        "algorithm": order.index.to_series(),
        **{
            str(metric): scores.set_index("algorithm").apply(_score, axis=1)
            for metric, scores in rows.groupby("metric", sort=False)
        },
        f"evaluations to {'converge' if by_cost else 'floor'}": _formatted(
            order["evaluations_to_floor"], ",.0f"
        ),
        "accepted": _formatted(order["acceptance"], ".0%"),
        "seconds": _formatted(order["seconds"], ".3f"),
        "settings": order["settings"].map(_settings),
    }
    if order["off_budget"].any():
        spent = _formatted(order["evaluations"], ",.0f")
        spent = spent.mask(order["off_budget"], spent + " (over budget)")
        columns["spent"] = spent.mask(order["evaluations"] == 0, "not counted")
    return pd.DataFrame(columns).reindex(order.index)
