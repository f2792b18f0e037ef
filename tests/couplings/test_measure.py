"""`sb.measure` against closed forms, and its refusals."""

import json
import math

import numpy as np
import pytest
from scipy.stats import chi

import samplerbench as sb
from samplerbench.cli.app import main
from samplerbench.couplings.tails import tails_of

slow = pytest.mark.slow


def covers(found, truth, within):
    """The interval is widened by half, from 95% to about 99.5%, since many are tested."""
    margin = (found.high - found.low) / 4 + 1e-9
    assert found.low - margin <= truth <= found.high + margin
    assert found.high - found.low < 2 * within * truth
    return True


def test_a_law_is_used_where_there_is_one():
    found = sb.measure("bias", "ula:step=0.1", "gaussian")
    assert (found.instrument, found.evidence, found.target.spec) == ("law", "exact", "gaussian")
    assert found.value == pytest.approx(0.95**-0.5 - 1)


@pytest.mark.parametrize(
    "metric",
    ["w2", pytest.param("kl", marks=slow), pytest.param("w1", marks=slow), pytest.param("tv", marks=slow)],
)
def test_the_bias_on_a_hidden_gaussian(unlisted, metric):
    spec = "gaussian:dim=3,condition=4" if metric in ("w2", "kl") else "gaussian:dim=3"
    found = sb.measure("bias", "ula:step=0.04", unlisted.rotated(spec), metric=metric)
    ratios = 1 / (1 - 0.02 * sb.target(spec).gaussian_form.precisions)  # of the variances
    radius = math.sqrt(3 * ratios[0] * math.log(ratios[0]) / (ratios[0] - 1))  # where the densities cross
    truth = {
        "w2": np.linalg.norm((np.sqrt(ratios) - 1) / np.sqrt(sb.target(spec).gaussian_form.precisions)),
        "kl": np.sum(ratios - 1 - np.log(ratios)) / 2,
        "w1": (math.sqrt(ratios[0]) - 1) * chi(3).mean(),
        "tv": chi(3).cdf(radius) - chi(3).cdf(radius / math.sqrt(ratios[0])),
    }[metric]
    assert (found.instrument, found.evidence) == ("couplings", "estimate")
    assert covers(found, truth, within=0.15)


@slow
@pytest.mark.parametrize("spec", ["radial:dim=64", "logistic-regression:dim=8", "ring:width=0.5"])
def test_the_bias_of_ula_is_that_of_its_first_order_expansion(spec):
    """ULA's law is the target's times 1 + h(‖∇V‖²/4 − ΔV/2 − their mean), so KL is half that variance."""
    target = sb.target(spec)
    step, x = 0.05 / target.curvature, target.draw(20_000)
    force, nudges = target.gradient(x), 1e-6 * np.eye(target.dim)
    laplacian = sum((target.gradient(x + nudge) - force) @ nudge for nudge in nudges) / 1e-12
    deviation = step * ((force**2).sum(axis=1) / 4 - laplacian / 2).std()
    found = sb.measure("bias", f"ula:step={step}", target, metric="kl")
    assert found.instrument == "couplings" or target.dim == 2
    assert math.sqrt(2 * found.value) == pytest.approx(deviation, rel=0.06)


@slow
def test_the_bias_of_ula_in_w2_is_the_radial_flow_of_that_expansion():
    dim, step, r = 64, 0.0125, np.linspace(1e-3, 14, 20_000)
    slope, curvature = r * (1 + 3 / np.hypot(1, r)), 1 + 3 / np.hypot(1, r) ** 3
    density = r ** (dim - 1) * np.exp(-r * r / 2 - 3 * np.hypot(1, r))
    density /= density.sum()
    change = step * (slope**2 / 4 - (curvature + (dim - 1) * slope / r) / 2)
    flux, bulk = np.cumsum((change - density @ change) * density) * (r[1] - r[0]), density > 1e-10
    truth = math.sqrt((flux[bulk] ** 2 / density[bulk]).sum())
    assert sb.measure("bias", f"ula:step={step}", "radial:dim=64").value == pytest.approx(truth, rel=0.06)


