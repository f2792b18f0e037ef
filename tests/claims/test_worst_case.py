"""The search over a class, against known families, closed forms and PEPit."""

import numpy as np
import pytest
from scipy.special import ndtr

import samplerbench as sb
from samplerbench.claims.store import VerdictStore
from samplerbench.claims.worst_case.potential_class import SIZE, Parametrisation, PotentialClass
from samplerbench.cli.app import main
from samplerbench.core.registry import resolve

HEUN_CLASS = "worst-case:m=0.4,L=1.6"


def curvatures(target, reach=12.0):
    x, spacing = np.linspace(-reach, reach, 60_001, retstep=True)
    slopes = target.gradient(x[:, None])[:, 0]
    return slopes, np.diff(slopes) / spacing, spacing


def ula_bias_by_dense_matrix(target, step):
    """W2 at stationarity, from ULA's normal kernel written out."""
    x = np.linspace(-5, 5, 801)
    means, fine = x - step * target.gradient(x[:, None])[:, 0], np.linspace(-5, 5, 4001)
    kernel = np.exp(-((x[:, None] - means) ** 2) / (4 * step))
    masses = np.linalg.solve(kernel / kernel.sum(axis=0) - np.eye(len(x)) + 1, np.ones(len(x)))
    below = ndtr((fine[:, None] - means) / np.sqrt(2 * step)) @ masses
    levels = (np.arange(20_000) + 0.5) / 20_000
    return np.sqrt(np.mean((np.interp(levels, below, fine) - target.quantiles(levels)[:, 0]) ** 2))


def polyak(kappa):
    root = np.sqrt(kappa)
    return f"heavy-ball:step={4 / (root + 1) ** 2},momentum={((root - 1) / (root + 1)) ** 2}"


@pytest.mark.parametrize("limits", [{}, {"M": 3.0}, {"R": 5.0}, {"M": 1.0, "R": 2.0}])
def test_every_point_of_the_family_is_in_the_class(limits):
    potentials, rng = PotentialClass(m=0.5, L=3, **limits), np.random.default_rng(0)
    for point in np.clip(rng.uniform(-0.3, 1.3, (12, SIZE)), 0, 1):
        slopes, second, spacing = curvatures(Parametrisation(potentials, 0.03).member(point))
        assert (-3 if potentials.R else 0.5) - 1e-7 <= second.min() <= second.max() <= 3 + 1e-7
        assert np.abs(np.diff(second)).max() / spacing <= limits.get("M", np.inf) + 1e-4
        for apart in np.ceil(potentials.R / spacing * np.array([1, 1.3, 1.9])).astype(int) + 1:
            assert (slopes[apart:] - slopes[:-apart]).min() >= 0.5 * apart * spacing - 1e-9


def test_the_recheck_and_the_target_refuse_what_is_outside_the_class():
    sharp = resolve(sb.Target, "piecewise:levels=1/2,bends=0.5,width=0.01")
    with pytest.raises(AssertionError, match="left"):
        PotentialClass(M=10).require_member(sharp)
    with pytest.raises(sb.Error, match="not within"):
        sharp.replace(L=1.5)
    with pytest.raises(sb.Error, match="Raise R"):  # two wells at ±2 need R = 8
        resolve(sb.Target, "piecewise:m=0.5,L=1,R=7.9,levels=1/-1/1,bends=-1/1")


def test_ula_is_worse_than_on_any_scanned_target_and_the_value_is_that_of_the_target_found():
    worst = sb.measure("bias", "ula:step=0.005", "worst-case:m=1,L=16", metric="w2")
    assert worst.value / 0.005 > 1.135
    assert worst.value == pytest.approx(ula_bias_by_dense_matrix(worst.target, 0.005), rel=2e-3)
    assert worst.evidence == "worst found"
    assert "cannot prove" in worst.note


@pytest.mark.slow
@pytest.mark.parametrize(("step", "on_sines"), [(0.02, 1.70e-4), (0.005, 2.08e-5), (0.00125, 2.57e-6)])
def test_three_seeds_agree_and_beat_the_sine_ripples(schemes, step, on_sines):
    found = [sb.measure("bias", f"my-heun:step={step}", HEUN_CLASS, seed=seed).value for seed in range(3)]
    assert on_sines < min(found) <= max(found) < 1.05 * min(found)


@pytest.mark.slow
def test_a_law_does_not_step_over_a_fine_ripple(schemes):
    frequency = 2 / np.sqrt(0.00125)
    target = sb.Target.from_functions(
        1,
        lambda x: x[:, 0] ** 2 / 2 - 0.6 * np.cos(frequency * x[:, 0] + 1) / frequency**2,
        lambda x: x + 0.6 * np.sin(frequency * x + 1) / frequency,
    )
    assert sb.law("my-heun:step=0.00125", target).w2.item() == pytest.approx(2.55e-6, rel=0.02)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algorithm", "target", "claimed", "verdict", "order"),
    [
        ("my-heun", HEUN_CLASS, 2, "violated", 1.5),
        ("my-heun", f"{HEUN_CLASS},M=2", 2, "tight", 2),
        ("ula", "worst-case:m=1,L=16", 1, "tight", 1),
    ],
)
def test_orders_over_a_class(verdicts, algorithm, target, claimed, verdict, order):
    row = verdicts(algorithm, target, "bias", order={"step": claimed}).loc["step"]
    assert (row.verdict, row.measured) == (verdict, pytest.approx(order, abs=0.03))


