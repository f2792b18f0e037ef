import tracemalloc

import numpy as np
import ot
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.stats import wasserstein_distance

import samplerbench as sb
from samplerbench.metrics.transport import exact
from samplerbench.metrics.transport.points import as_point_sets, whole_masses
from samplerbench.metrics.transport.solver import multiscale, networks
from samplerbench.metrics.transport.solver.plan import Problem
from samplerbench.metrics.transport.solver.pricing import cheapest

F_SQUARED = 2.192604043883944
SPARSE = 600  # past the size that is solved densely


def pair(n=200, dim=2):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, dim)), rng.normal(size=(n, dim)) + 1


def close(value, rel=1e-9):
    return pytest.approx(value, rel=rel, abs=0)


def by_assignment(x, y, p=2):
    costs = cdist(x, y) ** p
    return costs[linear_sum_assignment(costs)].mean() ** (1 / p)


def by_dense_pot(x, y, p, a, b):
    return ot.emd2(a / a.sum(), b / b.sum(), cdist(x, y) ** p, numItermax=10**9) ** (1 / p)


@pytest.mark.parametrize("scale", [1, 1e-8, 1e8, 1e-300, 1e300])
def test_the_distance_follows_the_scale(scale):
    x, y = pair()
    assert sb.wasserstein(scale * x, scale * y) == close(scale * F_SQUARED**0.5, 1e-12)


@pytest.mark.parametrize("n", [200, SPARSE])
@pytest.mark.parametrize("far", [1e8, 1e15, 1e200])
def test_a_shared_outlier_hides_nothing(n, far):
    x, y = pair(n)
    x[0] = y[0] = far
    assert sb.wasserstein(x, y) == close(by_assignment(x[1:], y[1:]) * (1 - 1 / n) ** 0.5)


@pytest.mark.parametrize("dim", [1, 2])
@pytest.mark.parametrize("far", [1e8, 1e15])
@pytest.mark.parametrize("n", [200, 203, SPARSE])
def test_rounded_weights_send_no_mass_to_a_shared_outlier(n, far, dim):
    x, y = pair(n, dim)
    x[0] = y[0] = far
    counts = np.append(1, np.random.default_rng(0).multinomial(n - 1, np.full(n - 1, 1 / (n - 1))))
    assert sb.wasserstein(x, y, x_weights=0.1 * counts) == close(sb.wasserstein(x.repeat(counts, axis=0), y))


def test_one_law_with_weights_in_two_units_is_at_distance_zero():
    x, y = pair(SPARSE)
    weights = np.exp(10 * y[:, 0])
    assert sb.wasserstein(x, x[::-1], 2, weights, 3 * weights[::-1]) == 0


def test_the_repair_is_needed():
    x, y = pair()
    x[0] = y[0] = 1e8
    assert sb.wasserstein(x, y) ** 2 == pytest.approx(2.180, abs=5e-4)
    assert ot.emd2([], [], cdist(x, y, "sqeuclidean")) != pytest.approx(2.180, abs=0.1)


@pytest.mark.parametrize("shape", [(1,), (1, 1), (1, 3)])
def test_narrow_types_are_widened(shape):
    root = np.prod(shape) ** 0.5
    assert sb.wasserstein(np.full(shape, 10000, "float32"), np.full(shape, 10001, "float32")) == close(root)
    assert sb.wasserstein(np.full(shape, 0, "uint8"), np.full(shape, 200, "uint8")) == close(200 * root)


def test_sets_far_apart_for_their_spread():
    assert sb.wasserstein([0, 1], [10, 11]) ** 2 == close(100)
    assert sb.wasserstein([[0, 0], [1, 0]], [[10, 0], [11, 0]]) ** 2 == close(100)


@pytest.mark.parametrize("total", [1e-300, 7, 1e308])
def test_weights_are_normalised(total):
    x, y = pair()
    assert sb.wasserstein(x, y, x_weights=np.full(200, total)) ** 2 == close(F_SQUARED)
    weights = np.linspace(0.1, 1, 200)
    expected = by_dense_pot(x, y, 2, weights, np.ones(200))
    assert sb.wasserstein(x, y, x_weights=total * weights) == close(expected)


