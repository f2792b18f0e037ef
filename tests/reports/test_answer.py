import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import samplerbench as sb
from samplerbench.reports.answer import final_winner
from samplerbench.reports.overview import on_seconds, tuning_facts, uncompiled
from samplerbench.reports.report import Report
from samplerbench.studies.tuning.record import Searched, Tuning, TuningTrial


def by_name(report, table, **where):
    frame = report.tables[table]
    for column, value in where.items():
        frame = frame[frame[column] == value]
    return frame.set_index("algorithm")


def winners(made):
    """By the final error, and by the evaluations and the seconds to the accuracy."""
    costs = made.tables["t_to-accuracy"].query("worst_rank == 1 and reached == 'yes'")
    by_cost = costs.groupby("cost")["algorithm"].first()
    return [final_winner(made.targets[0]), by_cost.get("evaluations"), by_cost.get("seconds")]


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.floats(0.5, 2), min_size=2, max_size=4), st.floats(0.01, 0.3))
def test_a_winner_is_named_exactly_when_its_interval_is_clear(folder, rows, errors, width):
    made = Report(
        [folder(*(rows(f"m{k}", error, width=width, budgets=[8]) for k, error in enumerate(errors)))]
    )
    best, second = sorted(errors)[:2]
    is_clear = best * (1 + width) < second * (1 - width)
    assert final_winner(made.targets[0]) == (f"m{errors.index(best)}" if is_clear else None)


def test_lower_bounds_are_marked(folder, rows):
    assert "lower bound" not in Report([folder(rows("a", 1e-4), rows("b", 9e-4))]).answer
    made = Report([folder(rows("a", 1e-4, lower_bound=True), rows("b", 2.0, lower_bound=True))])
    assert "Some scores are lower bounds" in made.answer
    for table in made.all_tables:
        if table.name in ("t_by-evaluations", "t_by-seconds"):
            assert [row[2] for row in table.text] == ["no error seen (0.001)", "≥2 [1.9, 2.1]"]
            assert table.frame["lower_bound"].all()


def in_metrics(rows, name, *errors):
    pairs = zip(("w2", "kl", "tv"), errors, strict=False)
    return [row for metric, error in pairs for row in rows(name, error, metric=metric)]


def test_a_method_arrives_when_every_metric_says_so(folder, rows):
    blind, sound = in_metrics(rows, "blind", 1e-4, 5.0), in_metrics(rows, "sound", 1e-4, lambda n: n**-2.0)
    made = Report([folder(blind, sound)])
    for table in ("t_by-evaluations", "t_by-seconds", "t_to-accuracy"):
        assert by_name(made, table, metric="w2")["rank"].to_dict() == {"blind": 2, "sound": 1}
    board = by_name(made, "t_by-evaluations", metric="w2")
    assert board["metric_rank"].tolist() == [1, 1]
    assert board["evaluations_to_floor"].tolist() == pytest.approx([np.nan, 32], nan_ok=True)
    costs = by_name(made, "t_to-accuracy", metric="w2", cost="evaluations")
    assert costs["reached"].tolist() == ["no", "yes"]
    assert costs.loc["sound", ["low", "high", "metric_value"]].tolist() == [16, 32, 1]
    assert winners(made) == ["sound"] * 3


def test_a_score_at_its_floor_has_reached_twice_the_floor_however_wide_its_interval(folder, rows):
    study = folder(rows("a", 5e-4, width=9))
    assert Report([study]).tables["costs"]["outcome"].item() == "best"
    assert "No method surely reaches" in Report([study], 0.0011).answer


def test_a_metric_that_judges_nobody_holds_nobody_back(folder, rows):
    skipped = rows("a", np.nan, metric="kl", status="skipped", floor=np.nan, budgets=[1024])
    made = Report([folder(rows("a", 1e-4), skipped)], 0.1)
    assert made.tables["costs"]["outcome"].item() == "best"
    assert "The study could not measure kl." in made.answer
    assert made.leaderboard["evaluations_to_floor"][0] == 1


