"""BLAS's matrix product for kernels. Unlike `np.dot`, it takes slices of matrices and adds to its output."""

from typing import Any

import numpy as np
from llvmlite.binding import add_symbol
from numba import types
from numba.extending import get_cython_function_address

from samplerbench.core.arrays import Array
from samplerbench.core.compiled import compiled

# Called by name, since a kernel that held the address could not be cached.
add_symbol("samplerbench_dgemm", get_cython_function_address("scipy.linalg.cython_blas", "dgemm"))
_dgemm: Any = types.ExternalFunction("samplerbench_dgemm", types.none(*[types.uintp] * 13))
_PLAIN, _TRANSPOSED = ord("N"), ord("T")


@compiled
def product(out: Array, a: Array, b: Array, keep: float) -> None:
    """out ← keep·out + ab. Each is a slice of a C-ordered matrix; `a` and `b` may be the transpose of one."""
    # BLAS is column-major, so it is asked for outᵀ = bᵀaᵀ. It takes every argument by its address.
    integers, factors = np.empty(8, np.int32), np.empty(2)
    factors[0], factors[1] = 1.0, keep
    for k, (strides, shape) in enumerate(((b.strides, b.shape), (a.strides, a.shape))):
        row, column = strides[0] // 8, strides[1] // 8
        plain = column == 1 and row >= shape[1]
        integers[k], integers[5 + k] = (_PLAIN, row) if plain else (_TRANSPOSED, column)
    integers[2], integers[3], integers[4] = out.shape[1], out.shape[0], a.shape[1]
    integers[7] = out.strides[0] // 8
    at, one = np.int64(integers.ctypes.data), np.int64(factors.ctypes.data)
    left, right, result = b.ctypes.data, a.ctypes.data, out.ctypes.data
    _dgemm(at, at + 4, at + 8, at + 12, at + 16, one, left, at + 20, right, at + 24, one + 8, result, at + 28)
    integers[0] = factors[0] = 0  # Numba frees an array after its last mention
