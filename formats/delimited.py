"""A table saved as text. CleverCSV finds the separator, and pandas reads the rows."""

import re
import warnings
from itertools import islice

import numpy as np
import pandas as pd
from clevercsv import Detector

from samplerbench.core.errors import Error
from samplerbench.formats import limits
from samplerbench.formats.cells import DECIMAL_COMMA, Table, is_number
from samplerbench.formats.header import cells_of, header_among, lines_of_text
from samplerbench.formats.names import counted
from samplerbench.formats.reader import SEPARATORS
from samplerbench.formats.roles import is_label
from samplerbench.formats.text import ENCODING, Text

_ONE_COLUMN = "\t"  # any separator that does not occur would do
_TOP_LINES = 128  # the first half may hold a title and the header, and the second holds typical rows
_SAMPLED, _SNIFFED = 4000, 600  # characters
_GROUPED = re.compile(r"[-+−]?[1-9][0-9]{0,2},[0-9]{3}")


def _commas_are_decimal(top: list[str], sample: list[str], dim: int | None) -> bool:
    """A sniffer takes them for separators, and would split each number in two."""
    rows = [re.split(r"[;|\s]+", line.strip()) for line in sample]
    cells = [cell for row in rows for cell in row if "," in cell]
    if not cells or not all(map(DECIMAL_COMMA.fullmatch, cells)):
        return False
    if len(rows[-1]) > 1:
        return True
    if headings := [line for line in top if not any(map(is_number, cells_of(line, ",")))]:
        return "," not in re.sub(r'"[^"]*"|\[[^]]*\]', "", headings[-1])
    if dim not in (1, 2):
        raise Error(
            f"{cells[0]!r} may be two numbers, or one with a decimal comma. Add a header that names the "
            "columns, or give --separator: comma for two numbers, and semicolon for one."
        )
    return dim == 1


