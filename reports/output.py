"""Writes a report's page, figures and tables, and leaves alone what is up to date."""

import hashlib
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import joblib
import pandas as pd

from samplerbench.core.errors import Error
from samplerbench.core.files import write_atomically
from samplerbench.reports.owned_files import OwnedFiles
from samplerbench.reports.sources import holds_results
from samplerbench.studies.store import REPORT

if TYPE_CHECKING:
    from samplerbench.reports.report import Report
    from samplerbench.reports.sections import Drawing

_TITLE = b"<title>samplerbench: "  # near the top of every release's pages


@cache
def _code() -> str:
    here = Path(__file__).parent
    files = sorted([*here.glob("*.py"), *here.glob("templates/*")])
    libraries = f"{version('samplerbench')} {version('matplotlib')}".encode()
    return hashlib.sha256(b"\0".join([libraries, *(file.read_bytes() for file in files)])).hexdigest()


def _recipe(report: "Report") -> str:
    """A hash of all that the report depends on."""
    # A manifest's keys stand for the portraits and glimpses.
    studies = [
        (each.name, each.manifest, each.missing, each.tunings, list(each.portraits))
        for each in report.studies
    ]
    digest = hashlib.sha256(repr((_code(), report.accuracy, studies, report.verdict_folders)).encode())
    for each in report.studies:
        digest.update(pd.util.hash_pandas_object(each.frame, index=False).to_numpy().tobytes())
    return digest.hexdigest()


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


def _put_figure(files: OwnedFiles, drawing: "Drawing") -> tuple[dict[str, str], bytes]:
    """The link to its PDF, and its image for the page."""
    figure, recipe = cache(drawing.figure), str(joblib.hash((_code(), drawing.arguments)))

    def content(suffix: str) -> bytes:
        return figure().as_bytes(suffix)

    path, _ = files.put(f"figures/{drawing.name}.pdf", partial(content, "pdf"), recipe)
    _, image = files.put(f"figures/{drawing.name}.{drawing.suffix}", partial(content, drawing.suffix), recipe)
    return {f"{drawing.name}.pdf": path}, image


def write_report(report: "Report", out: Path) -> Path:
    is_own_folder = [folder.path for folder in report.folders] == [out.resolve()]
    _check_free(out, is_own_folder)
    files, recipe = OwnedFiles(out), _recipe(report)
    if files.is_current(REPORT, recipe):
        return out / REPORT
    from samplerbench.reports.page import page

    links, images = {}, {}
    try:
        for table in report.all_tables:
            for suffix, text in (("csv", table.csv()), ("tex", table.latex())):
                links[f"{table.name}.{suffix}"], _ = files.put(f"tables/{table.name}.{suffix}", text.encode)
        for drawing in report.drawings:
            link, images[drawing.name] = _put_figure(files, drawing)
            links |= link
        content = page(report, images, links, is_own_folder).encode()
        write_atomically(out / REPORT, content)
        files.note(REPORT, content, recipe)
        files.remove_stale(REPORT)
    finally:  # what an interrupted report wrote stays ours
        files.save()
    return out / REPORT
