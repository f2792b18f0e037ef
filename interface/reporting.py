"""`sb.report`: one report on folders of results and of verdicts."""

from pathlib import Path

from samplerbench.core.errors import Error
from samplerbench.reports.report import Report
from samplerbench.reports.sources import read_folders

Folder = str | Path


def report(*folders: Folder, out: Folder | None = None, accuracy: float | None = None) -> Report:
    """The `answer`, `tables` and `figures` of folders that `run` and `verify` wrote. It shows in a notebook.

    With `out`, the page and the files of its figures and tables are written there. `accuracy` is the error
    whose cost is reported, in every metric, instead of the studies' own.
    """
    if not folders or not all(isinstance(folder, str | Path) for folder in folders):
        raise Error('Name the folders that `run` or `verify` wrote, as in sb.report("results", "verdicts").')
    made = Report(read_folders([Path(folder) for folder in folders]), accuracy)
    if out is not None:
        made.write(out)
    return made
