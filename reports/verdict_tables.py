"""The claims of a report, with their tables and the sentences on them."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from samplerbench.claims import catalogue
from samplerbench.claims.results import COLUMNS, Finding, Result, describe, rows
from samplerbench.reports.sources import VerdictFolder
from samplerbench.reports.table import Table, TableEntry
from samplerbench.reports.words import Stems, counted, listing, number

_MOST_VERDICTS_TOLD = 4  # one by one
_VERBS = {
    "tight": "is tight",
    "holds": "holds",
    "violated": "is violated",
    "inconclusive": "is inconclusive",
    "not-applicable": "does not apply",
}


class Judged(NamedTuple):
    result: Result  # with a name that no other has
    stem: str

    @property
    def statement(self) -> TableEntry:
        typeset = catalogue.typeset(self.result.statement)
        return TableEntry(typeset or self.result.statement, typeset=typeset is not None)


def judged_claims(folders: Sequence[VerdictFolder], stems: Stems) -> list[Judged]:
    """A result that stands in two folders is kept once. Others of one name are told apart."""
    found: dict[str, tuple[Result, str]] = {}
    for folder in folders:
        for result in folder.results:
            found.setdefault(result.model_dump_json(), (result, folder.name))
    names = Counter(result.claim for result, _ in found.values())
    claims, taken = [], Counter[str]()
    for result, name in found.values():
        label = result.claim
        if names[label] > 1:
            label += f" [{name if len(folders) > 1 else result.settings['algorithm']}]"
        taken[label] += 1
        if taken[label] > 1:
            label += f" ({taken[label]})"
        claims.append(Judged(result.model_copy(update={"claim": label}), stems(f"claim-{label}")))
    return claims


def numbers(finding: Finding) -> tuple[str, str, str]:
    """The claimed value, the measured one and its interval, for a table."""

    def show(value: float) -> str:
        return f"{round(value, 3) + 0.0:.3f}" if finding.form == "order" else number(value, 4)

    if finding.form == "bound":
        return "ratio ≥ 1", number(finding.measured, 4), "–"
    is_limit = finding.form == "order" and math.isnan(finding.claimed)
    claimed = "→ 0" if is_limit else number(finding.claimed)
    if math.isnan(finding.measured):
        return claimed, "–", "–"
    return claimed, show(finding.measured), f"{show(finding.low)} to {show(finding.high)}"


def grounds(finding: Finding) -> str:
    """The instrument, its method, and whether it gave an estimate or a bound."""
    told = finding.method
    if finding.instrument not in told:
        told = f"{finding.instrument}: {told}" if told else finding.instrument
    return f"{told} ({finding.evidence})" if finding.evidence not in ("", "exact") else told


def _verdict(text: str, words: Sequence[str]) -> TableEntry:
    if "violated" in words:
        return TableEntry(text, tone="bad")
    return TableEntry(
        text, tone="good" if {"tight", "holds"} & set(words) and "inconclusive" not in words else "muted"
    )


def all_verdicts(claims: Sequence[Judged]) -> Table:
    lines = []
    for claim in claims:
        counts = Counter(finding.verdict for finding in claim.result.findings)
        told = _verdict(", ".join(f"{count} {word}" for word, count in counts.most_common()), list(counts))
        lines.append([TableEntry(claim.result.claim, link=claim.stem), told, claim.statement])
    frame = pd.DataFrame(rows(claim.result for claim in claims), columns=list(COLUMNS))
    return Table("verdicts", "The verdicts on each claim", frame, ["claim", "verdicts", "statement"], lines)


def verdicts(claim: Judged) -> Table:
    lines = [
        [
            TableEntry(each.target),
            TableEntry(each.variable),
            _verdict(each.verdict, [each.verdict]),
            *map(TableEntry, numbers(each), (each.claimed, each.measured, each.low)),
            TableEntry(grounds(each)),
            TableEntry(each.note, tone="muted"),
        ]
        for each in claim.result.findings
    ]
    headers = ["target", "variable", "verdict", "claimed", "measured", "interval", "method", "note"]
    frame = pd.DataFrame(rows([claim.result]), columns=list(COLUMNS))
    return Table(f"{claim.stem}_verdicts", f"Verdicts on {claim.result.claim}", frame, headers, lines)


def points(claim: Judged) -> Table:
    lines, shown = [], []
    for finding in claim.result.findings:
        for series in finding.series:
            for point in series.points:
                use = point.left_out or ("judged" if point.fitted else "before the last window")
                texts = (finding.target, finding.variable, describe(series.held))
                lines.append((*texts, point.x, describe(point.details), point.value, point.error, use))
                measured = [
                    TableEntry(number(point.value, 5), point.value),
                    TableEntry(number(point.error, 2), point.error),
                ]
                shown.append(
                    [
                        *map(TableEntry, texts),
                        TableEntry(describe(point.details), point.x),
                        *measured,
                        TableEntry(use),
                    ]
                )
    headers = ["target", "variable", "held", "at", "value", "error", "use"]
    frame = pd.DataFrame(lines, columns=[*headers[:3], "x", *headers[3:]])
    return Table(f"{claim.stem}_points", "The measured points", frame, headers, shown)


def potentials(claim: Judged) -> Table:
    lines = [
        (finding.target, finding.variable, describe(each.at), each.value, each.target)
        for finding in claim.result.findings
        for each in finding.potentials
    ]
    shown = [
        [*map(TableEntry, texts), TableEntry(number(value, 5), value), TableEntry(spec)]
        for *texts, value, spec in lines
    ]
    headers = ["class", "variable", "at", "value", "target"]
    title = "Each target is a spec, which any command takes"
    return Table(f"{claim.stem}_potentials", title, pd.DataFrame(lines, columns=headers), headers, shown)


def _where(finding: Finding) -> str:
    claimed, measured, _ = numbers(finding)
    place = f"in {finding.variable} on {finding.target}"
    if math.isnan(finding.measured):
        return place
    kind = "exponent " if finding.form == "order" else ""
    return f"{place} (measured {kind}{measured}, claimed {claimed})"


def sentences(claims: Sequence[Judged]) -> list[str]:
    """Which claims were violated and where, and what became of the rest."""
    found = [(claim.result.claim, finding) for claim in claims for finding in claim.result.findings]
    if len(found) <= _MOST_VERDICTS_TOLD:
        return [f"The claim “{name}” {_VERBS[each.verdict]} {_where(each)}." for name, each in found]
    violated, rest = [], dict[str, list[str]]()
    for result, _ in claims:
        words = {finding.verdict for finding in result.findings}
        if broken := [each for each in result.findings if each.verdict == "violated"]:
            violated.append(f"“{result.claim}” is violated {listing(list(map(_where, broken)), 4)}.")
        elif words <= {"not-applicable"}:
            rest.setdefault("Not applicable to any of the targets", []).append(result.claim)
        elif "inconclusive" in words:
            rest.setdefault("Inconclusive, in whole or in part", []).append(result.claim)
    upheld = len(claims) - len(violated) - sum(map(len, rest.values()))
    if len(claims) == upheld == 1:
        return [f"The claim “{claims[0].result.claim}” held in every case that was measured."]
    verb = "are" if violated[1:] else "is"
    head = f"Of {counted(len(claims), 'claim')}, {len(violated) or 'none'} {verb} violated"
    head += f", and {upheld} held in every case that was measured." if upheld else "."
    return [head, *violated, *(f"{title}: {listing(names)}." for title, names in rest.items())]
