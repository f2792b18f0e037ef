"""One score, cost or place as an entry of a table."""

import math
import re
from collections.abc import Callable

from samplerbench.reports.leaderboard import judges_optimisers
from samplerbench.reports.standings import Row
from samplerbench.reports.table import TableEntry
from samplerbench.reports.words import number

NOTHING = TableEntry("–", tone="muted")


def _trouble(status: str) -> TableEntry:
    key = math.inf if status == "diverged" else None
    return TableEntry(status, key, "bad" if status in ("diverged", "failed") else "muted")


def _interval(row: Row, text: Callable[[float], str] = number) -> str:
    """With a space in front. Empty if it is narrower than the digits shown, as that of an exact law is."""
    if text(row["low"]) == text(row["high"]):
        return ""
    upper = f"{text(row['high'])}]" if math.isfinite(row["high"]) else "∞)"
    return f" [{text(row['low'])}, {upper}"


def score(row: Row | None) -> TableEntry:
    if row is None:
        return NOTHING
    if row["status"] != "ok":
        return _trouble(row["status"])
    if row["at_floor"] and row["floor"] == 0:  # an exact law has no floor
        return TableEntry("0", 0.0, "good")
    if row["at_floor"]:
        reached = "no error seen" if row["lower_bound"] else "at floor"
        reached = "converged" if judges_optimisers(row["metric"]) else reached
        return TableEntry(f"{reached} ({number(row['floor'], 2)})", row["floor"], "good")
    text = ("≥" if row["lower_bound"] else "") + number(row["value"])
    has_interval = not math.isnan(row["low"]) and math.isfinite(row["value"])
    return TableEntry(text + _interval(row) if has_interval else text, row["value"])


def cost(row: Row | None) -> TableEntry:
    """Of reaching an accuracy."""
    if row is None:
        return NOTHING

    def rounded(value: float) -> str:
        """Alike for a cost and its bracket, so that it stays inside."""
        return number(value, 2 if "clock" in row or value < 100 else 3)

    if row["status"] != "ok":
        return _trouble(row["status"])
    if not math.isnan(row["value"]):
        doubt = "" if row["reached"] == "yes" else "perhaps "
        return TableEntry(f"{doubt}{rounded(row['value'])}{_interval(row, rounded)}", row["value"])
    return (
        TableEntry("not reached", math.inf, "muted")
        if row["reached"] == "no"
        else TableEntry("cannot tell", tone="muted")
    )


def place(row: Row | None) -> TableEntry:
    if row is None or math.isnan(row["rank"]):
        return NOTHING
    ends = (row["rank"], row["worst_rank"])
    return TableEntry("–".join(dict.fromkeys(f"{end:.0f}" for end in ends)), ends[0] + 1 - 1 / ends[1])


def quantity(value: float, form: str = "") -> TableEntry:
    if math.isnan(value):
        return NOTHING
    return TableEntry(format(value, form) if form else number(value), value)


def method(name: str) -> TableEntry:
    return TableEntry(name, method=name)


def settings(spec: str, label: str) -> TableEntry:
    """With the method's name, unless its label gives that."""
    name, _, pairs = spec.replace(",", ", ").partition(":")
    if label.partition(":")[0] != name:
        pairs = ": ".join(filter(None, (name, pairs)))
    return TableEntry(re.sub(r"(?<==)\d+\.\d{9,}", lambda match: f"{float(match[0]):.4g}", pairs) or "–")
