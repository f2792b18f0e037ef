"""`sb.report`: one report on folders of results and of verdicts."""

from pathlib import Path

from samplerbench.core.errors import Error
from samplerbench.reports.report import Report
from samplerbench.reports.sources import read_folders

Folder = str | Path


def report(*folders: Folder, out: Folder | None = None, accuracy: float | None = None) -> Report:
    """Make one report on folders of results and of verdicts. It displays itself in a notebook.

    Parameters
    ----------
    *folders
        Folders that `run` or `verify` wrote.
    out
        A folder for `report.html` and the files of its figures and tables.
    accuracy
        The error whose cost is reported, in every metric, in place of the studies' own.

    Returns
    -------
    Report
        Its answer, tables and figures.

    Examples
    --------
    >>> report = sb.report("results")  # from the example of `run`
    >>> print("ula:step=0.1" in report.leaderboard["algorithm"].tolist())
    True
    """
    if not folders or not all(isinstance(folder, str | Path) for folder in folders):
        raise Error('Name the folders that `run` or `verify` wrote, as in sb.report("results", "verdicts").')
    made = Report(read_folders([Path(folder) for folder in folders]), accuracy)
    if out is not None:
        made.write(out)
    return made
