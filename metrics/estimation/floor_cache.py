"""Keeps the readings of exact samples on disk, so that other workers and later runs need not repeat them.

A key names the numbers that the readings are computed from, and not the code that made those numbers. So it
follows a user's functions, and any data that they read, without knowing of either.
"""

import hashlib
import io
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from llvmlite.binding import get_host_cpu_name
from platformdirs import user_cache_path

from samplerbench.core.arrays import Array
from samplerbench.core.digests import digest_of, source_digest
from samplerbench.core.errors import Error, Unsupported
from samplerbench.core.files import write_atomically
from samplerbench.core.target import Target
from samplerbench.metrics.estimation.floors import kept_for
from samplerbench.metrics.estimation.reference import (
    ReferenceTarget,
    comparison_draws,
    comparison_size,
    exact_samples,
)

FOLDER_VARIABLE = "SAMPLERBENCH_FLOORS"
_SUFFIX = ".floor.npz"  # which a study does not take for a user's data

# Read on import, so that it is the source that runs, whatever is edited later.
_SOURCE = source_digest("samplerbench.core", "samplerbench.runtime", "samplerbench.metrics")


def _folder() -> Path | None:
    """None if the user has set the variable to an empty text."""
    named = os.environ.get(FOLDER_VARIABLE, str(user_cache_path("samplerbench") / "floors"))
    return Path(named).expanduser() if named else None


@cache
def _arithmetic() -> str:
    """All that decides the last bits of a reading. Nodes of a cluster may share one folder."""
    return " ".join([_SOURCE, get_host_cpu_name(), *map(version, ("numpy", "scipy", "numba", "pot"))])


class ExactSamples(NamedTuple):
    size: int
    number: int
    seed: int
    with_density: bool  # whether the readings ask for the potential or the modes, besides draws


def _density_at(points: Array, target: Target) -> Iterator[Array]:
    with suppress(Unsupported):  # a target may have draws and no potential
        yield target.potential(points.copy())
        if target.free is not target:
            yield (free := target.to_free(points))
            yield target.free.potential(free.copy())
    if "modes" in target.offers:
        yield target.truth.mode_of(points).astype(float)


def _inputs(target: Target, samples: ExactSamples) -> Iterator[Array]:
    if isinstance(target, ReferenceTarget):
        yield target.pool
        return
    size, number, seed, with_density = samples
    exact = (points for points, _ in exact_samples(target, size, number, seed))
    for points in chain([comparison_draws(target, comparison_size(size, target.dim), seed)], exact):
        yield points
        if with_density:
            yield from _density_at(points, target)


def _inputs_digest(target: Target, samples: ExactSamples) -> str:
    digest = hashlib.sha256(repr((target.dim, sorted(target.offers), samples)).encode())
    with np.errstate(all="ignore"):
        for numbers in _inputs(target, samples):
            digest.update(np.ascontiguousarray(numbers).data)
    return digest.hexdigest()


def stored(
    metric: str, target: Target, samples: ExactSamples, measure: Callable[[], list[Array]]
) -> list[Array]:
    """`measure()`, which reads these samples. A folder or a file that fails costs only time."""
    if (folder := _folder()) is None:
        return measure()
    inputs = kept_for(target, samples, lambda: _inputs_digest(target, samples))
    path = folder / (digest_of(part.encode() for part in (_arithmetic(), metric, inputs)) + _SUFFIX)
    # Each array has a checksum, and what a damaged archive raises depends on the damage.
    with suppress(Exception), path.open("rb") as file, np.load(file) as archive:
        return [archive[f"arr_{k}"] for k in range(int(archive["count"]))]
    arrays, content = measure(), io.BytesIO()
    np.savez(content, *arrays, count=len(arrays))
    with suppress(Error):
        write_atomically(path, content.getvalue())
    return arrays
