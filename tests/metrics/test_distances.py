import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import samplerbench as sb
from samplerbench.core.errors import Unsupported
from samplerbench.metrics.scoring import differs

FOUR = ["w2", "w1", "kl", "tv"]
TEN, TWO = "gaussian:dim=10", "gaussian:dim=2"


def normal(n, dim, seed=0):
    return np.random.default_rng(seed).standard_normal((n, dim))


def rotation(dim):
    return stats.ortho_group.rvs(dim, random_state=3)


def assert_near(frame, truths, error):
    """Within `error` of the truth, which also lies within twice the interval's reach."""
    for metric, truth in truths.items():
        row = frame.loc[metric]
        assert row.value == pytest.approx(truth, rel=error), metric
        assert 2 * row.low - row.value <= truth <= 2 * row.high - row.value, metric
        assert row.value > row.floor


def test_a_shift_has_its_closed_forms():
    frame = sb.score(normal(4096, 10) + rotation(10)[0], TEN, FOUR)
    # The standard errors are 1/64 for W and KL, and 0.007 for TV: this is four of them at least.
    assert_near(frame, {"w2": 1, "w1": 1, "tv": 2 * stats.norm.cdf(0.5) - 1}, error=0.08)
    assert_near(frame, {"kl": 0.5}, error=0.16)


def test_a_wider_law_has_its_closed_forms():
    scale, dim = 1.2, 10
    crossing = dim * np.log(scale**2) / (1 - scale**-2)
    truths = {
        "w2": 0.2 * dim**0.5,
        "w1": 0.2 * stats.chi.mean(dim),
        "kl": dim / 2 * (scale**2 - 1 - np.log(scale**2)),
        "tv": stats.chi2.cdf(crossing, dim) - stats.chi2.cdf(crossing / scale**2, dim),
    }
    assert_near(sb.score(scale * normal(4096, dim), TEN, FOUR), truths, error=0.15)


def test_heavy_tails_are_found_behind_a_rotation():
    laplace = stats.laplace(scale=0.5**0.5)
    levels = (np.arange(10**5) + 0.5) / 10**5
    truths = {
        "w2": np.sqrt(10 * np.mean((laplace.ppf(levels) - stats.norm.ppf(levels)) ** 2)),
        "kl": 10 * (stats.norm.entropy() - laplace.entropy()),
    }
    frame = sb.score(laplace.rvs((4096, 10), random_state=1) @ rotation(10), TEN, ["w2", "kl", "w2-marginal"])
    assert_near(frame, truths, error=0.12)
    assert frame.value["w2-marginal"] < truths["w2"] / 2


def test_a_wrong_correlation_is_seen_though_every_marginal_is_right():
    x = normal(4096, 10)
    x[:, 1] = 0.6 * x[:, 0] + 0.8 * x[:, 1]
    frame = sb.score(x, TEN, ["w2", "kl", "w2-marginal"])
    assert_near(frame, {"w2": np.hypot(1.6**0.5 - 1, 0.4**0.5 - 1), "kl": -np.log(0.8)}, error=0.2)
    assert frame.low["w2-marginal"] == 0


def test_dependence_without_correlation_is_seen():
    x = normal(4096, 10)
    x[:, 1] = np.random.default_rng(1).choice([-1, 1], 4096) * 0.8 * x[:, 0] + 0.6 * x[:, 1]
    frame = sb.score(x, TEN)
    assert (frame.value > 2 * frame.floor).all()


def test_modes_with_weights_near_a_fifth_are_found():
    """There the tails look normal to an even contrast."""
    target = sb.target("two-gaussians:dim=10,weight=0.5")
    x = sb.target("two-gaussians:dim=10,weight=0.8").draw(4096, seed=1)
    turned = sb.Target.from_functions(
        10,
        lambda y: target.potential(y @ rotation(10).T),
        draw=lambda n, rng: target.compute_draws(n, rng) @ rotation(10),
    )
    assert_near(sb.score(x @ rotation(10), turned, "kl"), {"kl": stats.entropy([0.8, 0.2], [0.5, 0.5])}, 0.3)


def test_a_dropped_bar_agrees_with_exact_transport():
    target = sb.target("four-bars")
    x = target.draw(4000, seed=1)
    x = x[target.truth.mode_of(x) > 0][:2048]
    frame = sb.score(x, target, FOUR)
    # This far above the floor, the plain distance is nearly free of bias.
    assert frame.value["w2"] == pytest.approx(sb.wasserstein(x, target.draw(2048, seed=2)), rel=0.1)
    assert_near(frame, {"kl": np.log(4 / 3), "tv": 0.25}, error=0.2)


