import subprocess
import sys
import time
from pathlib import Path

import pytest

import samplerbench as sb
from samplerbench.studies.execution.placement import Placement
from samplerbench.studies.plan import make_plan
from samplerbench.studies.runner import run_plan
from samplerbench.studies.store import Store

SMALL = {
    "algorithms": ["ula:step=0.5"],
    "targets": ["gaussian"],
    "metrics": ["w2"],
    "chains": 64,
    "evaluations": 16,
    "checkpoints": 2,
    "repeats": 1,
    "tune": False,
    "trials": 8,
}
SAMPLER = """
import ctypes, os, signal, time
from pathlib import Path
import numpy as np
import samplerbench as sb
{top}
@sb.sampler
def {name}(x, target, noise, index, step=0.1):
    {body}
    return x - step * target.gradient(x) + np.sqrt(2 * step) * noise.normal(x.shape)
"""


class Bench:
    """Runs small studies in a temporary folder, without their reports."""

    def __init__(self, folder):
        self.folder, self.out = folder, folder / "out"

    def run(self, out="out", placement=None, progress=None, **changes):
        self.said = []
        progress = progress or (lambda doing, *_: self.said.append(doing))
        run_plan(make_plan(SMALL | changes), Store(self.folder / out), progress, Placement(**placement or {}))
        return sb.load(self.folder / out)

    def list_cells(self, **changes):
        return sb.run(SMALL | changes, self.out, dry_run=True)

    def plugin(self, name, body="pass", top=""):
        path = self.folder / f"{name}.py"
        path.write_text(SAMPLER.format(name=name, body=body, top=top))
        return path

    def start(self, out="out", placement=None, **changes):
        """The same in a process of its own."""
        code = (
            # A shell makes its background jobs, and so their children, ignore SIGINT.
            "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
            f"import runpy, pathlib; Bench = runpy.run_path({__file__!r})['Bench']\n"
            f"Bench(pathlib.Path({str(self.folder)!r})).run({out!r}, {placement!r}, **{changes!r})"
        )
        return subprocess.Popen(
            [sys.executable, "-c", code], stderr=subprocess.PIPE, text=True, start_new_session=True
        )

    @staticmethod
    def numbers(frame):
        return frame.drop(columns="seconds")

    @staticmethod
    def wait_for(condition, seconds=180):
        deadline = time.monotonic() + seconds
        while not (found := condition()):
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(0.01)
        return found


@pytest.fixture
def bench(tmp_path: Path):
    return Bench(tmp_path)
