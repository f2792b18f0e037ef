"""Crossings and close contests, on made-up scores whose true cost is known, and on whole studies."""

import math

import numpy as np
import pytest
from scipy.stats import binom

import samplerbench as sb
from samplerbench.studies.cell_runner import CellRunner
from samplerbench.studies.crossings import curve, refinement
from samplerbench.studies.crossings.crossing import ERROR_RATE, Accuracy, luck_of
from samplerbench.studies.crossings.refinement import (
    Contender,
    ScoreRequest,
    Standing,
    next_requests,
    repeats_at_looks,
)
from samplerbench.studies.plan import make_plan
from samplerbench.studies.tuning.record import Searched, Tuning, TuningTrial

ACCURACIES = {"w2": Accuracy(1.0, False)}
LADDER = [125, 250, 500, 1000, 2000, 4000, 8000]
COST = 1100


def most_by_chance(trials, rate=ERROR_RATE):
    """A count above this has a chance of under 1% at that rate."""
    return binom.isf(0.01, trials, rate)


def made_up_scores(cost, request, draws, noise):
    """The error is cost / evaluations. A repeat keeps its noise at all checkpoints, as a slow chain does."""
    repeat, budget = np.reshape(np.meshgrid(request.repeats, request.budgets["w2"]), (2, -1))
    value, reach = cost / budget + noise * draws[repeat], 1.96 * noise
    return {"w2": np.c_[budget, budget, budget, value, value - reach, value + reach, 0 * budget, 0 * budget]}


def contest(costs, rng, noise=0.1, luck=0.0):
    """The `Standing` of each method, after all that a study would score."""
    planned, draws = ScoreRequest(range(3), {"w2": LADDER}), rng.normal(size=(len(costs), 12))
    field = {
        k: Contender(made_up_scores(cost, planned, draws[k], noise), 3, False, luck)
        for k, cost in enumerate(costs)
    }
    while requests := next_requests(field, ACCURACIES, repeats_at_looks(3, 12)):
        for k, request in requests.items():
            field[k].add(request, made_up_scores(costs[k], request, draws[k], noise))
    return [Standing(each, ACCURACIES, len(costs)) for each in field.values()]


def times_parted(methods, trials, seed=0):
    """In how many contests among equals any two were told apart."""
    rng = np.random.default_rng(seed)
    fields = ([each.cost for each in contest([COST] * methods, rng)] for _ in range(trials))
    return sum(min(cost.high for cost in costs) < max(cost.least for cost in costs) for costs in fields)


def without_correction(monkeypatch):
    """A plain 5% test of each pair at each look."""
    monkeypatch.setattr(curve, "_SHARED_VARIANCE", 0.0)
    monkeypatch.setattr(refinement, "widening", lambda methods: math.sqrt(0.5))


def test_equals_are_seldom_parted_but_often_without_the_correction(monkeypatch):
    assert times_parted(8, 40) <= most_by_chance(40)
    without_correction(monkeypatch)
    assert times_parted(8, 40) > most_by_chance(40)


def test_the_interval_holds_the_true_cost_and_is_far_narrower_than_the_ladder():
    rng, truths = np.random.default_rng(1), np.geomspace(300, 3000, 200)
    costs = [contest([truth], rng)[0].cost for truth in truths]
    missed = sum(not cost.low <= truth <= cost.high for cost, truth in zip(costs, truths, strict=True))
    assert missed <= most_by_chance(200)
    assert np.median([cost.high / cost.low for cost in costs]) < 1.45


def test_costs_between_the_same_two_checkpoints_are_parted():
    rng = np.random.default_rng(2)
    pairs = [contest([COST, 1.4 * COST], rng) for _ in range(40)]
    assert sum(cheap.cost.high >= dear.cost.least for cheap, dear in pairs) <= most_by_chance(40)


@pytest.mark.parametrize(
    ("ratios", "options", "repeats"),
    [
        ([1, 1, 4, 4], {"noise": 0.2}, [12, 12, 3, 3]),  # only the contest for first place matters
        ([1, 3], {}, [3, 3]),  # it is decided
        ([1, 1], {"noise": 0.02}, [3, 3]),  # surely too near to be worth deciding
        ([1, 1], {"noise": 0.06, "luck": 0.1}, [3, 3]),  # no repeat lessens the luck of tuning
    ],
)
def test_further_repeats_go_only_to_close_contests_that_matter(ratios, options, repeats):
    standings = contest([COST * ratio for ratio in ratios], np.random.default_rng(3), **options)
    assert [each.contender.repeats for each in standings] == repeats


@pytest.mark.parametrize(("after_the_dip", "high"), [(0.95, 40), (0.6, 24)])
def test_a_swing_back_to_near_the_accuracy_widens_the_interval(after_the_dip, high):
    budget, value = np.array([10, 20, 24, 28, 40]), np.array([9, 3, 0.2, after_the_dip, 0.2])
    scores = np.c_[budget, budget, budget, value, value - 0.2, value + 0.2, 0 * budget, 0 * budget]
    cost = Standing(Contender({"w2": scores}, 1, True, 0.0), ACCURACIES, 2).cost
    assert 20 < cost.value <= 24
    assert 0.8 * high < cost.high <= high


def tuning_with(costs_by_step):
    """It chose the step 0.1."""
    step = Searched(name="step", value=0.1, low=0, high=1, on_edge=False, good_low=0.1, good_high=0.1)
    trials = [TuningTrial(values={"step": step}, loss=math.log(cost)) for step, cost in costs_by_step]
    return Tuning(algorithm="a", target="t", parameters=[step], trials=trials)


