"""The page of verdicts."""

import hashlib
import math
from collections import Counter
from importlib.metadata import version
from pathlib import Path

from samplerbench.claims.results import Finding, Result, describe
from samplerbench.claims.store import PAGE_MARK, VerdictStore
from samplerbench.core.files import write_atomically
from samplerbench.reports.page import embed, house_style, number, write_page
from samplerbench.reports.verdict_figures import finding_figure

_FIGURES = ".figures"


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


def _image(finding: Finding, folder: Path) -> str:
    """Empty where there is no figure. Kept, so that a run does not redraw those of all earlier ones."""
    digest = hashlib.sha256(f"{version('samplerbench')}{finding.model_dump_json()}".encode()).hexdigest()
    path = folder / _FIGURES / digest[:32]
    if not path.exists():
        figure = finding_figure(finding)
        write_atomically(path, b"" if figure is None else embed(figure).encode())
    return path.read_text(encoding="ascii")


def _section(result: Result, folder: Path) -> dict[str, object]:
    return {
        "result": result,
        "counts": Counter(finding.verdict for finding in result.findings).most_common(),
        "figures": [(finding, image) for finding in result.findings if (image := _image(finding, folder))],
    }


def write_verdict_report(folder: str | Path) -> Path:
    """Write `report.html` from the stored runs, with the latest result of each claim."""
    store = VerdictStore(folder)
    with house_style():
        sections = [_section(result, store.folder) for result in store.latest()]
    return write_page(
        store.page,
        "verdicts.html.jinja",
        title="samplerbench: verdicts",
        mark=PAGE_MARK,
        sections=sections,
        numbers=numbers,
        describe=describe,
    )
