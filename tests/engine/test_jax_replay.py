"""A trace replayed in JAX, against the NumPy function that it was taken from."""

import math
import runpy
from pathlib import Path

import numpy as np
import pytest

import samplerbench as sb
from samplerbench.core.errors import Unsupported
from samplerbench.core.registry import built_in
from samplerbench.tracing.purity import Reach
from samplerbench.tracing.recording import trace_function
from samplerbench.tracing.split_mix import split_uniform
from samplerbench.tracing.ufuncs import BITWISE, PRIMITIVES

pytestmark = pytest.mark.extras
random_step = runpy.run_path(str(Path(__file__).with_name("random_steps.py")))["random_step"]
TARGETS = [name for name in built_in(sb.Target) if name != "posteriordb"]  # which needs files
QUICK_TARGETS = ("funnel", "logistic-regression")


@pytest.fixture
def jax():
    jax = pytest.importorskip("jax")
    with jax.enable_x64(True):
        yield jax


def slow_but(quick, cases):
    return [case if case in quick else pytest.param(case, marks=pytest.mark.slow) for case in cases]


def replayed(jax, function, x):
    from samplerbench.tracing.jax_replay import replay

    with np.errstate(all="ignore"):
        expected = function(x.copy())
    point, value = trace_function(function, x.shape[1], expected.shape[1:])
    found = jax.jit(jax.vmap(lambda row: replay([value], {point: row.reshape(point.shape)})[0]))(x)
    return np.reshape(found, expected.shape), expected


@pytest.mark.parametrize("name", slow_but(QUICK_TARGETS, TARGETS))
def test_every_target_has_its_numpy_potential_and_derivatives(jax, name):
    target = sb.target(name)
    if "dim" in target.parameters and target.dim == 1:
        target = target.replace(dim=3) if name != "pl-function" else target
    free, log_density = target.free, target.jax_log_density()
    x = free.draw(9) if "exact draws" in free.offers else np.random.default_rng(0).normal(size=(9, free.dim))
    value, gradient = jax.jit(jax.vmap(jax.value_and_grad(log_density)))(x)
    np.testing.assert_allclose(-value, free.potential(x), rtol=1e-11, atol=1e-11)
    np.testing.assert_allclose(-gradient, free.gradient(x), rtol=1e-10, atol=1e-10)
    nudges = 1e-6 * np.eye(free.dim)
    differences = (free.gradient(x[0] + nudges) - free.gradient(x[0] - nudges)) / 2e-6
    hessian = jax.jit(jax.hessian(log_density))(x[0])
    np.testing.assert_allclose(-hessian, differences, atol=1e-6 * (1 + abs(differences).max()))


class FixedNoise:
    """The same numbers for every chain, since a target has no noise."""

    def _drawn(self, method, size, *limits):
        size = np.atleast_1d(size)
        return np.broadcast_to(getattr(np.random.default_rng(0), method)(*limits, size=size[1:]), size)

    def normal(self, size):
        return self._drawn("normal", size) + 0 * self.like(size)

    def uniform(self, size):
        return self._drawn("uniform", size) + 0 * self.like(size)

    def integers(self, low, high, size):
        return self._drawn("integers", size, low, high)

    def like(self, size):
        return np.zeros_like(self.x, shape=size)


@pytest.mark.parametrize("seed", slow_but(range(3), range(300)))
def test_a_random_step_gives_what_numpy_gives(jax, seed, monkeypatch):
    monkeypatch.setattr("samplerbench.tracing.recording.Reach", lambda _: Reach(()))
    rng = np.random.default_rng(seed)
    dim = int(rng.choice([1, 2, 5, 11]))
    (step, source), target = random_step(rng, dim, rng.integers(2, 12)), sb.target("two-gaussians", dim=dim)

    def function(x):
        noise = FixedNoise()
        noise.x = x
        return np.hstack(step(x[:, :dim], x[:, dim:], target, noise, 2))

    x = rng.normal(size=(19, 2 * dim))
    x[rng.integers(19, size=4), rng.integers(dim, size=4)] = [np.nan, np.inf, -np.inf, 0.0]
    found, expected = replayed(jax, function, x)
    with np.errstate(all="ignore"):  # a random step can be badly conditioned
        spread = np.max([abs(function(x * rng.normal(1, 1e-13, x.shape)) - expected) for _ in range(2)], 0)
        same = np.isclose(found, expected, rtol=1e-9, atol=1e-11, equal_nan=True)
        assert (same | (abs(found - expected) <= 30 * spread)).all(), source


