"""Samplers whose every marginal looks right, or whose fault shrinks with the step."""

import numpy as np
import pytest
from scipy.special import ndtr

import samplerbench as sb
from samplerbench.conformance.algorithms import check_algorithm
from samplerbench.core.algorithm import ConformanceCase


def failures(step, **parameters):
    algorithm = sb.sampler(step)
    algorithm.conformance = ConformanceCase(("log-cosh:dim=2",), chains=1024)
    found = check_algorithm(algorithm(**parameters))
    return [f"{each.check}: {each.detail}" for each in found if not each.passed]


def euler(x, target, noise, step=0.1, shared=0.0):
    xi = np.sqrt(1 - shared) * noise.normal(x.shape) + np.sqrt(shared) * noise.normal((len(x), 1))
    return x - step * target.gradient(x) + np.sqrt(2 * step) * xi


def adjusted(x, target, noise, step=0.1, uniform="own"):
    xi = noise.normal(x.shape)
    y = x - step * target.gradient(x) + np.sqrt(2 * step) * xi
    back = ((x - y + step * target.gradient(y)) ** 2).sum(axis=1) / (4 * step)
    log_ratio = target.potential(x) - target.potential(y) + (xi**2).sum(axis=1) / 2 - back
    u = noise.uniform() if uniform == "scalar" else noise.uniform(len(x))
    u = u[0] if uniform == "first" else ndtr(xi[:, 0]) if uniform == "reused" else u
    return np.where((np.log(u) < log_ratio)[:, None], y, x)


@pytest.mark.parametrize("step", [euler, adjusted])
def test_the_right_samplers_pass(step):
    assert failures(step) == []


@pytest.mark.parametrize("shared", [1.0, 0.2])
def test_noise_that_the_coordinates_share_fails(shared):
    (failure,) = failures(euler, shared=shared)
    assert float(failure.partition("error ")[2].partition(",")[0]) == pytest.approx(shared, rel=0.3)


@pytest.mark.parametrize("uniform", ["scalar", "first"])
def test_chains_that_share_a_uniform_are_said_to_depend_on_each_other(uniform):
    assert "the chains depend on each other" in " ".join(failures(adjusted, uniform=uniform))


def test_an_accept_step_promises_to_keep_the_target():
    assert "keeps the target at a large step" in " ".join(failures(adjusted, uniform="reused"))
