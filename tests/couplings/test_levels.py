"""Each level must keep its own exact law, however the noise is matched."""

import numpy as np
import pytest

import samplerbench as sb
from samplerbench.claims.fit import limit_of_slopes
from samplerbench.couplings.levels import Levels, division_of

slow = pytest.mark.slow


def levels_of(spec, size=0.1):
    target, points = sb.target("radial:dim=3"), np.random.default_rng(0).standard_normal((8, 3))

    def scheme(step):
        return sb.algorithm(spec).replace(step=step).prepared(target)

    division = division_of(scheme, target, size / 16, points)
    return Levels(scheme, target, division, size, 3, points), division


@pytest.mark.parametrize(
    ("spec", "slots", "interleaved", "ratio"),
    [
        ("ula", 1, False, 2),
        ("interleaved-obabo", 2, True, 2),
        pytest.param("plain-ubu", 4, False, 2, marks=slow),
        pytest.param("midpoint", 2, False, 2, marks=slow),
        pytest.param("unadjusted-hmc", 1, False, 2**0.5, marks=slow),
    ],
)
def test_the_normals_of_each_level_are_independent_and_standard(unlisted, spec, slots, interleaved, ratio):
    levels, division = levels_of(spec)
    assert (division.layout.slots, division.layout.interleaved, division.ratio) == (slots, interleaved, ratio)
    for rows in np.split(levels._mixing, [slots, 3 * slots], axis=1):
        assert np.abs(rows @ rows.mT - np.eye(rows.shape[1])).max() < 1e-9


def test_eulers_long_step_takes_the_sum_of_the_increments():
    normals, _ = levels_of("ula")[0]._noise(5, np.random.default_rng(0))
    assert normals[0] == pytest.approx(normals[3:].sum(axis=0) / 2)
    assert normals[1] == pytest.approx(normals[3:5].sum(axis=0) / 2**0.5)
    assert normals[0, :, :5] == pytest.approx(normals[0, :, 5:])  # a family shares that increment


def test_a_long_step_takes_the_instant_of_a_short_one(unlisted):
    levels, division = levels_of("midpoint")
    assert division.times_nest
    times = levels._noise(4000, np.random.default_rng(0))[1][:, 0]
    instants = (np.arange(4)[:, None] + times[3:, :4000]) / 4
    assert np.sort(times[0].reshape(4, -1), axis=0) == pytest.approx(instants)
    for level in (times[:1], times[1:3], times[3:]):  # each chain's own times are independent and uniform
        own = level[:, :4000]
        assert np.abs(own.mean(axis=1) - 0.5).max() < 4 / np.sqrt(12 * 4000)
        assert np.abs(12 * np.cov(own) - np.eye(len(own))).max() < 4 / np.sqrt(4000)


@slow
def test_a_time_that_is_counted_from_the_end_is_mirrored():
    @sb.sampler
    def backwards(x, target, noise, step=0.1):
        time = step * (1 - noise.uniform((len(x), 1)))
        before = np.sqrt(2 * time) * noise.normal(x.shape)
        y = x - time * target.gradient(x) + before
        return x - step * target.gradient(y) + before + np.sqrt(2 * (step - time)) * noise.normal(x.shape)

    division = levels_of("backwards")[1]
    assert division.timing.all()
    assert not division.times_nest
    found = sb.measure("weak-error", backwards(step=0.3), "gaussian:dim=3", observable="x1^2")
    assert found.low < 0.3**3 / (6 - 6 * 0.3 + 3 * 0.3**2 - 0.3**3) < found.high


def test_the_limit_of_noisy_slopes_is_covered():
    rng, misses = np.random.default_rng(0), 0
    for _ in range(2000):
        x = -np.log(2) * np.arange(rng.integers(3, 7))
        errors = 10 ** rng.uniform(-3.5, -1.3) * rng.uniform(1, 2, len(x))
        slopes = 1 + rng.uniform(-0.4, 0.4) * np.exp(rng.choice([0.5, 1, 2]) * x) + rng.normal(0, errors)
        fit = limit_of_slopes(x, slopes, errors)
        misses += not fit.low <= 1 <= fit.high
    assert misses < 100


def test_slopes_that_still_bend_are_extrapolated():
    halvings = np.arange(5)
    slopes = 1.5 + 0.6 * 0.65**halvings
    fit = limit_of_slopes(-np.log(2) * halvings, slopes, np.full(5, 0.01))
    assert fit.low < 1.5 < fit.high
    assert abs(fit.value - 1.5) < (slopes[-1] - 1.5) / 2
