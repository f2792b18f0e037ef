import importlib.util
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import samplerbench as sb
from samplerbench.core.registry import resolve
from samplerbench.metrics.scorer import Scorer
from samplerbench.studies.cell_runner import CellRunner
from samplerbench.studies.plan import make_plan
from samplerbench.studies.results import Results
from samplerbench.studies.tuning import tuner
from samplerbench.studies.tuning.objective import Objective
from samplerbench.studies.tuning.search import STOPPED, Attempt, ParameterSearch
from samplerbench.studies.tuning.space import Axis

STUDY = {
    "targets": ["gaussian"],
    "metrics": ["w2"],
    "chains": 512,
    "evaluations": 64,
    "repeats": 1,
    "start": {"mean": 3.0, "variance": 1.0},
}
STEP = Axis("step", 1e-7, 1e5, 0.1, declared=False)


@sb.sampler(independent=True)
def euler(x, target, noise, step=0.1):
    return x - step * target.gradient(x) + np.sqrt(2 * step) * noise.normal(x.shape)


def cells_of(*algorithms, **changes):
    return make_plan(STUDY | {"algorithms": list(algorithms)} | changes).cells


def tuning_of(algorithm, **changes):
    cell = cells_of(algorithm, **changes)[0]
    return CellRunner(cell).tune(cell)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.floats(-3.5, 1.5), st.floats(-0.9, 0.9))
def test_the_search_finds_a_minimum_beside_a_cliff(log_step, log_friction):
    def loss(point, attempt):
        step, friction = np.log(point) - np.log(10) * np.array([log_step, log_friction])
        return math.inf if step > 0.3 else abs(step) + friction**2 / 2

    search = ParameterSearch([STEP, Axis("friction", 0.1, 10.0, 1.0)], loss, trials=32)
    assert len(search.history) <= 32
    assert loss(search.choice, 0) < math.log(1.5)


def test_a_value_that_was_lucky_once_is_not_chosen():
    def loss(point, attempt):
        return (
            math.inf
            if attempt.rerun and point[0] > 0.9
            else -math.log(point[0])
            if point[0] < 1
            else math.inf
        )

    assert 0.6 < ParameterSearch([STEP], loss, trials=32).choice[0] <= 0.9


def test_a_wary_search_keeps_clear_of_rare_blow_ups():
    def chosen(seed, wary):
        chance = np.random.default_rng(seed).random

        def loss(point, attempt):  # a run blows up with the chance step¹⁶
            return math.inf if chance() < point[0] ** 16 else -math.log(point[0])

        return ParameterSearch([STEP], loss, trials=32, wary=wary).choice[0]

    risks = {wary: np.mean([chosen(seed, wary) ** 16 for seed in range(20)]) for wary in (False, True)}
    assert risks[True] < 0.01 < 0.1 < risks[False]


def test_a_step_that_blew_up_is_not_trusted_at_a_nearby_friction():
    def loss(point, attempt):
        step, friction = point
        blows_up = step > (0.3 if friction < 1.5 else 1.5)
        return math.inf if blows_up else math.log(friction / 3) ** 2 + abs(math.log(step / 0.4))

    axes = [STEP, Axis("friction", 0.1, 10.0, 1.0)]
    step, friction = ParameterSearch(axes, loss, trials=32, wary=True).choice
    assert step < 0.3 or friction > 5  # the least loss, at 0.4 and 3, is too near the blow-up at 0.4 and 1


def test_a_tuned_step_seldom_loses_a_chain_on_a_quartic():
    target, chains = "double-well:beta=4", 256
    step = tuning_of("ula", targets=[target], chains=chains, evaluations=300, start=None).chosen["step"]
    for scale, safe in ((1, True), (2, False)):
        run = sb.sample(f"ula:step={scale * step}", target, chains=100 * chains, steps=300)
        assert (run.diverged.sum() <= 3) == safe  # of 100 cells' worth


def test_the_default_stays_unless_something_is_clearly_better():
    noise = np.random.default_rng(0)
    assert ParameterSearch([STEP], lambda *_: 0.001 * noise.normal(), trials=32).choice == (0.1,)


