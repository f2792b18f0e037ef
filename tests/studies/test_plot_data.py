import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import samplerbench as sb
from samplerbench.studies.plot_data import draws_plot_data, target_plot_data


def test_a_target_without_draws_is_found_and_drawn():
    target_plot = target_plot_data(sb.Target.from_functions(1, lambda x: 50 * (x[:, 0] - 7) ** 2), seed=0)
    x = np.linspace(*target_plot["box"][0], len(target_plot["density"]))
    assert 6 < x[0] < 6.7 < 7.3 < x[-1] < 8
    assert target_plot["density"] == pytest.approx(
        stats.norm.pdf(x, 7, 0.1) / stats.norm.pdf(0, 0, 0.1), abs=1e-3
    )


def test_the_marginal_is_of_the_first_and_last_coordinates():
    target_plot = target_plot_data(sb.target("gaussian:dim=5,condition=100"), seed=0)
    density = np.array(target_plot["density"])
    for axis, variance in enumerate([1, 0.01]):
        x = np.linspace(*target_plot["box"][axis], len(density))
        # The standard error is 0.7%, and smoothing adds 2%.
        assert np.average(x**2, weights=density.sum(axis=1 - axis)) == pytest.approx(variance, rel=0.05)


@pytest.mark.parametrize("dim", [1, 2])
def test_the_plot_of_draws_respects_weights(dim):
    target = sb.target("double-well", dim=dim)
    run = sb.sample("exact", target, chains=500, steps=1)
    weighted = replace(run, log_weights=np.where(run.positions[:, 0] > 0, 800.0, -np.inf))
    draws_plot = json.loads(json.dumps(draws_plot_data(weighted, target), allow_nan=False))
    assert sum(draws_plot["modes"][1::2]) == pytest.approx(1, abs=1e-5)
    assert min(draws_plot["edges"] if dim == 1 else draws_plot["points"][0]) > 0
