"""`sb.run`: a study from its file to its report."""

from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from samplerbench.reporting import report
from samplerbench.reports.report import Report
from samplerbench.studies.execution.dry_run import list_cells
from samplerbench.studies.execution.placement import Placement
from samplerbench.studies.plan import StudyPlan, make_plan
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
    """Run a study, and store its results and `report.html`. Only what the folder lacks is run.

    Parameters
    ----------
    study
        A TOML file, the name of a built-in study, or a dict with the file's keys.
    out
        The folder.
    plugins
        Python files with your samplers, targets and metrics.
    workers
        How many local processes run cells.
    threads
        How many threads each cell gets.
    scheduler
        The address of a Dask cluster, which then runs the cells.
    dry_run
        If true, nothing is stored, and the cells are returned with their expected seconds.
    progress
        A function that is called as the work advances.

    Returns
    -------
    DataFrame
        The results, as `load` gives them.

    Examples
    --------
    >>> study = {"algorithms": ["ula:step=0.1"], "targets": ["gaussian"], "metrics": ["w2"]}
    >>> frame = sb.run(study | {"chains": 256, "evaluations": 8, "repeats": 1}, "results", workers=1)
    >>> print(set(frame["status"]))
    {'ok'}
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
    verify_claims = _verifier_of(plan, out) if plan.claims else None
    if dry_run:
        return list_cells(plan, store, progress, placement)
    run_plan(plan, store, progress, placement, verify_claims)
    return report(out, out=out)


def _verifier_of(plan: StudyPlan, out: str | Path) -> Callable[[], Path]:
    # Claims are slow to import, and most studies have none.
    from samplerbench.claims.recipe import recipe_of
    from samplerbench.claims.store import VerdictStore
    from samplerbench.claims.verifier import prepare
    from samplerbench.verification import verify_all

    prepare(plan.claims, {})  # a bad claim is refused before any cell is run
    recipe = recipe_of(plan.claims, plan.study.seed, plugins=list(plan.plugins))
    return lambda: VerdictStore(out).add(verify_all(plan.claims, None, None, None, plan.study.seed), recipe)
