"""Declared products, rotated ones, targets in the plane, and steps without noise."""

import numpy as np
import pytest
from scipy.stats import norm, rice

import samplerbench as sb
from samplerbench.core.errors import Unsupported
from samplerbench.laws.chain_law import chain_law
from samplerbench.laws.interface import NoStationaryLaw

LOG_COSH = np.array([0.0384124, 0.00229278])  # W2 and KL of ULA at step 0.1, in one dimension


def rotation(dim):
    return np.linalg.qr(np.random.default_rng(dim).normal(size=(dim, dim)))[0]


def log_cosh(q, **facts):
    return sb.Target.from_functions(
        len(q),
        lambda x: np.sum((x @ q) ** 2 / 2 + np.logaddexp(x @ q, -x @ q), axis=1),
        lambda x: (x @ q + np.tanh(x @ q)) @ q.T,
        **facts,
    )


def hidden(spec):
    target = sb.target(spec)
    return sb.Target.from_functions(target.dim, target.potential, target.gradient, L=target.curvature)


def test_a_declared_product_has_the_law_of_its_factors():
    class Uneven(sb.Target):
        product = True

        def potential(self, x):
            return np.sum(x * x / 2, axis=1) + np.logaddexp(x[:, 1:], -x[:, 1:]).sum(axis=1)

        def gradient(self, x):
            return x + np.tanh(x) * (np.arange(self.dim) > 0)

    found = sb.law("ula:step=0.1", Uneven(dim=4)).iloc[0]
    assert found.method == "grid, product"
    assert found.w2 == pytest.approx(np.hypot(3**0.5 * LOG_COSH[0], 0.95**-0.5 - 1), rel=1e-5)


def test_a_rotated_product_has_a_law_only_if_it_says_so():
    q = rotation(3)
    found = sb.law("ula:step=0.1", log_cosh(q, product=q), [3, np.inf], metrics=["w2", "kl"])
    assert set(found.method) == {"grid, product, rotated"}
    assert found[["w2", "kl"]].to_numpy()[1] == pytest.approx(LOG_COSH * [3**0.5, 3], rel=1e-5)
    assert found.w2[3] == pytest.approx(sb.law("ula:step=0.1", "log-cosh:dim=3", 3, [3, 3, 3] @ q).w2.item())
    with pytest.raises(Unsupported, match="not a product"):
        sb.law("ula:step=0.1", log_cosh(q))


@pytest.mark.parametrize(
    ("product", "message"), [(True, "no sum"), (rotation(3).T, "no sum"), (np.ones((3, 3)), "orthogonal")]
)
def test_a_false_declaration_is_an_error(product, message):
    with pytest.raises(sb.Error, match=message):
        sb.law("ula:step=0.1", log_cosh(rotation(3), product=product))


@pytest.mark.parametrize(
    "drift", [lambda g: g * [1, 1, 0.999], lambda g: np.clip(g, -2, 2), lambda g: g + (np.abs(g - 1) < 1e-9)]
)
def test_a_step_that_knows_the_axes_gets_no_rotated_law(drift):
    sampler = sb.sampler(
        lambda x, target, noise: x - 0.1 * drift(target.gradient(x)) + noise.normal(x.shape) / 2
    )
    with pytest.raises(Unsupported, match="does not commute"):
        sb.law(sampler, log_cosh(rotation(3), product=rotation(3)))


def assert_within_floors(found, exact, metrics, most):
    for metric in metrics:
        error, floor = abs(found[metric] - exact[metric]), found[f"{metric}_floor"]
        assert (error <= floor).all()
        assert (floor < most * exact[metric]).all()


@pytest.mark.parametrize(
    ("name", "step", "steps"),
    [
        ("heun", 0.05, [np.inf]),
        pytest.param("euler", 0.001, [3000, np.inf], marks=pytest.mark.slow),
        pytest.param("swirling", 0.03, [10, np.inf], marks=pytest.mark.slow),
    ],
)
def test_the_plane_finds_what_a_gaussian_has_in_closed_form(name, step, steps, own):
    spec, algorithm = "gaussian:dim=2,condition=3,rotated=true", getattr(own, name)(step=step)
    found, exact = (sb.law(algorithm, t, steps, 0.5, 0.6, floors=True) for t in (hidden(spec), spec))
    assert set(found.method) == {"plane grid"}
    assert_within_floors(found, exact, ("w2", "kl", "tv"), 0.06)


@pytest.mark.slow
def test_the_plane_finds_the_law_of_a_hidden_product():
    law = chain_law("ula:step=0.1", log_cosh(rotation(2)))
    for metric, exact in zip(("w2", "kl"), LOG_COSH * [2**0.5, 2], strict=True):
        found = law.distance(metric, np.inf)
        assert abs(found.value - exact) < found.floor < 0.05 * exact
    assert law.relaxation_steps == pytest.approx(
        chain_law("ula:step=0.1", "log-cosh").relaxation_steps, rel=5e-3
    )


@pytest.mark.slow
@pytest.mark.parametrize("spec", ["two-gaussians:dim=2", "double-well:dim=2", "huber:dim=2"])
@pytest.mark.parametrize("metric", ["w2", "kl", "tv"])
def test_the_plane_is_right_or_refuses_on_hard_targets(spec, metric):
    algorithm = f"ula:step={0.1 / sb.target(spec).curvature}"
    exact = sb.law(algorithm, spec, metrics=metric)
    try:
        found = sb.law(algorithm, hidden(spec), metrics=metric, floors=True)
    except Unsupported:
        assert metric == "w2" or spec != "double-well:dim=2"
    else:
        assert_within_floors(found, exact, [metric], 0.15)


