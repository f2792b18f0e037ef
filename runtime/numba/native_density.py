"""A model that is machine code already, which a kernel's chains can ask without NumPy in between."""

import threading
from typing import Any, NamedTuple

import numba
import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.runtime.numba.compiled import entry, in_place
from samplerbench.runtime.numba.foreign import call_kernel

_ROWS = numba.float64[:, :, :]


@in_place
def _evaluate(
    address: int, context: int, active: Array, points: Array, out: Array, latest: Array, first: int
) -> bool:
    """Arrays are (number, tile, lane). A chain's row of `latest` holds x, −V and −∇V."""
    dim, lanes = points.shape[0], points.shape[2]
    for chain in range(min(len(latest), points.shape[1] * lanes)):
        tile, lane, row = chain // lanes, chain % lanes, latest[chain]
        if not active[0, tile, lane]:
            continue
        is_new = False
        for i in range(dim):
            is_new |= row[i] != points[i, tile, lane]
            row[i] = points[i, tile, lane]
        x = np.int64(row.ctypes.data)
        if is_new and np.int32(call_kernel((address, context, 0, 1, x, x + 8 * dim, x + 8 * dim + 8, 0))):
            row[0] = np.nan
            return False
        for i in range(out.shape[0]):
            out[i, tile, lane] = -row[first + i]
    return True


# Loaded now, so that no clock includes it.
_ENTRY = entry(_evaluate, *[numba.int64] * 2, *[_ROWS] * 3, numba.float64[:, ::1], numba.int64)


class NativeDensity(NamedTuple):
    """A C function with the arguments of BridgeStan's `bs_log_density_gradient`."""

    address: int
    context: int  # its first argument
    lock: threading.Lock
    owner: Any  # which keeps the function in memory

    def answerer(self, name: str, active: Array, points: Array, out: Array, latest: Array) -> Any:
        """A function that writes the potential or the gradient, and says whether the model gave all.

        One call of the model gives both, so the call sites of a kernel share `latest`.
        """
        first = len(points) + (1 if name == "gradient" else 0)

        def answer() -> Any:
            with self.lock:
                return _ENTRY(self.address, self.context, active, points, out, latest, first)

        return answer
