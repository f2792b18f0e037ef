import pytest

from samplerbench.studies.execution.job_runner import JobRunner
from samplerbench.studies.execution.messages import Job
from samplerbench.studies.plan import make_plan
from samplerbench.studies.runner import run_plan
from samplerbench.studies.store import Store

STUDY = {"regime": "long", "chains": 8, "evaluations": 2000, "checkpoints": 2, "repeats": 1}
STUDY |= {"algorithms": ["mala"], "targets": ["gaussian:dim=4"]}


@pytest.fixture
def stored(tmp_path):
    """Runs a study into a folder, without its report."""

    def run(out="out", **changes):
        run_plan(make_plan(STUDY | changes), Store(tmp_path / out), lambda *_: None)
        return tmp_path / out

    return run


@pytest.fixture
def last_rows():
    """Runs the first cell of a study in this process, and gives its last row for each metric."""

    def run(**changes):
        rows, _ = JobRunner(make_plan(STUDY | changes).cells).perform(Job("run", 0, None)).value
        return {row["metric"]: row for row in rows}

    return run
