"""Which lines of a text file are rows and which are comments, with their numbers in the file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from samplerbench.core.arrays import Indices
from samplerbench.core.errors import Error
from samplerbench.core.resources import require_memory
from samplerbench.formats import limits

ENCODING = "utf-8-sig"
# A comment, or separators alone. A spreadsheet quotes a comment that holds the separator. Its `#N/A` and
# `#NUM!` are cells, whose rows pandas' own `comment` option would drop.
_NO_ROW = re.compile(r'[ \t]*+"?#(?!N/A|[A-Z/0]+[!?])(.*)\n?|[ \t,;|\n]*+')


@dataclass
class Text:
    path: Path
    numbers: Indices  # of the lines with cells, from 1
    skipped: dict[int, str]  # the other lines
    comments: dict[int, str]
    last_line: str

    def rows(self) -> Iterator[tuple[int, str]]:
        with self.path.open(encoding=ENCODING) as file:
            yield from ((number, line) for number, line in enumerate(file, 1) if number not in self.skipped)


def read_text(path: Path) -> Text:
    size = path.stat().st_size
    limits.require_within(size, limits.TEXT_BYTES, "bytes of text")
    require_memory(size / 2, f"Reading {size:,} bytes of text", limits.REMEDY)
    skipped, comments, number, line = {}, {}, 0, ""
    try:
        with path.open(encoding=ENCODING) as file:
            for number, line in enumerate(islice(file, limits.TEXT_LINES + 1), 1):
                if "\0" in line:
                    raise UnicodeError
                if line[0] < "-" or line[0] in ";|":  # faster than the pattern, and false of numbers
                    if found := _NO_ROW.fullmatch(line):
                        skipped[number] = line
                    if found and found[1] is not None:
                        comments[number] = found[1]
    except UnicodeError:
        raise Error("It is neither UTF-8 text nor a known binary format. Save it as CSV in UTF-8.") from None
    limits.require_within(number, limits.TEXT_LINES, "lines or more")
    if len(skipped) == number:
        raise Error("It has no rows: it is empty, or cut off before they begin.")
    return Text(path, np.delete(np.arange(number + 1), [0, *skipped]), skipped, comments, line)
