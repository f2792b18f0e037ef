import json
import runpy
import shutil
from pathlib import Path

import pytest

import samplerbench as sb
from samplerbench.cli.app import main

ROOT = Path(__file__).parents[3]
STUDY_1, VERDICTS_1 = ROOT / "tests" / "studies" / "format-1", ROOT / "tests" / "claims" / "format-1"
TWO = ("mine:step=0.2", "exact")


def compare(*arguments):
    return main(["compare", *map(str, arguments)])


def cells(old, new):
    return sb.compare(old, new).query("aspect == 'cells'")


def test_the_exit_status_and_the_records(folder, copy_of, capsys):
    wide = folder(seed=1, kick="1.1 * noise.normal(x.shape)")
    assert compare(folder(), copy_of(folder())) == 0
    assert "No regression" in capsys.readouterr().out
    assert compare(folder(), wide) == 1
    assert "second moment at 64" in capsys.readouterr().out
    assert compare(folder(), wide, "--json") == 1
    records = json.loads(capsys.readouterr().out)
    assert [list(record) for record in records] == [list(sb.compare(folder(), wide))] * len(records)
    assert any(record["regression"] is True for record in records)


@pytest.mark.parametrize(
    ("first", "word"), [("x = x * 1e9", "Diverged"), ("raise ValueError('[red]\\x1b[2J')", "[red]?[2J")]
)
def test_a_pair_that_stops_working_is_a_regression_and_its_words_stay_text(
    folder, copy_of, capsys, first, word
):
    broken = folder(first=first)
    assert compare(folder(), broken) == 1
    assert word in capsys.readouterr().out
    assert list(cells(broken, folder())["verdict"]) == ["better"]
    assert [compare(broken, folder()), compare(broken, folder(), "--strict")] == [0, 1]
    assert compare(broken, copy_of(broken)) == 2


def test_a_pair_that_vanished_is_a_regression_and_a_new_one_is_listed(folder):
    assert cells(folder(algorithms=TWO), folder())[["algorithm", "verdict"]].to_numpy().tolist() == [
        ["exact", "worse"]
    ]
    assert list(cells(folder(), folder(algorithms=TWO))["verdict"]) == ["new"]
    assert cells(folder(), folder(algorithms=("Mine: step=0.20",))).empty


def test_an_unfinished_study_is_named(folder, tmp_path):
    partial = shutil.copytree(folder(), tmp_path / "partial")
    next((partial / "cells").glob("*.parquet")).unlink()
    for old, new, verdict in ((folder(), partial, "worse"), (partial, folder(), "cannot tell")):
        ((found, note),) = cells(old, new)[["verdict", "note"]].to_numpy()
        assert found == verdict
        assert "unfinished" in note


def test_other_budgets_are_compared_only_at_shared_checkpoints(folder):
    found = sb.compare(folder(), folder(evaluations=16, checkpoints=4)).set_index("quantity")
    assert dict(found["verdict"]) == {
        "moments": "cannot tell",
        "w2": "no change",
        "ESS": "cannot tell",
        "seconds": "cannot tell",
    }
    assert found.loc["w2", "checkpoint"] == 16


def test_what_cannot_be_compared_is_refused_with_its_cause(folder, tmp_path, capsys):
    for new, cause in (
        (folder(start=0.0), "starts differ"),
        (tmp_path, "no results"),
        (folder() / ".." / "out", "same folder"),
        (VERDICTS_1, "one kind"),
    ):
        assert compare(folder(), new) == 2
        assert cause in capsys.readouterr().err


@pytest.mark.parametrize("stored", [STUDY_1, STUDY_1.with_name("format-2"), VERDICTS_1])
def test_folders_of_every_format_compare(stored, copy_of):
    assert compare(stored, copy_of(stored)) == 0


def verdicts(place, change):
    (source,) = VERDICTS_1.glob("verdicts-*.json")
    record = json.loads(source.read_bytes())
    change(record["results"])
    (place / source.name).write_text(json.dumps(record))
    return place


