import numpy as np
import pytest
from scipy.optimize import brentq, minimize

import samplerbench as sb
from samplerbench.core.errors import Unsupported

GRADIENT_ONLY = [
    "gradient-flow",
    "gradient-descent",
    "gradient-descent:search=true",
    "implicit-euler",
    "bfgs",
    "heavy-ball",
    "nesterov",
]
DIAGONAL = "gaussian:dim=2,condition=9"
PRECISIONS = np.array([1.0, 9.0])


def path(algorithm, target, start, steps):
    return sb.sample(algorithm, target, chains=1, start=start, steps=steps, keep=steps).draws[0]


@pytest.mark.parametrize("start", [-4.0, -0.01, 0.0, 0.5])
def test_the_gradient_flow_solves_the_double_well(start):
    """x² is logistic in time."""
    times = 0.5 * np.arange(1, 7)
    exact = start / np.sqrt(start**2 + (1 - start**2) * np.exp(-3 * times))
    np.testing.assert_allclose(
        path("gradient-flow:step=0.5", "double-well", start, 6)[:, 0], exact, rtol=1e-5
    )


def test_a_flow_that_cannot_be_followed_is_refused():
    corner = sb.Target.from_functions(1, lambda x: np.abs(x[:, 0]), np.sign)
    with pytest.raises(Unsupported, match="∇V jumps"):
        path("gradient-flow:step=2", corner, 1.0, 1)


@pytest.mark.parametrize(
    ("algorithm", "factor"),
    [
        ("gradient-descent:step=0.1", 1 - 0.1 * PRECISIONS),
        ("implicit-euler:step=2,accuracy=1e-12", 1 / (1 + 2 * PRECISIONS)),
        ("preconditioned-descent:step=0.1,scale=3", 0.7),
        ("newton:step=0.25", 0.75),
    ],
)
def test_a_step_on_a_quadratic(algorithm, factor):
    expected = np.ones(2) * factor ** np.arange(1, 4)[:, None]
    np.testing.assert_allclose(path(algorithm, DIAGONAL, [1.0, 1.0], 3), expected, rtol=1e-9)


def test_implicit_euler_solves_its_equation():
    root = brentq(lambda z: z + 50 * (z + np.tanh(z)) - 3, 0, 3)
    assert path("implicit-euler:step=50,accuracy=1e-10", "log-cosh", 3.0, 1)[0, 0] == pytest.approx(root)


@pytest.mark.parametrize("step", [1e-7, 1e-4, 1.0])
def test_implicit_euler_moves_the_soft_direction_of_a_stiff_target(step):
    moved = path(f"implicit-euler:step={step}", "gaussian:dim=2,condition=1e8", [1.0, 1.0], 1)[0]
    np.testing.assert_allclose(moved, 1 / (1 + step * np.array([1, 1e8])), rtol=0, atol=2e-6)


def test_implicit_euler_refuses_a_step_that_it_cannot_solve():
    with pytest.raises(sb.Error, match="could not solve"):
        sb.sample("implicit-euler:step=1", "gaussian:dim=10,condition=1e8", chains=1, steps=1)


@pytest.mark.parametrize("algorithm", ["heavy-ball", "nesterov"])
def test_default_momentum_damps_the_flattest_direction_critically(algorithm):
    """With √(m/L) = ⅓, both recurrences have the double root ⅔."""
    k = np.arange(1, 11)
    found = path(f"{algorithm}:step={1 / 9}", DIAGONAL, [1.0, 0.0], 10)[:, 0]
    np.testing.assert_allclose(found, (1 + k / 3) * (2 / 3) ** k)


def test_nesterov_takes_its_gradient_ahead_and_the_heavy_ball_does_not():
    ahead, here = (
        path(f"{name}:step=0.5,momentum=0.5", "gaussian", 1.0, 2) for name in ("nesterov", "heavy-ball")
    )
    assert (ahead[1, 0], here[1, 0]) == (0.125, 0.0)


def test_mirror_descent_is_the_exponentiated_gradient():
    shares, powers = (
        np.array([0.2, 0.3, 0.5]),
        sb.target("dirichlet").concentration * np.geomspace(1, 2, 3) - 1,
    )
    weights = shares * np.exp(0.01 * powers / shares)
    found = path("mirror-descent:step=0.01", "dirichlet", shares[:2], 1)[0]
    np.testing.assert_allclose(found, weights[:2] / weights.sum())


