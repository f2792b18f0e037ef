"""From a table with a row for each draw to chains: which columns count rows, label chains or weigh draws."""

import re
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from samplerbench.core.arrays import Array, Indices
from samplerbench.core.errors import Error
from samplerbench.formats import limits
from samplerbench.formats.axes import ROWS, Axes, refuse_other_axes
from samplerbench.formats.cells import Table, is_number
from samplerbench.formats.long_table import widened
from samplerbench.formats.names import default_names, listed, without_tuple
from samplerbench.formats.reader import FileContents, ReadRequest
from samplerbench.formats.roles import (
    CHAIN,
    DRAW,
    ROW_LABELS,
    counts_rows,
    is_label,
    marks_divergences,
    may_be_statistic,
)
from samplerbench.formats.weights import Weights, find_unnamed_weights, find_weights

_CHAIN_AND_DRAW = re.compile(r"\(([0-9]+), ?([0-9]+)\)")  # ArviZ 1's row labels
_BLOCK = 4096  # rows


@dataclass
class _Bookkeeping:
    """The columns that say where a row belongs."""

    positions: set[int] = field(default_factory=set)
    chain: np.ndarray | None = None
    draw: Array | None = None
    row_labels: Array | None = None
    notes: list[str] = field(default_factory=list)


def _chain_labels(table: Table, position: int) -> np.ndarray | None:
    if not table.starts_with_text(position):
        return table.counts(position)
    words, codes = table.coded(position)
    table.require_filled(position, np.array([bool(word) for word in words])[codes])
    return np.unique(words, return_inverse=True)[1][codes]


def _is_remark(table: Table, position: int) -> bool:
    """Words that neither group the rows nor are spoilt numbers: the same in every row, or in few rows."""
    words, codes = table.coded(position)
    if "" not in words:
        return len(words) == 1 < table.rows and _is_word(words[0])
    filled = int(np.count_nonzero(codes != words.index("")))
    return 0 < 2 * filled < table.rows and all(_is_word(w) and not re.search(r"\d", w) for w in words)


def _is_word(cell: str) -> bool:
    return not is_number(cell) and cell.lower() not in ("true", "false")


def _find_bookkeeping(table: Table) -> _Bookkeeping:
    found = _Bookkeeping()
    named = [(at, name) for at, name in enumerate(table.header or ()) if is_label(name)]
    for position, name in named:
        if CHAIN.fullmatch(name) and (labels := _chain_labels(table, position)) is not None:
            if found.chain is not None:
                raise Error(f"More than one column labels the chains, {name!r} among them. Keep one.")
            found.chain = labels
            found.positions.add(position)
        elif ROW_LABELS.fullmatch(name):
            found.positions.add(position)
            if table.starts_with_text(position):
                words, codes = table.coded(position)
                if _CHAIN_AND_DRAW.fullmatch(words[0]):
                    pairs = [_CHAIN_AND_DRAW.fullmatch(word) for word in words]
                    table.require_filled(position, np.array([bool(pair) for pair in pairs])[codes])
                    found.chain, found.draw = np.array([p.groups() for p in pairs if p], dtype=float)[codes].T
                continue
            if np.isnan(table.numbers(position)).all():  # a spreadsheet's empty column
                continue
            if (labels := table.counts(position)) is None:
                raise Error(f"Column {position + 1} holds numbers but has no name. Name it in the header.")
            found.row_labels = labels
    found.positions.update(at for at in table.texts if _is_remark(table, at))
    for pattern in DRAW:
        for position, name in named:
            if (
                pattern.fullmatch(name)
                and position not in found.positions
                and (counts := table.counts(position)) is not None
            ):
                found.draw = counts if found.draw is None else found.draw
                found.positions.add(position)
    if table.width > 1 and 0 not in found.positions:
        with suppress(Error):  # a first column of text is refused later, if it is chosen
            if counts_rows(first := table.numbers(0)):
                found.positions.add(0)
                found.row_labels = first
    return found


def _chains_from_repeats(counter: Array) -> Indices | None:
    """Chain labels for a counter that runs 1 2 3 1 2, or 1 1 2 2 3 3."""
    steps = np.unique(counter)
    if len(steps) in (1, len(counter)):
        return None
    chains = len(counter) // len(steps)
    if np.array_equal(counter, np.repeat(steps, chains)):
        return np.tile(np.arange(chains), len(steps))
    starts = counter == counter[0]
    return np.cumsum(starts) if (starts[1:] == (np.diff(counter) <= 0)).all() else None


