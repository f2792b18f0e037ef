"""A cut-off domain, a transient, a lower bound or a run of the wrong length never yields `holds`."""

import math

import numpy as np
import pytest

import samplerbench as sb
from samplerbench.claims.quantity import Quantity
from samplerbench.claims.reading import NoLaw, Reading
from samplerbench.reports.typesetting import measured_as
from samplerbench.verification import verify_all

STUDENT = "student-t:dim=1,df=30"


def result_of(algorithm, target, quantity, **fields):
    claim = {"name": "n", "algorithm": algorithm, "target": target, "quantity": quantity, "metric": "w2"}
    return verify_all([claim | fields], None, None, None, 0)[0]


@pytest.mark.parametrize(
    ("algorithm", "target", "quantity", "value"),
    [
        ("diffusion", STUDENT, "gap", 0.9),
        ("diffusion", STUDENT, "decay-rate", 0.9),
        ("mala:step=0.05", "double-well", "gap", 0.03),
        ("ula:step=0.01", STUDENT, "time-gap", 0.9),
        ("ula:step=0.1", STUDENT, "decay-rate", 0.05),
    ],
)
def test_a_rate_of_zero_violates(verdicts, algorithm, target, quantity, value):
    row = verdicts(algorithm, target, quantity, value=value).iloc[0]
    assert (row.verdict, row.measured) == ("violated", 0)


@pytest.mark.parametrize("quantity", ["bias", "gap", "decay-rate"])
def test_a_chain_that_runs_away_violates_any_value_but_rounding_does_not(verdicts, quantity):
    assert verdicts("ula:step=2.1", "gaussian", quantity, value=0.1).verdict.iloc[0] == "violated"
    assert verdicts("ula:step=1e-17", "gaussian", quantity, value=0.1).verdict.iloc[0] == "inconclusive"


@pytest.mark.slow
def test_heavy_tails_never_show_that_a_count_of_steps_holds(verdicts):
    claim = {"order": {"accuracy": -1}, "sweep": {"accuracy": [0.02, 0.01, 0.005]}}
    row = verdicts("ula", STUDENT, "steps", **claim).iloc[0]
    assert row.verdict == "inconclusive"
    assert "Heavy tails" in row.note


def test_a_gap_of_zero_has_no_order(verdicts):
    assert verdicts("mala", "double-well", "gap", order={"step": 1}).verdict["step"] == "violated"


def test_the_diffusion_that_mala_follows_keeps_its_gap(verdicts):
    assert verdicts("mala:step=0.005", "double-well", "time-gap", value=0.8369).verdict.iloc[0] == "tight"


@pytest.mark.slow
def test_an_ensemble_runs_the_steps_asked_for_and_is_a_lower_bound(verdicts):
    # The plane has no law for a step that changes with time, however little.
    claim, changing = {"fixed": {"steps": 64}}, "ula:step=0.01,decay=1e-9"
    row = verdicts(changing, "radial:dim=2", "error", value=1, **claim).iloc[0]
    assert (row.verdict, row.measured, row.high) == ("violated", pytest.approx(1.14, abs=0.04), math.inf)
    assert row.low < sb.law("ula:step=0.01", "radial:dim=2", 64, metrics="w2").w2.item()
    row = verdicts(changing, "radial:dim=2", "error", value=2, **claim).iloc[0]
    assert row.verdict == "inconclusive"
    assert "lower bound" in row.note


@pytest.mark.parametrize("step", [0.01, 0.1, 0.5, 0.9])
@pytest.mark.parametrize("decay", [0.2, 0.35, 0.5, 0.65, 0.8, 0.9])
def test_the_error_of_a_decaying_step_has_the_order_of_its_decay(verdicts, step, decay):
    row = verdicts(f"ula:step={step},decay={decay}", "gaussian", "error", order={"steps": -1.5}).iloc[0]
    assert row.verdict == "violated"
    assert -decay - 0.05 < row.low <= -decay <= row.high < -decay + 0.05


@pytest.mark.parametrize(("step", "order"), [(0.3, -0.3), (0.9, -0.9), (3, -1)])
def test_under_steps_of_one_over_k_the_start_may_decide(verdicts, step, order):
    """The mean falls as k^(−step), and the bias as 1/k."""
    row = verdicts(f"ula:step={step},decay=1", "gaussian", "error", order={"steps": order}).iloc[0]
    assert row.verdict == "tight"
    assert row.low - 1e-3 < order < row.high + 1e-3


def test_a_velocity_makes_the_error_lag_behind_the_bias(verdicts):
    @sb.sampler(velocity=True)
    def kinetic(x, v, target, noise, index):
        step = 0.9 / (1 + index / 30) ** 0.8
        v = v - step * (v + target.gradient(x)) + np.sqrt(2 * step) * noise.normal(x.shape)
        return x + step * v, v

    errors = sb.law(kinetic, "gaussian", [1000, 2000], metrics="w2").w2
    row = verdicts(kinetic, "gaussian", "error", order={"steps": -1.5}).iloc[0]
    assert row.measured == pytest.approx(-1.6, abs=0.01)
    assert row.low < math.log2(errors[2000] / errors[1000]) < row.high + 0.1
    assert row.verdict == "inconclusive"


