import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import samplerbench as sb
from samplerbench.studies.portrait import glimpse_of, portrait_of


def test_a_target_without_draws_is_found_and_drawn():
    portrait = portrait_of(sb.Target.from_functions(1, lambda x: 50 * (x[:, 0] - 7) ** 2), seed=0)
    x = np.linspace(*portrait["box"][0], len(portrait["density"]))
    assert 6 < x[0] < 6.7 < 7.3 < x[-1] < 8
    assert portrait["density"] == pytest.approx(
        stats.norm.pdf(x, 7, 0.1) / stats.norm.pdf(0, 0, 0.1), abs=1e-3
    )


def test_the_marginal_is_of_the_first_and_last_coordinates():
    portrait = portrait_of(sb.target("gaussian:dim=5,condition=100"), seed=0)
    density = np.array(portrait["density"])
    for axis, variance in enumerate([1, 0.01]):
        x = np.linspace(*portrait["box"][axis], len(density))
        # The standard error is 0.7%, and smoothing adds 2%.
        assert np.average(x**2, weights=density.sum(axis=1 - axis)) == pytest.approx(variance, rel=0.05)


@pytest.mark.parametrize("dim", [1, 2])
def test_a_glimpse_respects_weights(dim):
    target = sb.target("double-well", dim=dim)
    run = sb.sample("exact", target, chains=500, steps=1)
    weighted = replace(run, log_weights=np.where(run.positions[:, 0] > 0, 800.0, -np.inf))
    glimpse = json.loads(json.dumps(glimpse_of(weighted, target), allow_nan=False))
    assert sum(glimpse["modes"][1::2]) == pytest.approx(1, abs=1e-5)
    assert min(glimpse["edges"] if dim == 1 else glimpse["points"][0]) > 0
