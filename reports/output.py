"""Writes a report's page, figures and tables."""

from collections.abc import Mapping
from pathlib import Path

from samplerbench.core.errors import Error
from samplerbench.core.files import write_atomically
from samplerbench.core.resources import usable_cores
from samplerbench.reports.contents import ReportContents
from samplerbench.reports.owned_files import OwnedFiles
from samplerbench.reports.page import page
from samplerbench.reports.rendering import render
from samplerbench.reports.sources import holds_results
from samplerbench.reports.style import ReportFigure
from samplerbench.studies.store import REPORT

_TITLE = b"<title>samplerbench: "  # near the top of every release's pages


def _check_free(out: Path, is_own_folder: bool) -> None:
    if not is_own_folder and holds_results(out):
        raise Error(
            f"{out} holds results, and keeps the report of those alone. Choose another folder with --out."
        )
    try:
        with (out / REPORT).open("rb") as page:
            is_foreign = _TITLE not in page.read(2000)
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError as error:
        raise Error(
            f"Cannot write {out / REPORT}: {error.strerror}. Choose another folder with --out."
        ) from None
    if is_foreign:
        raise Error(
            f"{out / REPORT} is not samplerbench's, and is left as it is. "
            "Move it, or use `samplerbench report --out`."
        )


def files_of(report: ReportContents, drawn: Mapping[str, ReportFigure]) -> dict[str, bytes]:
    """The tables and figures, by path. `drawn` are the figures that the user holds, and may have edited."""
    files = {}
    for table in report.all_tables:
        files[f"tables/{table.name}.csv"] = table.csv().encode()
        files[f"tables/{table.name}.tex"] = table.latex().encode()
    fresh = iter(
        render([drawing for drawing in report.drawings if drawing.name not in drawn], usable_cores())
    )
    for drawing in report.drawings:
        contents = drawing.files(drawn[drawing.name]) if drawing.name in drawn else next(fresh)
        files |= {f"figures/{drawing.name}.{suffix}": content for suffix, content in contents.items()}
    return files


def write_report(report: ReportContents, out: Path, drawn: Mapping[str, ReportFigure]) -> Path:
    is_own_folder = report.paths == [out.resolve()]
    _check_free(out, is_own_folder)
    files, owned = files_of(report, drawn), OwnedFiles(out)
    try:
        for path, content in files.items():
            owned.put(path, content)
        write_atomically(out / REPORT, page(report, files, is_own_folder).encode())
        owned.remove_stale()
    finally:  # what an interrupted report wrote stays ours
        owned.save()
    return out / REPORT
