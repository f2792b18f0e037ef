"""Verdicts stored by each release must open, whole, in every later one. Never write these folders again."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import samplerbench as sb
from samplerbench.claims.results import rows
from samplerbench.claims.store import VerdictStore


@pytest.mark.parametrize("folder", sorted(Path(__file__).parent.glob("format-*")), ids=lambda path: path.name)
def test_stored_verdicts_open_and_give_a_report(folder, tmp_path):
    expected = pd.read_csv(folder / "expected.csv", keep_default_na=False)
    pd.testing.assert_frame_equal(
        pd.DataFrame(rows(VerdictStore(folder).latest()))[expected.columns], expected
    )
    copy = shutil.copytree(folder, tmp_path / "copy")
    sb.report(copy, out=copy)
    assert (copy / "report.html").read_text(encoding="utf-8").count("<figure") == 1  # the one sweep