@pytest.mark.parametrize(
    ("tuning", "ratio", "is_tie"),
    [
        (None, 1.15, False),
        (tuning_with([(0.1, 14), (0.2, 20)]), 1.15, True),
        (tuning_with([(0.1, 14), (0.2, 20)]), 1.6, False),
        (tuning_with([(0.1, 14), (0.2, 8), (0.2, 60)]), 1.6, True),  # another search might have kept 0.2
    ],
)
def test_tuned_methods_tie_within_the_luck_of_tuning(tuning, ratio, is_tie):
    cheap, dear = contest([COST, ratio * COST], np.random.default_rng(4), 0.01, luck_of(tuning))
    assert (cheap.cost.high >= dear.cost.least) == is_tie


def costs_in(folder):
    return sb.report(folder).tables["costs"].set_index("algorithm")


def ula_errors(step, steps):
    """W2 from the standard normal law, for chains that start at 3."""
    factor, limit = (1 - step) ** np.arange(steps), 1 / (1 - step / 2)
    return np.hypot(3 * factor, np.sqrt(limit * (1 - factor**2)) - 1)


def baoab_errors(step, friction, steps):
    """The same, with a velocity that starts in equilibrium."""
    kick, drift = np.array([[1, 0], [-step / 2, 1]]), np.array([[1, step / 2], [0, 1]])
    kept = math.exp(-friction * step)
    move = kick @ drift @ np.diag([1, kept]) @ drift @ kick
    noise = kick @ drift @ [0, math.sqrt(1 - kept**2)]
    mean, covariance, errors = np.array([3.0, 0.0]), np.diag([0.0, 1.0]), []
    for _ in range(steps):
        errors.append(math.hypot(mean[0], math.sqrt(covariance[0, 0]) - 1))
        mean, covariance = move @ mean, move @ covariance @ move.T + np.outer(noise, noise)
    return np.array(errors)


def test_exact_laws_give_the_very_step_of_the_closed_form_without_repeats(tmp_path):
    def arrival(errors):
        return np.flatnonzero(errors > 0.1)[-1] + 1

    exact = {f"ula:step={step}": arrival(ula_errors(step, 2001)) for step in (0.1, 0.02, 0.0199)}
    for friction in (0.1, 0.3):  # it swings through its target, and pays for a gradient at its start
        exact[f"baoab:step=0.2,friction={friction}"] = arrival(baoab_errors(0.2, friction, 2001)) + 1
    study = {"instrument": "law", "algorithms": list(exact), "targets": ["gaussian:dim=1"], "start": 3.0}
    assert set(sb.run(study | {"metrics": ["w2"], "chains": 64}, tmp_path, workers=1)["repeat"]) == {0}
    costs = costs_in(tmp_path).sort_values("evaluations")
    for column in ("evaluations", "low", "high"):
        assert costs[column].to_dict() == exact
    assert costs["rank"].tolist() == costs["worst_rank"].tolist() == [1, 2, 3, 4, 5]


def twins(spec, count):
    return [{"spec": spec, "label": f"copy {k}"} for k in range(count)]


def test_a_study_that_was_cut_off_while_refining_ends_with_the_same_costs(tmp_path):
    study = {"algorithms": twins("ula:step=0.02", 2), "targets": ["gaussian:dim=1"], "metrics": ["w2"]}
    study |= {"chains": 256, "evaluations": 512, "checkpoints": 5}
    sb.run(study, tmp_path, workers=1)
    whole, stored = costs_in(tmp_path), sorted((tmp_path / "refinements").iterdir())
    assert whole["outcome"].tolist() == ["tie", "tie"]
    assert whole["low"].nunique() == 2
    for path in stored[::2]:
        path.unlink()
    kept = {path: path.stat().st_mtime_ns for path in stored[1::2]}
    sb.run(study, tmp_path, workers=1)
    assert costs_in(tmp_path).equals(whole)
    assert sorted((tmp_path / "refinements").iterdir()) == stored
    assert kept == {path: path.stat().st_mtime_ns for path in kept}


def test_one_sampler_under_two_labels_is_tuned_alike():
    study = {"algorithms": twins("hmc", 2), "targets": ["double-well:beta=2"], "metrics": ["w2"]}
    cells = make_plan(study | {"chains": 256, "evaluations": 64, "repeats": 1, "trials": 8}).cells
    first, second = map(CellRunner(cells[0]).tune, cells)
    assert first.parameters
    assert first.trials == second.trials


@pytest.mark.slow
def test_further_looks_alone_break_a_plain_test_of_two_methods(monkeypatch):
    assert times_parted(2, 1000) <= ERROR_RATE * 1000
    without_correction(monkeypatch)
    assert times_parted(2, 1000) > most_by_chance(1000)


@pytest.mark.slow
@pytest.mark.parametrize("spec", ["mala:step=0.05", "mala"])
def test_whole_studies_seldom_tell_a_sampler_from_itself(spec, tmp_path):
    targets = [f"log-cosh:dim=1,condition={condition}" for condition in range(2, 14)]
    study = {"algorithms": twins(spec, 2), "targets": targets, "metrics": ["w2"]}
    sb.run(study | {"chains": 256, "evaluations": 512}, tmp_path, workers=1)
    outcomes = costs_in(tmp_path)["outcome"]
    assert (outcomes == "best").sum() <= most_by_chance(len(targets))
    assert (outcomes == "tie").sum() >= 2 * (len(targets) - most_by_chance(len(targets)))
