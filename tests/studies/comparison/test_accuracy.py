import numpy as np
import pytest
from scipy import stats

import samplerbench as sb
from samplerbench.studies.comparison.contrast import Contrast, StandardError, judge, noise_between
from samplerbench.studies.comparison.finding import ComparisonFinding, as_frame
from samplerbench.studies.comparison.moments import NAMES, moments_of
from samplerbench.studies.comparison.study_comparison import compare_studies
from samplerbench.studies.results import Results

WIDE = "1.1 * noise.normal(x.shape)"


def accuracy(old, new):
    """Times are real here, and so are left out."""
    return sb.compare(old, new).query("aspect != 'time'").set_index("quantity")


def means(run, target):
    statistics = moments_of(run, sb.target(target))["statistics"]
    return {
        name: (np.mean(each["batches"]), stats.sem(each["batches"]), each["truth"])
        for name, each in statistics.items()
    }


def test_moments_agree_with_the_stationary_law_of_ula():
    found = means(sb.sample("ula:step=0.4", "gaussian:dim=4", chains=8192, steps=50), "gaussian:dim=4")
    variance = 1 / (1 - 0.4 / 2)
    assert {name.partition(":")[0] for name in found} == set(NAMES)
    for name, true in {
        "mean": 0,
        "second moment": 1,
        "cross moment": 0,
        "potential": 0.5,
        "virial": 1,
    }.items():
        value, error, truth = found[name]
        assert truth == pytest.approx(true, abs=0.03)
        assert abs(value - (truth * variance if true else truth)) < 5 * error


def test_moments_use_the_weights():
    run = sb.sample("exact", "gaussian", chains=20_000, steps=1)
    tilted = type(run)(**vars(run) | {"log_weights": 0.5 * run.positions[:, 0]})  # to N(0.5, 1)
    statistics = moments_of(tilted, sb.target("gaussian"))["statistics"]
    assert statistics["mean"]["batches"] == [pytest.approx(0.5, abs=0.06)]
    assert statistics["virial"]["batches"] == [pytest.approx(1, abs=0.07)]


def test_the_noise_of_equal_sets_is_that_of_students_test():
    old, new = np.random.default_rng(0).normal(size=(2, 5))
    noise, peer = noise_between(old, new), stats.ttest_ind(old, new).confidence_interval()
    assert noise.margin(0.025) == pytest.approx((peer.high - peer.low) / 2)


def test_a_rare_tail_that_the_smaller_run_misses_raises_no_alarm():
    rng = np.random.default_rng(0)
    old, new = rng.binomial(256, 1e-3, (500, 16)) / 256, rng.binomial(8192, 1e-3, (500, 16)) / 8192
    old = old + 1e-5 * rng.normal(size=old.shape)
    ours = [
        abs(a.mean() - b.mean()) > noise_between(a, b, 256, 8192).margin(0.005)
        for a, b in zip(old, new, strict=True)
    ]
    assert np.mean(ours) < 0.025 < np.mean(stats.ttest_ind(old, new, axis=1, equal_var=False).pvalue < 0.01)


def test_many_comparisons_share_the_level_and_the_detectable_change_is_caught_four_times_in_five():
    def judged(changes):
        return list(
            judge(
                [
                    Contrast(ComparisonFinding("accuracy", "x"), "moments", z, [StandardError(1.0)])
                    for z in changes
                ]
            )
        )

    assert judged([3.0])[0].verdict == "worse"
    assert judged([3.0] + [0.0] * 99)[0].verdict == "no change"
    detectable = judged([0.0] * 1000)[0].detectable
    caught = [
        each.verdict == "worse" for each in judged(np.random.default_rng(0).normal(detectable, 1, 1000))
    ]
    assert np.mean(caught) == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize("change", [{}, {"seed": 1}, {"seed": 1, "chains": 256, "repeats": 1}], ids=str)
def test_the_same_code_shows_no_change(folder, copy_of, change):
    found = accuracy(folder(), copy_of(folder(**change)))
    assert dict(found["verdict"]) == dict.fromkeys(found.index, "no change")
    assert set(found.index) == {*NAMES, "w2", "ESS", "ESS of squares", "ESS of a coordinate"}
    assert (found["detectable"] > 0).all()


def test_a_wrong_noise_scale_is_worse_and_mending_it_is_better(folder):
    sound, wide = folder(), folder(seed=1, kick=WIDE)
    row = accuracy(sound, wide).loc["second moment"]
    assert (row["verdict"], row["regression"]) == ("worse", True)
    assert row["new"] / row["old"] == pytest.approx(1.1**2, abs=row["detectable"])
    mended = accuracy(wide, sound)
    assert mended.loc["second moment", "verdict"] == "better"
    assert not mended["regression"].any()


def test_one_seed_on_both_sides_sees_more_but_ignores_rounding(folder):
    paired = accuracy(folder(), folder(kick="1.01 * noise.normal(x.shape)")).loc["virial"]
    assert paired["verdict"] == "worse"
    assert paired["detectable"] < accuracy(folder(), folder(seed=1)).loc["virial", "detectable"] / 4
    assert not accuracy(folder(), folder(kick="(1 + 1e-7) * noise.normal(x.shape)"))["regression"].any()


def test_noise_shared_by_the_coordinates_is_caught(folder):
    found = accuracy(folder(), folder(seed=1, kick="noise.normal((len(x), 1))"))
    assert list(found.loc[["cross moment", "second moment"], "verdict"]) == ["worse", "no change"]


