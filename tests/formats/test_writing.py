import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import samplerbench as sb
from samplerbench.formats.writing import SUFFIXES, check_writable, write_draws

FINITE = st.floats(allow_nan=False, allow_infinity=False)


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    values=arrays(float, array_shapes(min_dims=3, max_dims=3, max_side=12), elements=FINITE),
    weighted=st.booleans(),
)
def test_any_array_reads_back_exactly(suffix, tmp_path, values, weighted):
    log_weights = values[:, :, 0] if weighted and suffix not in (".npy", ".nc") else None
    write_draws(tmp_path / f"draws{suffix}", values, log_weights)
    draws = sb.read_draws(tmp_path / f"draws{suffix}")
    np.testing.assert_array_equal(draws.values, values, strict=True)
    np.testing.assert_array_equal(draws.log_weights, log_weights, strict=True)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_sorted_particles_read_back(suffix, tmp_path):
    values = np.linspace(0, 1, 500).reshape(500, 1, 1)
    write_draws(tmp_path / "new" / f"draws{suffix.upper()}", values)
    np.testing.assert_array_equal(sb.read_draws(tmp_path / "new" / f"draws{suffix.upper()}").values, values)


def test_other_tools_read_the_files(chains, tmp_path):
    values = chains((4, 5, 2))
    for suffix in SUFFIXES:
        write_draws(tmp_path / f"a{suffix}", values)
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), values)
    with np.load(tmp_path / "a.npz") as archive:
        np.testing.assert_array_equal(archive["draws"], values)
    for frame in (pd.read_csv(tmp_path / "a.csv"), pd.read_parquet(tmp_path / "a.parquet")):
        assert list(frame) == ["chain", "draw", "x[1]", "x[2]"]
        np.testing.assert_allclose(frame.query("chain == 2")["x[2]"], values[1, :, 1])


def test_a_weight_for_each_chain(chains, tmp_path):
    write_draws(tmp_path / "a.csv", chains((2, 2, 1)), [-np.inf, 1.5])
    assert sb.read_draws(tmp_path / "a.csv").log_weights.tolist() == [[-np.inf, -np.inf], [1.5, 1.5]]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("a.xlsx", ".npz, .npy"),
        ("a.npy", "cannot hold the weights"),
        ("file/a.csv", "not a folder"),
        (".", "a folder"),
    ],
)
def test_paths_that_are_refused(name, expected, tmp_path):
    (tmp_path / "file").write_text("kept")
    with pytest.raises(sb.Error, match=expected):
        check_writable(tmp_path / name, weighted=True)
    with pytest.raises(sb.Error, match=expected):
        write_draws(tmp_path / name, np.ones((2, 1, 1)), [0, 1])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]
