"""What tuning chose on one target, and what it cost."""

import pandas as pd

from samplerbench.reports import entries
from samplerbench.reports.entries import NOTHING
from samplerbench.reports.standings import Standings
from samplerbench.reports.table import Table, TableEntry
from samplerbench.reports.words import number
from samplerbench.studies.tuning.record import NEARLY_AS_GOOD, Searched

_TUNING = ["target", "algorithm", "parameter", *list(Searched.model_fields)[1:]]
_EFFORT = ["metric", "trials", "evaluations", "seconds", "note"]


def choice_in_words(found: Searched) -> str:
    told = f"{found.name}={number(found.value)}"
    if found.good_low < found.good_high:
        told += f" ({_span(found.good_low, found.good_high).text})"
    return f"{told} on the edge" if found.on_edge else told


def _span(low: float, high: float) -> TableEntry:
    return TableEntry(" to ".join(dict.fromkeys(map(number, (low, high)))), low)


def tuning_table(standings: Standings) -> Table:
    lines, rows = [], []
    ran = {row["algorithm"] for row in standings.scores if row["status"] != "skipped"}
    for name, tuned in standings.contest.tunings.items():
        if name not in ran:
            continue
        effort = (tuned.metric, len(tuned.trials), tuned.evaluations, tuned.seconds, tuned.note)
        spent = [entries.quantity(tuned.evaluations, ",.0f"), entries.quantity(tuned.seconds)]
        for k, found in enumerate(tuned.parameters):
            lines.append((standings.label, name, *found.model_dump().values(), *effort))
            remark = " ".join(
                filter(None, ("On the edge." if found.on_edge else "", "" if k else tuned.note))
            )
            choice = [
                TableEntry(found.name),
                entries.quantity(found.value),
                _span(found.good_low, found.good_high),
            ]
            told = TableEntry(remark, tone="bad" if found.on_edge else "muted")
            rows.append(
                [
                    entries.method(name),
                    *choice,
                    _span(found.low, found.high),
                    *([TableEntry("")] * 2 if k else spent),
                    told,
                ]
            )
        if not tuned.parameters:
            lines.append((standings.label, name, "", *[None] * (len(_TUNING) - 3), *effort))
            rows.append([entries.method(name), *[NOTHING] * 4, *spent, TableEntry(tuned.note, tone="muted")])
    near = f"within {NEARLY_AS_GOOD - 1:.0%} of best"
    return Table(
        f"{standings.stem}_tuning",
        "Tuned parameters, and what each method's tuning cost",
        pd.DataFrame(lines, columns=[*_TUNING, *_EFFORT]),
        ["algorithm", "parameter", "chosen", near, "searched", "evaluations", "seconds", "remark"],
        rows,
    )
