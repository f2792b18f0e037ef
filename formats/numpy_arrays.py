"""NumPy's .npy and .npz. Headers are checked before any data is read, and nothing is ever unpickled."""

import math
import tokenize
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from samplerbench.core.arrays import Array, as_floats
from samplerbench.core.errors import Error
from samplerbench.formats import limits
from samplerbench.formats.axes import ROWS, Axes, assume_axes, parse_axes, refuse_other_axes
from samplerbench.formats.cells import Table
from samplerbench.formats.names import default_names, listed
from samplerbench.formats.reader import NO_WEIGHTS, Contents, Request
from samplerbench.formats.roles import marks_divergences
from samplerbench.formats.table import read_table
from samplerbench.formats.variables import Variable, gather
from samplerbench.formats.weights import find_unnamed_weights, find_weights

_NAMES_FOR_DRAWS = ("draws", "samples", "chain", "chains", "positions", "points")
_LONGEST_AXES = 100  # bytes


class _Stored:
    """An array in a file of `size` bytes, known by its header until it is loaded."""

    def __init__(self, name: str, opener: Callable[[], AbstractContextManager[IO[bytes]]], size: int) -> None:
        self.name, self._opener = name, opener
        with self._opened() as file:
            # Version 3 differs from 2 only in the encoding of field names.
            read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
            self.shape, _, self.dtype = read(file)
            self.bytes = math.prod(self.shape) * self.dtype.itemsize
            self.end = file.tell() + self.bytes
        self._size = size

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        try:
            with self._opener() as file:
                yield file
        except (ValueError, SyntaxError, tokenize.TokenError) as error:
            raise Error(f"{self.name} is cut off or damaged ({error}). Save it again.") from None

    def load(self) -> np.ndarray:
        if self.dtype.hasobject:
            raise Error(
                f"{self.name} holds pickled Python objects, which are never loaded, since they can run code. "
                "Save an array of floats, with chains of one length."
            )
        limits.require_numbers(max(math.prod(self.shape), self.bytes // 8))
        if self.end > self._size:
            raise Error(
                f"{self.name} is cut off: shape {self.shape} takes {self.end:,} bytes, and there are "
                f"{self._size:,}. Save it again."
            )
        with self._opened() as file:
            return npy.read_array(file, allow_pickle=False)

    def floats(self) -> Array:
        return as_floats(self.load(), self.name)

    def as_axes(self) -> Axes | None:
        """The axes that this array names, if it is text such as "chain,draw,dim"."""
        if self.dtype.kind != "U" or self.bytes > _LONGEST_AXES:
            return None
        # As bytes, since NumPy cannot turn a damaged character into text.
        items = (item.tobytes().replace(b"\0", b"") for item in self.load().reshape(-1, 1))
        return parse_axes([item.decode(errors="replace") for item in items])


def _read_records(records: np.ndarray, kind: str, request: Request) -> Contents:
    header = list(records.dtype.names or ())
    if records.ndim != 1 or any(records.dtype[name].shape for name in header):
        raise Error("Its records are nested. Save a plain array, or one record of numbers for each draw.")

    def load(positions: list[int]) -> list[np.ndarray]:
        return [as_floats(records[header[at]], f"Field {header[at]}") for at in positions]

    return read_table(Table(header, len(header), len(records), load), kind, request)


def _read_array(
    stored: _Stored,
    kind: str,
    request: Request,
    own_axes: Axes | None,
    log_weights: Array | None = None,
    names: list[str] | None = None,
) -> Contents:
    if stored.dtype.names and log_weights is None:
        return _read_records(stored.load(), kind, request)
    array = stored.floats()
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
    return Contents(values, columns, kind, notes, log_weights, labelled=own_axes is not None)


def read_npy(path: Path, request: Request) -> Contents:
    @contextmanager
    def opened_at(offset: int) -> Iterator[IO[bytes]]:
        with path.open("rb") as file:
            file.seek(offset)
            yield file

    size = path.stat().st_size
    stored, own_axes = _Stored("Its array", partial(opened_at, 0), size), None
    if stored.end < size and not stored.dtype.hasobject:
        own_axes = _Stored("What follows its array", partial(opened_at, stored.end), size).as_axes()
        if own_axes is None:
            raise Error("It holds several arrays, saved one after another. Stack them, and save one array.")
    return _read_array(stored, "NumPy array", request, own_axes)


def _leading_axes(arrays: Mapping[str, _Stored], given: Axes | None) -> Axes:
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


def _read_variables(arrays: Mapping[str, _Stored], request: Request, log_weights: Array | None) -> Contents:
    """One array for each variable, as `numpy.savez(path, **samples)` writes them."""
    axes = _leading_axes(arrays, request.axes)
    count = len(axes.order) - 1 - bool(axes.chains)
    leading = {stored.shape[:count] for stored in arrays.values()}
    if len(leading) > 1 or len(shape := leading.pop()) < count:
        shapes = listed(f"{name} {stored.shape}" for name, stored in arrays.items())
        raise Error(f"Its arrays are not draws of one length: {shapes}. Name the array of draws 'draws'.")
    variables = [
        Variable(name, [range(length) for length in stored.shape[count:]], stored.floats)
        for name, stored in arrays.items()
    ]
    values, columns = gather(variables, shape, request)
    if log_weights is not None:
        log_weights = axes.arrange_weights(log_weights, values.shape)
    notes = [f"an array for each variable, read as {axes}"]
    contents = Contents(axes.arrange(values), columns, "NumPy archive", notes, log_weights, labelled=False)
    if flags := next(filter(marks_divergences, arrays), None):
        contents.divergent = axes.arrange_weights(arrays[flags].floats(), values.shape) > 0
    return contents


def read_npz(archive: zipfile.ZipFile, members: list[zipfile.ZipInfo], request: Request) -> Contents:
    arrays = {}
    for member in members:
        name = member.filename.removesuffix(".npy")
        arrays[name] = _Stored(f"Its array {name!r}", partial(archive.open, member), member.file_size)
    # Weights that name no array are a column of the array of draws.
    of_arrays = request if request.weights in (NO_WEIGHTS, *arrays) else replace(request, weights=None)
    weights = find_weights(arrays, lambda name: arrays[name].floats(), of_arrays)
    if weights.name is not None:
        if request.weights not in (None, NO_WEIGHTS, weights.name):
            raise Error(f"Its array {weights.name!r} holds weights too. Leave out --weights.")
        del arrays[weights.name]
    own_axes = arrays.pop("axes").as_axes() if "axes" in arrays else None
    names = arrays.pop("names").load().ravel().astype(str).tolist() if "names" in arrays else None
    # A single number is a setting of the run.
    arrays = {name: stored for name, stored in arrays.items() if stored.shape or stored.dtype.hasobject}

    candidates = [name for name in arrays if name.lower() in _NAMES_FOR_DRAWS and len(arrays[name].shape) > 1]
    candidates = ["draws"] if "draws" in arrays else list(arrays) if len(arrays) == 1 else candidates
    if len(candidates) == 1:
        stored = arrays.pop(candidates[0])
        contents = _read_array(stored, "NumPy archive", request, own_axes, weights.logs, names)
        if arrays:
            contents.notes.append(f"{listed(arrays)} left out")
    elif candidates or not arrays or "arr_0" in arrays:
        held = listed(member.filename.removesuffix(".npy") for member in members)
        raise Error(f"It is not clear which of its arrays ({held}) holds the draws. Name that one 'draws'.")
    else:
        contents = _read_variables(arrays, request, weights.logs)
    contents.notes += weights.notes
    return contents
