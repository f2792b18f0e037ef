"""A folder written by each release must open, whole, in every later one. Never write these folders again."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import samplerbench as sb
from samplerbench.cli.app import main


@pytest.mark.parametrize("folder", sorted(Path(__file__).parent.glob("format-*")), ids=lambda path: path.name)
def test_stored_results_open_and_give_a_report(folder, tmp_path):
    expected = pd.read_csv(folder / "expected.csv").fillna({"method": "", "note": ""})
    pd.testing.assert_frame_equal(sb.load(folder)[expected.columns], expected, check_dtype=False)
    copy = shutil.copytree(folder, tmp_path / "copy")
    assert main(["report", str(copy)]) == 0
    assert "diverged" in (copy / "report.html").read_text(encoding="utf-8")
