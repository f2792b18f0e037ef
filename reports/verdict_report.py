"""The page of verdicts."""

import math
from collections import Counter
from pathlib import Path

from samplerbench.claims.results import Finding, Result, describe
from samplerbench.claims.store import PAGE_MARK, VerdictStore
from samplerbench.reports.page import embed, house_style, number, write_page
from samplerbench.reports.verdict_figures import finding_figure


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


def _section(result: Result) -> dict[str, object]:
    figures = [(finding, finding_figure(finding)) for finding in result.findings]
    return {
        "result": result,
        "counts": Counter(finding.verdict for finding in result.findings).most_common(),
        "figures": [(finding, embed(figure)) for finding, figure in figures if figure is not None],
    }


def write_verdict_report(folder: str | Path) -> Path:
    """Write `report.html` from the stored runs, with the latest result of each claim."""
    store = VerdictStore(folder)
    with house_style():
        sections = [_section(result) for result in store.latest()]
    return write_page(
        store.page,
        "verdicts.html.jinja",
        title="samplerbench: verdicts",
        mark=PAGE_MARK,
        sections=sections,
        numbers=numbers,
        describe=describe,
    )