@pytest.mark.slow
def test_the_plane_agrees_with_an_explicit_kernel_for_a_step_that_couples_coordinates(own):
    target, (line, dx) = sb.target("radial:dim=2"), np.linspace(-6, 6, 61, retstep=True)
    x = np.stack(np.meshgrid(line, line), axis=-1).reshape(-1, 2)
    g = target.gradient(x)
    means = x - 0.1 * g / (1 + 0.1 * np.linalg.norm(g, axis=1, keepdims=True))
    kernel = np.exp(-((x[:, None] - means) ** 2).sum(axis=2) / 0.4) * dx * dx / (0.4 * np.pi)
    p = pi = np.exp(-target.potential(x)) / np.exp(-target.potential(x)).sum()
    for _ in range(200):
        p = kernel @ p
    assert sb.law(own.tamed, target, metrics="kl").kl.item() == pytest.approx(p @ np.log(p / pi), rel=2e-3)


def test_the_plane_gives_w2_at_a_large_bias():
    """Against radial quantiles of an explicit kernel, since the law and the target are both radial."""
    step, (r, dr) = 0.3, np.linspace(0.002, 8, 2000, retstep=True)
    mean = np.abs(r * (1 - step * (1 + 3 / np.hypot(1, r))))
    kernel = rice.pdf(r[:, None], mean / (2 * step) ** 0.5, scale=(2 * step) ** 0.5) * dr
    masses = target = r * np.exp(-r * r / 2 - 3 * np.hypot(1, r))
    for _ in range(40):
        masses = kernel @ masses
    levels = (np.arange(10**5) + 0.5) / 10**5
    ours, theirs = (np.interp(levels, np.cumsum(p) / p.sum(), r) for p in (masses, target))
    found = sb.law(f"ula:step={step}", "radial:dim=2", metrics="w2", floors=True).iloc[0]
    assert abs(found.w2 - np.sqrt(np.mean((ours - theirs) ** 2))) < found.w2_floor < 0.005 * found.w2


@pytest.mark.slow
def test_the_plane_follows_a_far_start_and_has_a_gap():
    found, exact = (chain_law("ula:step=0.01", t) for t in (hidden("log-cosh:dim=2"), "log-cosh:dim=2"))
    for steps in (0, 30, 300, 400):
        value, _, _, floor = found.distance("w2", steps)
        assert abs(value - exact.distance("w2", steps).value) < floor < 0.01 * value
    assert found.gap == pytest.approx(exact.gap, rel=5e-3)


@pytest.mark.slow
def test_the_plane_gives_no_gap_where_the_pull_is_bounded(own):
    with pytest.raises(Unsupported, match="tails"):
        _ = chain_law(own.tamed, "radial:dim=2").gap


def test_the_plane_refuses_a_narrow_branch():
    @sb.sampler
    def kicked(x, target, noise):
        near = np.linalg.norm(x - 0.7, axis=1, keepdims=True) < 1e-3
        return x - 0.1 * target.gradient(x) + np.sqrt(0.2) * noise.normal(x.shape) + near

    with pytest.raises(Unsupported, match="jumps as the position"):
        sb.law(kicked, "radial:dim=2")


@sb.sampler
def descent(x, target, noise, step=0.1):
    return x - step * target.gradient(x)


@pytest.mark.parametrize("step", [0.1, 1.5])
def test_quantiles_follow_a_map_without_noise(step, hidden_gaussian):
    found, exact = (sb.law(descent(step=step), t, [1, 8], floors=True) for t in (hidden_gaussian, "gaussian"))
    assert set(found.method) == {"quantiles"}
    assert_within_floors(found, exact, ("w2", "kl", "tv"), 1e-3)


def test_a_map_without_noise_ends_at_the_minimisers():
    target = sb.target("two-well:a=1")
    levels = (np.arange(20_000) + 0.5) / 20_000
    wells = np.where(levels < norm.cdf(-0.5), -2, 2)
    expected = np.sqrt(np.mean((target.quantiles(levels)[:, 0] - wells) ** 2))
    found = sb.law(descent, target, start_mean=0.5).iloc[0]
    assert (found.w2, found.kl, found.tv) == (pytest.approx(expected, rel=2e-3), np.inf, 1)


def test_a_map_that_folds_or_cycles_says_so():
    x = np.random.default_rng(0).normal(0, 1, (400_000, 1))
    target = sb.target("log-cosh")
    moved = np.sort(x - 0.7 * target.gradient(x), axis=0)
    gaps = (moved - target.quantiles((np.arange(len(x)) + 0.5) / len(x))) ** 2
    found = sb.law(descent(step=0.7), target, 1, 0.0, metrics="w2").w2.item()
    assert abs(found**2 - gaps.mean()) < 4 * gaps.std() / len(x) ** 0.5
    with pytest.raises(Unsupported, match="folds"):
        sb.law(descent(step=0.7), target, 1, 0.0, metrics="kl")
    with pytest.raises(NoStationaryLaw, match="back and forth"):
        sb.law(descent(step=1.5), target)
