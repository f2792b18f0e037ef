import numpy as np
import pytest

import samplerbench as sb


@pytest.mark.parametrize(
    "spec",
    [
        "gaussian:dim=30,condition=1000,rotated=true",
        "gaussian:precision=1e-6",
        "two-gaussians:separation=20",
        "four-bars",
    ],
)
def test_the_curvature_of_a_users_target_is_found_within_half(spec):
    known = sb.target(spec)
    assert (
        1 / 1.5
        < sb.Target.from_functions(known.dim, known.potential, known.gradient).curvature / known.curvature
        < 1.5
    )


@pytest.mark.parametrize(
    ("potential", "gradient"),
    [
        (lambda x: (x**4).sum(1), lambda x: 4 * x**3),
        (lambda x: 50 * np.abs(x).sum(1), lambda x: 50 * np.sign(x)),
        (lambda x: (x - 2 * np.log(x)).sum(1), lambda x: 1 - 2 / x),
    ],
    ids=["flat floor", "kink", "bounded support"],
)
def test_a_default_step_suits_an_awkward_target(potential, gradient):
    run = sb.sample("mala", sb.Target.from_functions(2, potential, gradient), start=0.5, steps=300)
    assert 0.3 < run.acceptance < 0.98


@pytest.mark.parametrize("dim", [1, 2, 3])
@pytest.mark.parametrize("walls", [1, 3])
def test_a_mode_against_a_wall_is_not_taken_for_a_narrow_one(dim, walls):
    def potential(x):
        return np.where((x[:, :walls] > 0).all(1), (x * x).sum(1) / 2, np.inf)

    assert 0.3 < sb.Target.from_functions(dim, potential, lambda x: x).curvature < 5


@pytest.mark.parametrize("dim", [1, 2, 4])
def test_descent_does_not_stall_beside_the_edge_of_the_support(dim):
    beta = sb.Target.from_functions(
        dim, lambda x: -(np.log(x) + 4 * np.log(1 - x)).sum(1), lambda x: 4 / (1 - x) - 1 / x
    )
    assert 31.25 / 2 < beta.curvature < 31.25 * 5  # V″ at the mode