def test_every_elementwise_operation_is_numpys(jax):
    import scipy.special

    ufuncs = [getattr(np, name, None) or getattr(scipy.special, name) for name in sorted(PRIMITIVES)]

    def function(x):
        whole = np.where(x > 0.5, 5, np.where(x > 0, 2, 3))
        results = [f(*(whole if f.__name__ in BITWISE else x).T[: f.nin]) * 1.0 for f in ufuncs]
        return np.stack([*results, split_uniform(x[:, 0], 3)], axis=1)

    np.testing.assert_allclose(*replayed(jax, function, np.random.default_rng(0).normal(size=(50, 2))), 1e-12)


def test_views_and_products_with_a_matrix_are_neither_gathers_nor_scatters(jax):
    matrix = np.random.default_rng(0).normal(size=(6, 60))

    def function(x):
        cube = x.reshape(len(x), 3, 4, 5) + 0
        cube[:, 1:, ::-2, 1::3] = cube[:, :2, 1:3, :2] ** 2
        parts = cube[:, ::-1, 1:, ::2].mT, np.diagonal(cube, axis1=1, axis2=3), cube[:, 2, :, 4], x @ matrix.T
        return np.hstack([part.reshape(len(x), -1) for part in parts])

    x = np.random.default_rng(1).normal(size=(2, 60))
    np.testing.assert_allclose(*replayed(jax, function, x))
    log_density = sb.Target.from_functions(60, lambda x: function(x).sum(axis=1)).jax_log_density()
    program = str(jax.make_jaxpr(jax.vmap(log_density))(x))
    assert "dot_general" in program
    assert "gather" not in program
    assert "scatter" not in program


@pytest.mark.parametrize("given", [True, False])
def test_a_nan_that_where_hides_stays_out_of_the_derivatives(jax, given):
    def potential(x):
        return np.where(x > 0, x * np.sqrt(x), x**2).sum(axis=1)

    def gradient(x):
        return np.where(x > 0, 1.5 * np.sqrt(x), 2 * x)

    log_density = sb.Target.from_functions(2, potential, gradient if given else None).jax_log_density()
    x = np.array([4.0, -1.0])
    np.testing.assert_allclose(jax.jit(jax.grad(log_density))(x), [-3, 2])
    np.testing.assert_allclose(jax.jit(jax.hessian(log_density))(x), [[-0.375, 0], [0, -2]])


def test_the_hessian_of_a_mixture_is_right_where_its_components_tie(jax):
    target = sb.target("two-gaussians:weight=0.5")
    assert jax.jit(jax.hessian(target.jax_log_density()))(np.zeros(1)).item() == pytest.approx(4**2 - 1)


def test_it_is_float64_on_numpy_arrays_and_leaves_the_settings_alone():
    jax, target = pytest.importorskip("jax"), sb.target("gaussian:dim=2,condition=3")
    log_density, x = target.jax_log_density(), np.array([0.1, 1 / 3])
    assert float(log_density(x)) == pytest.approx(-target.potential([x])[0], rel=1e-15)
    assert not jax.config.jax_enable_x64
    np.testing.assert_allclose(jax.jit(jax.grad(log_density))(x), [-0.1, -1], rtol=1e-6)
    assert sb.target(target.spec).jax_log_density() is log_density
    assert sb.target("gaussian:dim=2,condition=4").jax_log_density() is not log_density
    assert sb.Target.from_jax(2, log_density).jax_log_density() is log_density
    with pytest.raises(sb.Error, match=r"one point, \(2,\)"):
        log_density(x[None])


def test_a_target_that_cannot_be_traced_is_refused_with_its_line(jax):
    def by_math(x):
        return math.exp(x[0])

    def two_faced(x):
        return x[:, 0] * (1 if isinstance(x, np.ndarray) else 2)

    with pytest.raises(Unsupported, match=r"test_jax_replay.py, line \d+: return math.exp\(x\[0\]\)"):
        sb.Target.from_functions(1, by_math, batched=False).jax_log_density()
    with pytest.raises(Unsupported, match="different results"):
        sb.Target.from_functions(1, two_faced).jax_log_density()


def test_an_infinite_factor_is_not_taken_out_of_a_sum(jax):
    matrix = np.array([[1.0, -0.5], [1.0, 2.0]])
    found, expected = replayed(
        jax, lambda x: np.matvec(x[:, :2, None] * matrix, x[:, 2:]), np.array([[np.inf, 1.0, 1.0, 1.0]] * 3)
    )
    assert np.isnan(expected[0, 0])
    np.testing.assert_array_equal(found, expected)
