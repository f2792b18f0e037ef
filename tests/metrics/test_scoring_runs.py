"""`sb.score` of what `sb.sample` returns."""

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import samplerbench as sb

TARGET, METRIC = "gaussian:dim=2,condition=4", "w2-marginal"


def test_a_run_is_scored_against_its_own_target_unless_another_is_named():
    run = sb.sample("mala", TARGET, chains=128, steps=30, keep=3)
    assert_frame_equal(sb.score(run, metrics=METRIC), sb.score(run.draws, TARGET, METRIC))
    assert_frame_equal(sb.score(run, "huber:dim=2", METRIC), sb.score(run.draws, "huber:dim=2", METRIC))
    against = {"metrics": METRIC, "reference": np.random.default_rng(0).normal(size=(200, 2))}
    assert_frame_equal(sb.score(run, **against), sb.score(run.draws, **against))


def test_a_runs_weights_count():
    run = sb.sample("annealed-smc", TARGET, chains=128, steps=3, keep=2)
    assert np.ptp(run.log_weights) > 0
    weighted = sb.score(run.positions, TARGET, METRIC, log_weights=run.log_weights, independent=False)
    assert sb.score(run, metrics=METRIC)["value"].item() == weighted["value"].item()


def test_interacting_chains_are_not_taken_for_independent():
    def pulled_together(x, target, noise, step=0.1):
        return x - step * (x - x.mean(axis=0)) + noise.normal(x.shape)

    run = sb.sample(sb.sampler(pulled_together), TARGET, chains=128, steps=5)
    scored = sb.score(run, metrics=METRIC)
    assert_frame_equal(scored, sb.score(run.draws, TARGET, METRIC, independent=False))
    assert not scored.equals(sb.score(run.draws, TARGET, METRIC))


def test_a_run_that_blew_up_is_refused():
    with pytest.raises(sb.Error, match="8 of this run's chains blew up"):
        sb.score(sb.sample("ula:step=3", TARGET, chains=8, steps=40))
