"""Which lines of a text file are rows and which are comments, with their numbers in the file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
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
_MAY_OPEN_NO_ROW = np.isin(np.arange(256), list(b' \t"#,;|\n'))  # spares most lines the pattern
_BLOCK = 2**17  # characters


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


def _blocks(path: Path) -> Iterator[bytes]:
    """Whole lines, as UTF-8 with Unix line ends."""
    with path.open(encoding=ENCODING) as file:
        while block := file.read(_BLOCK) + file.readline():
            if "\0" in block:
                raise UnicodeError
            yield block.encode()


def read_text(path: Path) -> Text:
    size = path.stat().st_size
    limits.require_within(size, limits.TEXT_BYTES, "bytes of text")
    require_memory(size / 2, f"Reading {size:,} bytes of text", limits.REMEDY)
    skipped, comments, count, last_line = {}, {}, 0, b""
    try:
        for block in _blocks(path):
            codes = np.frombuffer(block, np.uint8)
            edges = np.concatenate([[0], np.flatnonzero(codes[:-1] == ord("\n")) + 1, [len(block)]])
            limits.require_within(count + len(edges) - 1, limits.TEXT_LINES, "lines or more")
            for at in np.flatnonzero(_MAY_OPEN_NO_ROW[codes[edges[:-1]]]).tolist():
                if found := _NO_ROW.fullmatch(block[edges[at] : edges[at + 1]].decode()):
                    skipped[count + at + 1] = found[0]
                    if found[1] is not None:
                        comments[count + at + 1] = found[1]
            count, last_line = count + len(edges) - 1, block[edges[-2] :]
    except UnicodeError:
        raise Error("It is neither UTF-8 text nor a known binary format. Save it as CSV in UTF-8.") from None
    if len(skipped) == count:
        raise Error("It has no rows: it is empty, or cut off before they begin.")
    return Text(path, np.delete(np.arange(count + 1), [0, *skipped]), skipped, comments, last_line.decode())
