import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import samplerbench as sb
from samplerbench.cli.app import main
from samplerbench.cli.common import print_table

STUDY = """
name = "<i>mine</i>"
plugins = ["mine.py"]
algorithms = ["mala", "ula:step=3", "my_scheme:tag=[bold]<b>$x$"]
targets = ["gaussian:dim=2"]
chains = 256
evaluations = 100
repeats = 2
checkpoints = 3
"""
PLUGIN = """
import numpy as np
import samplerbench as sb

@sb.sampler
def my_scheme(x, target, noise, step=0.1, tag=""):
    print("chatter")
    return x - step * target.gradient(x) + np.sqrt(2 * step) * noise.normal(x.shape)
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "study.toml").write_text(STUDY)
    (tmp_path / "mine.py").write_text(PLUGIN)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_run_prints_a_leaderboard_and_writes_a_page_that_stands_alone(project, capsys):
    assert main(["run", "study.toml"]) == 0
    printed = capsys.readouterr().out
    assert re.search(r"^ula:step=3 +diverged$", printed, re.MULTILINE)
    assert "[bold]<b>$x$ *" in printed
    page = (project / "results" / "report.html").read_text()
    assert page.count('<img src="data:image/') >= 3
    assert not re.search(r'src="(?!data:)|href="(?!data:|#)|<b>|<i>', page)
    assert "&lt;b&gt;$x$" in page

    (project / "results" / "report.html").unlink()
    (project / "mine.py").unlink()
    assert main(["report", "results", "--details"]) == 0
    assert "no error seen" in capsys.readouterr().out
    assert (project / "results" / "report.html").read_text() == page


def test_json_is_all_that_is_printed(project, capsys):
    assert main(["run", "study.toml", "--json"]) == 0
    records = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert {record["rank"] for record in records if record["status"] == "diverged"} == {3}


def test_an_edited_plugin_is_not_answered_from_old_results(project, capsys):
    assert main(["run", "study.toml"]) == 0
    before = sb.load("results")
    (project / "mine.py").write_text(PLUGIN.replace("2 * step", "step"))
    assert main(["run", "study.toml"]) == 0
    (earlier,) = Path("results/earlier").glob("plan-*")
    assert f"open from {earlier}" in capsys.readouterr().err
    assert sb.load(earlier).equals(before)
    assert not sb.load("results")["value"].equals(before["value"])


def test_a_cell_that_raises_gives_status_1_and_a_report(project):
    (project / "mine.py").write_text(PLUGIN.replace('print("chatter")', "1 / 0"))
    assert main(["run", "study.toml"]) == 1
    assert "ZeroDivisionError" in (project / "results" / "report.html").read_text()


def test_sample_saves_what_python_returns(project):
    command = [
        "sample",
        "mala",
        "huber:dim=2",
        "--chains",
        "5",
        "--steps",
        "9",
        "--keep",
        "3",
        "--out",
        "x.npz",
    ]
    assert main(command) == 0
    assert np.array_equal(
        sb.read_draws("x.npz").values, sb.sample("mala", "huber:dim=2", chains=5, steps=9, keep=3).draws
    )
    assert main(command) == 2


def test_check_tells_a_right_sampler_from_a_wrong_one(project):
    assert main(["check", "mine.py"]) == 0
    (project / "mine.py").write_text(PLUGIN.replace("2 * step", "step"))
    assert main(["check", "mine.py"]) == 1


@pytest.mark.parametrize(
    ("what", "name"),
    [
        ("algorithms", "my-scheme"),
        ("targets", "huber"),
        ("metrics", "w1"),
        ("claims", "ula-kl"),
        ("studies", "quick"),
    ],
)
def test_list(project, capsys, what, name):
    assert main(["list", what, "--json", "--plugin", "mine.py"]) == 0
    assert name in [record["name"] for record in json.loads(capsys.readouterr().out)]
    assert main(["list", what, "--plugin", "mine.py"]) == 0
    assert name in capsys.readouterr().out


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run quik", "nearest is 'quick'"),
        ("run missing.toml", "missing.toml"),
        ("run mine.py", "not valid TOML"),
        ("run --otu x", "--out"),
        ("run study.toml --out mine.py", "Cannot write"),
        ("report nowhere", "holds no results"),
        ("list algoritms", "nearest is 'algorithms'"),
        ("sample ula:step=-1 gaussian --out x.npz", "greater than 0"),
        ("sample ula gaussian --chains 1000000000000 --out x.npz", "memory"),
    ],
)
def test_bad_input_gives_status_2_and_no_traceback(project, capsys, command, message):
    assert main(command.split()) == 2
    printed = capsys.readouterr()
    assert message in printed.err
    assert not printed.out


@pytest.mark.parametrize("command", [[], ["run"], ["verify"], ["score"], ["sample"]])
def test_help_loads_no_numerical_library(command):
    code = f"from samplerbench.cli.app import *; main({[*command, '--help']}); print('numpy' in sys.modules)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "Usage" in printed
    assert printed.endswith("False\n")


def test_two_plugins_may_not_define_one_name(project, capsys):
    (project / "copy.py").write_text(PLUGIN + "print('loaded')")
    assert main(["run", "study.toml", "--plugin", "copy.py"]) == 2
    assert "both define the algorithm 'my-scheme'" in capsys.readouterr().err
    assert main(["list", "algorithms", "--json", "--plugin", "copy.py", "--plugin", "./copy.py"]) == 0
    assert json.loads(capsys.readouterr().out)


def test_a_mended_plugin_runs_into_the_folder_of_its_failure(project):
    (project / "mine.py").write_text(PLUGIN.replace('print("chatter")', "1 / 0"))
    assert main(["run", "study.toml"]) == 1
    (project / "mine.py").write_text(PLUGIN)
    assert main(["run", "study.toml"]) == 0
    assert "failed" not in set(sb.load("results")["status"])


def test_the_report_of_an_interrupted_study_says_so(project, capsys):
    interrupted = PLUGIN.replace('print("chatter")', "if index == 30: raise KeyboardInterrupt")
    (project / "mine.py").write_text(interrupted.replace("noise, step", "noise, index, step"))
    with pytest.raises(SystemExit, match="130"):
        main(["run", "study.toml", "--workers", "1"])
    assert main(["report", "results"]) == 0
    assert "cells missing: 2" in capsys.readouterr().err


def test_a_table_in_80_columns_keeps_its_words_whole(monkeypatch, capsys):
    for name, value in {"COLUMNS": "80", "TTY_COMPATIBLE": "1", "TERM": "dumb"}.items():
        monkeypatch.setenv(name, value)
    headers = ["rank in w2", "algorithm", "w2", "kl", "tv", "evaluations to floor", "seconds"]
    row = ["1–2", "underdamped:step=0.001", *["0.517 [0.381, 0.586]"] * 3, "1,930", "0.005"]
    print_table(headers, [row])
    printed = capsys.readouterr().out
    assert max(map(len, printed.splitlines())) <= 80
    assert sorted(re.findall(r"[^\s─]+", printed)) == sorted(" ".join(headers + row).split())