def test_tv_of_exact_draws_is_small_where_a_histogram_gives_a_half():
    x, y = normal(2000, 5), normal(2000, 5, seed=1)
    counts = [np.histogramdd(each, 10, [(-4, 4)] * 5)[0] / 2000 for each in (x, y)]
    assert np.abs(counts[0] - counts[1]).sum() / 2 > 0.5
    row = sb.score(x, "gaussian:dim=5", "tv").iloc[0]
    assert row.value <= row.floor < 0.1


def test_kl_of_exact_draws_is_near_zero_in_fifty_dimensions():
    row = sb.score(normal(1024, 50), "gaussian:dim=50", "kl").iloc[0]
    assert row.low <= 0 <= row.high < 0.3


def test_kl_is_not_clipped_at_zero():
    values = np.array([sb.score(normal(256, 2, seed), TWO, "kl").value.item() for seed in range(30)])
    assert (values < 0).sum() > 5
    # The bias was measured on 39 samples, which adds to the error of this mean.
    assert abs(values.mean()) < 4 * values.std() * np.sqrt(1 / 30 + 1 / 39)


def test_the_floor_is_far_below_that_of_the_plain_distance():
    frame = sb.score(normal(512, 10), TEN, ["w2", "w2-plain", "w1-plain"])
    assert frame.floor["w2-plain"] > 8 * frame.floor["w2"]
    assert frame.value["w2-plain"] == pytest.approx(
        sb.wasserstein(normal(512, 10, 1), normal(512, 10, 2)), 0.04
    )
    assert frame.value["w1-plain"] < frame.value["w2-plain"]
    assert frame.low["w2-plain"] == 0


@pytest.mark.parametrize("spec", ["double-well:beta=4", TWO, "forty-modes", "gaussian:dim=5"])
@pytest.mark.parametrize("spread", [0, 1e-9])
def test_a_collapsed_ensemble_scores_badly(spec, spread):
    target = sb.target(spec)
    frame = sb.score((target.truth.mean + spread * normal(256, target.dim))[:, None], spec, FOUR)
    # The target's side is 2,048 draws.
    assert frame.value["w2"] == pytest.approx(target.truth.variance.sum() ** 0.5, rel=0.07)
    assert frame.value["tv"] > 0.98
    assert frame.value["kl"] > 15
    assert not frame[["value", "low", "high", "floor"]].isna().any(axis=None)
    assert differs(frame)


def test_kl_is_infinite_for_a_partial_point_mass_a_subspace_and_a_lattice():
    x = normal(256, 5)
    stuck = np.where(np.arange(256)[:, None] % 8, x, 0.0)
    for draws in (stuck, x[:, :1] * np.ones(5), np.rint(x)):
        assert sb.score(draws[:, None], "gaussian:dim=5", "kl").value.item() == np.inf


def test_kl_is_infinite_outside_the_support():
    target = sb.Target.from_functions(
        1, lambda x: np.where(x[:, 0] > 0, x[:, 0], np.inf), draw=lambda n, rng: rng.exponential(size=(n, 1))
    )
    frame = sb.score(target.draw(1024) - np.log(2), target)
    assert frame.value["kl"] == np.inf
    assert_near(frame, {"tv": 0.5}, error=0.12)


@settings(max_examples=15)
@given(st.floats(2, 90))
def test_far_draws_score_their_distance(exponent):
    shift = 10**exponent
    frame = sb.score((normal(256, 2) + shift)[:, None], TWO, FOUR)
    assert frame.value[["w2", "w1"]].to_numpy() == pytest.approx(shift * 2**0.5, rel=0.01)
    assert frame.value["tv"] > 0.99
    assert frame.value["kl"] > 0.99 * shift**2


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_scores_follow_the_scale_of_the_data(scale):
    x = 1.5 * normal(256, 2)
    unit = sb.score(x, TWO, FOUR)
    scaled = sb.score(scale * x, sb.target(TWO, precision=scale**-2), FOUR)
    for column in ("value", "floor"):
        assert (scaled[column] / [scale, scale, 1, 1]).to_numpy() == pytest.approx(
            unit[column].to_numpy(), 0.02
        )


def test_kl_needs_only_a_normaliser():
    def potential(x):
        return np.sum(x**2, axis=1) / 2 + 7

    x = 1.5 * normal(2048, 3)
    known = sb.Target.from_functions(3, potential, log_normaliser=1.5 * np.log(2 * np.pi) - 7)
    row = sb.score(x, known, "kl").iloc[0]
    assert row.value == pytest.approx(1.5 * (1.25 - np.log(2.25)), rel=0.2)
    assert np.isnan(row.floor)
    with pytest.raises(Unsupported, match="neither exact draws nor a normaliser"):
        sb.score(x, sb.Target.from_functions(3, potential), "kl")
    with pytest.raises(Unsupported, match="no exact draws"):
        sb.score(x, known, "w2")


def moment_matched(x):
    centred = x - x.mean(axis=0)
    return centred @ np.linalg.inv(np.linalg.cholesky(centred.T @ centred / len(x))).T


