from pathlib import Path

from samplerbench.cli.common import Details, Json, Plugins, progress_bar


def command(
    study: str = "quick",
    /,
    *,
    out: Path = Path("results"),
    workers: int | None = None,
    threads: int = 1,
    scheduler: str | None = None,
    dry_run: bool = False,
    plugin: Plugins = (),
    details: Details = False,
    json: Json = False,
) -> int:
    """Run a study, print its table of costs and write its report.

    Parameters
    ----------
    study
        A TOML file, or the name of a built-in study.
    out
        The folder for the results. Cells of this study that it already holds are kept.
    workers
        How many processes run cells. By default, up to one for each core.
    threads
        How many threads each cell may use.
    scheduler
        The address of a Dask scheduler, such as tcp://HOST:8786, whose workers run the cells.
    dry_run
        List the cells with an estimate of their time, and store nothing.
    """
    from samplerbench.studies.execution.worker import worker_started_early

    with worker_started_early(scheduler is None and threads == 1), progress_bar() as bar:
        from samplerbench.cli.dry_run_output import print_dry_run
        from samplerbench.cli.study_output import print_report
        from samplerbench.reports.report import Report
        from samplerbench.running import carry_out
        from samplerbench.studies.execution.placement import Placement
        from samplerbench.studies.store import REPORT

        task = bar.add_task("reading the study", total=None)

        def show(doing: str, finished: int, total: int) -> None:
            if doing.startswith("done; "):  # too long for the bar
                bar.console.print(doing, markup=False, highlight=False, soft_wrap=True)
                doing = "done"
            bar.update(task, description=doing, completed=finished, total=total)

        done = carry_out(study, out, plugin, Placement(workers, threads, scheduler), dry_run, show)
    if not isinstance(done, Report):
        print_dry_run(done, json)
        return 0
    print_report(done, out / REPORT, json, details)
    verdicts = {finding.verdict for claim in done.claims for finding in claim.result.findings}
    return int("violated" in verdicts or (done.studies[0].frame["status"] == "failed").any())
