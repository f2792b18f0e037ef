import shutil
from pathlib import Path

import pytest
from scipy import stats

import samplerbench as sb
from samplerbench.cli.app import main
from samplerbench.reports.report import Report
from samplerbench.studies.tuning.record import Searched, Tuning

TESTS = Path(__file__).parents[1]


def test_comparable_folders_share_a_table_and_no_cell_counts_twice(folder, rows):
    first = folder(rows("a", 1.0, repeats=[0, 1]))
    second = folder(rows("a", 1.0, repeats=[1]), rows("a", 4.0, repeats=[2]), rows("b", 9.0), name="b")
    board = Report([first, second]).leaderboard.set_index("algorithm")
    assert board[["target", "value", "repeats", "rank"]].T.to_dict("list") == {
        "a": ["t", 2, 3, 1],
        "b": ["t", 9, 1, 2],
    }


def test_pooled_repeats_of_interacting_particles_get_their_interval_anew(folder, rows):
    values = [10.0, 11.0, 12.0]
    folders = [
        folder(rows("a", v, repeats=[k], interacting=True), name=f"f{k}") for k, v in enumerate(values)
    ]
    assert Report(folders).leaderboard["high"].item() == pytest.approx(11 + stats.t.ppf(0.975, 2))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"evaluations": 2000}, "budget"),
        ({"chains": 128}, "chains"),
        ({"start": 0.0}, "start"),
        ({"data": "other"}, "target's data"),
        ({"source": "1"}, "samplerbench's code"),
        ({"code": {"metrics": {"w2": "edited"}}}, "metric's code"),
    ],
)
def test_other_conditions_are_ranked_apart(folder, rows, change, named):
    made = Report(
        [folder(rows("a", 1.0), code={"metrics": {"w2": ""}}), folder(rows("b", 9.0), name="b", **change)]
    )
    assert made.leaderboard[["target", "rank"]].to_numpy().tolist() == [["t [a]", 1], ["t [b]", 1]]
    assert f"they differ in: {named}." in made.answer


@pytest.mark.parametrize(
    ("value", "cell", "study"),
    [
        (2.0, {}, {}),
        (1.0, {"repeats": [1], "settings": "m:step=2"}, {}),
        (1.0, {}, {"code": {"algorithms": {"m": "1"}}}),
    ],
)
def test_cells_that_clash_are_both_shown_and_not_pooled(folder, rows, value, cell, study):
    made = Report([folder(rows("m", 1.0)), folder(rows("m", value, **cell), name="b", **study)])
    assert made.leaderboard.set_index("algorithm")["value"].to_dict() == {"m": 1.0, "m [b]": value}
    assert "m [b] stands apart" in made.answer


def test_unequal_tuning_is_said(folder, rows):
    made = Report([folder(rows("a", 1.0)), folder(rows("b", 2.0), name="b", tune=True)])
    assert "not tuned alike" in made.answer


def test_what_was_tuned_is_told_for_each_folder(folder, rows):
    step = Searched(name="step", value=1, low=0.1, high=9, on_edge=False, good_low=1, good_high=1)
    tuning = Tuning(algorithm="m", target="u", metric="w2", parameters=[step], trials=[])
    made = Report([folder(rows("m", 1.0)), folder(rows("m", 2.0, target="u"), name="b", tunings=[tuning])])
    assert "In a: The study tuned nothing" in made.answer
    assert "In b: Parameters were tuned" in made.answer


def test_stored_studies_and_verdicts_make_one_report(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, kind in {"s1": "studies", "s2": "studies", "v1": "claims", "v2": "claims"}.items():
        shutil.copytree(TESTS / kind / "format-1", name)
    before = sorted(Path().rglob("*"))
    merged = sb.report("s1", "s2", "v1", "v2", "./s1")
    assert len(merged.results) == len(sb.load("s1"))
    assert len(merged.tables["verdicts"]) == len(sb.report("v1").tables["verdicts"])
    assert "do not record their data files" in merged.answer
    assert main(["report", "s1", "v1", "--out", "s2"]) == 2
    assert "holds results" in capsys.readouterr().err
    assert sorted(Path().rglob("*")) == before

    assert main(["report", "s1", "v1"]) == 0
    assert "The claim “" in capsys.readouterr().out
    page = Path("report/report.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("The study tuned nothing", "diverged", 'class="math"'))
    with pytest.raises(sb.Error, match="other results"):
        sb.verify("mala-unbiased", out="report")


def test_what_is_no_folder_of_results_is_refused(tmp_path):
    for folders, message in [
        ((), "Name the folders"),
        ((3,), "Name the folders"),
        ((tmp_path,), "holds no results"),
    ]:
        with pytest.raises(sb.Error, match=message):
            sb.report(*folders)
