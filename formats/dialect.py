"""How a table was written as text: its separator, its decimal mark, and where its header and rows begin."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from samplerbench.core.errors import Error
from samplerbench.formats import limits
from samplerbench.formats.cells import DECIMAL_COMMA, is_number
from samplerbench.formats.text import Text

SEPARATORS = {";": "semicolons", "\t": "tabs", "|": "bars", ",": "commas", " ": "spaces"}
ONE_COLUMN = "\x1f"  # a separator that never occurs
_SAMPLED_LINES = 64
_SAMPLED_CHARACTERS = 200_000
_MOST_TITLE_LINES = 100
_WHOLE = re.compile(r"[-+]?[0-9]+")
_SPOILT_NUMBER = re.compile(r"\d[.,．]\d|^#")
_GROUPED = re.compile(r"[-+−]?[1-9][0-9]{0,2},[0-9]{3}")


@dataclass(frozen=True)
class Dialect:
    separator: str
    decimal: str
    width: int
    header: list[str] | None
    first_row: int  # an index into the text's lines


def split_cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = " ".join(line.split())
    try:
        cells = next(csv.reader([line.rstrip("\n")], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:  # a cell past the module's limit of 128 KiB: this is not the separator
        return [line]
    return [cell.strip() for cell in cells]


def _sample(lines: list[str]) -> list[str]:
    """Lines from all over the file, but not from its top, where a title and a header may stand."""
    body = lines[min(len(lines) // 2, _MOST_TITLE_LINES) :]
    count = min(_SAMPLED_LINES, max(3, _SAMPLED_CHARACTERS // len(body[0])))
    return body[:: max(1, len(body) // count)]


def _find_separator(sample: list[str]) -> str:
    """The one that splits most lines, and leaves the largest share of numbers."""
    shares = {}
    for separator in SEPARATORS:
        rows = [split_cells(line[:_SAMPLED_CHARACTERS], separator) for line in sample]
        if 2 * sum(len(row) > 1 for row in rows) >= len(rows):
            filled = [cell for row in rows for cell in row if cell]
            numbers = sum(map(is_number, filled))
            shares[separator] = (numbers / max(len(filled), 1), len(filled) > len(rows))
    return max(shares, key=shares.__getitem__, default=ONE_COLUMN)


def _is_one_column_with_commas(text: Text, sample: list[str], dim: int | None) -> bool:
    """`1,5` is one number or two."""
    cells = [line.strip() for line in sample]
    if not all(DECIMAL_COMMA.fullmatch(cell) or (is_number(cell) and "." not in cell) for cell in cells):
        return False
    top = (split_cells(line, ",") for line in text.lines[:_MOST_TITLE_LINES])
    headings = [row for row in top if not any(map(is_number, row))]
    if headings and len(headings[-1]) > 1:
        return False
    if headings or dim == 1 or any(re.search(r"^-0,|,0[0-9]", cell) for cell in cells):
        return True
    if dim == 2:
        return False
    raise Error(
        f"{cells[0]!r} may be two numbers, or one with a decimal comma. Add a header that names the columns."
    )


def _find_decimal(rows: list[list[str]], separator: str) -> str:
    numbers = [cell for row in rows for cell in row if is_number(cell)]
    with_comma = [cell for cell in numbers if "," in cell]
    if len(with_comma) <= sum("." in cell for cell in numbers):
        return "."
    if separator != ";" and all(map(_GROUPED.fullmatch, with_comma)):
        raise Error(
            f"The comma in {with_comma[0]!r} may mark decimals or thousands. Save it with decimal points."
        )
    return ","


def _counts_columns(row: list[str], following: list[str]) -> bool:
    """Whether this is the header `0,1,2` that pandas gives unnamed columns, above a row of fractions."""
    places = [at for at, cell in enumerate(row) if is_number(cell)]
    counts = [row[at] for at in places]
    starts = (0, 1) if len(places) > 1 else (0,)
    return (
        len(row) == len(following)
        and any(counts == [str(start + step) for step in range(len(places))] for start in starts)
        and not any(_WHOLE.fullmatch(following[at]) for at in places)
    )


def _rows_above_numbers(text: Text, separator: str, numeric: list[int]) -> list[list[str]]:
    above: list[list[str]] = []
    for at, line in enumerate(text.lines[:_MOST_TITLE_LINES]):
        row = split_cells(line, separator)
        numbers = sum(is_number(row[place]) for place in numeric if place < len(row))
        filled = [cell for cell in row if cell]
        if (numbers and 2 * numbers >= len(numeric)) or (filled and all(map(is_number, filled))):
            following = split_cells("".join(text.lines[at + 1 : at + 2]), separator)
            has_header = bool(above) and sum(map(bool, above[-1])) >= len(numeric)
            return [*above, row] if not has_header and _counts_columns(row, following) else above
        above.append(row)
    raise Error(
        f"It has no draws: no numbers follow line {text.numbers[0]:,}, {text.lines[0].strip()[:60]!r}. "
        "It may be empty or cut off, or not be a table."
    )


def _commented_header(text: Text, separator: str, width: int) -> list[str] | None:
    """`numpy.savetxt` writes the header as a comment."""
    comment = text.comments.get(int(text.numbers[0]) - 1, "")
    for attempt in (separator, ",", " "):
        names = split_cells(comment, attempt)
        if len(names) == width and all(names[1:]) and not any(map(is_number, names)):
            return names
    return None


def _may_be_either(upper: list[str], lower: list[str], separator: str) -> bool:
    """Whether two lines as wide as the table may be a header and a faulty row, not a title and a header."""
    if len(upper) > 1 and separator != " ":
        return True
    is_title = separator == " " or " " in upper[0] or upper[0].startswith("sep=")
    return not is_title or any(map(_SPOILT_NUMBER.search, lower))


def _find_header(text: Text, separator: str, rows: list[list[str]]) -> tuple[list[str] | None, int]:
    """The header, and the index of the line after it. `rows` are typical rows."""
    width = len(rows[0])
    columns = list(zip(*rows, strict=True))
    used = [at for at, column in enumerate(columns) if any(column)]
    numeric = [at for at in used if 2 * sum(map(is_number, columns[at])) >= len(rows)]
    above = _rows_above_numbers(text, separator, numeric)
    if not above:
        return _commented_header(text, separator, width), 0

    def names_all(row: list[str]) -> bool:
        return len(row) > used[-1] and not any(row[width:]) and all(row[at] for at in used[1:] or used)

    headers = [at for at, row in enumerate(above) if names_all(row)]
    if len(headers) > 1 and _may_be_either(above[headers[-2]], above[headers[-1]], separator):
        first, second = (f"{text.numbers[at]:,} ({text.lines[at].strip()[:40]!r})" for at in headers[-2:])
        raise Error(f"Lines {first} and {second} both hold text, not numbers. Keep one header.")
    if headers:
        return (above[headers[-1]] + [""] * width)[:width], headers[-1] + 1
    last = above[-1]
    labels_rows = len(set(columns[0])) == len(rows) and all(
        _WHOLE.fullmatch(cell) or not is_number(cell) for cell in columns[0]
    )
    if len(last) == width - 1 and labels_rows:  # R's write.table gives row names no heading
        return ["", *last], len(above)
    if sum(map(bool, last)) == 1 and not any(mark in last[0] for mark in ",;\t"):  # a title alone
        return None, len(above)
    if len(last) == width:
        return last, len(above)
    raise Error(
        f"The header on line {text.numbers[len(above) - 1]:,} has {len(last):,} cells, but the rows have "
        f"{width:,}. Give each column one name, and use one separator that differs from the decimal mark."
    )


def find_dialect(text: Text, dim: int | None = None) -> Dialect:
    sample = _sample(text.lines)
    separator = _find_separator(sample)
    if separator == "," and _is_one_column_with_commas(text, sample, dim):
        separator = ONE_COLUMN
    if separator != " ":
        limits.require_within(sample[0].count(separator), 2 * limits.COLUMNS, "separators in a line")
    rows = [split_cells(line, separator) for line in sample]
    width = Counter(map(len, rows)).most_common(1)[0][0]
    rows = [row for row in rows if len(row) == width]
    if not any(map(any, rows)):
        raise Error("Most of its cells are empty, which is how pandas writes NaN. Save finite draws.")
    header, first_row = _find_header(text, separator, rows)
    return Dialect(separator, _find_decimal(rows, separator), width, header, first_row)
