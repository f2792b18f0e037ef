from pathlib import Path

from samplerbench.cli.common import Json


def command(folder: Path, /, *, json: Json = False) -> int:
    """Print the leaderboard of a stored study, and write its report again.

    Parameters
    ----------
    folder
        The folder that `samplerbench run` wrote.
    """
    from samplerbench.cli.study_output import print_study
    from samplerbench.reports.study_report import write_study_report
    from samplerbench.studies.results import load

    write_study_report(folder)
    print_study(load(folder), folder, json)
    return 0
