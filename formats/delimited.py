"""Plain CSV, as R, pandas, NumPy and spreadsheets save it."""

import pyarrow as pa
import pyarrow.csv

from samplerbench.core.errors import Error
from samplerbench.formats import limits
from samplerbench.formats.cells import is_number
from samplerbench.formats.dialect import SEPARATORS, Dialect, find_dialect, split_cells
from samplerbench.formats.names import counted
from samplerbench.formats.reader import Contents, Request
from samplerbench.formats.table import Table, is_bookkeeping, read_table
from samplerbench.formats.text import Text

_BLOCK_BYTES = 2**24
_COPIED_LINES = 4096
_COMPARED_ROWS = 1000


def _split_columns(lines: list[str], dialect: Dialect) -> pa.Table | None:
    """All cells as text, so that a fault can be quoted; None if some line does not split like the others."""
    # Arrow gets memory of its own: a thread that frees Python's while the program ends aborts it.
    buffer = pa.BufferOutputStream()
    for start in range(0, len(lines), _COPIED_LINES):
        batch = lines[start : start + _COPIED_LINES]
        if dialect.separator == " ":
            batch = [" ".join(line.split()) + "\n" for line in batch]
        buffer.write("".join(batch).encode())
    names = [str(position) for position in range(dialect.width)]
    try:
        cells = pyarrow.csv.read_csv(
            buffer.getvalue(),
            pyarrow.csv.ReadOptions(column_names=names, block_size=max(_BLOCK_BYTES, 200 * len(lines[0]))),
            pyarrow.csv.ParseOptions(delimiter=dialect.separator),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    return cells if cells.num_rows == len(lines) else None


def _ragged(text: Text, dialect: Dialect, first_row: int) -> Error:
    for at in range(first_row, len(text.lines)):
        line, number = text.lines[at], text.numbers[at]
        if line.count('"') % 2:
            return Error(f"Line {number:,} opens a quotation mark and does not close it. Correct the line.")
        plain = dialect.separator != " " and '"' not in line
        count = line.count(dialect.separator) + 1 if plain else len(split_cells(line, dialect.separator))
        if count != dialect.width:
            remedy = "The file may be cut off. " * (at == len(text.lines) - 1 and count < dialect.width)
            return Error(
                f"Line {number:,} has {counted(count, 'cell')}, but the other rows have {dialect.width:,}: "
                f"{line.strip()[:60]!r}. {remedy}Complete or remove the line."
            )
    return Error("Its rows cannot be split into cells. Check its quotation marks.")


def _refuse_cut_number(text: Text, last_column: pa.ChunkedArray) -> None:
    """With no line end, a last cell that is far shorter than all those above it was cut."""
    if text.lines[-1].endswith("\n") or len(last_column) < 20:
        return
    *others, last = (cell.strip().lstrip("-") for cell in last_column[-_COMPARED_ROWS:].to_pylist())
    if len(last) + 3 < min(map(len, others)):
        raise Error(
            f"Line {text.numbers[-1]:,} stops at {last!r} with no line end, so the file seems to be cut off. "
            "Remove the line, or end it if it is whole."
        )


def _refuse_missing_draws(text: Text, dialect: Dialect) -> None:
    """A row of empty cells between draws is a spreadsheet's spacer, or a diverged draw from pandas."""
    between = [
        number for number in text.empty_rows if text.numbers[dialect.first_row] < number < text.numbers[-1]
    ]
    if between and not any(map(is_bookkeeping, dialect.header or ())):
        raise Error(
            f"Line {between[0]:,} is a row of empty cells, which is how pandas writes a draw of NaN. "
            "If it is only an empty row, remove it."
        )


def parse_table(text: Text, dialect: Dialect, skip: int = 0) -> Table:
    """The rows under the header, less the first `skip`."""
    first_row = dialect.first_row + skip
    if first_row >= len(text.lines):
        raise Error("It has a header but no draws. It may be cut off.")
    limits.require_within(dialect.width, limits.COLUMNS, "columns")
    _refuse_missing_draws(text, dialect)
    cells = _split_columns(text.lines[first_row:], dialect)
    if cells is None:
        raise _ragged(text, dialect, first_row)
    _refuse_cut_number(text, cells.column(dialect.width - 1))

    notes = [f"separated by {SEPARATORS[dialect.separator]}"] if dialect.separator in ";\t| " else []
    notes += ["decimal commas"] * (dialect.decimal == ",")
    notes += ["no header"] * (dialect.header is None)
    if titles := dialect.first_row - (dialect.header is not None and dialect.first_row > 0):
        notes.append(f"{counted(titles, 'line')} of title skipped")
    if text.empty_rows:
        notes.append(f"{counted(len(text.empty_rows), 'row')} of empty cells skipped")
    columns, numbers = cells.columns, text.numbers[first_row:]
    if dialect.header is None:  # a separator may close each line
        columns = [column for column in columns if column[0].as_py() or any(column.unique().to_pylist())]
        notes += ["empty columns skipped"] * (len(columns) < dialect.width)
    return Table(
        dialect.header,
        len(columns),
        cells.num_rows,
        lambda positions: [columns[position] for position in positions],
        lambda row: f"line {numbers[row]:,}",
        dialect.decimal,
        notes,
        [at for at, column in enumerate(columns) if not is_number(column[0].as_py().strip())],
    )


def read_csv(text: Text, request: Request) -> Contents:
    return read_table(parse_table(text, find_dialect(text, request.stored_dim)), "CSV", request)