def test_methods_on_which_the_metrics_disagree_tie(folder, rows):
    made = Report([folder(in_metrics(rows, "a", 1.0, 2.0), in_metrics(rows, "b", 2.0, 1.0))])
    assert final_winner(made.targets[0]) is None
    circle = {"a": (1.0, 1.16, 1.08), "b": (1.08, 1.0, 1.16), "c": (1.16, 1.08, 1.0)}
    made = Report([folder(*(in_metrics(rows, name, *errors) for name, errors in circle.items()))])
    assert set(zip(made.leaderboard["rank"], made.leaderboard["worst_rank"], strict=True)) == {(1, 3)}


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.lists(st.floats(0.01, 2), min_size=4, max_size=4))
def test_a_time_lies_in_its_bracket_though_a_shorter_run_took_longer(folder, rows, times):
    curve = zip(rows("external", lambda n: 1 / n, budgets=[2, 4, 8, 16]), times, strict=True)
    made = Report([folder([row | {"seconds": time} for row, time in curve])], 0.2)
    ((low, value, high),) = by_name(made, "t_to-accuracy", cost="seconds")[
        ["low", "value", "high"]
    ].to_numpy()
    assert low <= value <= high


def test_a_method_that_spent_more_does_not_win(folder, rows):
    made = Report([folder(rows("fair", 1.0), rows("other", 2.0), rows("greedy", 0.1, evaluations=1e5))])
    assert final_winner(made.targets[0]) is None
    assert "budget was exceeded by greedy" in made.answer


def test_the_cost_of_an_accuracy_is_that_of_the_known_curve(folder, rows):
    methods = [rows("fast", lambda n: 1 / n), rows("slow", lambda n: 10 / n, pace=1e-5), rows("stuck", 0.5)]
    made = Report([folder(*methods, rows("vague", 0.021, width=0.5), accuracy={"w2": 0.02})])
    counts, times = (by_name(made, "t_to-accuracy", cost=cost) for cost in ("evaluations", "seconds"))
    assert counts["value"][["fast", "slow"]].tolist() == pytest.approx([50, 500])
    assert counts.loc["fast", ["low", "high"]].tolist() == [32, 64]
    assert counts["reached"].tolist() == ["yes", "yes", "no", "cannot tell"]
    assert times["value"][["fast", "slow"]].tolist() == pytest.approx([0.05, 0.005])
    assert made.tables["costs"]["outcome"].tolist() == ["tie", "behind", "not reached", "cannot tell"]


def test_an_accuracy_is_reached_only_for_good_and_never_below_the_floor(folder, rows):
    dip = folder(rows("m", lambda n: 0.01 if n in (4, 512, 1024) else 1.0, floor=0.02))
    assert by_name(Report([dip], 0.1), "t_to-accuracy", cost="evaluations")["high"].tolist() == [512]
    assert by_name(Report([dip], 0.015), "t_to-accuracy", cost="evaluations")["reached"].tolist() == [
        "cannot tell"
    ]
    with pytest.raises(sb.Error, match="accuracy must be a positive number"):
        Report([dip], -1)


def test_seconds_are_compared_at_a_common_time(folder, rows):
    made = Report(
        [folder(rows("dear", lambda n: 1 / n, pace=0.1, floor=1e-9), rows("cheap", lambda n: 4 / n))]
    )
    assert by_name(made, "t_by-evaluations")["rank"].to_dict() == {"dear": 1, "cheap": 2}
    timed = by_name(made, "t_by-seconds")
    assert timed["time"].tolist() == pytest.approx([1.024, 1.024])
    assert timed["value"].to_dict() == pytest.approx({"dear": 1 / 10.24, "cheap": 4 / 1024})
    assert timed["rank"].to_dict() == {"dear": 2, "cheap": 1}


def test_a_few_percent_of_time_decide_nothing(folder, rows):
    made = Report(
        [folder(rows("a", lambda n: 9 / n, width=0), rows("b", lambda n: 9 / n, width=0, pace=1.05e-3))], 0.1
    )
    assert by_name(made, "t_by-seconds")["rank"].tolist() == [1, 1]
    assert winners(made)[2] is None