def hard_cases():
    rng = np.random.default_rng(1)

    def normal(dim=2):
        return rng.normal(size=(SPARSE, dim))

    x, halves, third = normal(), (np.arange(SPARSE) % 2)[:, None], (np.arange(SPARSE) % 3 == 0)[:, None]
    return {
        "10-D": (normal(10), normal(10) + 0.3),
        "100-D": (normal(100), normal(100)),
        "equal": (x, x[::-1]),
        "nearly equal": (x, (x + 1e-9 * normal())[::-1]),
        "far": (normal(), normal() + 1e6),
        "both far": (normal() + 1e9, normal() + 1e9),
        "heavy tails": (normal() / normal(1), normal() / normal(1)),
        "distant clusters": (normal() + 1e8 * halves, normal() + 1e8 * halves),
        "unequal modes": (normal() + 20 * halves, normal() + 20 * third),
        "lattice": (np.rint(4 * normal(3)), np.rint(5 * normal(3))),
        "binary": (1.0 * (normal(20) > 0), 1.0 * (normal(20) > 0)),
        "collapsed": (1e-6 * normal(10), normal(10)),
        "one point": (0 * normal(), normal()),
        "crossed lines": (normal(1) * [1, 0], normal(1) * [0, 1]),
        "column-major": (np.asfortranarray(normal(3)), normal(6)[:, ::2]),
    }


@pytest.mark.parametrize("p", [1, 2, 3.5])
@pytest.mark.parametrize("case", hard_cases())
def test_shortlists_reach_the_optimal_assignment(case, p):
    x, y = hard_cases()[case]
    assert sb.wasserstein(x, y, p) == close(by_assignment(x, y, p))


def test_a_poor_shortlist_grows_until_it_is_optimal(monkeypatch):
    x, y = pair(SPARSE, 10)
    monkeypatch.setattr(multiscale, "_LISTED", 1)
    assert sb.wasserstein(x, y) == close(by_assignment(x, y))
    monkeypatch.setattr(exact, "TOLERANCE", np.inf)  # accepts the first plan that POT calls optimal
    assert sb.wasserstein(x, y) > 1.001 * by_assignment(x, y)


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize(("n", "m", "dim"), [(701, 457, 3), (30, 5000, 2), (50, 31, 1), (1, 9, 2)])
@pytest.mark.parametrize("weighted", [False, True])
def test_unequal_sizes_and_weights(n, m, dim, p, weighted):
    rng = np.random.default_rng(2)
    x, y = rng.normal(size=(n, dim)), rng.laplace(size=(m, dim))
    a, b = np.exp(3 * rng.normal(size=n)), rng.integers(3, size=m)
    if weighted:
        assert sb.wasserstein(x, y, p, a, b) == close(by_dense_pot(x, y, p, a, b))
    else:
        assert sb.wasserstein(x, y, p) == close(by_dense_pot(x, y, p, np.ones(n), np.ones(m)))


def test_a_line_has_no_size_limit():
    rng = np.random.default_rng(3)
    x, y, weights = rng.normal(size=300_000), rng.normal(size=250_001), rng.random(300_000)
    assert sb.wasserstein(x, y, 1, weights) == close(wasserstein_distance(x, y, weights))


@pytest.mark.parametrize("dim", [1, 2])
@pytest.mark.parametrize("weight", [1e-8, 1e-14, 1e-30])
def test_a_tiny_weight_far_away_counts(dim, weight):
    x, y = np.zeros((2, dim)), np.zeros((1, dim))
    x[1, 0], y[0, 0] = 2 / weight**0.5, -1e-3
    expected = (1e-6 + weight * (x[1, 0] + 1e-3) ** 2) / (1 + weight)
    assert sb.wasserstein(x, y, x_weights=[1, weight]) ** 2 == close(expected)


@pytest.mark.parametrize("n", [60, SPARSE])
@pytest.mark.parametrize("p", [1, 2])
def test_the_duals_prove_the_cost(n, p):
    rng = np.random.default_rng(4)
    x, y = rng.normal(size=(n, 3))[rng.integers(n, size=2 * n)], rng.normal(size=(n + 7, 3))
    a, b = rng.integers(4, size=2 * n), rng.random(n + 7)
    whole = sb.wasserstein(x, y, p, a, b) ** p
    x, a = x[a > 0], a[a > 0]
    x_masses, y_masses = whole_masses(*as_point_sets(x, y, a, b))
    _, cost, u, v = multiscale.optimal(Problem(x, x_masses, y, y_masses, float(p)), exact.TOLERANCE)
    assert cost == close(whole)
    assert np.average(u, weights=a) + np.average(v, weights=b) == close(cost)
    np.testing.assert_allclose((cdist(x, y) ** p - v).min(axis=1), u, atol=1e-12)


