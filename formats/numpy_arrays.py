"""NumPy's .npy and .npz. Nothing is ever unpickled."""

import tokenize
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import IO

import numpy as np

from samplerbench.core.arrays import Array, as_floats
from samplerbench.core.errors import Error
from samplerbench.formats import limits
from samplerbench.formats.axes import ROWS, Axes, assume_axes, parse_axes, refuse_other_axes
from samplerbench.formats.cells import Table
from samplerbench.formats.names import default_names, listed
from samplerbench.formats.reader import NO_WEIGHTS, FileContents, ReadRequest
from samplerbench.formats.roles import marks_divergences
from samplerbench.formats.table import read_table
from samplerbench.formats.variables import Variable, gather
from samplerbench.formats.weights import find_unnamed_weights, find_weights

_NAMES_FOR_DRAWS = ("draws", "samples", "chain", "chains", "positions", "points")
_LONGEST_AXES = 100  # bytes


def _load(file: IO[bytes], size: int, name: str) -> np.ndarray:
    """The next array of a file of `size` bytes."""
    limits.require_numbers(size // 8)
    try:
        array = np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, SyntaxError, MemoryError, OverflowError, tokenize.TokenError) as error:
        if "allow_pickle" in str(error):
            raise Error(
                f"{name} holds pickled Python objects, which are never loaded, since they can run code. "
                "Save an array of floats, with chains of one length."
            ) from None
        raise Error(f"{name} is cut off or damaged ({error}). Save it again.") from None
    limits.require_numbers(array.size)
    return array


def _as_axes(array: np.ndarray) -> Axes | None:
    """The axes that an array names, if it is text such as "chain,draw,dim"."""
    if array.dtype.kind != "U" or array.nbytes > _LONGEST_AXES:
        return None
    # As bytes, since NumPy cannot turn a damaged character into text.
    return parse_axes(
        [item.tobytes().replace(b"\0", b"").decode(errors="replace") for item in array.reshape(-1, 1)]
    )


def _read_records(records: np.ndarray, kind: str, request: ReadRequest) -> FileContents:
    header = list(records.dtype.names or ())
    if records.ndim != 1 or any(records.dtype[name].shape for name in header):
        raise Error("Its records are nested. Save a plain array, or one record of numbers for each draw.")

    def load(positions: list[int]) -> list[np.ndarray]:
        return [as_floats(records[header[at]], f"Field {header[at]}") for at in positions]

    return read_table(Table(header, len(header), len(records), load), kind, request)


def _read_array(
    stored: np.ndarray,
    kind: str,
    request: ReadRequest,
    own_axes: Axes | None,
    log_weights: Array | None = None,
    names: list[str] | None = None,
) -> FileContents:
    if stored.dtype.names and log_weights is None:
        return _read_records(stored, kind, request)
    array = as_floats(stored, "Its array")
    if not array.size:
        raise Error(f"It has no draws: its shape is {array.shape}.")
    if own_axes:
        refuse_other_axes(request.axes, own_axes)
    axes = own_axes or request.axes or assume_axes(array, len(names) if names else request.stored_dim)
    values = axes.arrange(array)
    limits.require_within(dim := values.shape[2], limits.COLUMNS, "columns")
    if names and len(names) != dim:
        raise Error(f"It has {len(names):,} names for {dim:,} columns. Correct the names, or give --axes.")
    notes = [f"shape {array.shape} read as {axes}"]
    if log_weights is not None:
        log_weights = axes.arrange_weights(log_weights, array.shape)
    elif own_axes is None or request.weights is not None:
        if names:
            by_name = dict(zip(names, np.moveaxis(values, 2, 0), strict=True))
            weights = find_weights(names, by_name.__getitem__, request)
            at = -1 if weights.name is None else names.index(weights.name)
        else:
            at, weights = find_unnamed_weights(dim, lambda position: values[:, :, position], request)
        if at >= 0:
            values, names = np.delete(values, at, axis=2), names and names[:at] + names[at + 1 :]
            log_weights, notes = weights.logs, notes + weights.notes
    columns = request.choose(names or default_names(values.shape[2]), named=bool(names))
    if columns.chosen != tuple(range(values.shape[2])):
        values = values[:, :, list(columns.chosen)]
    return FileContents(values, columns, kind, notes, log_weights, labelled=own_axes is not None)