def test_a_point_that_was_stopped_by_a_refuted_rival_runs_again():
    def loss(point, attempt):  # steps above 0.3 look best, and blow up on other seeds
        found = math.inf if point[0] > (0.3 if attempt.rerun else 0.45) else -math.log(point[0])
        return STOPPED if math.inf > found > attempt.to_beat + 0.1 and not attempt.rerun else found

    assert 0.2 <= ParameterSearch([STEP], loss, trials=32).choice[0] <= 0.3


def ula_arrival(step, accuracy):
    """The steps after which W2 stays within the accuracy, from N(3, 1) on N(0, 1)."""
    kept, variance = (1 - step) ** np.arange(1, 500), 1 / (1 - step / 2)
    w2 = np.hypot(3 * kept, np.sqrt(variance + (1 - variance) * kept**2) - 1)
    return 2 + np.flatnonzero(w2 > accuracy).max(initial=-1)


def test_the_tuned_step_of_ula_is_as_good_as_the_closed_forms_best():
    cell = cells_of("ula", chains=2048)[0]
    runner = CellRunner(cell)
    tuning = runner.tune(cell)
    floor = runner.run(cell, tuning).rows[-1]["floor"]
    steps = np.geomspace(1e-2, 1.9, 400)
    best = min(ula_arrival(step, 2 * floor) for step in steps[(1 - steps / 2) ** -0.5 - 1 < 1.5 * floor])
    # The bias, which is about step/4, is read with a relative error of about a fifth.
    assert ula_arrival(tuning.chosen["step"], 2 * floor) < 1.4 * best < ula_arrival(0.1, 2 * floor)
    assert not tuning.parameters[0].on_edge


class Counted(Scorer):
    scores = 0

    def value_and_floor(self, metric, sample):
        self.scores += 1
        return super().value_and_floor(metric, sample)


def loss_of(algorithm, attempt, accuracy=0.5, evaluations=512):
    """With the number of scores that it took."""
    target, metric = sb.target("gaussian"), resolve(sb.Metric, "w2")
    objective = Objective(scorer := Counted(target, [metric], 0), {metric: accuracy}, evaluations)
    algorithm = sb.algorithm(algorithm).prepared(target)
    return objective.loss(algorithm, target, target.draw(4096) + 3, 0, attempt), scorer.scores


@pytest.mark.parametrize("to_beat", [math.inf, math.log(400), math.log(95)])
@pytest.mark.parametrize("rerun", [0, 1])
def test_the_loss_is_the_cost_of_arriving_whatever_it_must_beat(to_beat, rerun):
    loss, _ = loss_of("ula:step=0.02", Attempt(rerun, to_beat))
    # The mean of 4,096 chains has an error of 0.016, which moves the crossing of 0.5 by 2%.
    assert math.exp(loss) == pytest.approx(ula_arrival(0.02, 0.5), rel=0.07)


def test_a_slow_trial_is_stopped_after_one_score_unless_it_is_a_rerun():
    assert loss_of("ula:step=0.02", Attempt(0, math.log(30))) == (STOPPED, 1)
    assert loss_of("ula:step=0.02", Attempt(1, math.log(30)))[0] == pytest.approx(math.log(89), abs=0.07)


def test_a_run_that_swings_through_the_accuracy_has_not_arrived():
    # Its mean passes 0 after about 16 steps, and is still 3·exp(−k/200) at the turning points.
    loss, _ = loss_of("baoab:step=0.1,friction=0.1", Attempt(0, math.log(15)), accuracy=0.7)
    assert loss == STOPPED


@pytest.mark.parametrize("precision", [1e-4, 1e6])
def test_a_users_step_is_found_far_from_its_default(precision):
    start = {"mean": 3 / math.sqrt(precision), "variance": 1 / precision}
    tuning = tuning_of(euler, targets=[f"gaussian:precision={precision}"], start=start)
    assert 0.1 < tuning.chosen["step"] * precision < 1


def test_every_method_has_the_same_limit_of_trials_and_pays_for_them():
    for algorithm in ("rwm", "baoab", euler):
        tuning = tuning_of(algorithm, trials=9)
        assert len(tuning.trials) == 9
        assert tuning.evaluations > 2 * 64  # the reruns go to the end
        assert any(trial.stopped for trial in tuning.trials)