@pytest.mark.parametrize("dim", [1, 2, 10])
def test_draws_with_exactly_the_right_moments_are_no_fault(dim):
    frame = sb.score(moment_matched(normal(512, dim)), f"gaussian:dim={dim}")
    assert frame.low["tv"] == 0
    assert not differs(frame)


def test_the_right_moments_do_not_hide_a_wrong_shape():
    frame = sb.score(moment_matched(np.random.default_rng(0).random((512, 2))), TWO)
    assert (frame.value > frame.floor).all()


@pytest.mark.parametrize(
    ("dim", "stiffness", "factor"), [(4, 10, 3), (4, 10, 0.3), (2, 1000, 3), (10, 10, 10)]
)
def test_the_interval_of_kl_covers_in_a_curved_valley(dim, stiffness, factor):
    target = sb.target("rosenbrock", dim=dim, stiffness=stiffness)
    x = sb.target("rosenbrock", dim=dim, stiffness=factor * stiffness).draw(1024, seed=1)
    truth = dim / 4 * (1 / factor - 1 + np.log(factor))  # only the normal law across each valley differs
    unnormalised = sb.Target.from_functions(dim, target.potential, draw=target.compute_draws)
    for against in (target, unnormalised):
        entropy, default = (row for _, row in sb.score(x, against, ["kl-entropy", "kl"]).iterrows())
        assert entropy.low <= truth <= entropy.high
        assert "curved" in entropy.note
        assert default.low <= truth
        assert default.value > max(truth / 3, default.floor)


def test_the_targets_curves_do_not_lift_kl_above_the_truth():
    """The entropy alone reads 3.9 for the first, and below 0 for the second."""
    target = sb.target("rosenbrock:dim=10,stiffness=10")
    for factor in (0.3, 3):
        truth = 2.5 * (1 / factor - 1 + np.log(factor))
        value = sb.score(target.replace(stiffness=10 * factor).draw(1024, seed=1), target, "kl").value.item()
        assert truth / 3 < value < truth


def test_the_interval_of_kl_stays_narrow_on_a_round_target():
    target = sb.target("radial:dim=5")
    row = sb.score(target.draw(1024, seed=1), target, "kl").iloc[0]
    assert row.high - row.low < 4 * row.floor


def test_kl_makes_up_for_the_edges_of_a_square():
    """Neighbours alone read 0.07 too low. The mean of 12 values has a standard error of 0.01."""
    truth = np.log(2 * np.pi * np.e / 12)
    squares = 12**0.5 * (np.random.default_rng(0).random((12, 2048, 1, 2)) - 0.5)
    frame = pd.concat(sb.score(square, TWO, "kl") for square in squares)
    assert frame.value.mean() == pytest.approx(truth, abs=0.03)
    assert ((frame.low <= truth) & (truth <= frame.high)).sum() >= 11


@pytest.mark.parametrize("dim", [2, 5, 10])
def test_the_interval_of_kl_covers_for_a_bent_sample_and_a_cube(dim):
    bent = normal(2048, dim)
    bent[:, 1] += 2 * (bent[:, 0] ** 2 - 1)  # keeps the entropy
    bent[:, 1] /= 3
    cube = 12**0.5 * (np.random.default_rng(0).random((2048, dim)) - 0.5)
    for x, truth in ((bent, np.log(3)), (cube, dim * np.log(2 * np.pi * np.e / 12) / 2)):
        row = sb.score(x @ rotation(dim), f"gaussian:dim={dim}", "kl").iloc[0]
        assert 0.5 * truth < row.low <= truth <= row.high < 1.8 * truth


@pytest.mark.parametrize("scale", [1.0, 1.1])
def test_kl_of_moment_matched_draws_is_not_too_low(scale):
    """The bias of independent draws, 0.48 here, must not be taken off."""
    dim = 30
    truth = dim / 2 * (scale**2 - 1 - np.log(scale**2))
    row = sb.score(scale * moment_matched(normal(512, dim)), f"gaussian:dim={dim}", "kl").iloc[0]
    assert row.value == pytest.approx(truth, abs=2 * row.floor)
    assert 2 * row.floor < 0.3
    assert row.low <= truth <= row.high
    assert "more regular" in row.note
    assert "more regular" not in sb.score(scale * normal(512, dim), f"gaussian:dim={dim}", "kl").note.item()


def test_the_interval_of_kl_allows_for_matched_moments_that_a_fault_hides():
    dim = 30
    root = np.linalg.cholesky(0.3 ** np.abs(np.subtract.outer(np.arange(dim), np.arange(dim))))
    x, truth = moment_matched(normal(512, dim)) @ root.T, -np.log(root.diagonal()).sum()
    row = sb.score(x, f"gaussian:dim={dim}", "kl", independent=False).iloc[0]
    assert row.low <= truth <= row.high
