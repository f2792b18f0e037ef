import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import solve_discrete_lyapunov, sqrtm
from scipy.stats import chi2, multivariate_normal, norm

import samplerbench as sb
from samplerbench.core.target import NormalLaw
from samplerbench.laws.chain_law import chain_law
from samplerbench.laws.interface import NoStationaryLaw


def ula_moments(precisions, h, steps, mean=3.0, variance=1.0):
    left = 0.0 if steps == np.inf else (1 - h * precisions) ** steps
    limit = 1 / (precisions * (1 - h * precisions / 2))
    return left * mean + 0 * precisions, limit + left**2 * (variance - limit)


def diagonal_distances(precisions, mean, variance):
    excess = variance * precisions - 1
    w2 = np.sqrt(np.sum(mean**2 + (np.sqrt(variance) - precisions**-0.5) ** 2))
    return w2, np.sum(excess - np.log1p(excess) + precisions * mean**2) / 2


@pytest.mark.parametrize("h", [0.15, 0.01, 0.001])
@pytest.mark.parametrize("target", ["gaussian", "gaussian:dim=7", "gaussian:dim=7,condition=10"])
def test_ula_has_its_closed_form(h, target):
    precisions = sb.target(target).gaussian_form.precisions
    for step, row in sb.law(f"ula:step={h}", target, [0, 1, 10, 1000, 10**9, np.inf]).iterrows():
        expected = diagonal_distances(precisions, *ula_moments(precisions, h, step))
        assert (row.w2, row.kl) == pytest.approx(expected, rel=1e-9, abs=0)
        assert row.method.startswith("affine")


@given(st.floats(1e-3, 1.9), st.floats(-20, 20), st.floats(0, 9), st.integers(1, 3000))
def test_any_start_and_step_lie_within_the_floor(h, mean, variance, steps):
    law = chain_law(f"ula:step={h}", "gaussian:dim=2", NormalLaw(mean, variance))
    expected = diagonal_distances(np.ones(2), *ula_moments(np.ones(2), h, steps, mean, variance))[0]
    distance = law.distance("w2", steps)
    assert abs(distance.value - expected) <= 2 * distance.floor < 1e-9


@pytest.mark.parametrize("dim", [1, 2, 3, 50, 10**5])
def test_tv_of_a_wider_gaussian_is_a_difference_of_chi_squares(dim):
    ratio = 1 / (1 - 0.01 / 2)
    radius = dim * ratio * np.log(ratio) / (ratio - 1)
    expected = chi2.cdf(radius, dim) - chi2.cdf(radius / ratio, dim)
    assert sb.law("ula:step=0.01", f"gaussian:dim={dim}").tv.item() == pytest.approx(expected, abs=1e-9)


def test_tv_and_w1_of_a_shift():
    row = sb.law("ula", "gaussian:dim=9", 0, start_mean=0.5, metrics=["tv", "w1"]).iloc[0]
    assert (row.tv, row.w1_low, row.w1_high) == pytest.approx((2 * norm.cdf(0.75) - 1, 1.5, 1.5), abs=1e-9)


def test_pooled_coordinates_give_the_tv_of_their_normal_limit():
    """With many small differences the log ratio is normal, with mean KL and variance 2·KL."""
    row = sb.law("ula:step=0.0001", "gaussian:dim=20000,condition=100").iloc[0]
    assert row.tv == pytest.approx(2 * norm.cdf(np.sqrt(row.kl / 2)) - 1, rel=1e-3)


def test_a_step_that_couples_coordinates(own):
    precision = np.diag([1.0, 4.0])
    matrix = np.eye(2) - 0.1 * np.array([[1, 1], [-1, 1]]) @ precision
    covariance, root = solve_discrete_lyapunov(matrix, 0.2 * np.eye(2)), np.diag([1.0, 0.5])
    w2 = np.sqrt(np.trace(covariance + root**2 - 2 * sqrtm(root @ covariance @ root)))
    kl = (np.trace(precision @ covariance) - 2 - np.linalg.slogdet(precision @ covariance)[1]) / 2
    x, dx = np.linspace(-8, 8, 801, retstep=True)
    grid = np.stack(np.meshgrid(x, x), axis=-1)
    gap = multivariate_normal(cov=covariance).pdf(grid) - multivariate_normal(cov=root**2).pdf(grid)
    row = sb.law(own.swirling, "gaussian:dim=2,condition=4").iloc[0]
    assert (row.w2, row.kl, row.method) == (
        pytest.approx(w2, rel=1e-9),
        pytest.approx(kl, rel=1e-9),
        "affine",
    )
    assert row.tv == pytest.approx(np.abs(gap).sum() * dx**2 / 2, rel=1e-4)