@pytest.mark.parametrize("algorithm", ["mirror-descent", "newton", "gradient-descent:search=true"])
def test_a_start_next_to_a_face_stays_in_the_simplex(algorithm):
    target = sb.target("dirichlet")
    np.testing.assert_allclose(
        path(algorithm, target, [1e-9, 0.5], 150)[-1], target.truth.minimiser, atol=1e-7
    )


@pytest.mark.parametrize(("spec", "iterations"), [("rosenbrock:stiffness=100", 5), ("rosenbrock:dim=20", 64)])
def test_bfgs_is_scipys(spec, iterations):
    target = sb.target(spec)
    start = np.linspace(-3, 2, target.dim)

    def both(x):
        return target.potential(x[None])[0], target.gradient(x[None])[0]

    for steps in (iterations, iterations + 2):  # the longer run overtakes the first look ahead
        theirs = minimize(both, start, jac=True, method="BFGS", options={"maxiter": steps, "gtol": 0})
        ours = sb.sample("bfgs:tolerance=0", target, chains=2, start=start, steps=steps)
        assert theirs.nit == steps
        assert np.array_equal(ours.positions[1], theirs.x)
        assert ours.evaluations == theirs.nfev


@pytest.mark.parametrize("algorithm", [*GRADIENT_ONLY, "newton", "preconditioned-descent"])
def test_a_converged_run_stops_spending(algorithm):
    run = sb.sample(algorithm, "log-cosh:dim=3", chains=4, evaluations=10**9)
    assert run.evaluations < 3000
    assert np.abs(run.positions).max() < 1e-9


@pytest.mark.parametrize("algorithm", GRADIENT_ONLY)
def test_a_flat_target_is_not_taken_for_converged(algorithm):
    run = sb.sample(algorithm, "gaussian:precision=1e-12", chains=4, evaluations=2000, start=1e6)
    assert np.abs(run.positions).max() < 1e-2


def test_newton_costs_a_hessian_and_two_points_on_a_quadratic():
    assert sb.sample("newton", "gaussian:dim=7,condition=100", chains=3, steps=50).evaluations == 9


@pytest.mark.parametrize("start", [0.1, 3**-0.5])
def test_newton_descends_where_the_hessian_is_negative_or_zero(start):
    target = sb.target("double-well")
    visited = path("newton", target, start, 20)
    assert (np.diff(target.potential(np.vstack([[start], visited]))) <= 1e-15).all()
    assert abs(visited[-1, 0]) == pytest.approx(1)


def test_a_fixed_step_that_is_too_long_diverges_and_a_search_does_not():
    assert sb.sample("gradient-descent:step=3", "gaussian", chains=4, steps=2000).diverged.all()
    assert not sb.sample("gradient-descent:step=3,search=true", "gaussian", chains=4, steps=50).diverged.any()


@pytest.mark.parametrize("algorithm", ["mirror-descent", "bfgs", "mirror-langevin"])
def test_a_start_outside_the_support_is_refused(algorithm):
    with pytest.raises(sb.Error, match="inside the target's support"):
        sb.sample(algorithm, "dirichlet", chains=2, start=[0.7, 0.7], steps=1)


def test_nesterov_searches_for_its_step_only_where_nothing_bounds_it():
    def searches(spec, target):
        return bool(sb.algorithm(spec).prepared(sb.target(target)).search)

    assert searches("nesterov", "funnel")
    assert not searches("nesterov:step=0.01", "funnel")
    assert not searches("nesterov:search=false", "funnel")
    assert not searches("nesterov", DIAGONAL)


def test_nesterovs_search_halves_its_step_until_it_is_under_one_over_l():
    """From 2.5, the step 1.25 lowers V too little, and 0.625 is kept."""
    found = path("nesterov:step=2.5,momentum=0.5,search=true", "gaussian", 1.0, 5)
    np.testing.assert_allclose(found, path("nesterov:step=0.625,momentum=0.5", "gaussian", 1.0, 5))
