from pathlib import Path

from samplerbench.cli.common import Details, Json


def command(
    folder: Path,
    /,
    *more: Path,
    out: Path | None = None,
    accuracy: float | None = None,
    details: Details = False,
    json: Json = False,
) -> int:
    """Print the table of costs of stored results, and write their report, with its figures and tables.

    Parameters
    ----------
    folder
        A folder that `samplerbench run` or `samplerbench verify` wrote.
    more
        Other such folders, to merge into the same report.
    out
        Where to write. By default the folder itself, or `report` if there are several.
    accuracy
        The error whose cost is reported, in every metric, instead of the studies' own.
    """
    from samplerbench.cli.study_output import print_report
    from samplerbench.reporting import report

    made = report(folder, *more, accuracy=accuracy)
    print_report(made, made.write(out or (Path("report") if len(made.paths) > 1 else folder)), json, details)
    return 0
