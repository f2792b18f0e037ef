"""A table of cells, and its columns as numbers."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from samplerbench.core.arrays import Array, Indices
from samplerbench.core.errors import Error

_NUMBER = re.compile(r"[-+−]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[-+−]?[0-9]+)?|inf|infinity|nan)", re.IGNORECASE)
_WORDS = {"true": 1.0, "false": 0.0}
_MISSING = {"", "na", "n/a", "#n/a", "<na>", "null", "none", "missing"}
# Thousands are read only before a decimal mark, since 1,234 alone is ambiguous.
_THOUSANDS = re.compile(r"(?<=[0-9])[,' \u00a0\u202f](?=[0-9]{3}([,' \u00a0\u202f][0-9]{3}){0,9}\.[0-9])")
DECIMAL_COMMA = re.compile(r"[-+−]?[0-9]+,[0-9]+([eE][-+]?[0-9]+)?")


def is_number(cell: str) -> bool:
    """Whether this is a number, with either decimal mark, or the mark of a missing one."""
    return bool(
        _NUMBER.fullmatch(cell) or DECIMAL_COMMA.fullmatch(cell) or (cell and cell.lower() in _MISSING)
    )


def _as_number(written: object, decimal: str) -> float | None:
    cell = str(written).strip()
    # Where only a part of a long column has text, pandas has made floats of the rest.
    if decimal == "," and isinstance(written, str):
        cell = cell.translate(str.maketrans(",.", ".,"))
    if _NUMBER.fullmatch(plain := _THOUSANDS.sub("", cell)):
        return float(plain.replace("−", "-"))
    return np.nan if cell.lower() in _MISSING else _WORDS.get(cell.lower())


@dataclass
class Table:
    header: list[str] | None
    width: int
    rows: int
    load: Callable[[list[int]], list[np.ndarray]]  # the columns at these positions, with text as objects
    place: Callable[[int], str] = lambda row: f"row {row + 1:,}"
    decimal: str = "."
    notes: list[str] = field(default_factory=list)
    texts: Sequence[int] = ()  # the columns that may hold words

    def name(self, position: int) -> str:
        return (self.header and self.header[position]) or str(position + 1)

    def numbers(self, position: int, column: np.ndarray | None = None) -> Array:
        """A column as float64, with NaN for missing cells."""
        column, name = self.load([position])[0] if column is None else column, self.name(position)
        if column.dtype.kind in "fiub":
            return column.astype(np.float64, copy=False)
        if column.dtype != object:
            raise Error(f"Column {name} holds {column.dtype}, not numbers. Choose others with --columns.")
        numbers = [_as_number(cell, self.decimal) for cell in column]
        if None not in numbers:
            return np.array(numbers)
        cell = str(column[row := numbers.index(None)]).strip()
        if cell == name:
            remedy = "The header is repeated there: give each chain as a file of its own."
        elif re.fullmatch(r"[-+−]?[0-9][0-9.,'\u00a0\u202f]*", cell):
            remedy = (
                f"The file's decimal mark is {self.decimal!r}: use it throughout, and group no thousands."
            )
        elif re.search(r"[0-9][,;|\s]+[-+−]?[0-9]", cell):
            remedy = (
                "If it is several, name what separates them with --separator, or save the file with commas."
            )
        else:
            remedy = "Correct or remove it, or leave the column out (for draws, with --columns)."
        raise Error(f"{self.place(row).capitalize()}, column {name}: {cell[:40]!r} is not a number. {remedy}")

    def counts(self, position: int) -> Array | None:
        """A column of whole numbers, or None for a column of fractions. It must have no gaps."""
        numbers = self.numbers(position)
        if (np.floor(numbers) < numbers).any():
            return None
        self.require_filled(position, np.isfinite(numbers))
        return numbers

    def require_filled(self, position: int, filled: np.ndarray) -> None:
        if not filled.all():
            place = self.place(int(filled.argmin())).capitalize()
            raise Error(f"{place}, column {self.name(position)}: the cell is empty or NaN. Fill it in.")

    def starts_with_text(self, position: int) -> bool:
        first = self.load([position])[0][0]
        return isinstance(first, str) and not is_number(first.strip() or "NA")

    def coded(self, position: int) -> tuple[list[str], Indices]:
        """The distinct cells of a column as text, "" for a missing one, and each row's place among them."""
        import pandas as pd  # slow to import, and arrays need none of it

        codes, cells = pd.factorize(self.load([position])[0], use_na_sentinel=False)
        merged, words = pd.factorize(
            np.array(["" if pd.isna(cell) else str(cell).strip() for cell in cells], object)
        )
        return words.tolist(), merged[codes]

    def without_first(self, rows: int) -> "Table":
        return replace(
            self,
            rows=self.rows - rows,
            load=lambda positions: [column[rows:] for column in self.load(positions)],
            place=lambda row: self.place(row + rows),
        )
