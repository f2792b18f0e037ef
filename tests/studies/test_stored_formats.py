"""A folder written by each release must open, whole, in every later one. Never write these folders again."""

import shutil
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

import samplerbench as sb
from samplerbench.cli.app import main
from samplerbench.studies.results import Results


@pytest.mark.parametrize("folder", sorted(Path(__file__).parent.glob("format-*")), ids=lambda path: path.name)
def test_stored_results_open_and_give_a_report(folder, tmp_path):
    text = dict.fromkeys(["method", "note", "overhead"], str)  # empty there is not NaN
    expected = pd.read_csv(folder / "expected.csv", dtype=text).fillna(dict.fromkeys(text, ""))
    pd.testing.assert_frame_equal(sb.load(folder)[expected.columns], expected, check_dtype=False)
    copy = shutil.copytree(folder, tmp_path / "copy")
    assert main(["report", str(copy)]) == 0
    assert "diverged" in (copy / "report.html").read_text(encoding="utf-8")


def test_what_is_kept_beside_the_frame_opens_too():
    first, second = (Results(Path(__file__).with_name(f"format-{number}")) for number in (1, 2))
    assert (first.tunings, first.details, first.target_plots, first.missing) == ([], {}, {}, 0)
    assert set(first.frame["machine"]) == {"znver4, 2 cores, Linux"}
    assert second.tunings[0].chosen["step"] == sb.algorithm(second.frame["settings"][0]).step
    assert {"glimpse", "moments"} <= second.details["mala", "gaussian", 0].keys()
    assert list(second.target_plots) == ["gaussian"]


@pytest.mark.parametrize("number", [1, 2])
@pytest.mark.parametrize("changes", [{"note": "lower bound, from the marginals"}, {"metric": "kl", "dim": 5}])
def test_old_lower_bounds_come_out_marked(number, changes, tmp_path):
    copy = shutil.copytree(Path(__file__).with_name(f"format-{number}"), tmp_path / "copy")
    assert not sb.load(copy)["lower_bound"].any()  # in one dimension W2 is exact
    for path in (copy / "cells").iterdir():
        table = pq.read_table(path)
        for name, value in changes.items():
            table = table.set_column(table.column_names.index(name), name, [[value] * len(table)])
        pq.write_table(table, path)
    frame = sb.load(copy)
    assert frame["lower_bound"].tolist() == (frame["status"] == "ok").tolist()
