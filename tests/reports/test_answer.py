import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import samplerbench as sb
from samplerbench.reports.overview import tuning_facts, uncompiled
from samplerbench.reports.report import Report
from samplerbench.studies.tuning.record import Searched, Trial, Tuning


def by_name(report, table, **where):
    frame = report.tables[table]
    for column, value in where.items():
        frame = frame[frame[column] == value]
    return frame.set_index("algorithm")


def test_the_margin_is_the_least_that_the_intervals_allow(folder, rows):
    told = Report([folder(rows("good", 1.0), rows("bad", 4.0), rows("exact", 0.0))]).answer
    assert "good has the smallest w2: 1 [0.95, 1.05]. Next is bad with 4 [3.8, 4.2]" in told
    assert "at least 3.6 times" in told  # 3.8 / 1.05 = 3.62
    assert "exact" not in told


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.floats(0.5, 2), min_size=2, max_size=4), st.floats(0.01, 0.3))
def test_a_winner_is_named_exactly_when_its_interval_is_clear(folder, rows, errors, width):
    made = Report(
        [folder(*(rows(f"m{k}", error, width=width, budgets=[8]) for k, error in enumerate(errors)))]
    )
    best, second = sorted(errors)[:2]
    is_clear = best * (1 + width) < second * (1 - width)
    assert made.answers[0].error.winner == (f"m{errors.index(best)}" if is_clear else None)


def test_floors_bounds_and_dissenting_metrics_are_named(folder, rows):
    assert "a and b tie at the floor of w2" in Report([folder(rows("a", 1e-4), rows("b", 9e-4))]).answer
    bounds = folder(rows("a", 1.0, note="lower bound"), rows("b", 2.0, note="lower bound"))
    assert "a has the smallest lower bound on w2" in Report([bounds]).answer
    both = folder(rows("a", 1.0), rows("b", 2.0), rows("a", 2.0, metric="kl"), rows("b", 1.0, metric="kl"))
    assert "In kl, however, a is behind." in Report([both]).answer


def test_a_method_that_spent_more_does_not_win(folder, rows):
    made = Report([folder(rows("fair", 1.0), rows("other", 2.0), rows("greedy", 0.1, evaluations=1e5))])
    assert made.answers[0].error.winner == "fair"
    assert "left out here: greedy" in made.answer


def test_the_cost_of_an_accuracy_is_that_of_the_known_curve(folder, rows):
    methods = [rows("fast", lambda n: 1 / n), rows("slow", lambda n: 10 / n, pace=1e-5), rows("stuck", 0.5)]
    made = Report([folder(*methods, rows("vague", 0.021, width=0.5), accuracy={"w2": 0.02})])
    counts, times = (by_name(made, "t_to-accuracy", cost=cost) for cost in ("evaluations", "seconds"))
    assert counts["value"][["fast", "slow"]].tolist() == pytest.approx([50, 500])
    assert counts.loc["fast", ["low", "high"]].tolist() == [32, 64]
    assert counts["reached"].tolist() == ["yes", "yes", "no", "cannot tell"]
    assert times["value"][["fast", "slow"]].tolist() == pytest.approx([0.05, 0.005])
    assert "fast reaches w2 ≤ 0.02 in 50 [32, 64] evaluations, but cannot be told from vague" in made.answer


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
    assert made.answers[0].seconds.winner is None


@pytest.mark.parametrize("other", [{"machine": "laptop"}, {"threads": 8}])
def test_seconds_are_never_ranked_across_machines_or_threads(folder, rows, other):
    made = Report([folder(rows("a", lambda n: 9 / n), rows("b", lambda n: 9 / n, pace=1e-6, **other))], 0.1)
    assert [by_name(made, f"t_by-seconds-{k}")["rank"].to_dict() for k in (1, 2)] == [{"a": 1}, {"b": 1}]
    assert by_name(made, "t_to-accuracy", cost="seconds")["worst_rank"].tolist() == [1, 1]
    assert made.answers[0].seconds.winner is None
    split = Report([folder(rows("a", 1.0), rows("a", 1.0, repeats=[1], **other))])
    assert np.isnan(split.leaderboard["seconds"]).all()


def test_an_adapter_is_remarked_on_wherever_its_seconds_stand(folder, rows):
    made = Report(
        [folder(rows("ours", lambda n: 1 / n), rows("theirs", lambda n: 1 / n, overhead="Calls back."))]
    )
    assert "An adapter distorts the seconds of theirs" in made.answer
    for table in made.all_tables:
        if table.name in ("t_by-seconds", "t_to-accuracy"):
            assert [bool(re.search("†", " ".join(row))) for row in table.text] == [
                "theirs" in row for row in table.text
            ]


def test_tuning_is_told_as_it_was(folder, rows):
    step = Searched(name="step", value=0.4, low=0.1, high=0.4, on_edge=True, good_low=0.2, good_high=0.4)
    trials = [Trial(values={"step": h}, loss=-np.log(h)) for h in (0.1, 0.2, 0.4)]
    tuning = Tuning(
        algorithm="a", target="t", metric="w2", parameters=[step], trials=trials, evaluations=3072
    )
    tuned = folder(rows("a", 1.0), rows("b", 2.0), tunings=[tuning])
    assert re.search(r"tuned on w2.* 3 times a method's budget.*Not tuned .*: b\.", tuning_facts(tuned))
    assert "Steps are not tuned" in tuning_facts(folder(rows("a", 1.0)))
    made = Report([tuned])
    assert "edge of the search for a" in made.answer
    assert made.tables["t_tuning"].loc[0, ["value", "good_low", "on_edge"]].tolist() == [0.4, 0.2, True]
    (line,) = made.figures["t_tuning"].axes[0].lines
    assert line.get_xydata() == pytest.approx(np.array([[1, 1], [0.5, 2], [0.25, 4]]))


def test_no_method_wins_by_seconds_over_one_that_has_no_score_yet(folder, rows):
    made = Report([folder(rows("a", 1.0), rows("b", 2.0), rows("late", 0.5, pace=10))])
    assert made.answers[0].seconds.winner is None
    assert "No score by then: late." in made.answer


def tuned_step(algorithm):
    step = Searched(name="step", value=0.2, low=0.1, high=0.4, on_edge=False, good_low=0.2, good_high=0.2)
    return Tuning(algorithm=algorithm, target="t", metric="w2", parameters=[step])


@pytest.mark.parametrize(("accuracy", "remedy"), [({}, "an accuracy"), ({"w2": 0.5}, "a smaller accuracy")])
def test_a_bias_that_tuning_may_have_chosen_is_remarked_on(folder, rows, accuracy, remedy):
    def biased(n):
        return 0.1 + np.exp(-n / 8)

    tuned = {
        "biased": rows("biased", biased),
        "falling": rows("falling", lambda n: 9 / n),
        "floored": rows("floored", lambda n: np.exp(-n / 8)),
        "metropolis": rows("metropolis", biased, acceptance=0.6),
        "stuck": rows("stuck", 1.0),
    }
    study = folder(
        *tuned.values(), rows("fixed", biased), tunings=list(map(tuned_step, tuned)), accuracy=accuracy
    )
    (remark,) = Report([study]).answers[0].caveats
    assert remark.startswith("biased (in w2) levels off above the floor.")
    assert f"give the study {remedy}, or sweep the step" in remark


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
