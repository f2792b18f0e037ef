"""Follows each page as a reader would: its blocks in order, in a folder with the files that it speaks of.

The quick run executes the Python, plans the studies and parses the commands. The slow run executes the
commands too.
"""

import json
import re
import shlex
import shutil
import tomllib
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import samplerbench as sb
from samplerbench.cli.app import build_app, main
from samplerbench.formats import writing
from samplerbench.studies.plan import make_plan

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
FILE = re.compile(r"# (\w+\.(?:py|toml))\n")  # a block that begins so is a file for the reader to save
NEED_EXTRAS = {"models.md", "libraries.md", "files.md"}

# Commands that need more than this folder, and the test that runs each in its place.
RUN_ELSEWHERE = {
    "python3 -m venv": "tests/test_package.py",
    "pip install asv": "tests/benchmarks/test_tracking_example.py",
    "asv ": "tests/benchmarks/test_tracking_example.py",
    "dask ": "tests/studies/execution/test_cluster.py",
    "--scheduler": "tests/studies/execution/test_cluster.py",
    "POSTERIORDB=": "tests/targets/test_posteriordb.py",
}

MINE = """import numpy as np
import samplerbench as sb


@sb.sampler
def my_scheme(x, target, noise, step=0.1):
    return x - step * target.gradient(x) + np.sqrt(2 * step) * noise.normal(x.shape)
"""
STUDY = 'algorithms = ["ula:step=0.1"]\ntargets = ["gaussian"]\nchains = 256\nevaluations = 64\n'


def pages(*languages):
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]:
        if {language for language, _ in BLOCK.findall(page.read_text(encoding="utf-8"))} & set(languages):
            yield pytest.param(page, id=page.name, marks=[pytest.mark.extras] * (page.name in NEED_EXTRAS))


def write_draws():
    """What docs/files.md reads: two parameters, as four tools save them."""
    import emcee

    rng, names = np.random.default_rng(0), ["mu", "theta"]
    for name in ("chain1", "chain2", "output_1", "output_2"):
        pd.DataFrame(rng.normal(size=(400, 2)), columns=names).to_csv(f"{name}.csv", index=False)
    pd.DataFrame(rng.normal(size=(400, 10))).add_prefix("x").to_csv("draws.csv", index=False)
    writing.write_draws("reference.nc", rng.normal(size=(4, 400, 2)), names=names)
    with zipfile.ZipFile("reference.json.zip", "w") as archive:
        chains = [{name: rng.normal(size=400).tolist() for name in names} for _ in range(4)]
        archive.writestr("reference.json", json.dumps(chains))
    backend = emcee.backends.HDFBackend("emcee.h5")
    emcee.EnsembleSampler(8, 2, lambda x: -x @ x / 2, backend=backend).run_mcmc(rng.normal(size=(8, 2)), 600)


class Reader:
    def __init__(self, page, run_commands):
        self.run_commands, self.names, self.done = run_commands, {"__name__": "page", "sb": sb}, 0
        shutil.copytree(ROOT / "examples", "examples")
        Path("mine.py").write_text(MINE)
        Path("study.toml").write_text(STUDY)
        if page.name == "files.md":
            write_draws()
        if page.name == "reports.md" and run_commands:
            sb.run("study.toml", "results")
            sb.run(tomllib.loads(STUDY) | {"algorithms": ["exact"]}, "more-results")
            sb.verify("ula-w2-bound", target="gaussian", out="verdicts")
        blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
        if page.name != "tutorial.md":  # elsewhere, a command may stand above its file
            blocks.sort(key=lambda block: block[0] != "toml")
        for language, code in blocks:
            if page.name == "tutorial.md" and (file := FILE.match(code)):
                Path(file[1]).write_text(code)
            else:
                getattr(self, language or "no_language")(code)

    def no_language(self, code):
        pytest.fail(f"Say which language this block is in:\n{code}")

    def text(self, code):
        """Output, or a listing."""

    def py(self, code):
        """Needs a cluster's queue or JAX, so only its syntax is checked."""
        self.done += bool(compile(code, "page", "exec"))

    def python(self, code):
        exec(code, self.names)
        self.done += 1

    def toml(self, code):
        settings = tomllib.loads(code)
        if "claim" in settings:
            Path("my_claims.toml").write_text(code)
            self.done += len(sb.verify("my_claims.toml"))
        elif "project" not in settings:
            Path("study.toml").write_text(code)
            self.done += len(make_plan("study.toml").cells)

    def sh(self, code):
        for line in code.splitlines():
            self.done += 1
            words = shlex.split(line, comments=True)
            if words[0] == "samplerbench":
                arguments = [str(path) for word in words[1:] for path in sorted(Path().glob(word)) or [word]]
                build_app().parse_args(arguments)
            if others := [test for mark, test in RUN_ELSEWHERE.items() if mark in line]:
                assert (ROOT / others[0]).exists()
                continue
            assert words[0] == "samplerbench", line
            if self.run_commands:
                assert main(arguments) == int("exits with 1" in line), line


@pytest.mark.parametrize("page", [*pages("python", "toml", "sh", "")])
def test_the_code_on_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    assert Reader(page, run_commands=False).done


@pytest.mark.slow
@pytest.mark.parametrize("page", [*pages("sh")])
def test_the_commands_on_a_page_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    assert Reader(page, run_commands=True).done