@pytest.mark.parametrize("other", [{"machine": "laptop"}, {"threads": 8}])
def test_seconds_are_never_ranked_across_machines_or_threads(folder, rows, other):
    made = Report([folder(rows("a", lambda n: 9 / n), rows("b", lambda n: 9 / n, pace=1e-6, **other))], 0.1)
    assert [by_name(made, f"t_by-seconds-{k}")["rank"].to_dict() for k in (1, 2)] == [{"a": 1}, {"b": 1}]
    assert by_name(made, "t_to-accuracy", cost="seconds")["worst_rank"].tolist() == [1, 1]
    assert "seconds are ranked apart" in on_seconds(made.targets)[0]
    split = Report([folder(rows("a", 1.0), rows("a", 1.0, repeats=[1], **other))])
    assert np.isnan(split.leaderboard["seconds"]).all()


def test_an_adapter_is_remarked_on_wherever_its_seconds_stand(folder, rows):
    made = Report(
        [folder(rows("ours", lambda n: 1 / n), rows("theirs", lambda n: 1 / n, overhead="Calls back."))]
    )
    assert on_seconds(made.targets) == ["† theirs: Calls back."]
    for table in made.all_tables:
        if table.name in ("t_by-seconds", "t_to-accuracy"):
            assert [bool(re.search("†", " ".join(row))) for row in table.text] == [
                "theirs" in row for row in table.text
            ]


def test_tuning_is_told_as_it_was(folder, rows):
    step = Searched(name="step", value=0.4, low=0.1, high=0.4, on_edge=True, good_low=0.2, good_high=0.4)
    trials = [TuningTrial(values={"step": h}, loss=-np.log(h)) for h in (0.1, 0.2, 0.4)]
    tuning = Tuning(
        algorithm="a", target="t", metric="w2", parameters=[step], trials=trials, evaluations=3072
    )
    tuned = folder(rows("a", 1.0), rows("b", 2.0), tunings=[tuning])
    assert re.search(r"tuned on w2.* 3 times a method's budget", tuning_facts(tuned))
    assert "The study tuned nothing" in Report([folder(rows("a", 1.0))]).answer
    made = Report([tuned])
    assert "Not tuned by the study, on some target or all: b." in made.answer
    assert "edge of the search for a" in made.answer
    warmed = folder(rows("a", 1.0), rows("b", 2.0, warmup_evaluations=1.0), tunings=[tuning])
    assert "Tuned by a warm-up instead, on some target or all: b." in Report([warmed]).answer
    assert made.tables["t_tuning"].loc[0, ["value", "good_low", "on_edge"]].tolist() == [0.4, 0.2, True]
    (line,) = made.figures["t_tuning"].axes[0].lines
    assert line.get_xydata() == pytest.approx(np.array([[1, 1], [0.5, 2], [0.25, 4]]))


def test_a_method_without_a_score_by_the_common_time_is_shown_as_such(folder, rows):
    made = Report([folder(rows("a", 1.0), rows("b", 2.0), rows("late", 0.5, pace=10))])
    assert by_name(made, "t_by-seconds")["status"]["late"] == "no score yet"


def test_seconds_of_a_users_code_against_compiled_code_are_remarked_on(folder, rows):
    def remarks(**codes):
        study = folder(*(rows(name, 1.0) for name in codes), code={"algorithms": codes})
        return " ".join(uncompiled(Report([study]).targets))

    assert "the seconds of mine also compare implementations" in remarks(mine="abc", ula="")
    assert not remarks(mine="abc", yours="def")
    assert not remarks(mala="", ula="")


def test_a_method_that_blew_up_has_no_seconds_for_the_budget(folder, rows):
    made = Report([folder(rows("a", 1.0), rows("b", np.inf, status="diverged", budgets=[1]))])
    (table,) = (each for each in made.all_tables if each.name == "t_by-seconds")
    assert [(row[1], row[-1]) for row in table.text] == [("a", "1.02"), ("b", "–")]
