import numpy as np
import pytest
from scipy.spatial.distance import cdist

from samplerbench.metrics.two_sample.cells import cells, nearest_centre
from samplerbench.metrics.two_sample.histograms import Bins, binned_quantiles


def test_counts_and_sums_agree_with_numpy_and_keep_strays_in_the_end_bins():
    rng = np.random.default_rng(0)
    rows = (rng.integers(-40, 40, (3, 1001)) / 8 + 1 / 16).astype(np.float32)  # never on an edge
    rows[0, :2] = -np.inf, 1e30
    bins, table = Bins.spanning(np.full(3, -4.0), np.full(3, 8.0), 16), rng.random((3, 16))
    places = np.digitize(rows, np.linspace(-4, 4, 17)[1:-1])
    assert (bins.counts(rows) == [np.bincount(row, minlength=16) for row in places]).all()
    assert bins.summed(table, rows) == pytest.approx(np.take_along_axis(table, places, 1).sum(axis=0))


@pytest.mark.parametrize("size", [33, 1000, 5000])
def test_binned_quantiles_lie_within_a_bin_of_the_order_statistics(size):
    rng = np.random.default_rng(size)
    rows = np.array([rng.normal(size=7 * size), rng.exponential(size=7 * size), np.full(7 * size, 2)], "f4")
    errors = np.abs(binned_quantiles(rows, size) - np.sort(rows)[:, 3::7]).max(axis=1)
    assert (errors <= 1.01 * np.ptp(rows, axis=1) / 4096 + 1e-12).all()


def test_each_point_gets_its_nearest_centre():
    rng = np.random.default_rng(0)
    points, centres = rng.normal(size=(777, 5)), rng.normal(size=(13, 5))
    assert (nearest_centre(points.T.copy(), centres) == cdist(points, centres).argmin(axis=1)).all()


def test_a_rare_far_mode_gets_a_cell_of_its_own():
    columns = np.random.default_rng(0).normal(size=(2, 1000))
    columns[0, 500:503] += 100
    centres, labels = cells(columns, 4, rounds=2)
    assert np.flatnonzero(labels == labels[500]).tolist() == [500, 501, 502]
    assert centres[labels[500]] == pytest.approx(columns[:, 500:503].mean(axis=1))
