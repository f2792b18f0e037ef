"""Writes a report's page, figures and tables, and leaves alone what is up to date."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import joblib
import pandas as pd

from samplerbench.core.errors import Error
from samplerbench.core.files import write_atomically
from samplerbench.reports.contents import Contents
from samplerbench.reports.owned_files import OwnedFiles
from samplerbench.reports.sources import holds_results
from samplerbench.studies.store import REPORT

if TYPE_CHECKING:
    from samplerbench.reports.sections import Drawing

_TITLE = b"<title>samplerbench: "  # near the top of every release's pages


@cache
def _code() -> str:
    here = Path(__file__).parent
    files = sorted([*here.glob("*.py"), *here.glob("templates/*")])
    libraries = f"{version('samplerbench')} {version('matplotlib')}".encode()
    return hashlib.sha256(b"\0".join([libraries, *(file.read_bytes() for file in files)])).hexdigest()


def _recipe(report: Contents) -> str:
    """A hash of all that the report depends on."""
    # A manifest's keys stand for the data of the plots.
    studies = [
        (each.name, each.manifest, each.missing, each.tunings, list(each.target_plots))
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


def _put_figures(files: OwnedFiles, drawings: "list[Drawing]", links: dict[str, str]) -> dict[str, bytes]:
    """Adds their files to `links`, and returns their images for the page."""
    from samplerbench.reports.rendering import render

    recipes = [joblib.hash((_code(), each.function.__name__, each.arguments)) for each in drawings]
    kept = [
        {suffix: files.made_from(f"{recipe}.{suffix}") for suffix in drawing.suffixes}
        for drawing, recipe in zip(drawings, recipes, strict=True)
    ]
    drawn = iter(
        render([drawing for drawing, old in zip(drawings, kept, strict=True) if not all(old.values())])
    )
    images = {}
    for drawing, recipe, old in zip(drawings, recipes, kept, strict=True):
        contents = old if all(old.values()) else next(drawn)
        for suffix, content in contents.items():
            name = f"{drawing.name}.{suffix}"
            links[name] = files.put(f"figures/{name}", content, f"{recipe}.{suffix}")
        images[drawing.name] = contents[drawing.suffix]
    return images


def write_report(report: Contents, out: Path) -> Path:
    is_own_folder = [folder.path for folder in report.folders] == [out.resolve()]
    _check_free(out, is_own_folder)
    files, recipe = OwnedFiles(out), _recipe(report)
    if files.is_current(recipe):
        return out / REPORT
    from samplerbench.reports.page import page

    links = {}
    try:
        for table in report.all_tables:
            for name, text in ((f"{table.name}.csv", table.csv()), (f"{table.name}.tex", table.latex())):
                links[name] = files.put(f"tables/{name}", text.encode())
        images = _put_figures(files, report.drawings, links)
        content = page(report, images, links, is_own_folder).encode()
        write_atomically(out / REPORT, content)
        files.note(REPORT, content, recipe)
        files.remove_stale()
    finally:  # what an interrupted report wrote stays ours
        files.save()
    return out / REPORT
