"""Results at the edge of what a study can store must still give a report, since every run ends in one."""

from dataclasses import replace

import numpy as np
import pytest

from samplerbench.cli.study_output import print_report
from samplerbench.reports.report import Report

NO_SCORE = {"floor": np.nan, "seconds": np.nan, "evaluations": np.nan, "steps": np.nan, "budgets": [8]}
CASES = {
    "only exact draws": ([("exact", 0.0, {})], "No method has a score"),
    "all failed": ([("a", np.nan, NO_SCORE | {"status": "failed"})], "a failed on t"),
    "all diverged": ([("a", np.inf, {"status": "diverged", "floor": np.nan})], "diverged: a chain blew up"),
    "infinite score": ([("a", np.inf, {}), ("b", 1.0, {})], "b ends with the best scores"),
    "no floor or interval": (
        [("a", 1.0, {"floor": np.nan, "width": np.nan}), ("b", 2.0, {"floor": np.nan, "width": np.nan})],
        "No method surely reaches the accuracy",
    ),
    "zeros": ([("a", 0.0, {"floor": 0.0}), ("b", 0.0, {"floor": 0.0})], "cannot tell"),
    "one checkpoint": (
        [("a", 1.0, {"budgets": [8]}), ("b", 2.0, {"budgets": [8], "pace": 1})],
        "a ends with the best scores",
    ),
    "nothing counted": ([("a", 1.0, {"evaluations": 0.0, "seconds": 0.0})], "not counted"),
    "huge": ([("a", lambda n: 1e-300 * 1e50 ** np.log10(n), {"floor": 0.0})], "cannot tell"),
    "stopped optimiser": (
        [
            ("a", lambda n: 1e-12 if n > 2 else 1.0, {"metric": "suboptimality", "budgets": [2, 4]}),
            ("b", 1.0, {"metric": "suboptimality"}),
        ],
        "best: clearly the cheapest",
    ),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("methods", "told"), CASES.values(), ids=CASES)
def test_odd_results(folder, rows, methods, told, tmp_path, capsys):
    made = Report([folder(*(rows(name, error, **changes) for name, error, changes in methods))])
    print_report(made, made.write(tmp_path), details=True)
    printed = capsys.readouterr().out
    assert told in made.answer
    assert " nan" not in printed


def test_a_study_without_any_cell_says_so(folder, rows, tmp_path):
    whole = folder(rows("a", 1.0))
    page = Report([replace(whole, frame=whole.frame[:0], undone="cells missing: 1")]).write(tmp_path)
    assert "cells missing: 1" in page.read_text(encoding="utf-8")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "target_plot", [{}, {"box": [[0, 1], [0, 1]], "density": [[1, 1], [1, 1]], "smoothed": False}]
)
def test_draws_that_coincide_are_drawn_with_or_without_a_density(folder, rows, target_plot):
    study = folder(rows("a", 1.0), draws_plots={"t": {"a": {"points": [[0.5, 0.5], [0.25, 0.25]]}}})
    (axes,) = Report([replace(study, target_plots={"t": target_plot})]).figures["t_draws"].axes
    assert axes.viewLim.fully_contains(*axes.lines[0].get_xydata()[0])
