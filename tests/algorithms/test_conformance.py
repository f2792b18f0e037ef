from contextlib import suppress

import numpy as np
import pytest

import samplerbench as sb
from samplerbench.conformance.algorithms import check_algorithm
from samplerbench.core.errors import Unsupported
from samplerbench.core.registry import built_in


def failures(algorithm):
    return [
        f"{found.check}: {found.detail}"
        for found in check_algorithm(sb.algorithm(algorithm))
        if not found.passed or found.detail.startswith("cannot tell")
    ]


# Other libraries' samplers are checked in test_libraries.py.
OURS = [name for name, entry in built_in(sb.Algorithm).items() if entry.kind != "external"]
# The flow needs an extra. The others take long here, and have quick tests of their own against known values.
SLOW = {"normalising-flow", "annealed-smc", "birth-death", "ensemble-langevin", "mmd-flow", "svgd"}
SLOW |= {"barker", "generalised-hmc", "proximal-sampler", "stochastic-runge-kutta", "underdamped-midpoint"}
SLOW |= {"bfgs"}  # SciPy takes one chain at a time
NAMES = [pytest.param(name, marks=pytest.mark.slow if name in SLOW else ()) for name in OURS]


@pytest.mark.parametrize("name", NAMES)
def test_every_algorithm_keeps_its_promise(name):
    assert sb.algorithm(name).promise is not None
    assert failures(name) == []


@pytest.mark.parametrize(
    "name", ["toy-ensemble", "toy-library", "toy-importance", "toy-descent", "toy-lazy-kernel"]
)
@pytest.mark.usefixtures("toys")
def test_every_kind_of_algorithm_can_keep_a_promise(name):
    assert failures(name) == []


@pytest.mark.parametrize("name", NAMES)
def test_default_steps_are_stable_and_move_on_every_target_that_suits(name):
    for library in sb.algorithm(name).libraries:
        pytest.importorskip(library)
    runs = {}
    for target in built_in(sb.Target):
        with suppress(Unsupported):
            runs[target] = sb.sample(name, target, chains=128, evaluations=200)
    if "proximal map" not in sb.algorithm(name).needs and sb.algorithm(name).promise != "keeps-target":
        runs.pop("box", None)  # nothing holds it within the walls
    assert runs
    for target, run in runs.items():
        assert not run.diverged.any(), target
        assert run.acceptance is None or run.acceptance > 0.2 or run.algorithm.promise == "minimises", target


@sb.sampler(promise="keeps-target")
def hand_mala(x, target, noise, step=0.01, hastings=1.0, sign=1.0):
    y = x - step * target.gradient(x) + np.sqrt(2 * step) * noise.normal(x.shape)
    forward, backward = (
        ((b - a + step * target.gradient(a)) ** 2).sum(1) / (4 * step) for a, b in [(x, y), (y, x)]
    )
    log_ratio = target.potential(x) - target.potential(y) + hastings * (forward - backward)
    return np.where((np.log(noise.uniform(len(x))) < sign * log_ratio)[:, None], y, x)


@pytest.mark.parametrize(
    ("fault", "variance"),
    [({}, 1.0), ({"sign": -1}, 2.0), ({"hastings": 0}, 4 / 7), ({"hastings": -1}, 0.4)],
    ids=["right", "whole ratio reversed", "proposal ratio left out", "proposal ratio reversed"],
)
def test_a_mala_with_a_wrong_accept_step_fails(fault, variance):
    """The proposal is reversible for N(0, 4/3), from which each fault's stationary variance follows."""
    run = sb.sample(hand_mala(step=0.5, **fault), "gaussian", chains=20_000, steps=200, start="target")
    assert run.positions.var() == pytest.approx(variance, rel=4 * np.sqrt(2 / 20_000))
    failed = failures(hand_mala(**fault))
    assert any("keeps the target" in failure for failure in failed) if fault else failed == []


def langevin(x, target, xi, step, temperature=1.0):
    return x - step * target.gradient(x) + np.sqrt(2 * step * temperature) * xi


@pytest.mark.parametrize(
    ("options", "step", "check"),
    [
        (
            {},
            lambda x, target, noise, step=0.1: langevin(x, target, noise.normal(x.shape), step, 0.5),
            "halves the bias",
        ),
        ({"promise": "keeps-target"}, lambda x, target, noise: x, "approaches"),
        (
            {"promise": "minimises"},
            lambda x, target, noise: langevin(x, target, noise.normal(x.shape), 0.1),
            "minimises",
        ),
        ({"promise": "improves-with-particles"}, lambda x, target, noise: 0.9 * x, "particles"),
        (
            {"promise": "minimises", "independent": True},
            lambda x, target, noise: 0.9 * x - 0.01 * x.mean(),
            "independent",
        ),
        ({"promise": "minimises"}, lambda x, target, noise: x * np.random.default_rng().random(), "seed"),
    ],
)
def test_each_check_can_fail(options, step, check):
    assert any(check in failure for failure in failures(sb.sampler(**options)(step)))
