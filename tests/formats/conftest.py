import numpy as np
import pytest
from scipy.signal import lfilter

import samplerbench as sb


@pytest.fixture
def points():
    return np.random.default_rng(0).normal(size=(40, 3)) * [1, 10, 0.1]


@pytest.fixture
def chains():
    """Makes stationary AR(1) chains of unit variance, (chain, draw, dim)."""

    def make(shape, rho=0.95, seed=0):
        noise = np.random.default_rng(seed).normal(size=shape)
        noise[:, 1:] *= np.sqrt(1 - rho**2)
        return lfilter([1], [1, -rho], noise, axis=1)

    return make


@pytest.fixture
def saved(tmp_path):
    """Saves text or bytes exactly, or an array as .npy, and returns the path."""

    def save(content, name=None):
        path = tmp_path / (name or ("draws.npy" if isinstance(content, np.ndarray) else "draws.csv"))
        if isinstance(content, np.ndarray):
            np.save(path, content)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def refusal():
    """The message with which files are refused. It must name one of them."""

    def message(*paths, **options):
        with pytest.raises(sb.Error) as caught:
            sb.read_draws(*paths, **options)
        assert any(str(path) in str(caught.value) for path in paths)
        return str(caught.value)

    return message
