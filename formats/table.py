"""From a table with a row for each draw to chains: which columns count rows, label chains or weigh draws."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samplerbench.core.arrays import Array, Indices
from samplerbench.core.errors import Error
from samplerbench.formats import limits
from samplerbench.formats.axes import ROWS, Axes, refuse_other_axes
from samplerbench.formats.cells import as_numbers, is_number, is_text
from samplerbench.formats.names import counted, default_names, listed, without_tuple
from samplerbench.formats.reader import Contents, Request
from samplerbench.formats.weights import find_log_weights

_CHAIN = re.compile(r"\.?(chain|walker)([_ .]?(id|index|number)|__)?", re.IGNORECASE)
# In order of preference: R's `.draw` counts through all chains, and `.iteration` within each.
_DRAW = [re.compile(rf"\.?{word}(__)?", re.IGNORECASE) for word in ("iteration", "iter", "draw", "step")]
ROW_LABELS = re.compile(r"|unnamed: \d+|\.\.\.1|__index_level_0__", re.IGNORECASE)
_LEAST_ROW_NUMBERS = 10  # fewer whole numbers in a row may well be points


@dataclass
class Table:
    header: list[str] | None
    width: int
    rows: int
    load: Callable[[list[int]], list[pa.ChunkedArray]]  # the columns at these positions
    place: Callable[[int], str] = lambda row: f"row {row + 1:,}"
    decimal: str = "."
    notes: list[str] = field(default_factory=list)
    texts: Sequence[int] = ()  # the columns that may hold words

    def name(self, position: int) -> str:
        return (self.header and self.header[position]) or str(position + 1)

    def numbers(self, position: int, column: pa.ChunkedArray | None = None) -> Array:
        column = self.load([position])[0] if column is None else column
        return as_numbers(column, self.name(position), self.place, self.decimal)

    def counts(self, position: int) -> Array | None:
        """A column of whole numbers, or None for a column of fractions. It must have no gaps."""
        numbers = self.numbers(position)
        finite = np.isfinite(numbers)
        if (numbers[finite] % 1).any():
            return None
        self.require_filled(position, finite)
        return numbers

    def require_filled(self, position: int, filled: np.ndarray) -> None:
        if not filled.all():
            place = self.place(int(filled.argmin())).capitalize()
            raise Error(f"{place}, column {self.name(position)}: the cell is empty or NaN. Fill it in.")

    def starts_with_text(self, position: int) -> bool:
        column = self.load([position])[0]
        return is_text(column.type) and not is_number((column[0].as_py() or "").strip() or "NA")


def is_bookkeeping(name: str) -> bool:
    return any(pattern.fullmatch(name) for pattern in (_CHAIN, ROW_LABELS, *_DRAW))


@dataclass
class _Bookkeeping:
    """The columns that say where a row belongs."""

    positions: set[int] = field(default_factory=set)
    chain: np.ndarray | None = None
    draw: Array | None = None
    row_labels: Array | None = None


def _chain_labels(table: Table, position: int) -> np.ndarray | None:
    if not table.starts_with_text(position):
        return table.counts(position)
    labels = pc.utf8_trim_whitespace(table.load([position])[0].fill_null(""))
    table.require_filled(position, pc.not_equal(labels, "").to_numpy())
    return np.asarray(labels.to_numpy())


def _is_remark(column: pa.ChunkedArray) -> bool:
    """Words that neither group the rows nor are spoilt numbers: the same in every row, or in few rows."""
    cells = pc.utf8_trim_whitespace(column.fill_null(""))
    words = cells.filter(pc.not_equal(cells, ""))
    if len(words) == len(cells) > 1:
        return len(words.unique()) == 1 and not is_number(words[0].as_py())
    return 0 < 2 * len(words) < len(cells) and not any(
        is_number(word) or any(map(str.isdigit, word)) for word in words.unique().to_pylist()
    )


def _find_bookkeeping(table: Table) -> _Bookkeeping:
    found = _Bookkeeping()
    named = [(at, name) for at, name in enumerate(table.header or ()) if is_bookkeeping(name)]
    for position, name in named:
        if _CHAIN.fullmatch(name) and (labels := _chain_labels(table, position)) is not None:
            if found.chain is not None:
                raise Error(f"More than one column labels the chains, {name!r} among them. Keep one.")
            found.chain = labels
            found.positions.add(position)
        elif ROW_LABELS.fullmatch(name):
            found.positions.add(position)
            if table.starts_with_text(position):
                continue
            if np.isnan(table.numbers(position)).all():  # a spreadsheet's empty column
                continue
            if (labels := table.counts(position)) is None:
                raise Error(f"Column {position + 1} holds numbers but has no name. Name it in the header.")
            found.row_labels = labels
    found.positions.update(at for at in table.texts if _is_remark(table.load([at])[0]))
    for pattern in _DRAW:
        for position, name in named:
            if (
                pattern.fullmatch(name)
                and position not in found.positions
                and (counts := table.counts(position)) is not None
            ):
                found.draw = counts if found.draw is None else found.draw
                found.positions.add(position)
    if table.width > 1 and table.rows >= _LEAST_ROW_NUMBERS and 0 not in found.positions:
        with suppress(Error):  # a first column of text is refused later, if it is chosen
            first = table.numbers(0)
            if first[0] in (0, 1) and (np.diff(first) == 1).all():
                found.positions.add(0)
    return found


def _chains_from_repeats(counter: Array) -> Indices | None:
    """Chain labels for a counter that runs 1 2 3 1 2 3, or 1 1 2 2 3 3."""
    steps = np.unique(counter)
    chains = len(counter) // len(steps)
    if 1 in (chains, len(steps)):
        return None
    if np.array_equal(counter, np.tile(steps, chains)):
        return np.repeat(np.arange(chains), len(steps))
    if np.array_equal(counter, np.repeat(steps, chains)):
        return np.tile(np.arange(chains), len(steps))
    return None


def _rows_by_chain(table: Table, found: _Bookkeeping) -> Indices:
    """The row of each (chain, draw)."""
    labels = np.zeros(table.rows) if found.chain is None else found.chain
    distinct, chain, lengths = np.unique(labels, return_inverse=True, return_counts=True)
    rows = np.lexsort((chain,) if found.draw is None else (found.draw, chain))
    if found.draw is not None:
        repeated = (np.diff(found.draw[rows]) == 0) & (np.diff(chain[rows]) == 0)
        if repeated.any():
            first, second = rows[repeated.argmax() :][:2]
            raise Error(
                f"{table.place(first).capitalize()} and {table.place(second)} are both draw "
                f"{found.draw[first]:.0f} of one chain. Give each draw one row, and add a column 'chain'."
            )
    if lengths.min() < lengths.max():
        short, long = (str(distinct[at]).removesuffix(".0") for at in (lengths.argmin(), lengths.argmax()))
        raise Error(
            f"Chain {short} has {counted(lengths.min(), 'draw')}, but chain {long} has {lengths.max():,}. "
            "The file may be cut off; give chains of one length."
        )
    return rows.reshape(len(lengths), -1)


def read_table(table: Table, kind: str, request: Request) -> Contents:
    limits.require_within(table.width, limits.COLUMNS, "columns")
    limits.require_within(table.rows, limits.NUMBERS, "rows")
    if not table.rows:
        raise Error("It has a header but no draws. It may be cut off.")
    found, notes, header = (
        _find_bookkeeping(table),
        list(table.notes),
        [*map(without_tuple, table.header or ())],
    )
    if found.positions:
        used = (
            table.name(at) if header and header[at] else f"column {at + 1}" for at in sorted(found.positions)
        )
        notes.append(f"{listed(used)} taken as labels")
    weight_name, log_weights = find_log_weights(
        header, lambda name: table.numbers(header.index(name)), request
    )
    if weight_name:
        found.positions.add(header.index(weight_name))
        notes.append(f"weighted by {weight_name}")
    offered = [position for position in range(table.width) if position not in found.positions]
    names = [header[position] for position in offered] if header else default_names(len(offered))
    columns = request.choose(names, named=bool(header) and not all(map(str.isdecimal, names)))
    positions = [offered[at] for at in columns.chosen]
    limits.require_numbers(table.rows * len(positions))
    by_column = np.empty((len(positions), table.rows))
    for at, (position, column) in enumerate(zip(positions, table.load(positions), strict=True)):
        by_column[at] = table.numbers(position, column)

    if found.chain is None and found.draw is not None and np.ptp(found.draw) == 0:
        found.draw = None  # a constant, such as a step size of 1, orders nothing
    counter = found.row_labels if found.draw is None else found.draw
    if found.chain is None and counter is not None and request.axes is None:
        found.chain = _chains_from_repeats(counter)
        notes += ["chains told apart by their repeated draw numbers"] * (found.chain is not None)
    if found.chain is not None:
        refuse_other_axes(request.axes, Axes())
        rows = _rows_by_chain(table, found)
    else:
        axes = request.axes or ROWS
        if axes.order[-1] != "dim":
            raise Error(
                f"A table has a column for each coordinate, so --axes {axes} must end in dim. Transpose it."
            )
        in_order = np.arange(table.rows) if axes.chains else _rows_by_chain(table, found)[0]
        rows = axes.arrange(in_order[:, None])[:, :, 0]
    return Contents(
        by_column.T[rows],
        columns,
        kind,
        notes,
        None if log_weights is None else log_weights[rows],
        labelled=found.chain is not None,
        place=lambda chain, draw: table.place(rows[chain, draw]),
    )
