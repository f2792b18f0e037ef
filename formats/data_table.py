"""A user's table of data, with a named column for each variable."""

from pathlib import Path

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Error
from samplerbench.formats.delimited import parse_table
from samplerbench.formats.dialect import find_dialect
from samplerbench.formats.draws import naming
from samplerbench.formats.table import ROW_LABELS
from samplerbench.formats.text import read_text


def read_columns(path: Path) -> dict[str, Array]:
    """Every named column of a CSV file, as finite numbers. Unnamed row labels are left out."""
    with naming(path):
        text = read_text(path)
        table = parse_table(text, find_dialect(text))
        if table.header is None:
            raise Error("It has no header. Add a line that names the columns.")
        columns = {}
        for position, name in enumerate(table.header):
            if ROW_LABELS.fullmatch(name):
                if position and np.isfinite(table.numbers(position)).any():
                    raise Error(
                        f"Column {position + 1} holds numbers but has no name. Name it in the header."
                    )
            elif name in columns:
                raise Error(f"Two columns are named {name!r}. Rename one.")
            else:
                columns[name] = table.numbers(position)
                table.require_filled(position, np.isfinite(columns[name]))
        return columns
