from pathlib import Path

import numpy as np
import pytest
from scipy import linalg, stats

import samplerbench as sb
from samplerbench.metrics.scoring import differs
from samplerbench.metrics.two_sample.grids import LEVELS, levels_of
from samplerbench.metrics.two_sample.parities import product_means
from samplerbench.metrics.two_sample.search import search

HALF = {"kl": np.log(2), "tv": 0.5}


@pytest.fixture
def panel(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "benchmarks")
    import calibration_panel

    return calibration_panel


def normal(dim, n=2048, seed=0):
    return np.random.default_rng(seed).standard_normal((n, dim))


def assert_seen(frame, truths, share):
    assert differs(frame)
    for metric, truth in truths.items():
        row = frame.loc[metric]
        assert row.lower_bound
        assert row.low <= truth
        assert row.value > share * truth


def test_levels_are_those_of_a_search_in_the_edges():
    rows, edges = normal(300, 2), np.sort(normal(len(LEVELS), 2))
    assert (
        levels_of(rows, edges) == [np.searchsorted(*pair) for pair in zip(edges, rows, strict=True)]
    ).all()


def test_the_means_of_products_are_those_of_a_hadamard_matrix():
    levels = np.random.default_rng(0).integers(256, size=(4, 100), dtype=np.uint8)
    patterns = 2 ** np.arange(4) @ (levels > 127)
    np.testing.assert_allclose(product_means(levels), linalg.hadamard(16)[patterns].mean(axis=0), atol=1e-12)


def test_a_chessboard_is_measured_and_its_columns_are_named(panel):
    x = panel.chessboard(normal(5))[:, [2, 0, 3, 4, 1]]
    frame = sb.score(x, "gaussian:dim=5", ["kl", "tv"])
    assert_seen(frame, HALF, 0.9)
    assert frame.note.str.contains("columns (1, 4)", regex=False).all()


def test_two_chessboards_add_up_against_reference_draws(panel):
    x = panel.chessboard(panel.chessboard(normal(4, 1024), 4)[:, ::-1], 4)
    frame = sb.score(x, reference=np.random.default_rng(1).standard_normal((8192, 4)), metrics=["kl", "tv"])
    assert_seen(frame, {"kl": np.log(4), "tv": 0.75}, 0.75)


@pytest.mark.parametrize(
    ("name", "share"),
    [("x₂ = 1.22 sin 6x₁ + z/2, d = 10", 0.6)]
    + [(f"a sign is the product of {others} others, d = 10", 0.9) for others in (2, 5)],
)
def test_hidden_dependence_is_measured(panel, name, share):
    fault = panel.HIDDEN[name]
    assert_seen(sb.score(fault.draw(normal(10)), "gaussian:dim=10", ["kl", "tv"]), fault.truths, share)


def test_a_product_of_signs_is_found_among_many_columns(panel):
    assert_seen(sb.score(panel.sign_product(normal(24, 512), 7), "gaussian:dim=24", ["kl", "tv"]), HALF, 0.85)


def test_three_rotated_directions_of_two_values_are_seen_in_fifty_dimensions(panel):
    """About one sample in twenty shows only two of them, so the median of five is judged."""
    rotation = stats.ortho_group.rvs(50, random_state=0)
    samples = [panel.two_valued(normal(50, seed=seed)) @ rotation for seed in range(5)]
    frames = [sb.score(x, "gaussian:dim=50", "w2") for x in samples]
    assert_seen(sorted(frames, key=lambda frame: frame.value.item())[2], {"w2": 1.1011}, 0.95)


@pytest.mark.parametrize("spec", ["gaussian", "funnel", "forty-modes", "student-t:dim=30,df=3"])
@pytest.mark.parametrize("size", [32, 600])
def test_nothing_is_found_in_exact_draws(spec, size):
    target = sb.target(spec)
    assert not any(search(target.draw(size, seed), target, 0).witnesses for seed in range(10))
