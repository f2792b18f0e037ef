import runpy
from pathlib import Path

import numpy as np
import pytest
import scipy.special

import samplerbench as sb
from samplerbench.engine.array_ensemble import ArrayEnsemble
from samplerbench.engine.array_noise import SeededNoise
from samplerbench.engine.compiled_ensemble import CompiledEnsemble
from samplerbench.engine.ensemble import Setup
from samplerbench.engine.stand_ins import TargetFunctions
from samplerbench.engine.transition import transition
from samplerbench.runtime import elementary, jit, kernel, passes

random_step = runpy.run_path(str(Path(__file__).with_name("random_steps.py")))["random_step"]


def end_of(kind, algorithm, target, x, v, argument):
    """The kernel is made directly, since the engine would fall back to NumPy if the two differed."""
    ensemble = kind(algorithm, Setup(target, x, v, SeededNoise(1, len(x)), seed=0, first_index=1), argument)
    ensemble.advance(2)
    return np.hstack([ensemble.positions(), ensemble.velocities()])


def share_that_differs(seed, chain_counts=(3, 6, 19, 70)):
    rng = np.random.default_rng(seed)
    chains, dim = rng.choice(chain_counts), rng.choice([1, 2, 5, 11, 37])
    step, source = random_step(rng, int(dim), rng.integers(2, 12))
    algorithm, target = sb.sampler(velocity=True)(step)(), sb.target("two-gaussians", dim=dim)
    x, v = rng.normal(size=(2, chains, dim))
    x[rng.integers(chains, size=4), rng.integers(dim, size=4)] = rng.choice([np.nan, np.inf, -np.inf, 0.0], 4)
    compiled = end_of(CompiledEnsemble, algorithm, target, x, v, TargetFunctions(target, inline=seed % 3 > 0))
    expected = end_of(ArrayEnsemble, algorithm, target, x, v, "")

    # What rounding may do is what nudging the start does, since a random step can be badly conditioned.
    with np.errstate(all="ignore"):
        nudged = [
            end_of(ArrayEnsemble, algorithm, target, *[x, v] * rng.normal(1, 1e-13, (2, *x.shape)), "")
            for _ in range(2)
        ]
        spread = np.max(np.abs(nudged - expected), axis=0)
        same = np.isclose(compiled, expected, rtol=1e-9, atol=1e-11, equal_nan=True)
        return (~(same | (np.abs(compiled - expected) <= 30 * spread))).mean(), source


@pytest.mark.parametrize(
    "seed", [*range(60), *(pytest.param(k, marks=pytest.mark.slow) for k in range(60, 1000))]
)
def test_a_random_step_gives_what_numpy_gives(seed):
    share, source = share_that_differs(seed)
    assert not share, source


def test_the_random_steps_show_a_comparison_that_is_wrong_for_nan(monkeypatch):
    monkeypatch.setattr(kernel, "_KERNELS", type(kernel._KERNELS)())
    monkeypatch.setitem(elementary._OPERATIONS, "not_equal", lambda a, b: (a < b) | (a > b))
    assert any(share_that_differs(seed)[0] for seed in range(200))


@pytest.fixture
def pairs_everywhere(monkeypatch):
    """In the smallest passes too, and on any processor."""
    monkeypatch.setattr(kernel, "_KERNELS", type(kernel._KERNELS)())
    monkeypatch.setattr(passes, "_SMALLEST_PAIRED", 2)
    monkeypatch.setattr(jit.Processor, "holds_pairs", lambda self, chains: True)


@pytest.mark.parametrize(
    "seed", [*range(1000, 1030), *(pytest.param(k, marks=pytest.mark.slow) for k in range(1030, 1500))]
)
def test_a_random_step_on_pairs_of_coordinates_gives_what_numpy_gives(seed, pairs_everywhere):
    share, source = share_that_differs(seed, chain_counts=(3, 4))
    assert not share, source


def test_the_random_steps_show_pairs_that_are_swapped(monkeypatch, pairs_everywhere):
    singles = passes._singles
    monkeypatch.setattr(passes, "_singles", lambda pair: singles(pair)[::-1])
    assert any(share_that_differs(seed, chain_counts=(4,))[0] for seed in range(1000, 1030))


FUNCTIONS = [np.exp, np.expm1, np.log, np.log1p, np.tanh, np.sin, np.cos, np.sqrt, scipy.special.expit]


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_an_elementary_function_is_within_four_units_in_the_last_place(function):
    rng = np.random.default_rng(0)
    sizes = np.concatenate(
        [10 ** rng.uniform(-320, 308, 2000), rng.uniform(0, 2, 4000), rng.uniform(0, 760, 2000)]
    )
    x = np.concatenate([sizes, -sizes, [0, 1, -1, np.inf, -np.inf, np.nan, 709.78, 709.79, 5e-324]])[:, None]

    @sb.sampler
    def apply(x, target, noise):
        return function(x)

    with np.errstate(all="ignore"):
        found, expected = transition(apply(), sb.target("gaussian"), x).x, function(x)
    np.testing.assert_allclose(
        found, expected, rtol=4 * 2.0**-52, atol=1e-307 if function is scipy.special.expit else 1e-323
    )
