"""`read_draws`: files from any tool as one checked array, (chain, draw, dim)."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from samplerbench.core.arrays import Array, Indices, Mask, as_count
from samplerbench.core.errors import Error
from samplerbench.formats import limits
from samplerbench.formats.axes import parse_axes, refuse_contradiction
from samplerbench.formats.columns import Columns, match_columns
from samplerbench.formats.detection import read_file
from samplerbench.formats.names import counted, default_names, listed, split_list
from samplerbench.formats.reader import NO_WEIGHTS, SEPARATORS, FileContents, ReadRequest
from samplerbench.formats.roles import FEWEST_COUNTED

PathLike = str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class Draws:
    """What `read_draws` returns. `score` takes it as it is.

    Attributes
    ----------
    values
        The draws, (chain, draw, dim). All are finite.
    names
        The names of the columns.
    log_weights
        (chain, draw), or None.
    reading
        One line that says how the files were read.
    independent
        False where the format implies that the chains interact.
    divergences
        The divergent transitions of each chain, if all files record them.
    """

    values: Array = field(repr=False)
    log_weights: Array | None = field(repr=False)
    reading: str
    independent: bool = field(repr=False)
    _columns: Columns = field(repr=False)
    divergences: Indices | None = field(default=None, repr=False)

    @property
    def names(self) -> list[str]:
        return self._columns.names

    def columns_matching(self, other: "Draws") -> list[int]:
        """The columns of `values` that stand for those of `other`, in their order."""
        own, wanted = self._columns, replace(other._columns, asked=True)
        chosen_apart = own.asked and not set(self.names) & set(other.names)
        if len(own.chosen) == len(wanted.chosen) and (chosen_apart or not (own.named and wanted.named)):
            return list(range(len(own.chosen)))
        with naming("The reference"):
            matched = match_columns(own.stored, own.named, wanted)
        places = {position: place for place, position in enumerate(own.chosen)}
        if unread := [own.stored[position] for position in matched.chosen if position not in places]:
            raise Error(f"The reference was read without {listed(unread)}. Read it with like=draws.")
        return [places[position] for position in matched.chosen]


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise Error(f"{path}: {error}") from None
    except OSError as error:
        raise Error(f"Cannot read {path}: {error.strerror or error}. Check the path.") from None


def _lengths(contents: FileContents) -> Indices:
    chains, draws, _ = contents.values.shape
    return np.full(chains, draws) if contents.lengths is None else contents.lengths


def _burn_and_check(contents: FileContents, burn: int) -> FileContents:
    if not contents.values.size:
        raise Error("It has no draws. The run may have stopped before its first step.")
    lengths = _lengths(contents)
    if burn >= lengths.min():
        raise Error(
            f"A burn-in of {burn:,} leaves none of its {counted(lengths.min(), 'draw')} a chain. Burn fewer."
        )
    values = contents.values[:, burn:]
    if not (finite := np.isfinite(values)).all():
        chain, draw, column = map(int, np.unravel_index(finite.argmin(), finite.shape))
        value = values[chain, draw, column]
        raise Error(
            f"{contents.place(chain, draw + burn).capitalize()}, column {contents.columns.names[column]}: "
            f"the value is {'missing, NA or NaN' if np.isnan(value) else value} "
            f"({counted(finite.size - int(finite.sum()), 'value')} in all not finite). Draws must be finite: "
            "repair the run, or choose other columns with --columns."
        )
    log_weights = None if contents.log_weights is None else contents.log_weights[:, burn:]
    if log_weights is not None:
        if not (valid := log_weights < np.inf).all():
            chain, draw = map(int, np.unravel_index(valid.argmin(), valid.shape))
            place = contents.place(chain, draw + burn).capitalize()
            raise Error(f"{place}: the weight is missing, NaN, negative or infinite. Correct it.")
        if np.isneginf(log_weights).all():
            raise Error("All its weights are zero. Give some draw a weight.")
    divergent = None if contents.divergent is None else contents.divergent[:, burn:]
    return replace(
        contents, values=values, log_weights=log_weights, lengths=lengths - burn, divergent=divergent
    )


def _refuse_counters(contents: FileContents) -> None:
    """Among draws, a column that changes in equal steps is a counter or a clock, whatever its name."""

    def is_steady(chain: Array) -> Mask:
        steps = np.diff(chain / 4, axis=0)  # so that no difference of steps overflows
        return np.asarray((np.abs(steps - steps[0]) < 1e-6 * np.abs(steps[0])).all(axis=0))

    chain = contents.values[0, : _lengths(contents)[0]]
    if len(chain) < FEWEST_COUNTED or contents.columns.asked:
        return
    suspects = np.flatnonzero(is_steady(chain[:FEWEST_COUNTED]))
    counters = suspects[is_steady(chain[:, suspects])]
    if 0 < len(counters) < chain.shape[1]:
        names = contents.columns.names
        raise Error(
            f"Column {names[counters[0]]} changes in equal steps, as a counter does. Leave it out, or keep "
            f"it, by choosing among {listed(names)} with --columns."
        )


def _require_dim(contents: FileContents, dim: int | None) -> None:
    names = contents.columns.names
    if dim not in (None, len(names)):
        remedy = "Choose with --columns, or set" if len(names) > (dim or 0) else "Set"
        raise Error(
            f"It has {counted(len(names), 'column')} ({listed(names)}), but the target has dimension {dim}. "
            f"{remedy} the target's dim."
        )


def _require_alike(contents: FileContents, earlier: list[tuple[Path, FileContents]]) -> None:
    """Several files are chains of one run."""
    first_path, first = earlier[0]
    if (contents.log_weights is None) != (first.log_weights is None):
        raise Error(f"Only one of it and {first_path} has weights. Give weights in all files, or in none.")
    for path, other in earlier:
        if np.array_equal(contents.values[0, -1], other.values[0, -1]) and np.array_equal(
            contents.values, other.values
        ):
            raise Error(f"It holds the same draws as {path}, which would count twice. Give each chain once.")
    limits.require_numbers(contents.values.size + sum(other.values.size for _, other in earlier))


def _stacked(arrays: list[np.ndarray]) -> np.ndarray:
    """Arrays (chain, draw, ...) as one, with the shorter chains padded."""
    if len(arrays) == 1:
        return arrays[0]
    longest = max(array.shape[1] for array in arrays)
    limits.require_numbers(sum(array[:, 0].size for array in arrays) * longest)
    return np.concatenate([array[:, np.minimum(np.arange(longest), array.shape[1] - 1)] for array in arrays])


def _of_one_length(
    values: Array, log_weights: Array | None, lengths: Indices
) -> tuple[Array, Array | None, str]:
    """Weighted chains are padded with draws of no weight. Others are cut, so that R-hat and ESS apply."""
    shortest, longest, own = int(lengths.min()), int(lengths.max()), lengths[:, None]
    chains, span = np.arange(len(values))[:, None], f"chains of {shortest:,} to {longest:,} draws"
    if shortest == longest:
        return values, log_weights, ""
    if log_weights is not None:
        # The padding retraces the chain, and so leaves its measured autocorrelation as it is.
        draws = np.arange(longest) % (2 * own)
        values = values[chains, np.minimum(draws, 2 * own - 1 - draws)]
        log_weights = np.where(np.arange(longest) < own, log_weights, -np.inf)
        return values, log_weights, f"{span}, padded with draws of weight 0"
    if 2 * shortest < longest:
        raise Error(
            f"Chain {lengths.argmin() + 1:,} has {counted(shortest, 'draw')}, under half the {longest:,} of "
            f"chain {lengths.argmax() + 1:,}. It may be cut off: leave it out, or shorten the others."
        )
    return values[chains, own - shortest + np.arange(shortest)], None, f"{span}, cut to the last {shortest:,}"


def _joined(files: list[tuple[Path, FileContents]], burn: int) -> Draws:
    parts = [contents for _, contents in files]
    paths = ", ".join(str(path) for path, _ in files[:4]) + (", ..." if len(files) > 4 else "")
    lengths = np.concatenate([_lengths(part) for part in parts])
    weights = [part.log_weights for part in parts if part.log_weights is not None]
    flags = [part.divergent for part in parts if part.divergent is not None]
    with naming(paths):
        values, log_weights, evened = _of_one_length(
            _stacked([part.values for part in parts]), _stacked(weights) if weights else None, lengths
        )
    divergences = None
    if len(flags) == len(parts):
        divergences = (_stacked(flags) & (np.arange(lengths.max()) < lengths[:, None])).sum(axis=1)
    notes = [note for part in parts for note in (part.kind, *part.notes, part.columns.note)]
    if burn:
        notes.append(f"the first {burn:,} of each chain burnt")
    chains, draws, dim = values.shape
    reading = (
        f"{paths}: {counted(chains, 'chain')} of {counted(draws, 'draw')} in {counted(dim, 'dimension')} "
        f"({listed(parts[0].columns.names)}); {'; '.join(dict.fromkeys(filter(None, [*notes, evened])))}"
    )
    return Draws(
        np.ascontiguousarray(values),
        log_weights,
        "".join(letter if letter.isprintable() else "?" for letter in reading),
        all(part.independent for part in parts),
        parts[0].columns,
        divergences,
    )


def _as_paths(paths: Sequence[PathLike | Sequence[PathLike]]) -> list[Path]:
    flat: list[Any] = [
        path for each in paths for path in (each if isinstance(each, list | tuple) else [each])
    ]
    if not flat:
        raise Error("No file of draws was given. Name at least one.")
    for path in flat:
        if not isinstance(path, str | os.PathLike):
            raise Error(f"Files of draws are given by their paths, not as {type(path).__name__}.")
    return [Path(path).expanduser() for path in flat]


def _as_names(columns: str | Sequence[str | int] | None) -> tuple[str, ...] | None:
    if columns is None:
        return None
    if isinstance(columns, str | int):
        columns = split_list(str(columns))
    if not (names := tuple(str(name).strip() for name in columns)):
        raise Error("The list of columns is empty. Name some, or leave it out to read all.")
    return names


def _as_separator(separator: str) -> str:
    if (mark := SEPARATORS.get(separator, separator)) not in SEPARATORS.values():
        raise Error(
            f"The separator must be one of {listed(SEPARATORS)}, or its character, not {separator!r}."
        )
    return mark


def read_draws(
    *paths: PathLike | Sequence[PathLike],
    columns: str | Sequence[str | int] | None = None,
    burn: int | None = None,
    axes: str | Sequence[str] | None = None,
    dim: int | None = None,
    like: Draws | None = None,
    weights: str | int | None = None,
    separator: str | None = None,
) -> Draws:
    """Read files of draws as the chains of one run, with their columns matched by name.

    Parameters
    ----------
    *paths
        The files: text tables, CmdStan's output, NumPy arrays, Parquet, netCDF and others.
    columns
        The columns to take, by name, by variable, or by position from 1.
    burn
        How many draws to drop from the start of each chain.
    axes
        The axes of an array that does not name them, as in "draw,chain,dim".
    dim
        The dimension that the draws must have.
    like
        Other draws. The columns that match theirs are taken, in their order, as a reference needs.
    weights
        The column of weights, by name or by position from 0. "none" says that there is none.
    separator
        What separates the cells of a text table: "comma", "semicolon", "tab", "bar" or "space". By default
        it is found from the rows.

    Returns
    -------
    Draws
        The values, with their names and any weights.

    Examples
    --------
    >>> np.savetxt("chain.csv", sb.target("gaussian:dim=2").draw(100), delimiter=",", header="mu,tau")
    >>> draws = sb.read_draws("chain.csv", burn=20)
    >>> print(draws.values.shape, draws.names)
    (1, 80, 2) ['mu', 'tau']
    """
    if like is not None and columns is not None:
        raise Error("`like` chooses the columns, so leave out `columns`.")
    request = ReadRequest(
        _as_names(columns),
        like._columns if like else None,
        None if axes is None else parse_axes(axes),
        dim,
        None if weights is None else str(weights).strip(),
        None if burn is None else as_count(burn, "burn", least=0),
        None if separator is None else _as_separator(separator),
    )
    burn = request.burn or 0
    files: list[tuple[Path, FileContents]] = []
    for path in _as_paths(paths):
        with naming(path):
            contents = _burn_and_check(read_file(path, request), burn)
            if contents.log_weights is None and request.weights not in (None, NO_WEIGHTS):
                raise Error(f"It has no column {request.weights!r} of weights. Leave out --weights.")
            _refuse_counters(contents)
            _require_dim(contents, dim)
            if not contents.labelled:
                refuse_contradiction(contents.values, request.axes)
            if files:
                _require_alike(contents, files)
        files.append((path, contents))
        request = replace(request, like=request.like or contents.columns)
    return _joined(files, burn)


def order_for(columns: Sequence[str], names: Sequence[str] | None) -> list[int] | slice:
    """Which of these columns stand for a target's coordinates. Unnamed ones are taken as they come."""
    counting = list(columns) == default_names(len(columns)) or all(map(str.isdecimal, columns))
    if names is None or counting or len(columns) != len(names):
        return slice(None)
    wanted = Columns(tuple(names), tuple(range(len(names))), named=True)
    try:
        return list(match_columns(columns, True, wanted).chosen)
    except Error:
        raise Error(
            f"The columns are {listed(columns)}, but the target's parameters, on the natural scale, are "
            f"{listed(names)}. Choose or rename the columns, or give unnamed ones in that order."
        ) from None


def read_points(path: PathLike, dim: int, names: Sequence[str] | None = None) -> Array:
    """The points of a file as (n, dim), where their order means nothing, as for the start of a study."""
    with naming(Path(path)):
        contents = _burn_and_check(read_file(Path(path), ReadRequest(dim=dim)), burn=0)
        _require_dim(contents, dim)
        if contents.log_weights is not None:
            raise Error("Its points have weights, which cannot be used here. Resample them first.")
        return contents.values.reshape(-1, dim)[:, order_for(contents.columns.names, names)]
