"""`sb.run`: a study from its file to its report."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from samplerbench.reports.study_report import write_study_report
from samplerbench.studies.plan import make_plan
from samplerbench.studies.results import load
from samplerbench.studies.runner import Progress, run_plan
from samplerbench.studies.store import Store
from samplerbench.studies.study import StudySource


def run(
    study: StudySource = "quick",
    out: str | Path = "results",
    *,
    plugins: Sequence[str | Path] = (),
    progress: Progress = lambda *_: None,
) -> pd.DataFrame:
    """Run a study, store its cells and `report.html` in `out`, and return the tidy frame of results.

    `study` is a TOML file, the name of a built-in study, or a mapping with the file's keys.
    """
    run_plan(make_plan(study, plugins), Store(out), progress)
    write_study_report(out)
    return load(out)
