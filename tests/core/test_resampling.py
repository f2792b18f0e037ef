import numpy as np
import pytest

from samplerbench.core.resampling import systematic_resample


@pytest.mark.parametrize("offset", [0.0, 0.3, np.nextafter(1.0, 0)])
def test_each_index_comes_as_often_as_its_share_rounded(offset):
    rng = np.random.default_rng(0)
    for count in (1, 7, 100):
        weights = np.r_[0, 5 * rng.random(9), 0]
        counts = np.bincount(systematic_resample(weights, count, offset), minlength=11)
        assert len(counts) == 11
        assert counts[0] == counts[-1] == 0
        assert (np.abs(counts - count * weights / weights.sum()) < 1).all()


def test_a_uniform_offset_is_unbiased():
    weights, offsets = np.array([0.13, 0.52, 0.35]), (np.arange(1000) + 0.5) / 1000
    counts = [np.bincount(systematic_resample(weights, 4, offset), minlength=3) for offset in offsets]
    assert np.mean(counts, axis=0) == pytest.approx(4 * weights, abs=1e-3)