def read_npy(path: Path, request: ReadRequest) -> FileContents:
    size, own_axes = path.stat().st_size, None
    with path.open("rb") as file:
        stored = _load(file, size, "Its array")
        if (left := size - file.tell()) and not (
            own_axes := _as_axes(_load(file, left, "What follows its array"))
        ):
            raise Error("It holds several arrays, saved one after another. Stack them, and save one array.")
    return _read_array(stored, "NumPy array", request, own_axes)


def _leading_axes(arrays: Mapping[str, np.ndarray], given: Axes | None) -> Axes:
    """The axes that all variables begin with, followed by `dim` for the rest."""
    if given:
        return Axes((*(name for name in given.order if name != "dim"), "dim"), given.chains)
    shapes = {stored.shape[:2] for stored in arrays.values()}
    if len(shapes) > 1 or len(shape := shapes.pop()) < 2:
        return ROWS
    if shape[0] < shape[1]:
        return Axes()
    raise Error(
        f"Its arrays all begin with the shape {shape}, which is ambiguous. Give --axes draw or chain,draw."
    )


def _read_variables(
    arrays: Mapping[str, np.ndarray], request: ReadRequest, log_weights: Array | None
) -> FileContents:
    """One array for each variable, as `numpy.savez(path, **samples)` writes them."""
    axes = _leading_axes(arrays, request.axes)
    count = len(axes.order) - 1 - bool(axes.chains)
    leading = {stored.shape[:count] for stored in arrays.values()}
    if len(leading) > 1 or len(shape := leading.pop()) < count:
        shapes = listed(f"{name} {stored.shape}" for name, stored in arrays.items())
        raise Error(f"Its arrays are not draws of one length: {shapes}. Name the array of draws 'draws'.")
    variables = [
        Variable(name, [range(length) for length in stored.shape[count:]], partial(as_floats, stored, name))
        for name, stored in arrays.items()
    ]
    values, columns = gather(variables, shape, request)
    if log_weights is not None:
        log_weights = axes.arrange_weights(log_weights, values.shape)
    notes = [f"an array for each variable, read as {axes}"]
    contents = FileContents(
        axes.arrange(values), columns, "NumPy archive", notes, log_weights, labelled=False
    )
    if flags := next(filter(marks_divergences, arrays), None):
        contents.divergent = axes.arrange_weights(as_floats(arrays[flags], flags), values.shape) > 0
    return contents


def read_npz(archive: zipfile.ZipFile, members: list[zipfile.ZipInfo], request: ReadRequest) -> FileContents:
    stored = {member.filename.removesuffix(".npy"): member for member in members}

    @cache
    def load(name: str) -> np.ndarray:
        with archive.open(stored[name]) as file:
            return _load(file, stored[name].file_size, f"Its array {name!r}")

    # Weights that name no array are a column of the array of draws.
    of_arrays = request if request.weights in (NO_WEIGHTS, *stored) else replace(request, weights=None)
    weights = find_weights(stored, lambda name: as_floats(load(name), f"Its array {name!r}"), of_arrays)
    if weights.name is not None and request.weights not in (None, NO_WEIGHTS, weights.name):
        raise Error(f"Its array {weights.name!r} holds weights too. Leave out --weights.")
    own_axes = _as_axes(load("axes")) if "axes" in stored else None
    names = load("names").ravel().astype(str).tolist() if "names" in stored else None
    rest = [name for name in stored if name not in (weights.name, "axes", "names")]

    candidates = (
        ["draws"]
        if "draws" in rest
        else [name for name in rest if name.lower() in _NAMES_FOR_DRAWS and load(name).ndim > 1]
    )
    if not candidates:
        limits.require_numbers(sum(member.file_size for member in members) // 8)
        rest = [name for name in rest if load(name).ndim]  # a single number is a setting of the run
    if len(candidates or rest) == 1:
        rest.remove(chosen := (candidates or rest)[0])
        contents = _read_array(load(chosen), "NumPy archive", request, own_axes, weights.logs, names)
        if rest:
            contents.notes.append(f"{listed(rest)} left out")
    elif candidates or not rest or "arr_0" in rest:
        raise Error(
            f"It is not clear which of its arrays ({listed(stored)}) holds the draws. Name that one 'draws'."
        )
    else:
        contents = _read_variables({name: load(name) for name in rest}, request, weights.logs)
    contents.notes += weights.notes
    return contents
