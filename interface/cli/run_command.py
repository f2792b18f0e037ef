from pathlib import Path

from samplerbench.cli.common import Json, Plugins, progress_bar


def command(
    study: str = "quick", /, *, out: Path = Path("results"), plugin: Plugins = (), json: Json = False
) -> int:
    """Run a study, print its leaderboard and write its report.

    Parameters
    ----------
    study
        A TOML file, or the name of a built-in study.
    out
        The folder for the results. Cells of this study that it already holds are kept.
    """
    from samplerbench.cli.study_output import print_study
    from samplerbench.running import run

    with progress_bar() as bar:
        task = bar.add_task("reading the study", total=None)

        def show(doing: str, finished: int, total: int) -> None:
            bar.update(task, description=doing, completed=finished, total=total)

        results = run(study, out, plugins=plugin, progress=show)
    print_study(results, out, json)
    return int((results["status"] == "failed").any())
