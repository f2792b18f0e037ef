import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from samplerbench.claims.fit import limiting_slope
from samplerbench.claims.verdict import gravest, judge

STEPS = 0.25 * 0.5 ** np.arange(8)


@given(st.floats(0, 4), st.floats(-1, 3), st.sampled_from([0.5, 1, 2]), st.integers(4, 8))
def test_the_interval_covers_the_limit_of_a_bent_curve(order, bend, fading, count):
    h = STEPS[:count]
    slope = limiting_slope(np.log(h), np.log(h**order * (1 + bend * h**fading)), 1e-9)
    assert slope.low <= order <= slope.high


def test_a_straight_line_has_a_narrow_interval():
    slope = limiting_slope(np.log(STEPS), 1.5 * np.log(STEPS), 1e-9)
    assert slope.value == pytest.approx(1.5)
    assert slope.width < 1e-6


def test_a_logarithm_is_not_taken_for_a_power():
    slope = limiting_slope(np.log(STEPS), np.log(np.log(3 / STEPS) / STEPS), 1e-9)
    assert slope.value < -1.1
    assert judge(slope.low, slope.high, -1, worse=-1) != "violated"


def test_a_plateau_that_only_begins_is_not_tight():
    slope = limiting_slope(np.log(STEPS), np.log(STEPS + 1e-4), 1e-9)
    assert slope.value > 0.95
    assert judge(slope.low, slope.high, 1, worse=-1) == "inconclusive"


def test_noisy_intervals_cover_the_truth():
    rng, trials = np.random.default_rng(0), 400
    sigma = 0.002 / np.sqrt(STEPS)
    curves = np.log(STEPS * (1 + STEPS)) + sigma * rng.standard_normal((trials, len(STEPS)))
    slopes = [limiting_slope(np.log(STEPS), curve, sigma) for curve in curves]
    assert np.mean([slope.low <= 1 <= slope.high for slope in slopes]) > 0.95 - 2 * np.sqrt(
        0.05 * 0.95 / trials
    )
    assert np.median([slope.width for slope in slopes]) < 0.3


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (0.96, 1.04, "tight"),
        (0.4, 0.6, "holds"),
        (0.9, 1.04, "holds"),
        (0.9, 1.1, "inconclusive"),
        (1.03, 1.2, "inconclusive"),
        (1.06, 1.3, "violated"),
        (np.nan, np.nan, "inconclusive"),
    ],
)
def test_verdicts_in_both_directions(low, high, verdict):
    assert judge(low, high, 1, worse=+1) == verdict
    assert judge(-high, -low, -1, worse=-1) == verdict


def test_one_bad_setting_decides():
    assert gravest(["holds", "violated", "inconclusive"]) == "violated"
    assert gravest(["not-applicable", "holds"]) == "holds"


def test_precise_late_points_are_not_set_aside_for_more_precise_early_ones():
    """The bias of Leimkuhler–Matthews on log-cosh, whose slope falls slowly to 2."""
    bias = np.array([1.360e-3, 3.084e-4, 7.142e-5, 1.706e-5, 4.162e-6, 1.028e-6])
    error = np.array([5e-6, 2e-9, 2e-9, 2e-9, 9e-9, 5e-8])
    slope = limiting_slope(np.log(0.25 / 2 ** np.arange(6)), np.log(bias), error / bias)
    assert slope.low < 2 < slope.high
    assert slope.first >= 3