def test_only_what_the_spec_leaves_out_is_searched():
    specs = ["hmc", "hmc:leapfrog=4", "hmc:step=0.1", "nuts", "exact", euler, euler(step=0.1)]
    cells = cells_of(*specs)
    both = ("step", "leapfrog")
    assert [cell.searched for cell in cells] == [both, ("step",), ("leapfrog",), (), (), ("step",), ()]
    assert [cell.algorithm.label for cell in cells[-2:]] == ["euler", "euler:step=0.1"]
    assert cells_of("hmc", tune=False)[0].tuning_key is None


def test_tuning_shares_no_seed_and_no_start_with_the_cells(monkeypatch):
    used, loss = [], Objective.loss

    def watched(self, algorithm, target, start, seed, attempt):
        used.extend([seed, start.tobytes()])
        return loss(self, algorithm, target, start, seed, attempt)

    monkeypatch.setattr(tuner.Objective, "loss", watched)
    cells = cells_of("mala", repeats=3)
    CellRunner(cells[0]).tune(cells[0])
    assert len(set(used)) == 6  # three seeds, each with its start
    assert not set(used) & {each for cell in cells for each in (cell.seed, cell.start_points().tobytes())}


def test_a_step_counts_only_at_budgets_that_pay_for_it():
    quarter_turn = f"hmc:step={math.pi / 2 / 30},leapfrog=30"  # one step gives exact draws
    assert loss_of(quarter_turn, Attempt(), evaluations=64)[0] == pytest.approx(math.log(31))
    assert loss_of(quarter_turn, Attempt(), evaluations=16)[0] > math.log(16) + 1


def test_a_best_value_at_the_end_of_its_range_is_flagged():
    @sb.sampler(independent=True, tune={"step": (1e-4, 1e-2)})
    def capped(x, target, noise, step=1e-3):
        return x - step * target.gradient(x) + np.sqrt(2 * step) * noise.normal(x.shape)

    (step,) = tuning_of(capped).parameters
    assert (step.value, step.low, step.high, step.on_edge) == (1e-2, 1e-4, 1e-2, True)


def test_whole_numbers_stay_whole_and_a_range_may_include_zero():
    seen = []

    @sb.sampler(independent=True, tune={"inner": (1, 8), "tilt": (-1.0, 1.0)})
    def tilted(x, target, noise, inner=2, tilt=0.9):
        seen.append(inner)
        return x - 0.3 * (target.gradient(x) + tilt) + np.sqrt(0.6) * noise.normal(x.shape)

    assert abs(tuning_of(tilted).chosen["tilt"]) < 0.2
    assert {type(inner) for inner in seen} == {int}


def test_the_named_metric_and_accuracy_steer_the_choice():
    assert tuning_of("ula", tune="kl", trials=8).metric == "kl"
    loose = tuning_of("ula", accuracy=0.5).chosen["step"]
    assert tuning_of("ula").chosen["step"] < loose
    assert 1 / math.sqrt(1 - loose / 2) - 1 < 0.5  # the bias of ULA


def test_trials_that_raise_or_blow_up_are_told_and_never_chosen():
    @sb.sampler(independent=True)
    def fussy(x, target, noise, step=0.1):
        if step > 0.2:
            raise ValueError("too long")
        return x - step * target.gradient(x) + np.sqrt(2 * step) * noise.normal(x.shape)

    @sb.sampler(independent=True)
    def hopeless(x, target, noise, step=0.1):
        return x * np.nan

    tuning = tuning_of(fussy)
    assert 0.1 < tuning.chosen["step"] <= 0.2
    assert "ValueError: too long" in tuning.note
    lost = tuning_of(hopeless)
    assert lost.chosen == {}
    assert "every trial blew up" in lost.note
    assert "minibatches" in tuning_of("sgld").note


def test_a_study_runs_its_cells_at_the_tuned_values(tmp_path):
    @sb.sampler(independent=True)
    def stepless(x, target, noise, step):
        return x - step * target.gradient(x) + np.sqrt(2 * step) * noise.normal(x.shape)

    frame = sb.run(STUDY | {"algorithms": ["mala", stepless], "repeats": 2, "trials": 10}, tmp_path)
    tunings = Results(tmp_path).tunings
    expected = {f"{tuning.algorithm}:step={tuning.chosen['step']:g}" for tuning in tunings}
    assert len(tunings) == 2
    assert set(frame["settings"]) == expected
    with pytest.raises(sb.Error, match="no default for 'step'"):
        sb.sample(stepless, "gaussian", steps=1)


