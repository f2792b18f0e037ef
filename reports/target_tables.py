"""The tables of one target."""

import math
from collections.abc import Sequence

import pandas as pd

from samplerbench.reports import entries
from samplerbench.reports.common_time import NO_SCORE_YET
from samplerbench.reports.entries import NOTHING
from samplerbench.reports.leaderboard import is_baseline, judges_optimisers
from samplerbench.reports.standings import Row, Standings, records
from samplerbench.reports.table import Table, TableEntry
from samplerbench.reports.words import number

_RANKED = ["target", "metric", "algorithm", "status", "rank", "worst_rank"]
_SCORE = ["value", "low", "high", "floor", "at_floor", "lower_bound"]
_MOST_MODES_SHOWN = 8


def by_key(rows: Sequence[Row], *columns: str) -> dict[tuple[str, ...], Row]:
    return {tuple(row[column] for column in columns): row for row in rows}


def marked(entry: TableEntry, name: str, standings: Standings) -> TableEntry:
    """A dagger on a time that an adapter distorts."""
    return (
        entry._replace(text=f"{entry.text} †")
        if name in standings.overheads and entry.key is not None
        else entry
    )


def _spent(row: Row) -> TableEntry:
    if row["evaluations"] == 0:
        return TableEntry("not counted", tone="bad")
    entry = entries.quantity(row["evaluations"], ",.0f")
    return TableEntry(f"{entry.text} (over budget)", entry.key, "bad") if row["off_budget"] else entry


def _rank_header(standings: Standings) -> str:
    return "rank" if standings.metrics[1:] else f"rank in {standings.lead}"


def by_evaluations(standings: Standings) -> Table:
    lead, scores = standings.lead, by_key(standings.scores, "algorithm", "metric")
    headers = [_rank_header(standings), "algorithm", *standings.metrics]
    if has_floor := not standings.by_exact_laws:
        headers.append(f"evaluations to {'converge' if judges_optimisers(lead) else 'floor'}")
    if show_spent := any(row["off_budget"] for row in standings.scores):
        headers.append("spent")
    rows = []
    for name in standings.methods:
        own = scores.get((name, lead))
        row = [entries.place(own), entries.method(name)]
        row += [entries.score(scores.get((name, metric))) for metric in standings.metrics]
        if has_floor:
            cost = own["evaluations_to_floor"] if own and not is_baseline(name) else math.nan
            row.append(entries.quantity(cost, ",.0f"))
        if show_spent:
            row.append(_spent(own) if own else NOTHING)
        rows.append(row)
    return Table(
        f"{standings.stem}_by-evaluations",
        f"Error after {standings.contest.conditions['budget']:,} evaluations for a chain",
        standings.board[
            [*_RANKED, "metric_rank", *_SCORE, "evaluations", "evaluations_to_floor", "off_budget", "repeats"]
        ],
        headers,
        rows,
    )


def clock_suffix(standings: Standings, clock: str) -> str:
    return f"-{standings.clocks.index(clock) + 1}" if len(standings.clocks) > 1 else ""


def by_seconds(standings: Standings, clock: str) -> Table:
    frame = standings.by_seconds[standings.by_seconds["clock"] == clock]
    timed, lead = records(frame), standings.lead
    scores = by_key(timed, "algorithm", "metric")
    whole_run = {row["algorithm"]: math.nan for row in timed}  # one that blew up did not spend its budget
    whole_run |= {row["algorithm"]: row["seconds"] for row in timed if row["status"] in ("ok", NO_SCORE_YET)}
    rows = [
        [
            marked(entries.place(scores.get((name, lead))), name, standings),
            entries.method(name),
            *(entries.score(scores.get((name, metric))) for metric in standings.metrics),
            marked(entries.quantity(seconds), name, standings),
        ]
        for name, seconds in whole_run.items()
    ]
    rows.sort(key=lambda row: (row[0].key or math.inf, row[2 + standings.metrics.index(lead)].key or 0))
    time, several = number(timed[0]["time"], 2), len(standings.clocks) > 1
    return Table(
        f"{standings.stem}_by-seconds{clock_suffix(standings, clock)}",
        f"Error after {time} s, when the quickest has spent its budget" + (f" ({clock})" if several else ""),
        frame[[*_RANKED, *_SCORE, "time", "seconds", "clock"]].assign(
            overhead=[standings.overheads.get(row["algorithm"], "") for row in timed]
        ),
        [_rank_header(standings), "algorithm", *standings.metrics, "seconds for the budget"],
        rows,
    )