def _separator(top: list[str], sample: list[str], dim: int | None) -> str:
    marks = [mark for mark in SEPARATORS.values() if mark != "," or not _commas_are_decimal(top, sample, dim)]
    lines = top[-max(3, min(len(sample), _SNIFFED // len(top[-1]))) :]
    if (
        dialect := Detector().detect("\n".join(line[:_SAMPLED].strip(" \n") for line in lines), marks)
    ) is None:
        raise Error(f"More than one separator fits {top[-1].strip()[:60]!r}. Name it with --separator.")
    return dialect.delimiter or _ONE_COLUMN


def _decimal_mark(cells: list[str], separator: str) -> str:
    with_comma = [cell for cell in cells if "," in cell and is_number(cell)]
    if not with_comma or len(with_comma) <= sum("." in cell and is_number(cell) for cell in cells):
        return "."
    if separator != ";" and all(map(_GROUPED.fullmatch, with_comma)):
        raise Error(
            f"The comma in {with_comma[0]!r} may mark decimals or thousands. Save it with decimal points."
        )
    return ","


def _refuse_odd_line(text: Text, first_row: int, separator: str, width: int) -> None:
    for number, line in islice(text.rows(), first_row, None):
        if line.count('"') % 2:
            raise Error(f"Line {number:,} opens a quotation mark and does not close it. Correct the line.")
        if (count := len(cells_of(line, separator))) != width:
            cause = "The file may be cut off. " if number == text.numbers[-1] and count < width else ""
            raise Error(
                f"Line {number:,} has {counted(count, 'cell')}, but the other rows have {width:,}: "
                f"{line.strip()[:60]!r}. {cause}Complete or remove the line."
            )


def _read_rows(text: Text, first_row: int, separator: str, decimal: str, width: int) -> list[np.ndarray]:
    start = int(text.numbers[first_row])
    try:
        with (
            text.path.open(encoding=ENCODING) as file,
            warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning),
        ):
            list(islice(file, start - 1))  # pandas would pair the quotation marks of the lines that it skips
            frame = pd.read_csv(
                # Only a path is read in threads. An absolute one cannot pass for a URL.
                file if text.skipped else text.path.absolute(),
                sep=r"\s+" if separator == " " else separator,
                decimal=decimal,
                header=None,
                skiprows=[at - start for at in text.skipped if at > start] if text.skipped else first_row,
                skipinitialspace=True,
                encoding=ENCODING,
                compression=None,
            )
    except (pd.errors.ParserError, pd.errors.EmptyDataError, OverflowError):
        frame = pd.DataFrame()
    is_whole = frame.shape == (len(text.numbers) - first_row, width)
    if not is_whole or frame[width - 1].hasnans:  # pandas fills a short row with NaN
        _refuse_odd_line(text, first_row, separator, width)
    if not is_whole:
        raise Error(
            "It grew while it was read, or its quotation marks do not pair. Check them, or read a copy."
        )
    if len(frame) < 10_000 and all(kind.kind in "fiub" for kind in set(frame.dtypes)):
        return list(frame.to_numpy(np.float64).T)  # a copy, but cheaper here than a Series for each column
    return [column.to_numpy() for _, column in frame.items()]


def _refuse_cut_number(text: Text, separator: str, top: list[str]) -> None:
    """With no line end, a last cell that is far shorter than those above it was cut."""
    if text.last_line.endswith("\n") or len(top) < 20 or max(text.skipped, default=0) > text.numbers[-1]:
        return
    *others, last = (cells_of(line, separator)[-1].lstrip("-") for line in (*top[:-1], text.last_line))
    if len(last) + 3 < min(map(len, others)):
        raise Error(
            f"Line {text.numbers[-1]:,} stops at {last!r} with no line end, so the file seems to be cut off. "
            "Remove the line, or end it if it is whole."
        )


def parse_table(text: Text, dim: int | None = None, separator: str | None = None) -> Table:
    top = [line for _, line in islice(text.rows(), _TOP_LINES)]
    sample = top[len(top) // 2 :][: 3 + _SAMPLED // len(top[-1])]
    separator = separator or _separator(top, sample, dim)
    rows = [cells_of(line, separator) for line in sample]
    typical = sorted(rows, key=lambda row: (len(row), sum(map(is_number, row[:20]))))[len(rows) // 2]
    limits.require_within(width := len(typical), limits.COLUMNS, "columns")
    above = lines_of_text(top, separator, typical)
    header = header_among(text, above, separator, [row for row in rows if len(row) == width])
    if not len(numbers := text.numbers[len(above) :]):
        raise Error("It has a header but no draws. It may be cut off.")
    empty = [number for number, line in text.skipped.items() if line.strip(" \n") and "#" not in line]
    gaps = [number for number in empty if numbers[0] < number < numbers[-1]]
    if gaps and not any(map(is_label, header or ())):
        raise Error(
            f"Line {gaps[0]:,} is a row of empty cells, which is how pandas writes a draw of NaN. "
            "If it is only an empty row, remove it."
        )
    decimal = _decimal_mark([cell for row in rows for cell in row], separator)
    columns = _read_rows(text, len(above), separator, decimal, width)
    _refuse_cut_number(text, separator, top[len(above) :])
    if header is None:  # a separator may close each line
        columns = [
            column for column, cell in zip(columns, typical, strict=True) if cell or pd.notna(column).any()
        ]

    titles = len(above) - (header is not None)
    notes = [
        f"separated by {name}s" for name, mark in SEPARATORS.items() if mark == separator != "," and width > 1
    ]
    if decimal == ",":
        notes.append("decimal commas")
    if titles > 0:
        notes.append(f"{counted(titles, 'line')} of title skipped")
    if empty:
        notes.append(f"{counted(len(empty), 'row')} of empty cells skipped")
    return Table(
        header,
        len(columns),
        len(numbers),
        lambda positions: [columns[position] for position in positions],
        lambda row: f"line {numbers[row]:,}",
        decimal,
        notes,
        [at for at, column in enumerate(columns) if column.dtype == object],
    )
