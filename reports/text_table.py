"""The table of costs as plain text that fits a terminal."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rich.cells import cell_len, chop_cells

from samplerbench.reports.caveats import Names
from samplerbench.reports.costs import CANNOT_TELL, LEAST_COST, NOT_REACHED, Costs
from samplerbench.reports.words import printable

_GAP = 2
_LONGEST_HEADING, _NAME_WIDTHS = 13, (40, 24, 17)
_ABBREVIATIONS = {NOT_REACHED: "--", CANNOT_TELL: "?"}

Grid = Sequence[Sequence[str]]  # the headings, and then the rows; each begins with its name


class TextTable(NamedTuple):
    lines: list[str]
    abbreviations: Mapping[str, str]  # that were used for lack of room


def _pieces(text: str) -> list[str]:
    """Between which a name may be broken."""
    return re.findall(r"-?[^ :,-]*[ :,-]?", text)  # a minus sign stays with its number


def _wrapped(text: str, width: int) -> list[str]:
    lines = [""]
    for piece in (part for whole in _pieces(text) for part in chop_cells(whole, width + whole.endswith(" "))):
        if cell_len((lines[-1] + piece).rstrip()) > width:
            lines.append("")
        lines[-1] += piece
    return [line.strip() for line in lines]


def _widths(grid: Grid, name_width: int) -> list[int]:
    names, *columns = zip(*grid, strict=True)
    return [min(name_width, max(map(cell_len, names)))] + [
        max(
            min(_LONGEST_HEADING, max(cell_len(each.strip()) for each in _pieces(heading))),
            *map(cell_len, cells),
        )
        for heading, *cells in columns
    ]


def _blocks(widths: Sequence[int], room: int) -> list[list[int]]:
    """The columns in groups that fit, each with the column of names."""
    blocks: list[list[int]] = []
    for column in range(1, len(widths)):
        if not blocks or sum(widths[k] + _GAP for k in blocks[-1]) + widths[column] > room:
            blocks.append([0])
        blocks[-1].append(column)
    return blocks


def _lines(row: Sequence[str], widths: Sequence[int], is_heading: bool = False) -> list[str]:
    """Names stand to the left and all else to the right. Headings end on one line."""
    cells = [_wrapped(text, width) for text, width in zip(row, widths, strict=True)]
    height, columns = max(map(len, cells)), []
    for k, (parts, width) in enumerate(zip(cells, widths, strict=True)):
        blank = [""] * (height - len(parts))
        padded = [
            (part, " " * (width - cell_len(part)))
            for part in (blank + parts if is_heading else parts + blank)
        ]
        columns.append([space + part if k else part + space for part, space in padded])
    return [(" " * _GAP).join(line).rstrip() for line in zip(*columns, strict=True)]


def _layout(grid: Grid, widths: Sequence[int], room: int, has_footer: bool) -> list[str]:
    lines: list[str] = []
    for block in _blocks(widths, room):
        own = [widths[k] for k in block]
        if len(block) == len(widths):  # spare room goes to headings, so that they take fewer lines
            for k in block[1:]:
                if 0 < (lacking := cell_len(grid[0][k]) - own[k]) <= room + _GAP - sum(own) - _GAP * len(own):
                    own[k] += lacking
        heading, *rows = (_lines([row[k] for k in block], own, row is grid[0]) for row in grid)
        rule = "-" * (sum(own) + _GAP * (len(own) - 1))
        if has_footer:
            rows.insert(-1, [rule])
        lines += ["", *heading, rule, *(line for row in rows for line in row)]
    return lines[1:]


def text_table(costs: Costs, names: Names, room: int) -> TextTable:
    """To fit, it abbreviates, wraps names, makes the targets its rows, and at last splits into blocks."""
    labels = list(names)
    grid = [
        ["", *names.values()],
        *(
            [costs.marked(name), *(costs.entry(name, label).text for label in labels)]
            for name in costs.methods
        ),
        [LEAST_COST, *(costs.least(label).text for label in labels)],
    ]
    grid = [list(map(printable, row)) for row in grid]
    pattern = re.compile("|".join(_ABBREVIATIONS))
    short = [grid[0]] + [
        [name, *(pattern.sub(lambda word: _ABBREVIATIONS[word[0]], cell) for cell in cells)]
        for name, *cells in grid[1:]
    ]
    layouts = []
    for is_turned in (False, True):
        for name_width in _NAME_WIDTHS:
            for cells, used in ((grid, {}), (short, _ABBREVIATIONS)):
                shown = list(zip(*cells, strict=True)) if is_turned else cells
                widths = _widths(shown, name_width)
                layouts.append((len(_blocks(widths, room)), shown, widths, is_turned, used))
    _, shown, widths, is_turned, used = min(layouts, key=lambda layout: layout[0])
    return TextTable(_layout(shown, widths, room, has_footer=not is_turned), used)
