import functools
import shutil
from pathlib import Path

import pytest

from samplerbench.studies.plan import make_plan
from samplerbench.studies.runner import run_plan
from samplerbench.studies.store import Store

SAMPLER = """
import numpy as np
import samplerbench as sb

@sb.sampler
def mine(x, target, noise, step=0.2):
    {first}
    return x - step * target.gradient(x) + np.sqrt(2 * step) * {kick}

own = sb.Target.from_functions(
    4, lambda x: {data} * (x**2).sum(axis=1) / 2, lambda x: {data} * x, name="own"
)
"""
SOUND = {"first": "pass", "kick": "noise.normal(x.shape)", "data": 1}
STUDY = {"algorithms": ["mine:step=0.2"], "targets": ["gaussian:dim=4"], "metrics": ["w2"], "tune": False}
STUDY |= {"chains": 1024, "evaluations": 64, "checkpoints": 6}


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """Runs the study once for each set of changes to it and to the plug-in. Lists are given as tuples."""

    @functools.cache
    def run(**changes):
        root = Path(tmp_path_factory.mktemp("compare"))
        (root / "mine.py").write_text(SAMPLER.format(**SOUND | changes))
        own = {k: list(v) if isinstance(v, tuple) else v for k, v in changes.items() if k not in SOUND}
        plan = make_plan(STUDY | own | {"plugins": [root / "mine.py"]})
        run_plan(plan, Store(root / "out"), lambda *_: None)
        return root / "out"

    return run


@pytest.fixture
def copy_of(tmp_path):
    return lambda source: shutil.copytree(source, tmp_path / "copy")
