"""Options and output that the commands share."""

import json
import math
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

if TYPE_CHECKING:
    from rich.progress import Progress

Plugins = Annotated[
    Sequence[Path],
    Parameter(
        help="A Python file of your samplers, targets and metrics. May be repeated.", show_default=False
    ),
]
Details = Annotated[bool, Parameter(help="Also print each target's scores, costs and seconds.")]
Json = Annotated[bool, Parameter(help="Print a list of records as JSON, and nothing else.")]


def load_plugins(paths: Iterable[Path]) -> None:
    from samplerbench.core import plugins

    with redirect_stdout(sys.stderr):  # what a plug-in prints must not spoil --json
        list(plugins.load_plugins(paths))


def print_json(records: Iterable[Mapping[Any, object]]) -> None:
    """Strict JSON has no NaN or infinity, so those become null."""
    cleaned = [
        {
            key: None if isinstance(value, float) and not math.isfinite(value) else value
            for key, value in row.items()
        }
        for row in records
    ]
    print(json.dumps(cleaned, indent=1, default=str))


def _column_widths(columns: Sequence[Sequence[str]], room: int) -> list[int]:
    """Widths that fit the room. Every column breaks at its spaces before any breaks within a word."""
    from rich.cells import cell_len

    widths = [min(room, max(map(cell_len, column))) for column in columns]
    words = [max(map(cell_len, " ".join(column).split()), default=1) for column in columns]
    for _ in range(sum(widths) - max(room, len(columns))):
        widths[max(range(len(widths)), key=lambda k: (widths[k] > words[k], widths[k]))] -= 1
    return widths


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[str]], title: str = "", caption: str = ""
) -> None:
    """Print a table. Its text is never read as markup, and a long cell is folded, never cut."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def plain(text: str) -> Text:
        return Text("".join(letter if letter.isprintable() or letter == "\n" else "?" for letter in text))

    console, rows = Console(), list(rows)
    if not console.is_terminal:
        console.width = 200
    table = Table(box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0), pad_edge=False)
    columns = [[plain(text).plain for text in column] for column in zip(headers, *rows, strict=True)]
    for header, width in zip(headers, _column_widths(columns, console.width - 2 * len(headers)), strict=True):
        table.add_column(plain(header), overflow="fold", width=width)
    for row in rows:
        table.add_row(*map(plain, row))
    if title:
        console.print(plain(title), style="bold")
    console.print(table)
    if caption:
        console.print(plain(caption), style="dim")


@contextmanager
def progress_bar() -> Iterator["Progress"]:
    """A bar on standard error. While it shows, whatever a user's code prints goes there too."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
    )
    with redirect_stdout(sys.stderr), Progress(*columns, console=Console(stderr=True)) as progress:
        yield progress