def test_a_step_too_small_to_run_is_extrapolated(unlisted):
    found = sb.measure("bias", "ula:step=1e-7", unlisted.rotated("gaussian:dim=3"))
    assert "extrapolated" in found.note
    assert covers(found, math.sqrt(3) * 1e-7 / 4, within=0.1)


def test_a_wrong_limit_is_part_of_the_bias(unlisted):
    found = sb.measure("bias", "euler:step=0.02,width=1.01", unlisted.rotated("gaussian:dim=3"))
    assert "another law" in found.note
    assert found.value == pytest.approx(math.sqrt(3) * (1.01 / math.sqrt(0.99) - 1), rel=0.05)


@pytest.mark.parametrize("observable", ["x2^2", lambda x: x[:, 1] ** 2])
def test_the_weak_error_of_a_formula_or_a_function(observable):
    found = sb.measure("weak-error", "ula:step=0.1", "gaussian:dim=3", observable=observable)
    assert covers(found, 1 / 0.95 - 1, within=0.06)


@slow
def test_a_weak_error_that_symmetry_removes_is_not_told_from_zero():
    found = sb.measure("weak-error", "ula:step=0.1", "gaussian:dim=3", observable="x1", budget=0.1)
    assert found.low == 0
    assert found.high < 1e-3


def test_the_asymptotic_variance_of_ula_is_two_over_the_step():
    assert covers(
        sb.measure("asymptotic-variance", "ula:step=0.1", "gaussian", observable="x"), 20, within=0.05
    )


@slow
def test_the_asymptotic_variance_of_a_square():
    variance, correlation = 1 / 0.99, 0.98**2
    truth = 2 * variance**2 * (1 + correlation) / (1 - correlation)
    found = sb.measure("asymptotic-variance", "ula:step=0.02", "gaussian:dim=3", observable="x1^2")
    assert covers(found, truth, within=0.06)


def test_the_strong_error_of_euler_on_the_brownian_path():
    """Both are linear in the start and the path, so the mean square is a sum of squared responses."""
    h, fine = 0.1, (np.arange(10_000) + 0.5) / 10_000
    noise = 2 * np.mean((np.exp(-fine) - (1 - h) ** np.floor(fine / h)) ** 2)
    truth = math.sqrt(noise + (math.exp(-1) - (1 - h) ** 10) ** 2)
    assert covers(sb.measure("strong-error", "ula:step=0.1", "gaussian", time=1.0), truth, within=0.06)


def test_contraction_is_that_of_the_slowest_direction():
    assert sb.measure("contraction", "ula:step=0.1", "gaussian").value == pytest.approx(-math.log(0.9))
    found = sb.measure("contraction", "ula:step=0.1", "gaussian:dim=3,condition=4")
    assert covers(found, -math.log(0.9), within=0.02)


@slow
def test_the_contraction_of_an_underdamped_chain():
    """OBABO's linear map has the determinant exp(−γh), and two conjugate eigenvalues."""
    assert covers(
        sb.measure("contraction", "obabo:step=0.2,friction=0.5", "gaussian:dim=3"), 0.05, within=0.03
    )


def test_the_gap_from_autocorrelations(unlisted):
    found = sb.measure("gap", "ula:step=0.1", unlisted.rotated("gaussian:dim=3,condition=4"))
    assert covers(found, 0.1, within=0.15)


@pytest.mark.parametrize(
    ("spec", "heavy", "steep"),
    [
        ("rippled:dim=3", False, False),
        ("student-t:dim=3,df=30", True, False),
        ("double-well:dim=3", False, True),
    ],
)
def test_the_tails_are_read_from_bare_functions(unlisted, spec, heavy, steep):
    assert tails_of(unlisted.rotated(spec), np.random.default_rng(0).standard_normal((64, 3))) == (
        heavy,
        steep,
    )


@slow
def test_no_coordinate_is_chosen_for_its_noise():
    """All 100 are alike, so the slowest that half of the chains see is no slower in the others."""
    rough, fine = (sb.measure("gap", "mala:step=0.06", "gaussian:dim=100", budget=b).value for b in (1, 9))
    assert fine == pytest.approx(rough, rel=0.03)


