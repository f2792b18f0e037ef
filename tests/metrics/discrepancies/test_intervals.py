"""The distances and discrepancies through `sb.score`, on samples whose true values are known."""

import numpy as np
import pytest

import samplerbench as sb

DIM = 3
TARGET = f"gaussian:dim={DIM}"
MMD = "mmd:bandwidth=2"
AGAINST_DRAWS = ["sliced-w2", "bures", MMD, "b2"]


def truth(metric, shift):
    """From N(shift·e₁, I) to N(0, I)."""
    gaps = np.random.default_rng(0).chisquare(DIM, 10**6) * 2
    return {
        "sliced-w2": shift / DIM**0.5,
        "bures": shift,
        MMD: np.sqrt(2 * (2 / 3) ** (DIM / 2) * (1 - np.exp(-(shift**2) / 12))),
        "ksd": shift * np.mean((1 + gaps) ** -0.5) ** 0.5,
        "b2": shift**4 / 2 / DIM,
    }[metric]


def shifted(n, shift, seed):
    return np.random.default_rng(seed).normal(size=(n, 1, DIM)) + shift * np.eye(DIM)[0]


@pytest.mark.parametrize("metric", [*AGAINST_DRAWS, "ksd"])
@pytest.mark.parametrize(
    ("shift", "repeats"), [(1, 40), *(pytest.param(s, 200, marks=pytest.mark.slow) for s in (0, 0.2))]
)
def test_intervals_cover_and_are_not_idle(metric, shift, repeats):
    rows = [sb.score(shifted(256, shift, k), TARGET, metric).iloc[0] for k in range(repeats)]
    true, slack = truth(metric, shift), 3 * np.sqrt(0.05 * 0.95 / repeats)
    assert np.mean([row.low <= true <= row.high for row in rows]) >= 0.95 - slack
    assert all(row.low <= row.value <= row.high for row in rows)
    if shift == 1:
        assert np.mean([row.low <= 2.2 * true <= row.high for row in rows]) < 0.5
        assert all(row.value > row.floor for row in rows)
    if shift == 0:
        assert np.mean([row.value > row.floor for row in rows]) <= 0.1


def assert_near(row, true):
    """Within twice the interval, which a right estimator leaves about once in ten thousand times."""
    assert 2 * row.low - row.value <= true <= 2 * row.high - row.value
    assert row.high < 2 * true


@pytest.mark.parametrize("metric", AGAINST_DRAWS)
def test_reference_draws_stand_for_the_target(metric):
    row = sb.score(shifted(1024, 1, 1), reference=shifted(3000, 0, 2), metrics=metric).iloc[0]
    assert_near(row, truth(metric, 1))
    assert row.floor < row.low


@pytest.mark.parametrize("metric", [*AGAINST_DRAWS, "ksd"])
def test_weights_are_used(metric):
    x = shifted(4096, 0, 3)
    assert_near(sb.score(x, TARGET, metric, log_weights=x[..., 0]).iloc[0], truth(metric, 1))


def test_weights_repair_the_modes():
    target = sb.target("two-gaussians")
    proposal = target.replace(weight=0.03)
    x = proposal.draw(8192)
    metrics, log_weights = ["mode-weights", "modes-missed"], proposal.potential(x) - target.potential(x)
    assert list(sb.score(x, target, metrics)["low"] > 0) == [True, True]
    assert list(sb.score(x, target, metrics, log_weights=log_weights)["low"]) == [0, 0]