def _rows_by_chain(table: Table, found: _Bookkeeping) -> tuple[Indices, Indices]:
    """The row of each (chain, draw), and the length of each chain. A shorter chain is padded."""
    labels = np.zeros(table.rows) if found.chain is None else found.chain
    _, chain, lengths = np.unique(labels, return_inverse=True, return_counts=True)
    rows = np.lexsort((chain,) if found.draw is None else (found.draw, chain))
    if found.draw is not None:
        repeated = (np.diff(found.draw[rows]) == 0) & (np.diff(chain[rows]) == 0)
        if repeated.any():
            first, second = rows[repeated.argmax() :][:2]
            raise Error(
                f"{table.place(first).capitalize()} and {table.place(second)} are both draw "
                f"{found.draw[first]:.0f} of one chain. Give each draw one row: add a column 'chain', "
                "or give each element of a variable its own column."
            )
    limits.require_numbers(len(lengths) * int(lengths.max()))
    draws = np.minimum(np.arange(lengths.max()), lengths[:, None] - 1)
    return rows[(np.cumsum(lengths) - lengths)[:, None] + draws], lengths


def _arranged(table: Table, found: _Bookkeeping, given: Axes | None) -> tuple[Indices, Indices | None]:
    if found.chain is None and found.draw is not None and np.ptp(found.draw) == 0:
        found.draw = None  # a constant, such as a step size of 1, orders nothing
    counter = found.row_labels if found.draw is None else found.draw
    if found.chain is None and counter is not None and given is None:
        found.chain = _chains_from_repeats(counter)
        if found.chain is not None and table.header is None and table.width == 2:
            raise Error(
                "Its counter starts again, either for each variable or for each chain. For variables, as in "
                "CODA, put the index file (.ind, or CODAindex.txt) beside it. For chains, add a header."
            )
        if found.chain is not None:
            found.notes.append("chains told apart by their repeated draw numbers")
    if found.chain is not None:
        refuse_other_axes(given, Axes())
        return _rows_by_chain(table, found)
    axes = given or ROWS
    if axes.order[-1] != "dim":
        raise Error(
            f"A table has a column for each coordinate, so --axes {axes} must end in dim. Transpose it."
        )
    in_order = np.arange(table.rows) if axes.chains else _rows_by_chain(table, found)[0][0]
    return axes.arrange(in_order[:, None])[:, :, 0], None


def _weights(table: Table, header: list[str], request: ReadRequest) -> tuple[int, Weights]:
    if not header:
        return find_unnamed_weights(table.width, table.numbers, request)
    weights = find_weights(header, lambda name: table.numbers(header.index(name)), request)
    return -1 if weights.name is None else header.index(weights.name), weights


def _gathered(columns: list[Array], rows: Indices) -> Array:
    """As (chain, draw, column), a block of rows at a time, so that the transposition stays in the cache."""
    values, flat = np.empty((rows.size, len(columns))), rows.ravel()
    in_order = bool((np.diff(flat) == 1).all()) and flat[0] == 0
    for first in range(0, len(flat), _BLOCK):
        block = slice(first, min(first + _BLOCK, len(flat)))
        values[block] = np.array([column[block if in_order else flat[block]] for column in columns]).T
    return values.reshape(*rows.shape, -1)


def read_table(table: Table, kind: str, request: ReadRequest) -> FileContents:
    limits.require_within(table.rows, limits.NUMBERS, "rows")
    if not table.rows:
        raise Error("It has a header but no draws. It may be cut off.")
    table = widened(table)
    limits.require_within(table.width, limits.COLUMNS, "columns")
    found, header = _find_bookkeeping(table), [*map(without_tuple, table.header or ())]
    weights_at, weights = _weights(table, header, request)
    rows, lengths = _arranged(table, found, request.axes)

    offered = [at for at in range(table.width) if at not in found.positions and at != weights_at]
    names = [header[position] for position in offered] if header else default_names(len(offered))
    columns = request.choose(names, named=bool(header) and not all(map(str.isdecimal, names)))
    # Stan marks its own statistics, and a target's dimension tells how many columns are parameters.
    is_settled = columns.asked or request.like or request.dim or any(name.endswith("__") for name in names)
    if not is_settled and (doubtful := next(filter(may_be_statistic, columns.names), None)):
        raise Error(
            f"{doubtful!r} may be a parameter or the sampler's statistic. Choose among "
            f"{listed(columns.names)} with --columns."
        )
    positions = [offered[at] for at in columns.chosen]
    limits.require_numbers(rows.size * len(positions))
    numbers = [table.numbers(at, column) for at, column in zip(positions, table.load(positions), strict=True)]
    flags = next((at for at, name in enumerate(header) if marks_divergences(name)), None)

    notes = list(table.notes) if header else [*table.notes, "no header"]
    if labels := sorted(found.positions - {weights_at}):
        notes.append(
            f"{listed((header and header[at]) or f'column {at + 1}' for at in labels)} taken as labels"
        )
    return FileContents(
        _gathered(numbers, rows),
        columns,
        kind,
        [*notes, *weights.notes, *found.notes],
        None if weights.logs is None else weights.logs[rows],
        labelled=found.chain is not None,
        place=lambda chain, draw: table.place(rows[chain, draw]),
        lengths=lengths,
        divergent=None if flags is None else table.numbers(flags)[rows] > 0,
    )