def test_a_target_without_draws_is_scored_and_tuned_by_stein_discrepancy():
    target = sb.Target.from_functions(1, lambda x: (x**2).sum(axis=1) / 2, lambda x: x)
    study = {"algorithms": ["mala"], "targets": [target, "gaussian"], "chains": 128, "trials": 8}
    first, *_, last = make_plan(study | {"evaluations": 16}).cells
    assert [[metric.label for metric in cell.metrics] for cell in (first, last)] == [
        ["ksd"],
        ["w2", "kl", "tv"],
    ]
    assert CellRunner(first).tune(first).metric == "ksd"


def test_lists_of_values_are_swept():
    cells = cells_of(
        "ula:step=[0.1, 1e-2]",
        {"spec": "hmc:leapfrog=[1,2]", "step": [0.5, 1]},
        {"spec": euler, "step": [0.3]},
        targets=[{"spec": "gaussian", "dim": [2, 3], "start": 1.0}],
    )
    assert [cell.algorithm.label for cell in cells[:7]] == [
        "ula:step=0.1",
        "ula:step=1e-2",
        *(f"hmc:leapfrog={leapfrog},step={step}" for leapfrog in (1, 2) for step in (0.5, 1)),
        "euler:step=0.3",
    ]
    assert [(cell.target.item.dim, cell.start) for cell in cells[::7]] == [(2, 1.0), (3, 1.0)]
    assert not any(cell.searched for cell in cells)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"algorithms": ["ula:step=[0.1,0.2"]}, "brackets"),
        ({"algorithms": ["ula:step=[]"]}, "empty"),
        ({"algorithms": ["ula:step=[0.1,-1]"]}, "greater than 0"),
        ({"algorithms": [{"step": [0.1]}]}, "no spec"),
        ({"algorithms": [{"spec": "ula:step=1", "step": [0.1]}]}, "both set"),
        ({"algorithms": [{"spec": "hmc", "step": range(1, 200), "leapfrog": range(1, 200)}]}, "limit"),
        ({"chains": [64, 128]}, "Only parameters"),
        ({"tune": "w22"}, "nearest is 'w2'"),
        ({"trials": 2}, "trials"),
        ({"accuracy": -1}, "accuracy"),
        ({"accuracy": {"kl": 0.1}}, "metric of this study"),
        ({"algorithms": [sb.sampler(tune={"c": (2, 1)})(lambda x, target, noise, c=1: x)]}, "lower first"),
    ],
)
def test_bad_settings_are_named(tmp_path, changes, message):
    with pytest.raises(sb.Error, match=message):
        sb.run(STUDY | {"algorithms": ["ula"]} | changes, tmp_path)


@pytest.mark.slow
def test_tuning_comes_near_a_fine_grid():
    spec = importlib.util.spec_from_file_location(
        "tuning", Path(__file__).parents[2] / "benchmarks/tuning.py"
    )
    spec.loader.exec_module(benchmark := importlib.util.module_from_spec(spec))
    rows = [benchmark.compare(*pair, seeds=[5]) for pair in benchmark.PAIRS]
    assert sum(row["tuned"] <= 1.3 for row in rows) >= 6
    assert all(row["tuned, `accuracy` given"] <= 1.3 for row in rows)
    assert sum(row["untuned"] <= 1.3 for row in rows) < 3


@pytest.mark.parametrize("spec", ["ula", sb.algorithm("ula")])
def test_an_array_of_numbers_is_a_sweep(spec):
    study = {"algorithms": [{"spec": spec, "step": np.geomspace(0.01, 1, 3)}], "targets": ["gaussian"]}
    assert make_plan(study).settings()["algorithms"] == ["ula:step=0.01", "ula:step=0.1", "ula:step=1"]


def test_a_step_at_which_a_solver_never_ends_loses_only_its_trial():
    @sb.sampler
    def implicit(x, target, noise, step=0.1):
        aim, y = x + np.sqrt(2 * step) * noise.normal(x.shape), x
        while not np.abs((new := aim - step * target.gradient(y)) - y).max() < 1e-2:
            y = new
        return new

    tuning = tuning_of(implicit, trials=8, chains=64)
    assert tuning.chosen["step"] < 1
    assert "as if a loop would not end" in tuning.note
