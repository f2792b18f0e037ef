"""The table that a report opens with, on curves whose costs are known."""

import re

import numpy as np
import pytest

from samplerbench.cli.study_output import print_report
from samplerbench.reports.report import Report


def costing(evaluations):
    """An error that falls to the accuracy of these studies, 0.02, at that cost."""
    return lambda n: 0.02 * evaluations / n


@pytest.fixture(scope="module")
def made(folder, rows):
    methods = [
        rows("fast", costing(10)),
        rows("slow", costing(100)),
        rows("stuck", 0.5),
        rows("mine", np.inf, status="diverged"),
        rows("exact", 0.0),
        *(
            rows(name, costing(cost), target="u")
            for name, cost in {"fast": 41, "slow": 40, "mine": 400}.items()
        ),
        rows("stuck", 0.0201, target="u"),
        *(rows(name, error, target="v") for name, error in {"fast": 4.0, "slow": 1.0}.items()),
    ]
    return Report([folder(*methods, accuracy={"w2": 0.02}, code={"algorithms": {"mine": "abc"}})])


def test_costs_are_relative_to_the_best_and_every_outcome_is_a_word(made):
    assert made.summaries["costs"].text == [
        ["fast", "best", "tie 1.0×", "not reached"],
        ["slow", "10×", "tie 1.0×", "not reached"],
        ["mine *", "diverged", "10×", "not run"],
        ["stuck", "not reached", "cannot tell", "not run"],
        ["1× in evaluations", "10", "40", "–"],
    ]
    frame = made.tables["costs"].set_index(["target", "algorithm"])
    assert frame.loc[("u", "fast"), ["ratio", "evaluations"]].tolist() == pytest.approx([41 / 40, 41])
    assert frame.query("own").index.unique("algorithm").tolist() == ["mine"]
    assert r"fast & \textbf{best} & \textbf{tie 1.0" in made.summaries["costs"].latex()


def test_a_few_sentences_say_who_wins_and_what_is_measured(made):
    assert made.findings == [
        "fast is cheapest on t.",
        "On v, no method reaches the accuracy. slow ends with the best scores.",
    ]
    assert made.measured == ["The accuracy to reach is 0.02 in w2.", "Here w2 is the 2-Wasserstein distance."]
    assert "*: your own method" in made.answer


def test_the_baseline_takes_no_rank_and_no_place_from_others(made):
    board = made.leaderboard.query("target == 't'").set_index("algorithm")
    assert board.loc["exact", ["rank", "worst_rank", "metric_rank"]].isna().all()
    assert board.loc["fast", "rank"] == 1


def test_the_profile_counts_the_targets_within_each_ratio(made):
    lines = dict(zip(["fast", "slow", "stuck", "mine"], made.figures["profile"].axes[0].lines, strict=True))

    def within(name, ratio):
        x, y = lines[name].get_data()
        return round(y[np.searchsorted(x, ratio) - 1])

    assert [within("slow", ratio) for ratio in (1.01, 9.9, 10.1)] == [1, 1, 2]
    assert [within("fast", ratio) for ratio in (1.01, 1.03)] == [1, 2]
    assert within("stuck", 14) == 0


def test_the_terminal_has_the_detail_only_on_request(made, capsys):
    print_report(made, "page")
    brief = capsys.readouterr().out
    print_report(made, "page", details=True)
    assert brief.startswith("Evaluations to reach the accuracy")
    assert "seconds to the accuracy" in capsys.readouterr().out
    assert "seconds to the accuracy" not in brief


@pytest.mark.parametrize(("methods", "targets", "blocks"), [(8, 6, 1), (30, 6, 1), (5, 30, 1), (12, 12, 3)])
def test_the_table_fits_80_columns_and_loses_no_cell(folder, rows, methods, targets, blocks):
    families = ["gaussian", "log-cosh", "two-well", "double-well", "two-gaussians", "four-bars"]
    labels = [f"{families[k]}:dim=2" if targets == 6 else f"gaussian:dim={k}" for k in range(targets)]
    names = ["parallel-tempering", *(f"m{k}" for k in range(1, methods))]
    cells = [
        rows(name, 9.0 if name == "m1" else costing(2), target=label, budgets=[1, 4])
        for name in names
        for label in labels
    ]
    lines = Report([folder(*cells, accuracy={"w2": 0.02})]).answer_lines(80)
    assert max(map(len, lines)) <= 80
    assert sum(line.count("tie 1.0×") for line in lines) == (methods - 1) * targets
    table = "\n".join(line for line in lines if line[:2] != "--").partition("tie: ")[0]
    assert len(re.findall(" --(?= |$)| not reached", table, re.MULTILINE)) == targets
    assert sum(line.count("evaluations") for line in lines[1:]) == blocks


def test_exact_laws_are_named_and_drawn_without_a_floor(folder, rows):
    law = {"floor": 0.0, "width": 0.0, "method": "exact law (normal)"}
    curves = rows("a", costing(3), **law), rows("b", costing(30), **law), rows("a", 1.0, target="u")
    made = Report([folder(*curves, accuracy={"w2": 0.02})])
    assert "On t, the errors come from exact laws" in made.answer
    assert made.summaries["costs"].text[1][:2] == ["b", "10×"]
    (final,) = (table for table in made.all_tables if table.name == "t_by-evaluations")
    assert final.text[0] == ["1", "a", "5.86e-05"]
    by_law, by_draws = (made.figures[f"{target}_error-by-evaluations"].axes[0] for target in "tu")
    assert (len(by_law.patches), len(by_draws.patches)) == (0, 1)
    assert by_law.get_ylim()[0] < costing(3)(1024)
    assert by_law.lines[-1].get_ydata() == [0.02, 0.02]  # the accuracy


def test_a_failure_is_told_with_its_cause(folder, rows):
    made = Report([folder(rows("a", 1.0), rows("b", np.nan, status="failed", note="KeyError: 3"))])
    assert "b failed on t: KeyError: 3" in made.answer


def long_rows(rows, name, ess, r_hat):
    scores = rows(name, ess, metric="ess-per-evaluation"), rows(name, r_hat, metric="r-hat", width=0.001)
    return [row | {"floor": np.nan} for metric in scores for row in metric]


def test_long_chains_without_b2_cost_an_effective_draw_unless_they_disagree(folder, rows):
    methods = {"quick": (0.5, 1.0), "slow": (0.05, 1.0), "stuck": (0.01, 1.5)}
    made = Report([folder(*(long_rows(rows, name, *each) for name, each in methods.items()), regime="long")])
    assert [row[1] for row in made.summaries["costs"].text] == ["best", "10×", "cannot tell !", "2"]
    assert "The cost is that of one effective draw" in made.answer
