import gc

import numba
import numpy as np
import pytest

from samplerbench.algorithms.moves import dot, drift
from samplerbench.core.compiled import compiled
from samplerbench.core.lowering import KernelCompiler


@pytest.mark.parametrize("chains", [1, 3, 4, 7, 33])
@pytest.mark.parametrize("dim", [1, 4, 7, 10])
def test_loops_and_sums_cover_every_remainder(dim, chains):
    a, b = np.random.default_rng(0).standard_normal((2, dim, chains))
    total = np.full(chains + 1, np.nan)
    dot(total[:-1], a, b)
    np.testing.assert_allclose(total, [*(a * b).sum(axis=0), np.nan], atol=1e-14)
    expected = a + total[:-1] * b
    drift(a, b, total[:-1])
    np.testing.assert_allclose(a, expected, atol=1e-14)


def test_a_loop_over_each_is_marked_and_vectorised():
    """Results stay right if a release of Numba drops the marks, so only this would notice."""
    kernel = numba.njit("void(float64[:, ::1], float64[:, ::1], float64[::1])", pipeline_class=KernelCompiler)
    instructions = kernel(drift.py_func).inspect_llvm().popitem()[1]
    assert "llvm.loop.parallel_accesses" in instructions
    assert "fmul <4 x double>" in instructions


@compiled
def _last_row(x):
    return x[-1]


def test_a_returned_view_keeps_its_array_alive():
    rows = [_last_row(np.full((2, 1000), float(k))) for k in range(20)]
    gc.collect()
    assert [row.mean() for row in rows] == list(range(20))
