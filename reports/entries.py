"""One score, cost or place as an entry of a table."""

import math
import re

from samplerbench.reports.leaderboard import judges_optimisers
from samplerbench.reports.standings import Row
from samplerbench.reports.table import Entry
from samplerbench.reports.words import number

NOTHING = Entry("–", tone="muted")


def _trouble(status: str) -> Entry:
    key = math.inf if status == "diverged" else None
    return Entry(status, key, "bad" if status in ("diverged", "failed") else "muted")


def _interval(row: Row, digits: int = 3) -> str:
    upper = f"{number(row['high'], digits)}]" if math.isfinite(row["high"]) else "∞)"
    return f"[{number(row['low'], digits)}, {upper}"


def score(row: Row | None) -> Entry:
    if row is None:
        return NOTHING
    if row["status"] != "ok":
        return _trouble(row["status"])
    if row["at_floor"]:
        reached = "converged" if judges_optimisers(row["metric"]) else "at floor"
        return Entry(f"{reached} ({number(row['floor'], 2)})", -math.inf, "good")
    text = "≥" * row["bound"] + number(row["value"])
    has_interval = not math.isnan(row["low"]) and math.isfinite(row["value"])
    return Entry(f"{text} {_interval(row)}" if has_interval else text, row["value"])


def cost(row: Row | None) -> Entry:
    """Of reaching an accuracy."""
    if row is None:
        return NOTHING
    digits = 2 if "clock" in row else 3
    if row["status"] != "ok":
        return _trouble(row["status"])
    if not math.isnan(row["value"]):
        doubt = "perhaps " * (row["reached"] != "yes")
        return Entry(
            f"{doubt}{number(row['value'], 2 if row['value'] < 100 else digits)} {_interval(row, digits)}",
            row["value"],
        )
    return (
        Entry("not reached", math.inf, "muted")
        if row["reached"] == "no"
        else Entry("cannot tell", tone="muted")
    )


def place(row: Row | None) -> Entry:
    if row is None or math.isnan(row["rank"]):
        return NOTHING
    ends = (row["rank"], row["worst_rank"])
    return Entry("–".join(dict.fromkeys(f"{end:.0f}" for end in ends)), ends[0] + 1 - 1 / ends[1])


def quantity(value: float, form: str = "") -> Entry:
    if math.isnan(value):
        return NOTHING
    return Entry(format(value, form) if form else number(value), value)


def method(name: str) -> Entry:
    return Entry(name, method=True)


def settings(spec: str) -> Entry:
    pairs = spec.partition(":")[2].replace(",", ", ")
    return Entry(re.sub(r"(?<==)\d+\.\d{9,}", lambda match: f"{float(match[0]):.4g}", pairs) or "–")