@pytest.mark.slow
def test_a_bound_that_holds_on_gaussians_is_broken_by_another_member(verdicts):
    """On N(0, 1/L) the bias is 0.51h here."""
    fields = {"bound": "(1 - m*step)^k * initial + 0.53*step", "fixed": {"step": 0.01}}
    assert verdicts("ula", "gaussian:precision=4", "bound", **fields).verdict.item() in ("tight", "holds")
    assert verdicts("ula", "worst-case:m=1,L=4", "bound", **fields).verdict.item() == "violated"


def test_a_product_has_the_bias_of_its_copies():
    line, product = (sb.measure("bias", "ula:step=0.1", f"worst-case:dim={d}", budget=0.1) for d in (1, 9))
    assert (product.target.dim, product.value) == (9, pytest.approx(3 * line.value))


def test_the_heavy_ball_cycles_at_a_condition_of_25_and_not_at_4():
    cycling = sb.measure("iterations", polyak(25), "worst-case:m=1,L=25")
    assert "cycle of 3 steps" in cycling.note
    x = before = np.linspace(-6, 6, 200)[:, None]
    for _ in range(1000):
        x, before = x - cycling.target.gradient(x) / 9 + 4 / 9 * (x - before), x
    assert np.abs(x).max() > 0.1
    assert sb.measure("iterations", polyak(4), "worst-case:m=1,L=4").value < 1.5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("m", "step", "steps"), [(0, 1, 5), (0, 1.5, 10), (0, 1.9, 3), (0.1, 1, 5), (0.05, 1.5, 8)]
)
def test_gradient_descent_comes_within_two_percent_of_pepit(m, step, steps):
    from PEPit import PEP
    from PEPit.functions import SmoothStronglyConvexFunction

    problem = PEP()
    function = problem.declare_function(SmoothStronglyConvexFunction, mu=m, L=1)
    minimiser, x = function.stationary_point(), problem.set_initial_point()
    problem.set_initial_condition((x - minimiser) ** 2 <= 1)
    for _ in range(steps):
        x = x - step * function.gradient(x)
    problem.set_performance_metric(function(x) - function(minimiser))
    truth = problem.solve(verbose=0, solver="CLARABEL")
    found = sb.measure("suboptimality", f"gradient-descent:step={step}", f"worst-case:m={m},L=1", steps=steps)
    print(f"{found.value / truth:.5f} of PEPit's")
    assert 0.98 < found.value / truth < 1.001


def test_the_potential_is_stored_plotted_and_usable(tmp_path):
    (claim := tmp_path / "claim.toml").write_text(
        """[[claim]]
        name = "too-good"
        algorithm = "gradient-descent:step=1"
        target = "worst-case:m=0,L=1"
        quantity = "suboptimality"
        value = "L/(4*steps + 3)"
        fixed = { steps = 4 }"""
    )
    assert main(["verify", str(claim), "--out", str(tmp_path / "out")]) == 1
    (kept,) = VerdictStore(tmp_path / "out").latest()[0].findings[0].potentials
    again = sb.measure("suboptimality", "gradient-descent:step=1", kept.target, steps=4)
    assert again.value == kept.value == pytest.approx(1 / 18, rel=1e-3)
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert kept.target in page
    assert "second derivatives" in page


@pytest.mark.parametrize(
    ("quantity", "algorithm", "target", "cause"),
    [
        ("bias", "ula", "worst-case:m=2,L=1", "the class is empty"),
        ("bias", "ula", "worst-case:m=0,L=1", "m=0"),
        ("bias", "ula", "worst-case:M=-1", "M=-1"),
        ("bias", "svgd", "worst-case", "exact law in one dimension"),
        ("bias", "heavy-ball", "worst-case", "an optimiser has"),
        ("best-step", "mala", "worst-case", "no exact law gives"),
    ],
)
def test_what_cannot_be_searched_is_refused(quantity, algorithm, target, cause):
    with pytest.raises(sb.Error, match=cause):
        sb.measure(quantity, algorithm, target)


def test_a_class_cannot_be_sampled():
    with pytest.raises(sb.Error, match="class of potentials"):
        sb.sample("ula", "worst-case:m=1,L=4")


@pytest.mark.parametrize(("L", "share", "steps"), [(3, 1, 7), (3, 1.4, 7), (7.3, 0.73, 4)])
def test_gradient_descent_attains_the_bound_of_drori_and_teboulle_at_any_scale(L, share, steps):
    algorithm = f"gradient-descent:step={share / L}"
    found = sb.measure("suboptimality", algorithm, f"worst-case:m=0,L={L}", steps=steps)
    assert found.value == pytest.approx(L / (4 * steps * share + 2), rel=1e-3)