def to_accuracy(standings: Standings) -> Table:
    """A row for each method; in the frame, for each metric too."""
    counted, timed = standings.reach_evaluations, standings.reach_seconds
    own = records(counted.drop_duplicates("algorithm"))
    seconds = by_key(records(timed), "algorithm", "clock")
    own.sort(key=lambda row: (entries.place(row).key or math.inf, entries.cost(row).key or math.inf))
    rows, headers = [], ["algorithm", "evaluations", "rank"]
    for row in own:
        name = row["algorithm"]
        rows.append([entries.method(name), entries.cost(row), entries.place(row)])
        for clock in standings.clocks:
            time = seconds.get((name, clock))
            rows[-1] += [marked(entries.cost(time), name, standings), entries.place(time)]
    for clock in standings.clocks:
        headers += [f"seconds ({clock})" if len(standings.clocks) > 1 else "seconds", "rank in seconds"]
    costs = ["value", "low", "high", "metric_value"]
    frame = pd.concat([counted.assign(cost="evaluations"), timed.assign(cost="seconds")], ignore_index=True)
    return Table(
        f"{standings.stem}_to-accuracy",
        f"Cost of reaching {standings.goal}, and staying there",
        frame[[*_RANKED, "accuracy", "cost", "reached", *costs, "lower_bound", "clock"]],
        headers,
        rows,
    )


def settings(standings: Standings) -> Table:
    frame = standings.board.drop_duplicates("algorithm")[
        ["target", "algorithm", "settings", "acceptance", "repeats"]
    ]
    rows = [
        [
            entries.method(row["algorithm"]),
            entries.settings(row["settings"], row["algorithm"]),
            entries.quantity(row["acceptance"], ".0%"),
            entries.quantity(row["repeats"]),
        ]
        for row in records(frame)
    ]
    headers = ["algorithm", "settings", "accepted", "repeats"]
    return Table(
        f"{standings.stem}_settings",
        "The settings of each method, where they are not its defaults",
        frame,
        headers,
        rows,
    )


def mode_shares(standings: Standings) -> dict[str, list[float]]:
    """By method. Empty unless the target has modes."""
    truth = standings.contest.target_plot.get("modes", ())
    draws_plots = standings.contest.draws_plots
    return {
        name: draws["modes"]
        for name, draws in draws_plots.items()
        if len(draws.get("modes", ())) == len(truth) > 1
    }


def modes(standings: Standings) -> Table:
    shares, truth = mode_shares(standings), standings.contest.target_plot.get("modes", [])
    lines = [
        (standings.label, name, k + 1, share, truth[k])
        for name, own in shares.items()
        for k, share in enumerate(own)
    ]
    shown = min(len(truth), _MOST_MODES_SHOWN)
    rows = [
        [label, *(entries.quantity(share, ".1%") for share in own[:shown])]
        for label, own in [
            (TableEntry("true weight"), truth),
            *((entries.method(name), own) for name, own in shares.items()),
        ]
    ]
    return Table(
        f"{standings.stem}_modes",
        "Share of the final draws in each mode, in the first repeat"
        + (f" (the first {shown} modes)" if shown < len(truth) else ""),
        pd.DataFrame(lines, columns=["target", "algorithm", "mode", "share", "weight"]),
        ["algorithm", *(f"mode {k + 1}" for k in range(shown))],
        rows if shares else [],
    )
