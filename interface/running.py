"""`sb.run`: a study from its file to its report."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from samplerbench.reporting import report
from samplerbench.reports.report import Report
from samplerbench.studies.execution.dry_run import list_cells
from samplerbench.studies.execution.placement import Placement
from samplerbench.studies.plan import make_plan
from samplerbench.studies.runner import Progress, run_plan
from samplerbench.studies.store import Store
from samplerbench.studies.study import StudySource


def run(
    study: StudySource = "quick",
    out: str | Path = "results",
    *,
    plugins: Sequence[str | Path] = (),
    workers: int | None = None,
    threads: int = 1,
    scheduler: str | None = None,
    dry_run: bool = False,
    progress: Progress = lambda *_: None,
) -> pd.DataFrame:
    """Run a study, store its cells and `report.html` in `out`, and return the tidy frame of results.

    `study` is a TOML file, the name of a built-in study, or a mapping with the file's keys. Only what
    `out` lacks is run: by `workers` local processes, or on the Dask cluster whose address is `scheduler`,
    with `threads` for each cell. `dry_run` stores nothing, and returns the cells with their expected seconds.
    """
    done = carry_out(study, out, plugins, Placement(workers, threads, scheduler), dry_run, progress)
    return done.studies[0].frame if isinstance(done, Report) else done


def carry_out(
    study: StudySource,
    out: str | Path,
    plugins: Sequence[str | Path],
    placement: Placement,
    dry_run: bool,
    progress: Progress,
) -> Report | pd.DataFrame:
    """The report that was written, or the cells of a dry run."""
    plan, store = make_plan(study, plugins), Store(out)
    if plan.claims:  # claims are slow to import, and most studies have none
        from samplerbench.claims.recipe import recipe_of
        from samplerbench.claims.store import VerdictStore
        from samplerbench.claims.verifier import prepare
        from samplerbench.verification import verify_all

        prepare(plan.claims, {})  # a bad claim is refused before any cell is run
        recipe = recipe_of(plan.claims, plan.study.seed, plugins=list(plan.plugins))
    if dry_run:
        return list_cells(plan, store, progress, placement)
    run_plan(plan, store, progress, placement)
    if plan.claims:
        VerdictStore(out).add(verify_all(plan.claims, None, None, None, plan.study.seed), recipe)
    return report(out, out=out)