@pytest.mark.parametrize(
    ("change", "forwards", "backwards"),
    [
        (lambda results: results[0]["findings"][0].update(verdict="violated"), "worse", "better"),
        (lambda results: results[0]["findings"][0].update(verdict="inconclusive"), "cannot tell", "better"),
        (lambda results: results[0]["findings"][0].update(verdict="not-applicable"), "worse", "better"),
        (lambda results: results[0]["findings"][0].update(claimed=7), "cannot tell", "cannot tell"),
        (lambda results: results[0]["settings"].update(seed="1"), "no change", "no change"),
        (lambda results: results.pop(0), "worse", "new"),
    ],
)
def test_verdicts(tmp_path, change, forwards, backwards):
    changed = verdicts(tmp_path, change)
    for old, new, expected in ((VERDICTS_1, changed, forwards), (changed, VERDICTS_1, backwards)):
        assert sb.compare(old, new).set_index("quantity").loc["arrhenius: beta", "verdict"] == expected
        assert compare(old, new) == (expected == "worse")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ((0.5, "holds", 2), (1.0, "holds", 2), "worse"),
        ((1.0, "holds", 2), (0.5, "holds", 2), "better"),
        ((2.0, "holds", 1), (1.0, "tight", 1), "worse"),  # a bias, whose order should be high
        ((0.5, "tight", 0.5), (1.0, "holds", 2), "worse"),  # the claim was loosened to pass
        ((1.0, "violated", 0.5), (2.0, "violated", 0.5), "worse"),
        ((0.5, "holds", 2), (0.53, "holds", 2), "no change"),
    ],
)
def test_measured_exponents_are_compared(tmp_path, old, new, expected):
    def stored(name, measured, verdict, claimed):
        numbers = {"measured": measured, "low": measured - 0.01, "high": measured + 0.01, "claimed": claimed}
        (tmp_path / name).mkdir()
        change = numbers | {"form": "order", "verdict": verdict}
        return verdicts(tmp_path / name, lambda results: results[0]["findings"][0].update(change))

    found = sb.compare(stored("old", *old), stored("new", *new)).set_index("quantity")
    assert found.loc["arrhenius: beta", "verdict"] == expected


def test_the_example_catches_its_regression(capsys):
    runpy.run_path(str(ROOT / "examples" / "regressions" / "catch.py"), run_name="__main__")
    assert ["second", "moment", "worse"] in [
        line.split()[:3] for line in capsys.readouterr().out.splitlines()
    ]


def test_a_study_with_claims_is_compared_in_both(tmp_path):
    def run(name, step, claims):
        ula = {"spec": f"ula:step={step}", "label": "mine"}
        study = {"algorithms": [ula], "targets": ["gaussian"], "metrics": ["w2"], "evaluations": 64}
        sb.run(study | {"repeats": 1, "claims": claims}, tmp_path / name, workers=1)
        return tmp_path / name

    def regressions(old, new):
        return set(sb.compare(old, new, time=False).query("regression")["aspect"])

    claim = {"name": "bias", "algorithm": "ula", "target": "gaussian", "metric": "w2", "quantity": "bias"}
    claims = [claim | {"order": {"step": 1}}]
    old = run("old", 0.1, claims)
    assert regressions(old, run("new", 0.9, claims)) == {"accuracy"}
    assert "claim" in set(sb.compare(old, tmp_path / "new")["aspect"])
    assert regressions(old, run("new", 0.1, [])) == {"claim"}  # though its earlier verdicts are still there


def test_a_rerun_that_stops_before_its_claims_is_unfinished_and_has_no_verdicts(tmp_path, monkeypatch):
    claim = {"name": "bias", "algorithm": "ula", "target": "gaussian", "metric": "w2", "quantity": "bias"}
    study = {"algorithms": ["ula:step=0.1"], "targets": ["gaussian"], "metrics": ["w2"], "evaluations": 64}
    study |= {"repeats": 2, "claims": [claim | {"order": {"step": 1}}]}
    old, new = tmp_path / "old", tmp_path / "new"
    sb.run(study, old, workers=1)
    shutil.copytree(old, new)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("samplerbench.verification.verify_all", interrupt)
    with pytest.raises(KeyboardInterrupt):
        sb.run(study, new, workers=1)
    monkeypatch.undo()
    notes = " ".join(sb.compare(old, new, time=False).query("regression")["note"])
    assert "its claims are not verified" in notes
    report = sb.report(new, out=tmp_path / "page")
    assert not report.claims
    assert "its claims are not verified" in (tmp_path / "page/report.html").read_text(encoding="utf-8")

    sb.run(study, new, workers=1)
    assert not sb.compare(old, new, time=False)["regression"].any()

    sb.run(study | {"repeats": 1, "claims": []}, new, workers=1)
    (earlier,) = new.glob("earlier/plan-*")
    assert len(sb.report(earlier, out=tmp_path / "earlier").claims) == 1

    (verdicts,) = old.glob("verdicts-*")
    verdicts.unlink()  # as the message about a damaged file advises
    assert "its claims are not verified" in " ".join(sb.compare(earlier, old, time=False)["note"])