def test_opposite_biases_in_two_coordinates_are_caught_and_named(folder):
    biased = folder(seed=1, kick="(noise.normal(x.shape) + [0, 0.06, -0.06, 0])")
    found = sb.compare(folder(), biased).set_index("quantity")
    assert found.loc["mean", "verdict"] == "no change"
    assert list(found.loc["mean of a coordinate", ["verdict", "note"]]) == ["worse", "In x[:, 2]."]


def test_a_small_gain_in_all_coordinates_is_no_regression(folder):
    found = sb.compare(folder(), folder(kick="(1 - step / 20) * noise.normal(x.shape)")).query(
        "aspect == 'accuracy'"
    )
    assert set(found["verdict"]) <= {"better", "no change"}
    assert "better" in set(found["verdict"])


def test_slower_convergence_is_worse_though_the_end_is_better(folder):
    row = accuracy(folder(), folder(seed=1, first="step /= 2")).loc["w2"]
    assert row["verdict"] == "worse"
    assert row["checkpoint"] < 64


def test_without_a_truth_a_change_has_a_direction_only_by_the_virial(folder):
    own = {"targets": ("own",), "metrics": ("ksd",), "chains": 512, "checkpoints": 1}
    found = accuracy(folder(**own), folder(**own, seed=1, kick="1.2 * noise.normal(x.shape)"))
    assert list(found.loc[["second moment", "virial"], "verdict"]) == ["changed", "worse"]
    assert found.loc["second moment", "regression"]
    with pytest.raises(sb.Error, match="potential"):
        sb.compare(folder(**own), folder(**own, data=2))


def test_interacting_particles_are_judged_by_their_repeats(folder):
    # One kick for all particles moves the whole cloud, which the spread within it cannot show.
    shared = {"kick": "noise.normal((1, x.shape[1]))", "checkpoints": 1}
    assert not accuracy(folder(**shared), folder(**shared, seed=1))["regression"].any()
    with pytest.raises(sb.Error, match="two repeats"):
        sb.compare(folder(**shared, repeats=1), folder(**shared, repeats=1, seed=1))


def test_folders_without_moments_are_compared_by_their_scores(folder):
    old, new = Results(folder()), Results(folder(seed=1, kick="1.3 * noise.normal(x.shape)"))
    old.details.clear()
    found = as_frame(compare_studies(old, new)).set_index("quantity")["verdict"]
    assert dict(found) == {"w2": "worse"} | dict.fromkeys(["moments", "ESS", "seconds"], "cannot tell")


TUNED = {"algorithms": ("mine",), "tune": True, "trials": 12, "first": "step *= 3"}


def test_retuning_neither_raises_an_alarm_nor_hides_a_fault(folder):
    old, again = Results(folder(**TUNED)), Results(folder(**TUNED, seed=1))
    for results, step in ((old, "0.5"), (again, "0.7")):  # as if the tuner had chosen so
        results.frame["settings"] = f"mine:step={step}"
    for details in again.details.values():
        details["moments"]["statistics"]["virial"]["batches"] = [9.0] * 16
    found = as_frame(compare_studies(old, again)).query("aspect != 'time'")
    assert set(found["verdict"]) == {"no change"}
    assert {"tuned w2", "virial"} <= set(found["quantity"])
    row = accuracy(folder(**TUNED), folder(**TUNED, seed=1, kick=WIDE)).loc["virial"]
    assert row["verdict"] == "worse"


def test_a_blow_up_at_a_tuned_step_is_excused_only_if_it_may_be_luck(folder):
    def verdict(repeats, seed):
        new = Results(folder(**TUNED, seed=1))
        new.frame.loc[new.frame["repeat"].isin(repeats), "status"] = "diverged"
        new.manifest["study"]["seed"] = seed
        found = compare_studies(Results(folder(**TUNED)), new)
        return next(each.verdict for each in found if each.quantity == "status")

    assert [verdict([0], 1), verdict([0], 0), verdict([0, 1, 2], 1)] == ["cannot tell", "worse", "worse"]


def test_final_scores_are_compared_though_the_tuned_steps_differ(folder):
    def verdict(value):
        old, new = Results(folder(**TUNED)), Results(folder(**TUNED, seed=1))
        new.frame["settings"] = "mine:step=0.7"
        new.frame.loc[new.frame["checkpoint"] == 64, ["value", "low", "high"]] = (
            value,
            value - 0.03,
            value + 0.03,
        )
        return as_frame(compare_studies(old, new)).set_index("quantity").loc["w2", "verdict"]

    assert [verdict(0.1), verdict(0.6), verdict(np.inf)] == ["no change", "worse", "worse"]


def test_a_fault_that_cancels_a_bias_is_a_regression_and_a_true_gain_is_not(folder):
    # At step 0.2 the variance is 1/0.9, and noise of 0.95 times the size brings it to 1.003.
    found = accuracy(folder(), folder(kick="0.95 * noise.normal(x.shape)"))["verdict"]
    assert found["virial"] == "better"
    assert found["virial at a small step"] in ("worse", "changed")
    exact = accuracy(folder(), folder(kick="np.sqrt(1 - step / 2) * noise.normal(x.shape)"))
    assert exact.loc["virial", "verdict"] == "better"
    assert not exact["regression"].any()


def test_a_bias_that_tuning_hides_behind_a_shorter_step_is_worse(folder):
    # The first is exact on this Gaussian at any step. The second is ULA, and the default step shows nothing.
    study = TUNED | {"first": "step /= 1000", "chains": 2048}
    exact = folder(**study, kick="np.sqrt(abs(1 - step / 2)) * noise.normal(x.shape)")
    found = accuracy(exact, folder(**study))["verdict"]
    assert list(found[["virial", "virial at the tuned step"]]) == ["no change", "worse"]
