"""Tables with no header, whose columns or rows are named in a second file beside them."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from samplerbench.core.errors import Error
from samplerbench.formats.cells import Table
from samplerbench.formats.text import read_text


def _entries(index: Path) -> list[list[str]]:
    try:
        return [line.split() or [""] for _, line in read_text(index).rows()]
    except Error as error:
        raise Error(f"Its index, {index.name}, cannot be read. {error}") from None


def _with_named_columns(table: Table, index: Path) -> Table:
    """GetDist's layout: a weight, −log posterior and the parameters, with a star on derived ones."""
    names = [entry[0].removesuffix("*") for entry in _entries(index)]
    if table.width != len(names) + 2:
        raise Error(
            f"It has {table.width:,} columns, but a weight, −log posterior and the names in {index.name} "
            f"make {len(names) + 2:,}. Correct or move {index.name}."
        )
    return replace(table, header=["weight", "minuslogpost", *names])


def _with_named_rows(table: Table, index: Path) -> Table:
    """CODA's layout, which is a long table: the index gives each variable's first and last row."""
    fault = Error(f"{index.name} does not give a name and two rows for each part of its {table.rows:,} rows.")
    names, ends = [], [0]
    for *name, first, last in ([""] * (3 - len(entry)) + entry for entry in _entries(index)):
        if first != str(ends[-1] + 1) or not last.isdecimal() or int(last) <= ends[-1]:
            raise fault
        names.append("".join(name).strip("\"'"))
        ends.append(int(last))
    if ends[-1] != table.rows:
        raise Error(f"{index.name} counts {ends[-1]:,} rows, but it has {table.rows:,}. One may be cut off.")
    columns = [*table.load([0, 1]), np.repeat(np.array(names, dtype=object), np.diff(ends))]
    return replace(
        table,
        header=["iteration", "value", "variable"],
        width=3,
        load=lambda positions: [columns[position] for position in positions],
        texts=[2],
    )


def with_index_file(table: Table, path: Path) -> Table:
    """`run_1.txt` goes with `run.paramnames`, and `CODAchain1.txt` with `CODAindex.txt`."""
    if table.header is not None:
        return table
    root = re.sub(r"[._]?(chain)?[0-9]+$", "", path.stem)
    if table.width == 2:
        endings, read = [".ind", f"index{path.suffix}", f"Index{path.suffix}"], _with_named_rows
    else:
        endings, read = [".paramnames"], _with_named_columns
    for index in (path.with_name(stem + ending) for stem in (path.stem, root) for ending in endings):
        if index.is_file():
            return replace(read(table, index), notes=[*table.notes, f"names from {index.name}"])
    return table
