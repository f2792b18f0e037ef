"""Following a page's "How to repeat it" in an empty folder gives its numbers again."""

import base64
import html
import re
import shlex
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal

import samplerbench as sb
from samplerbench.cli.app import main
from samplerbench.core.component import DEFINED
from samplerbench.core.installed import forget_since

PLUGIN = """
import numpy as np
import samplerbench as sb
from strength import HEAT

@sb.sampler
def heated(x, target, noise, step=0.1):  # </pre> & "
    return x - step * target.gradient(x) + np.sqrt((2 + HEAT * step) * step) * noise.normal(x.shape)
"""
CLAIM = {
    "name": "it's <mine>",
    "algorithm": "heated",
    "target": "gaussian",
    "metric": "w2",
    "quantity": "bias",
}
CLAIMS = "\n".join(
    ["[[claim]]", *(f'{key} = "{text}"' for key, text in CLAIM.items()), "order = { step = 1 }"]
)
STUDY = """
algorithms = [{ spec = "heated:step=0.3", label = "Ours" }]
targets = [{ spec = "gaussian", start = 2.5 }]
metrics = ["w2-marginal"]
chains = 64
evaluations = 20
checkpoints = 3
repeats = 1
seed = 7
claims = ["claims.toml"]
"""


def save(files):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")


@pytest.fixture
def follow(tmp_path, monkeypatch, blank_figures):
    """Runs a page's recipe elsewhere, with only the files that the page holds."""
    defined = dict(DEFINED)
    monkeypatch.chdir(tmp_path)

    def run(folder):
        recipe = Path(folder, "report.html").read_text(encoding="utf-8").partition("<h2>How to repeat it")[2]
        forget_since(defined)
        (tmp_path / "elsewhere").mkdir()
        monkeypatch.chdir(tmp_path / "elsewhere")
        for step in recipe.split('<div class="step">')[1:]:
            files = re.findall(r'<summary><code>(.*?)</code>.*?base64,(.*?)"', step)
            save({html.unescape(name): base64.b64decode(text).decode() for name, text in files})
            program, *words = shlex.split(html.unescape(re.search('"command">(.*)</pre>', step)[1]))
            assert (program, main(words)) == ("samplerbench", 0)

    yield run
    forget_since(defined)


def test_verdicts_on_a_claim_file_and_its_plugins(follow, tmp_path):
    save({"my work/claims.toml": f'plugins = ["mine.py"]\n{CLAIMS}', "my work/mine.py": PLUGIN})
    save({"my work/strength.py": "HEAT = 0.7"})
    assert main(["verify", "my work/claims.toml", "--target", "gaussian:dim=3", "--seed", "5"]) == 0
    sb.verify(CLAIM | {"name": "from Python", "algorithm": "ula", "order": {"step": 1}}, out="verdicts")
    follow("verdicts")
    first, again = sb.report(tmp_path / "verdicts"), sb.report("again")
    assert len(first.claims) == 2
    assert [claim.result.model_dump_json() for claim in again.claims] == [
        claim.result.model_dump_json() for claim in first.claims
    ]


def test_a_study_with_a_plugin_a_claim_and_another_accuracy(follow, tmp_path, capsys):
    files = {"mine.toml": STUDY, "mine.py": PLUGIN, "strength.py": "HEAT = 0.7", "claims.toml": CLAIMS}
    save({f"work/{name}": text for name, text in files.items()})
    assert main(["run", "work/mine.toml", "--plugin", "work/mine.py"]) == 0
    assert "The claim “it's <mine>” is tight in step" in capsys.readouterr().out
    assert main(["report", "results", "--accuracy", "0.9"]) == 0
    assert "heated: step=0.3" in Path("results/report.html").read_text(encoding="utf-8")  # behind its label
    follow("results")
    first, again = (sb.load(folder).drop(columns="seconds") for folder in (tmp_path / "results", "again"))
    assert_frame_equal(first, again)
    for name in ("costs", "verdicts"):
        assert (
            Path(f"again/tables/{name}.csv").read_text()
            == (tmp_path / f"results/tables/{name}.csv").read_text()
        )

    save({"work/claims.toml": CLAIMS.replace("step = 1", "step = 2")})
    assert main(["run", "study.toml", "--out", "again"]) == 1
    save({"work/claims.toml": CLAIMS.replace("it's <mine>", "renamed")})
    assert main(["run", "study.toml", "--out", "again"]) == 0
    assert [claim.result.claim for claim in sb.report("again").claims] == ["renamed"]
