"""One table of a target's costs, for the terminal, which has no room for the page's three."""

from samplerbench.reports import entries
from samplerbench.reports.leaderboard import is_baseline
from samplerbench.reports.standings import Row, Standings, records
from samplerbench.reports.table import TableEntry
from samplerbench.reports.target_tables import by_key, marked
from samplerbench.reports.tuning_table import choice_in_words
from samplerbench.reports.words import number


def summary_of_costs(standings: Standings, clock: str) -> tuple[list[str], list[list[str]]]:
    """The headers and rows: the chief columns of the other tables, with the rank in front of each."""
    lead = standings.lead
    counted = by_key(records(standings.reach_evaluations), "algorithm")
    timed = by_key(records(standings.reach_seconds), "algorithm", "clock")
    scores = by_key(records(standings.by_seconds), "algorithm", "metric", "clock")

    def ranked(entry: TableEntry, row: Row | None) -> str:
        return (
            entry.text
            if entries.place(row) is entries.NOTHING
            else f"#{entries.place(row).text} {entry.text}"
        )

    rows, time = [], None
    for name in standings.methods:
        if is_baseline(name) or (score := scores.get((name, lead, clock))) is None:
            continue
        count, seconds = counted.get((name,)), timed.get((name, clock))
        time = score["time"]
        tuned = standings.contest.tunings.get(name)
        costs = [
            ranked(entries.cost(count), count),
            ranked(marked(entries.cost(seconds), name, standings), seconds),
        ]
        row = [name, *costs, ranked(marked(entries.score(score), name, standings), score)]
        if standings.contest.tunings:
            row.append(", ".join(map(choice_in_words, tuned.parameters if tuned else ())) or "–")
        rows.append(row)
    headers = [
        "algorithm",
        "evaluations to the accuracy",
        "seconds to the accuracy",
        f"{lead} after {number(time, 2)} s",
    ]
    if standings.contest.tunings:
        headers.append("tuned (nearly as good)")
    return headers, rows
