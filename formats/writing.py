"""Writes draws so that `read_draws` gives back the same array, whatever its shape."""

import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from samplerbench.core.arrays import Array, as_floats, with_shape
from samplerbench.core.errors import Error
from samplerbench.core.files import write_atomically
from samplerbench.formats.arviz_layout import write_netcdf
from samplerbench.formats.axes import Axes
from samplerbench.formats.names import default_names

SUFFIXES = (".npz", ".npy", ".csv", ".parquet", ".nc")


def check_writable(path: str | Path, weighted: bool = False) -> None:
    """Refuse a path that `write_draws` would refuse, before the work of sampling is spent."""
    path = Path(path)
    if os.path.isdir(path):  # noqa: PTH112, as Path.is_dir raises where it may not look
        raise Error(f"Cannot write {path}: it is a folder. Name a file, such as {path / 'draws.npz'}.")
    if path.suffix.lower() not in SUFFIXES:
        raise Error(f"Cannot tell a format from the name {path}. End it in one of {', '.join(SUFFIXES)}.")
    if weighted and path.suffix.lower() in (".npy", ".nc"):
        raise Error(f"{path} cannot hold the weights of these draws. Use .npz, .csv or .parquet.")
    folder = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
    if not folder.is_dir():
        raise Error(f"Cannot write {path}: {folder} is not a folder. Choose another place.")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise Error(f"Cannot write {path}: the folder {folder} is not writable. Choose another place.")


def _write_table(
    file: io.BytesIO, suffix: str, draws: Array, log_weights: Array | None, names: Sequence[str] | None
) -> None:
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet

    chain, draw = np.indices(draws.shape[:2]).reshape(2, -1) + 1
    columns: dict[str, np.ndarray] = {"chain": chain, "draw": draw}
    columns |= zip(names or default_names(draws.shape[2]), draws.reshape(len(chain), -1).T, strict=True)
    if log_weights is not None:
        columns[".log_weight"] = log_weights.ravel()  # the name that R's posterior package reads
    if suffix == ".csv":
        pyarrow.csv.write_csv(pa.table(columns), file)
    else:
        pyarrow.parquet.write_table(pa.table(columns), file, use_dictionary=False, write_page_checksum=True)


def write_draws(
    path: str | Path,
    draws: ArrayLike,
    log_weights: ArrayLike | None = None,
    names: Sequence[str] | None = None,
) -> None:
    """Write (chain, draw, dim) in the format of the suffix. Log weights are (chain, draw) or (chain,).

    Every format but .npy keeps the names of the coordinates.
    """
    path, values, weights = Path(path), as_floats(draws, "draws"), None
    check_writable(path, weighted=log_weights is not None)
    if values.ndim != 3 or not values.size:
        raise Error(f"draws must have shape (chain, draw, dim), with none of them 0, not {values.shape}.")
    if log_weights is not None:
        weights = as_floats(log_weights, "log_weights")
        if weights.shape == values.shape[:1]:
            weights = np.repeat(weights[:, None], values.shape[1], axis=1)
        weights = with_shape(weights, values.shape[:2], "log_weights")

    file, suffix = io.BytesIO(), path.suffix.lower()
    if suffix == ".npy":
        np.save(file, values)
        np.save(file, str(Axes()))  # a second array, which numpy.load(path) passes over
    elif suffix == ".npz":
        arrays: dict[str, Any] = {
            "draws": values,
            "axes": str(Axes()),
            "log_weights": weights,
            "names": names,
        }
        np.savez(file, **{name: array for name, array in arrays.items() if array is not None})
    elif suffix == ".nc":
        write_netcdf(file, values, names)
    else:
        _write_table(file, suffix, values, weights, names)
    write_atomically(path, file.getbuffer())