@pytest.mark.parametrize("p", [1.0, 2.0, 3.0])
def test_the_search_finds_the_cheapest_pairs_across_tiles(p):
    rng = np.random.default_rng(5)
    x, y, duals = rng.normal(size=(205, 4)), rng.normal(size=(1601, 4)), rng.normal(size=1601)
    x[::2] += 1e8  # where the matrix product is all rounding
    y[::2] += 1e8
    np.testing.assert_array_equal(cheapest(x, y, duals, p, 5)[1], (cdist(x, y) ** p - duals).argsort()[:, :5])


def test_memory_is_far_below_a_cost_matrix():
    sb.wasserstein(*pair(SPARSE))
    x, y = pair(5000, 10)
    tracemalloc.start()
    value = sb.wasserstein(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 5000**2 / 5
    assert value == close(3.597792650954188)  # checked by the slow test below


@pytest.mark.slow
def test_a_problem_past_pots_default_iteration_cap():
    x, y = pair(5000, 10)
    assert sb.wasserstein(x, y) == close(by_dense_pot(x, y, 2, np.ones(5000), np.ones(5000)))


@pytest.mark.filterwarnings("ignore:numItermax")
def test_an_unfinished_solve_is_never_a_distance(monkeypatch):
    emd = ot.emd
    monkeypatch.setattr(ot, "emd", lambda *data, **options: emd(*data, **options | {"numItermax": 10}))
    with pytest.raises(sb.Error, match="POT did not solve"):
        sb.wasserstein(*pair())


def test_an_unproved_plan_is_never_a_distance(monkeypatch):
    simplex = networks._simplex
    monkeypatch.setattr(networks, "_simplex", lambda problem, costs: (simplex(problem, 1 - costs)[0], 0))
    with pytest.raises(sb.Error, match="proved optimal"):
        sb.wasserstein(*pair(20))


small_sets = arrays(float, st.tuples(st.integers(1, 12), st.just(2)), elements=st.integers(-4, 4))


@given(small_sets, small_sets, small_sets, st.sampled_from([1, 1.5, 2]))
def test_it_is_a_metric_on_laws(x, y, z, p):
    distance = sb.wasserstein(x, y, p)
    assert distance == close(sb.wasserstein(y, x, p))
    assert distance <= sb.wasserstein(x, z, p) + sb.wasserstein(z, y, p) + 1e-9
    assert sb.wasserstein(x, np.tile(x, (3, 1)), p) == 0


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_points_that_are_not_finite_are_refused(bad):
    x, y = pair()
    y[17, 1] = bad
    with pytest.raises(sb.Error, match=r"y\[17, 1\] is"):
        sb.wasserstein(x, y)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": np.zeros((3, 5))}, "same number of columns"),
        ({"x": np.zeros((0, 2))}, "at least one point"),
        ({"x": np.zeros((4, 3, 2))}, r"\(n, dim\)"),
        ({"x": [["a", "b"]]}, "real numbers"),
        ({"p": 0.5}, "at least 1"),
        ({"p": np.inf}, "finite"),
        ({"p": 5000}, "smaller p"),
        ({"x_weights": [1, 1]}, "has 3 points"),
        ({"x_weights": [1, -1, 1]}, r"x_weights\[1\] is -1"),
        ({"y_weights": [1, 1, np.nan]}, r"y_weights\[2\] is nan"),
        ({"y_weights": [0, 0, 0]}, "all 0"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(sb.Error, match=message):
        sb.wasserstein(**dict(zip("xy", pair(3), strict=True)) | change)


def test_the_size_limit_counts_distinct_points():
    x, y = pair(exact.MOST_POINTS + 1)
    with pytest.raises(sb.Error, match="past the limit"):
        sb.wasserstein(x, y)
    assert sb.wasserstein(0 * x, 0 * y + [3, 4]) == close(5)
