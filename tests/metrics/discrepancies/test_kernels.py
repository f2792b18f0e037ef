import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import samplerbench as sb
from samplerbench.core.metric import Sample
from samplerbench.metrics.discrepancies.ksd import KSD
from samplerbench.metrics.discrepancies.mmd import MMD
from samplerbench.metrics.discrepancies.normal_fit import fitted_axes
from samplerbench.metrics.estimation.pairing import paired_draws


def bare_normal(dim, scale=1.0):
    """N(0, scale²·I), known by its potential and gradient alone."""
    return sb.Target.from_functions(dim, lambda x: (x**2).sum(1) / 2 / scale**2, lambda x: x / scale**2)


def off_diagonal_mean(matrix):
    return (matrix.sum() - matrix.trace()) / (len(matrix) * (len(matrix) - 1))


def test_mmd_equals_the_sum_over_all_pairs():
    target = sb.target("gaussian:dim=3")
    x = target.draw(700, seed=1) + 0.5
    y = paired_draws(x, target, 0)
    xx, yy, xy = (np.exp(-cdist(a, b, "sqeuclidean") / 8) for a, b in ((x, x), (y, y), (x, y)))
    value = MMD(bandwidth=2).estimate(Sample(x[:, None]), target, 0).value
    assert value**2 == pytest.approx(off_diagonal_mean(xx + yy - 2 * xy), rel=1e-10)


def test_ksd_equals_the_stein_operator_by_finite_differences():
    target = sb.target("log-cosh:dim=2")
    x, step = 1.5 * target.draw(300, seed=1) + 0.3, 1e-4
    total = np.zeros((300, 300))
    # The operator is ∂(π·k)/π in each argument.
    for move in step * np.eye(2):
        for first, second in np.ndindex(2, 2):
            a, b = x + (-1) ** first * move, x + (-1) ** second * move
            ratios = [np.exp(target.potential(x) - target.potential(each)) for each in (a, b)]
            total += (-1) ** (first + second) * np.outer(*ratios) / np.sqrt(1 + cdist(a, b, "sqeuclidean"))
    value = KSD(bandwidth=1).estimate(Sample(x[:, None]), target, 0).value
    assert value**2 == pytest.approx(off_diagonal_mean(total) / (2 * step) ** 2, rel=1e-5)


def test_the_wild_bootstrap_gives_a_floor_without_draws():
    target, rng = bare_normal(3), np.random.default_rng(0)

    def alarms(scale, repeats):
        rows = [sb.score(scale * rng.normal(size=(256, 1, 3)), target, "ksd").iloc[0] for _ in range(repeats)]
        return np.mean([row.value > row.floor for row in rows])

    assert 0.01 <= alarms(1, 200) <= 0.05 + 3 * 0.0155
    assert alarms(1.3, 20) >= 0.9


@pytest.mark.parametrize("scale", [1e-4, 1e4])
def test_ksd_does_not_depend_on_the_units(scale):
    x = 1.3 * np.random.default_rng(0).normal(size=(256, 1, 2))
    columns = ["value", "low", "high", "floor"]
    scaled, plain = sb.score(scale * x, bare_normal(2, scale), "ksd"), sb.score(x, bare_normal(2), "ksd")
    np.testing.assert_allclose(scaled[columns], plain[columns])


@pytest.mark.parametrize("metric", ["ksd", "mmd"])
@pytest.mark.parametrize("place", [0, 1e12])
def test_a_collapsed_sample_is_seen(metric, place):
    x = place + 1e-3 * np.random.default_rng(0).normal(size=(256, 1, 2))
    row = sb.score(x, "gaussian:dim=2", metric).iloc[0]
    assert row.low > row.floor


def test_ksd_refuses_what_it_cannot_judge():
    x = np.random.default_rng(0).normal(size=(64, 1))
    half_line = sb.Target.from_functions(1, lambda x: x[:, 0], lambda x: np.where(x > 0, 1, np.nan))
    with pytest.raises(sb.Error, match="not finite at"):
        sb.score(x, half_line, "ksd")
    with pytest.raises(sb.Error, match="no gradient"):
        sb.score(x, reference=x + 1, metrics="ksd")
    with pytest.raises(sb.Error, match="diverged"):
        sb.score(1e90 * x, "double-well", "ksd")


def test_a_large_sample_needs_no_matrix_of_pairs():
    x = np.random.default_rng(0).normal(size=(50_000, 1, 2))
    sb.score(x[:64], bare_normal(2), "ksd")
    tracemalloc.start()
    row = sb.score(x, bare_normal(2), "ksd").iloc[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "4,096 of 50,000" in row.note
    assert peak < 8 * 4096**2 / 5


def bare(target):
    return sb.Target.from_functions(target.dim, target.potential, target.gradient)


@pytest.mark.parametrize("rotated", [False, True])
def test_the_fitted_normal_law_of_a_normal_target_is_the_target(rotated):
    target = sb.target("gaussian:dim=20,condition=1e5", rotated=rotated)
    axes = fitted_axes(bare(target))
    np.testing.assert_allclose(axes.T @ target.hessian(np.zeros((1, 20)))[0] @ axes, np.eye(20), atol=1e-7)


def narrow_student(dim):
    wide = sb.target("student-t", dim=dim, df=3)
    return sb.Target.from_functions(
        dim,
        lambda x: wide.potential(100 * x),
        lambda x: 100 * wide.gradient(100 * x),
        draw=lambda n, rng: wide.compute_draws(n, rng) / 100,
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda: sb.target("gaussian:dim=100,condition=1e5"),
        lambda: sb.target("gaussian:dim=30,condition=1e5,precision=1e-5,rotated=true"),
        lambda: sb.target("muller-brown"),  # a few huge gradients at the start
        lambda: narrow_student(10),  # next to none
    ],
)
def test_by_ksd_a_chain_that_has_not_moved_loses_to_exact_draws(make):
    target = make()
    start = np.random.default_rng(0).standard_normal((1024, 1, target.dim))
    for against in (bare(target), target):
        frozen, exact = (sb.score(x, against, "ksd").iloc[0] for x in (start, target.draw(1024, 1)[:, None]))
        assert frozen.low > max(exact.value, exact.floor, frozen.floor)
        assert 1 / 3 < frozen.floor / exact.floor < 3  # a report takes its accuracy from the lowest floor
        assert exact.value < 1.3 * exact.floor  # one sample in twenty is a little above