@slow
def test_a_broken_accept_step_shows_and_a_sound_one_does_not(unlisted):
    sound, broken = (
        sb.measure("bias", f"metropolis-langevin:hastings={share}", "radial:dim=5") for share in (1, 0.9)
    )
    assert (sound.value, sound.evidence) == (0, "lower bound")
    assert broken.low > 0


@pytest.mark.parametrize(
    ("quantity", "algorithm", "target", "cause"),
    [
        ("bias", "ula:step=3", "radial:dim=3", "blows up"),
        ("contraction", "ula:step=3", "radial:dim=3", "blows up"),
        ("bias", "ula:step=0.1,decay=0.5", "logistic-regression:dim=17", "change"),
        pytest.param("contraction", "mala:step=0.1", "radial:dim=3", "part by jumps", marks=slow),
        pytest.param("bias", "ula", "forty-modes", "does not mix", marks=slow),
        pytest.param("contraction", "ula:step=0.6", "rippled:dim=3", "come together", marks=slow),
    ],
)
def test_a_failure_gives_its_cause_and_no_number(quantity, algorithm, target, cause):
    found = sb.measure(quantity, algorithm, target, budget=0.2)
    assert np.isnan([found.value, found.low, found.high]).all()
    assert found.evidence == "inconclusive"
    assert cause in found.note


@pytest.mark.parametrize(
    ("quantity", "options", "message"),
    [
        ("bais", {}, "nearest is 'bias'"),
        ("bias", {"metric": "w3"}, "Unknown metric"),
        ("bias", {"observable": "x1"}, "takes none"),
        ("bias", {"time": 1}, "takes no time"),
        ("bias", {"budget": 0}, "budget must be"),
        ("bound", {}, "not one number"),
        ("steps", {}, "needs accuracy"),
        ("strong-error", {"time": -1}, "needs time"),
        ("weak-error", {}, "observable: is missing"),
        ("asymptotic-variance", {"observable": "x4"}, "x1 to x3"),
        ("asymptotic-variance", {"observable": "log(x1)"}, "NaN or inf"),
        ("asymptotic-variance", {"observable": lambda x: x}, "one number for each"),
    ],
)
def test_bad_input_is_refused(quantity, options, message):
    with pytest.raises(sb.Error, match=message):
        sb.measure(quantity, "ula:step=0.1", "gaussian:dim=3", **options)


def test_a_budget_narrows_the_interval():
    widths = []
    for budget in (1, 9):
        found = sb.measure("asymptotic-variance", "ula:step=0.5", "gaussian", observable="x", budget=budget)
        widths.append(found.high - found.low)
    assert widths[1] < 0.7 * widths[0]


def test_the_command(capsys):
    assert main(["measure", "contraction", "ula:step=0.1", "gaussian", "--json"]) == 0
    (record,) = json.loads(capsys.readouterr().out)
    assert (record["value"], record["target"]) == (pytest.approx(-math.log(0.9)), "gaussian")
    assert main(["measure", "bias", "ula:step=3", "radial:dim=3"]) == 0
    assert "blows up" in capsys.readouterr().out


@sb.sampler
def reshaped_noise(x, target, noise, step=0.05, mixing=0.0, skew=0.0):
    """Each coordinate's noise has variance 1. `mixing` correlates neighbours, which changes the limit."""
    z = noise.normal(x.shape)
    z = (z + mixing * np.roll(z, 1, axis=1) + skew * (z * z - 1)) / np.sqrt(1 + mixing**2 + 2 * skew**2)
    return x - step * target.gradient(x) + np.sqrt(2 * step) * z


@pytest.mark.parametrize(("change", "is_wrong"), [({"mixing": 0.03}, True), ({"skew": 0.1}, False)])
def test_the_covariance_of_the_noise_decides_the_limit_and_its_shape_does_not(change, is_wrong):
    found = sb.measure("bias", reshaped_noise(**change), "radial:dim=5", budget=0.1)
    assert found.value > 0
    assert ("converges to another law" in found.note) == is_wrong