def test_steps_that_sum_to_a_finite_time_never_arrive(verdicts):
    @sb.sampler
    def summable(x, target, noise, index):
        step = 0.5 / (1 + index) ** 1.3
        return x - step * target.gradient(x) + np.sqrt(2 * step) * noise.normal(x.shape)

    assert verdicts(summable, "gaussian", "error", order={"steps": -0.3}).verdict["steps"] == "violated"


def test_a_staircase_of_steps_gets_an_interval_that_covers(verdicts):
    @sb.sampler
    def halving(x, target, noise, index):
        step = 0.3 / 2 ** np.floor(np.log2(1 + index) / 2)
        return x - step * target.gradient(x) + np.sqrt(2 * step) * noise.normal(x.shape)

    row = verdicts(halving, "gaussian", "error", order={"steps": -0.5}).iloc[0]
    assert row.low <= -0.5 <= row.high


def test_a_step_that_alternates_is_not_read_at_single_indices(verdicts):
    @sb.sampler
    def alternating(x, target, noise, index):
        step = 0.3 if index % 7 == 3 else 0.5 / (1 + index) ** 0.5
        return x - step * target.gradient(x) + np.sqrt(2 * step) * noise.normal(x.shape)

    assert verdicts(alternating, "gaussian", "error", order={"steps": -0.5}).verdict.iloc[0] in (
        "violated",
        "inconclusive",
    )


@pytest.mark.parametrize(
    ("algorithm", "target", "bound", "start", "verdict"),
    [
        ("ula:step=0.1", "gaussian", "initial/(k+1)^9", {"variance": 0}, "not-applicable"),
        ("ula:step=0.1,decay=0.5", "gaussian", "1e6/(k+1)^2", {}, "inconclusive"),  # fails near k = 1e11
        ("diffusion", "gaussian", "1e30*exp(-3*t)", {}, "inconclusive"),  # fails at t = 68
        ("diffusion", "gaussian", "1e30*exp(-2*t)", {}, "holds"),
    ],
)
def test_a_bound_holds_only_where_all_times_are_covered(verdicts, algorithm, target, bound, start, verdict):
    rows = verdicts(algorithm, target, "bound", metric="kl", bound=bound, start=start)
    assert rows.verdict["bound"] == verdict


def test_each_cause_of_a_missing_point_is_named(verdicts):
    class Patchy(Quantity):
        name = "patchy"

        def measure(self, setting):
            if (step := setting.values["step"]) > 0.1:
                raise NoLaw("The grids disagree.")
            return Reading(step, 1e-9, "formula", at_floor=step < 0.1)

    row = verdicts("ula", "gaussian", "patchy", order={"step": 2}, sweep={"step": [0.4, 0.2, 0.1, 0.05]})
    assert "At step = 0.4, 0.2: The grids disagree." in row.note["step"]
    assert "exact on Gaussians" not in row.note["step"]


def test_points_under_their_own_error_are_left_out():
    class Quartic(Quantity):
        name = "quartic"

        def measure(self, setting):
            return Reading(setting.values["step"] ** 4 + 3e-10, 1e-9, "formula")

    finding = result_of("ula", "gaussian", "quartic", order={"step": 4}).findings[0]
    assert finding.verdict == "tight"
    assert all(point.value > 3e-9 for point in finding.series[0].points if point.fitted)


@pytest.mark.parametrize(
    ("quantity", "order", "plain", "typeset"),
    [
        ("steps", {"accuracy": -1}, "Õ(", r"= \tilde{O}("),
        ("bias", {"step": 1}, "O(", "= O("),
        ("gap", {"step": 1}, "Ω(", r"= \Omega("),
    ],
)
def test_an_order_is_written_as_it_was_tested(quantity, order, plain, typeset):
    result = result_of("ula", "gaussian", quantity, order=order)
    assert plain in result.statement
    assert typeset in measured_as(result)


def test_a_step_that_an_object_is_given_is_held_though_it_is_the_default():
    @sb.sampler
    def langevin(x, target, noise, step=0.1):
        return x - step * target.gradient(x) + np.sqrt(2 * step) * noise.normal(x.shape)

    claim = {"name": "near", "target": "gaussian", "metric": "w2", "quantity": "error", "value": "1"}
    found = sb.verify(claim | {"fixed": {"steps": 20}}, algorithm=langevin(step=0.1))
    variance = 0.9**40 + (1 - 0.9**40) / 0.95
    assert found.verdict.tolist() == ["holds"]
    assert found.measured[0] == pytest.approx(np.hypot(3 * 0.9**20, variance**0.5 - 1))
