"""A user's table of data, with a column for each variable."""

import re
from pathlib import Path

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Error
from samplerbench.formats.cells import Table, is_number
from samplerbench.formats.delimited import parse_table
from samplerbench.formats.draws import naming
from samplerbench.formats.roles import ROW_LABELS, counts_rows
from samplerbench.formats.text import read_text

_IDENTIFIER = re.compile(r"(.*[_. ])?id|index|row(names?)?|obs", re.IGNORECASE)


def _numbers(table: Table, position: int) -> Array:
    """Two words become 0 and 1 in the order of the alphabet, as in R: No and Yes, or Down and Up."""
    if table.starts_with_text(position):
        cells, codes = table.coded(position)
        table.require_filled(position, np.array([bool(cell) and cell != "NA" for cell in cells])[codes])
        words, places = np.unique([cell.casefold() for cell in cells], return_inverse=True)
        if len(words) == 2 and not any(map(is_number, words)):
            return np.asarray(places[codes], dtype=np.float64)
    numbers = table.numbers(position)
    table.require_filled(position, ~np.isnan(numbers))
    if np.isinf(numbers).any():
        place = table.place(int(np.isinf(numbers).argmax())).capitalize()
        raise Error(f"{place}, column {table.name(position)}: the value is infinite. Correct it.")
    return numbers


def read_columns(path: Path) -> dict[str, Array]:
    """The columns of a CSV file as finite numbers, without row labels. With no header they are x1, x2, …."""
    with naming(path):
        table = parse_table(read_text(path))
        columns = {}
        for position, name in enumerate(table.header or [f"x{at + 1}" for at in range(table.width)]):
            if ROW_LABELS.fullmatch(name):
                if position and np.isfinite(table.numbers(position)).any():
                    raise Error(
                        f"Column {position + 1} holds numbers but has no name. Name it in the header."
                    )
                continue
            if name in columns:
                raise Error(f"Two columns are named {name!r}. Rename one.")
            numbers = _numbers(table, position)
            may_count = _IDENTIFIER.fullmatch(name) if table.header else position == 0
            if not (may_count and counts_rows(numbers)):
                columns[name] = numbers
        return columns
