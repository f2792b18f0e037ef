"""A text file as lines of cells and lines of comment, each with its number in the file."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from samplerbench.core.arrays import Indices
from samplerbench.core.errors import Error
from samplerbench.core.resources import require_memory
from samplerbench.formats import limits

# A spreadsheet quotes a comment that holds the separator. `#N/A` and `#NUM!` are cells, not comments.
_COMMENT = re.compile(r'\s*"?#(?!N/A|[A-Z/0]+[!?])')
_EMPTY_CELLS = re.compile(r"[\s,;|]*")


@dataclass
class Text:
    lines: list[str]  # those with cells, each with its line end
    numbers: Indices  # of those lines, from 1
    comments: dict[int, str]
    empty_rows: list[int]  # lines of separators alone


def read_text(path: Path) -> Text:
    size = path.stat().st_size
    limits.require_within(size, limits.TEXT_BYTES, "bytes of text")
    require_memory(size / 2, f"Reading {size:,} bytes of text", limits.REMEDY)
    with path.open("rb") as file:
        count = sum(block.count(b"\n") or block.count(b"\r") for block in iter(lambda: file.read(2**20), b""))
    limits.require_within(count, limits.TEXT_LINES, "lines")
    try:
        with path.open(encoding="utf-8-sig") as file:
            every_line = file.readlines()
    except UnicodeDecodeError:
        raise Error("It is neither UTF-8 text nor a known binary format. Save it as CSV in UTF-8.") from None
    if every_line and "\0" in every_line[0]:
        raise Error("It holds zero bytes, as UTF-16 and binary files do. Save it as CSV in UTF-8.")

    comments, empty_rows = {}, []
    kept = np.ones(len(every_line), dtype=bool)
    for at, line in enumerate(every_line):
        if line[0] in "-0123456789":
            continue
        if comment := _COMMENT.match(line):
            comments[at + 1], kept[at] = line[comment.end() :].rstrip("\n"), False
        elif _EMPTY_CELLS.fullmatch(line):
            kept[at] = False
            if line.strip(" \n"):
                empty_rows.append(at + 1)
    places = np.flatnonzero(kept)
    if not len(places):
        raise Error("It has no rows of draws: it is empty, or cut off before they begin.")
    return Text([every_line[at] for at in places.tolist()], places + 1, comments, empty_rows)
