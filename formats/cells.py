"""Cells of a table as numbers."""

import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Error

_NUMBER = r"[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|inf|infinity|nan)"
_MISSING = r"|na|n/a|#n/a|<na>|null|none|missing"
_THOUSANDS = "[,·' \u00a0\u202f]"  # read only before a decimal mark, since 1,234 alone is ambiguous
_CELL = re.compile(f"{_NUMBER}|{_MISSING}", re.IGNORECASE)
DECIMAL_COMMA = re.compile(r"[-+−]?[0-9]+,[0-9]+([eE][-+]?[0-9]+)?")


def is_number(cell: str) -> bool:
    """Whether this is a number, with either decimal mark, or the mark of a missing one."""
    return bool(
        cell
        and len(cell) < 400
        and (_CELL.fullmatch(cell.replace("−", "-")) or DECIMAL_COMMA.fullmatch(cell))
    )


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def _floats(column: pa.ChunkedArray) -> Array:
    return np.asarray(pc.cast(column, pa.float64(), safe=False).to_numpy(), dtype=np.float64)


def as_numbers(column: pa.ChunkedArray, name: str, place: Callable[[int], str], decimal: str = ".") -> Array:
    """A column as float64, with NaN for missing cells. `place` says where a row stands in the file."""
    if not is_text(column.type):
        kinds = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_decimal)
        if not any(is_kind(column.type) for is_kind in (*kinds, pa.types.is_null)):
            raise Error(f"Column {name} holds {column.type}, not numbers. Choose others with --columns.")
        return _floats(column)
    text = column
    if decimal == ",":  # a point then groups thousands or is a slip, and must not pass for a decimal mark
        text = pc.replace_substring(pc.replace_substring(text, ".", "·"), ",", ".")
    with suppress(pa.ArrowInvalid):
        return _floats(text)
    text = pc.replace_substring(pc.utf8_trim_whitespace(text), "−", "-")
    grouped = pc.match_substring_regex(text, rf"^[-+]?[1-9][0-9]{{0,2}}({_THOUSANDS}[0-9]{{3}})+\.[0-9]+$")
    text = pc.if_else(grouped, pc.replace_substring_regex(text, _THOUSANDS, ""), text)
    for words, number in ((_MISSING, "nan"), ("true", "1"), ("false", "0")):
        text = pc.if_else(pc.match_substring_regex(text, f"^({words})$", ignore_case=True), number, text)
    row = pc.index(pc.match_substring_regex(text, f"^({_NUMBER})$", ignore_case=True), False).as_py()
    if row < 0:
        return _floats(text)
    cell = column[row].as_py().strip()
    if cell == name:
        remedy = "The header is repeated there: give each chain as a file of its own."
    elif re.fullmatch(r"[-+−]?[0-9][0-9.,'\s]*", cell):
        remedy = f"The file's decimal mark is {decimal!r}: use it throughout, with no thousands separators."
    else:
        remedy = "Correct or remove it, or leave the column out (for draws, with --columns)."
    raise Error(f"{place(row).capitalize()}, column {name}: {cell[:40]!r} is not a number. {remedy}")
