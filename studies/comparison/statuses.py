"""Pairs that diverge, fail or are skipped on one side or both."""

import pandas as pd

from samplerbench.core.specs import plain_spec
from samplerbench.studies.comparison.finding import ComparisonFinding
from samplerbench.studies.comparison.pairs import Pair


def trouble_in(rows: pd.DataFrame) -> str:
    """Why some repeat has no score at its end; empty if all have one."""
    bad = rows[~rows["repeat"].isin(rows["repeat"][rows["status"] == "ok"])]
    if bad.empty:
        return ""
    count = f"{bad['repeat'].nunique()} of {rows['repeat'].nunique()} repeats"
    return f"{bad['status'].iloc[0].capitalize()} in {count}: {bad['note'].iloc[0]}"


def _status(quantity: str, old: pd.DataFrame, new: pd.DataFrame) -> list[ComparisonFinding]:
    before, after = trouble_in(old), trouble_in(new)
    if before and after:
        newly = set(new["status"]) - set(old["status"]) - {"ok"}
        return [ComparisonFinding("cells", quantity, "worse" if newly else "cannot tell", note=after)]
    if before or after:
        return [
            ComparisonFinding(
                "cells", quantity, "worse" if after else "better", note=after or f"Before: {before}"
            )
        ]
    return []


def status_changes(old: Pair, new: Pair) -> list[ComparisonFinding]:
    """Of the whole pair or, if that ran on both sides, of each metric."""
    if all((pair.last_rows["status"] == "ok").all() for pair in (old, new)):
        return []
    olds, news = (
        dict(list(pair.last_rows.groupby(pair.last_rows["metric"].map(plain_spec)))) for pair in (old, new)
    )
    return _status("status", old.last_rows, new.last_rows) or [
        finding for name in olds if name in news for finding in _status(str(name), olds[name], news[name])
    ]


def tuned_to_the_brink(pair: Pair) -> bool:
    """The best step can be one at which a chain blows up now and then, which no trial happened to show."""
    sound_at_defaults = pair.runs.each("control") and pair.control.each("moments")
    return bool(sound_at_defaults) and set(pair.last_rows["status"]) == {"ok", "diverged"}