@pytest.mark.parametrize("algorithm", ["ula:step=0.01", "obabo:step=0.1"])
def test_a_rotation_changes_nothing_from_a_round_start(algorithm):
    plain, rotated = (
        sb.law(algorithm, f"gaussian:dim=6,condition=10,rotated={flag}", [7, np.inf], 0.0, 2.0)
        for flag in ("false", "true")
    )
    assert rotated.iloc[:, :3].to_numpy() == pytest.approx(plain.iloc[:, :3].to_numpy(), rel=1e-8)


def test_kinetic_biases_are_the_known_ones(own):
    assert sb.law("obabo:step=0.1", "gaussian").w2.item() == pytest.approx(0.9975**-0.5 - 1, rel=1e-9)
    ratio = (1 + sb.law("underdamped:step=0.001", "gaussian").w2.item()) ** 2
    assert ratio - 1 == pytest.approx(0.001 / 4, rel=2e-3)
    for unbiased in ("baoab:step=0.01", own.averaged_noise, own.theta_method):
        row = sb.law(unbiased, "gaussian:dim=3", floors=True).iloc[0]
        assert row.w2 < row.w2_floor < 1e-11


def test_a_shrinking_step_follows_its_recursion():
    mean, variance = 3.0, 1.0
    for k in range(200):
        h = 0.5 / np.sqrt(1 + k)
        mean, variance = (1 - h) * mean, (1 - h) ** 2 * variance + 2 * h
    row = sb.law("ula:step=0.5,decay=0.5", "gaussian", [200, 5]).iloc[0]
    assert (row.w2, row.kl) == pytest.approx(diagonal_distances(1.0, mean, variance), rel=1e-9)


def test_noise_drawn_in_one_interleaved_array_still_factors():
    @sb.sampler
    def two_noises(x, target, noise, step=0.1):
        return x - step * target.gradient(x) + np.sqrt(2 * step) * noise.normal((*x.shape, 2)) @ [0.6, 0.8]

    for target in ("gaussian:dim=3000", "log-cosh:dim=4"):
        assert sb.law(two_noises, target).w2.item() == pytest.approx(sb.law("ula:step=0.1", target).w2.item())


def test_bugs_change_the_law(own):
    cold = sb.law(own.euler(temperature=0.5), "gaussian").w2.item()
    assert cold == pytest.approx(1 - np.sqrt(0.5 / 0.95), rel=1e-9)
    displaced = sb.law(own.euler(centre=2.0), "gaussian").w2.item()
    assert displaced == pytest.approx(np.hypot(2, 0.95**-0.5 - 1), rel=1e-9)


def test_a_point_start():
    frame = sb.law("ula:step=0.5", "gaussian", [0, 1, np.inf], start_mean=0.0, start_variance=0.0)
    assert frame.iloc[0, :3].tolist() == [1.0, np.inf, 1.0]
    assert frame.iloc[1, :3].tolist() == pytest.approx([0, 0, 0], abs=1e-12)  # it lands on the target, once
    assert frame.w2.iloc[2] > 0.1


@pytest.mark.parametrize("spec", ["ula:step=2", "ula:step=2.1", "obabo:step=2.5"])
def test_an_unstable_step_has_no_stationary_law_but_has_early_ones(spec):
    with pytest.raises(NoStationaryLaw, match=r"no stationary law.*unstable"):
        sb.law(spec, "gaussian")
    assert 1 < sb.law(spec, "gaussian", 5).w2.item() < sb.law(spec, "gaussian", 10**9).w2.item()


@pytest.mark.slow
def test_a_million_coordinates_and_a_billion_steps():
    precisions = np.geomspace(1, 100, 10**6)
    row = sb.law("ula:step=0.001", "gaussian:dim=1000000,condition=100", 10**9).iloc[0]
    expected = diagonal_distances(precisions, *ula_moments(precisions, 0.001, np.inf))
    assert (row.w2, row.kl) == pytest.approx(expected, rel=1e-9)
