import numpy as np
import pytest
from scipy import stats

import samplerbench as sb
from samplerbench.conformance.algorithms import check_algorithm
from samplerbench.core.errors import Unsupported
from samplerbench.engine.transition import transition


def test_the_entropic_map_has_the_hessian_of_its_entropy():
    target = sb.target("dirichlet:dim=3")
    x = target.draw(5)
    expected = np.eye(3) / x[:, None] + 1 / (1 - x.sum(axis=1))[:, None, None]
    np.testing.assert_allclose(target.mirror_map.hessian(x), expected)


def test_mirror_langevin_samples_the_dirichlet_from_a_corner():
    target = sb.target("dirichlet:dim=2,concentration=2,ratio=1")
    run = sb.sample("mirror-langevin:step=0.002", target, chains=2000, steps=1500, start=[1e-12, 1e-12])
    assert not run.diverged.any()
    assert stats.kstest(run.positions[:, 0], stats.beta(2, 4).cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    "spec", ["radial:dim=3,condition=1e3", "huber:condition=50", "log-cosh:condition=1e4"]
)
def test_newton_langevin_solves_for_the_new_gradient(spec):
    target, rng = sb.target(spec), np.random.default_rng(0)
    x, xi = 3 * rng.normal(size=(2, 200, target.dim))
    moved = transition(sb.algorithm("newton-langevin:step=0.3"), target, x, normals=xi).x
    noise = (np.linalg.cholesky(target.hessian(x)) @ xi[:, :, None])[:, :, 0]
    expected = 0.7 * target.gradient(x) + np.sqrt(0.6) * noise
    np.testing.assert_allclose(target.gradient(moved), expected, rtol=1e-7, atol=1e-7)


def test_newton_langevin_is_free_of_the_condition_number():
    target = sb.target("gaussian:dim=3,condition=1e8,rotated=true")
    run = sb.sample("newton-langevin", target, chains=2000, steps=150)
    _, precisions, rotation = target.structure.gaussian_form
    variances = (run.positions @ rotation).var(axis=0) * precisions
    np.testing.assert_allclose(variances, 1 / (1 - 0.1 / 2), rtol=4 * np.sqrt(2 / 2000))


def test_newton_langevin_refuses_a_hessian_that_is_not_positive_definite():
    with pytest.raises(Unsupported, match="not known to be strongly convex"):
        sb.sample("newton-langevin", "double-well", steps=1)
    well = sb.target("double-well")
    false = sb.Target.from_functions(1, well.potential, well.gradient, hessian=well.hessian, m=1, L=9)
    with pytest.raises(sb.Error, match="not positive definite"):
        sb.sample("newton-langevin", false, steps=1, start=0.1)


def test_the_riemannian_step_has_the_drift_and_the_covariance_of_its_diffusion():
    """At a point where the Hessian is neither diagonal nor positive, over all four pairs of signs."""
    target, x, h = sb.target("ring:radius=1,width=0.5"), np.array([[0.5, 0.4]]), 0.01
    method = sb.algorithm("riemannian-langevin", step=h, softness=1)

    def preconditioner(point):
        values, vectors = np.linalg.eigh(target.hessian(point)[0])
        return vectors / np.hypot(values, 1) @ vectors.T

    def moves(signs, xi):
        return transition(method, target, x.repeat(len(xi), axis=0), normals=np.hstack([signs, xi])).x - x

    assert np.linalg.eigvalsh(target.hessian(x)).min() < 0
    divergence = (
        sum((preconditioner(x + 1e-6 * e) - preconditioner(x - 1e-6 * e)) @ e for e in np.eye(2)) / 2e-6
    )
    drifts = moves([[1.0, 1], [1, -1], [-1, 1], [-1, -1]], np.zeros((4, 2)))
    expected = divergence - preconditioner(x) @ target.gradient(x)[0]
    np.testing.assert_allclose(drifts.mean(axis=0), h * expected, rtol=1e-5)
    root = moves(np.ones((2, 2)), np.eye(2)) - drifts[0]
    np.testing.assert_allclose(root.T @ root, 2 * h * preconditioner(x))


@pytest.mark.parametrize("divergence", [True, False])
def test_without_the_divergence_it_samples_the_target_over_the_preconditioner(divergence):
    target, grid = sb.target("log-cosh:condition=4"), np.linspace(-8, 8, 2001)[:, None]
    density = np.exp(-target.potential(grid)) * (
        1 if divergence else np.hypot(target.hessian(grid)[:, 0, 0], 1)
    )
    method = sb.algorithm("riemannian-langevin", step=0.01, divergence=divergence)
    squares = sb.sample(method, target, chains=8000, steps=400, start="target").positions ** 2
    error = squares.mean() - np.average(grid[:, 0] ** 2, weights=density)
    assert abs(error) < 4 * squares.std() / np.sqrt(8000) < 0.1 * target.truth.variance[0]


@pytest.mark.slow
def test_leaving_the_divergence_out_fails_the_conformance_suite():
    findings = check_algorithm(sb.algorithm("riemannian-langevin:divergence=false"))
    assert [found.passed for found in findings if "halves the bias" in found.check] == [False]


def test_a_hessian_that_jumps_has_no_divergence():
    with pytest.raises(Unsupported, match="continuous Hessian"):
        sb.sample("riemannian-langevin", "huber:dim=2", steps=1)


@pytest.mark.parametrize("algorithm", ["newton-langevin:step=0.05", "riemannian-langevin"])
def test_a_start_where_the_target_is_steep_but_flat_does_not_overshoot(algorithm):
    target = sb.target("log-cosh:condition=1e4")
    variance = sb.sample(algorithm, target, chains=500, steps=400).positions.var()
    assert variance == pytest.approx(target.truth.variance[0] / (1 - 0.05 / 2), rel=4 * np.sqrt(2 / 500))
