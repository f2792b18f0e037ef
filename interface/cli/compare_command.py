import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

from samplerbench.cli.common import Json, print_json, print_table

if TYPE_CHECKING:
    import pandas as pd

_HEADLINES = ("second moment", "virial", "CPU seconds")
_LEGEND = (
    "Each entry is the change, and in brackets the smallest one that would be caught four times in five. "
    "Times are for an evaluation, with the machine's drift taken out."
)


def command(old: Path, new: Path, /, *, strict: bool = False, json: Json = False) -> int:
    """Print what got worse or better beyond noise. The exit status is 1 on a regression.

    Parameters
    ----------
    old
        A folder that `samplerbench run` or `samplerbench verify` wrote.
    new
        Another of the same kind.
    strict
        Fail also if accuracy got better, or if anything but time could not be compared.
    """
    from samplerbench.comparison import compare

    frame = compare(old, new)
    failing = frame["regression"]
    if strict:
        failing = failing | (frame["verdict"].isin(["better", "cannot tell"]) & (frame["aspect"] != "time"))
    if json:
        print_json(frame.to_dict("records"))
    else:
        _print_sensitivity(frame)
        _print_doubts(frame[frame["verdict"] == "cannot tell"])
        _print_changes(frame[~frame["verdict"].isin(["no change", "cannot tell"])])
        counts = ", ".join(
            f"{verdict}: {count}" for verdict, count in frame["verdict"].value_counts().items()
        )
        outcome = "Not the same, which --strict refuses" if failing.any() else "No regression"
        print(f"{'Regression' if frame['regression'].any() else outcome} ({counts}).")
    return int(failing.any())


def _number(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.4g}"


def _change(row: Any) -> str:
    """Relative, unless the quantity may lie near 0."""
    if math.isnan(row.detectable):
        return ""
    if row.aspect == "time" or (row.quantity in _HEADLINES and row.old > 0):
        return f"{row.new / row.old - 1:+.1%} ({row.detectable / row.old:.1%})"
    return f"{row.new - row.old:+.2g} ({row.detectable:.2g})"


def _print_sensitivity(frame: "pd.DataFrame") -> None:
    """A line for each pair: the headline quantities, and its first score."""
    from samplerbench.studies.comparison.moments import NAMES

    tested = frame[frame["detectable"].notna()]
    lines: dict[tuple[str, str], dict[str, str]] = {}
    rows: Any = tested.itertuples()
    for row in rows:
        line = lines.setdefault((row.algorithm, row.target), {})
        if row.quantity in _HEADLINES:
            line[row.quantity] = _change(row)
        elif row.aspect == "accuracy" and row.quantity not in NAMES:
            line.setdefault("score", f"{row.quantity} {_change(row)}")
    columns = [*_HEADLINES[:2], "score", _HEADLINES[2]]
    if lines:
        table = [(*pair, *(line.get(column, "") for column in columns)) for pair, line in lines.items()]
        print_table(("algorithm", "target", *columns), table, title="Compared", caption=_LEGEND)


def _print_doubts(doubts: "pd.DataFrame") -> None:
    """A line for each cause, however many pairs share it."""
    lines = []
    for note, rows in doubts.groupby("note", sort=False):
        pairs = list(
            dict.fromkeys(f"{a} on {t}" for a, t in zip(rows["algorithm"], rows["target"], strict=True) if a)
        )
        named = "; ".join(pairs[:3]) + (f"; and {len(pairs) - 3} more" if len(pairs) > 3 else "")
        lines.append((", ".join(rows["quantity"].unique()), named, str(note)))
    if lines:
        print_table(("what", "where", "why"), lines, title="Cannot tell")


def _print_changes(changes: "pd.DataFrame") -> None:
    rows: Any = changes.sort_values("regression", kind="stable").itertuples()
    lines = [
        (
            row.verdict,
            row.algorithm,
            row.target,
            row.quantity + ("" if math.isnan(row.checkpoint) else f" at {row.checkpoint:.0f}"),
            *map(_number, (row.old, row.new, row.truth)),
            _change(row),
            row.note,
        )
        for row in rows
    ]
    if lines:
        headers = ("verdict", "algorithm", "target", "quantity", "old", "new", "truth", "change", "note")
        print_table(headers, lines, title="Differences")
