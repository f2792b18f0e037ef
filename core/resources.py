"""What this machine can give: memory and cores."""

import os

import psutil

from samplerbench.core.errors import Error

_SHARE = "SAMPLERBENCH_THREADS"
_POOL_SIZES = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMEXPR", "NUMBA")


def require_memory(numbers: float, what: str, remedy: str) -> None:
    """Refuse work that holds this many float64 numbers at once, if they do not fit."""
    needed = 8 * numbers
    if needed < 2**26:  # asking the system takes longer than a small run
        return
    available = psutil.virtual_memory().available
    if needed > available:
        raise Error(
            f"{what} needs about {needed / 2**30:,.1f} GiB of memory, "
            f"but {available / 2**30:,.1f} GiB is available. {remedy}"
        )


def usable_cores() -> int:
    """The cores that this process may use: a study's worker has its share, and a cluster's job too."""
    if share := os.environ.get(_SHARE):
        return int(share)
    return machine_cores()


def machine_cores() -> int:
    """The cores that this process may run on, which on a cluster is fewer than the node has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_variables(threads: int) -> dict[str, str]:
    """The environment that holds a new process to this many threads: ours, BLAS's, Numba's and XLA's."""
    names = [_SHARE, "VECLIB_MAXIMUM_THREADS", "PJRT_NPROC", *(f"{pool}_NUM_THREADS" for pool in _POOL_SIZES)]
    return dict.fromkeys(names, str(threads))
