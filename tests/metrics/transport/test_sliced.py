import numpy as np
import ot
import pytest

import samplerbench as sb
from samplerbench.metrics.transport.sliced import random_directions, sliced_wasserstein


@pytest.mark.parametrize("m", [700, 451])
@pytest.mark.parametrize("weighted", [False, True])
def test_it_equals_pot_on_the_same_directions(m, weighted):
    rng = np.random.default_rng(0)
    x, y, lines = rng.normal(size=(700, 5)), rng.laplace(size=(m, 5)), random_directions(5, 120, seed=1)
    a, b = (rng.dirichlet(np.ones(700)), rng.dirichlet(np.ones(m))) if weighted else (None, None)
    expected = ot.sliced_wasserstein_distance(x, y, a, b, projections=lines.T)
    assert sliced_wasserstein(x, y, lines, a, b) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("offset", [0, 2**50])
def test_a_shift_of_integers_gives_w2_over_root_dim(offset):
    x = np.random.default_rng(1).integers(9, size=(50, 4)) + offset
    shifted = x + np.array([3, 0, 4, 0])
    assert sliced_wasserstein(x, shifted, random_directions(4, 8, seed=0)) == pytest.approx(5 / 2, rel=1e-12)


def test_directions_are_uniform():
    lines = random_directions(3, 30_000, seed=0)
    # In three dimensions each coordinate of a uniform direction is uniform.
    np.testing.assert_allclose(np.mean(lines**4, axis=0), 1 / 5, atol=4 * 0.27 / 30_000**0.5)
    assert random_directions(1000, 16, seed=0).shape == (16, 1000)


@pytest.mark.parametrize("directions", [np.ones((3, 2)), np.eye(3), [1, 0], np.zeros((0, 2))])
def test_bad_directions_are_refused(directions):
    with pytest.raises(sb.Error, match="rows of length 1"):
        sliced_wasserstein(np.eye(2), np.eye(2), directions)
