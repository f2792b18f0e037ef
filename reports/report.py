"""A report as users get it, to read in Python or to write as a page."""

import html
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from samplerbench.reports.contents import ReportContents

if TYPE_CHECKING:  # drawing is slow to import, and the numbers need none
    from samplerbench.reports.rendering import Drawing
    from samplerbench.reports.style import ReportFigure


class Figures(Mapping[str, "ReportFigure"]):
    """Each is drawn when it is first asked for, and then kept with whatever edits it gets."""

    def __init__(self, drawings: "Sequence[Drawing]") -> None:
        self._drawings = {drawing.name: drawing for drawing in drawings}
        self.drawn: dict[str, ReportFigure] = {}

    def __getitem__(self, name: str) -> "ReportFigure":
        if name not in self.drawn:
            self.drawn[name] = self._drawings[name].figure()
        return self.drawn[name]

    def __contains__(self, name: object) -> bool:
        return name in self._drawings

    def __iter__(self) -> Iterator[str]:
        return iter(self._drawings)

    def __len__(self) -> int:
        return len(self._drawings)

    def __repr__(self) -> str:
        return f"<figures: {', '.join(self)}>"


class Report(ReportContents):
    """What `report` returns."""

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The numbers of each table, under the name of its files."""
        return {table.name: table.frame.reset_index(drop=True) for table in self.all_tables}

    @cached_property
    def figures(self) -> Figures:
        """Matplotlib figures, under the names of their files. `write` keeps what you change in them."""
        return Figures(self.drawings)

    def write(self, out: str | Path) -> Path:
        """Write `report.html`, `figures/` and `tables/` in the folder `out`, and return the page's path."""
        from samplerbench.reports.output import write_report

        return write_report(self, Path(out), self.figures.drawn)

    def __repr__(self) -> str:
        return self.answer

    def _repr_html_(self) -> str:
        from samplerbench.reports.output import files_of
        from samplerbench.reports.page import page

        document = html.escape(page(self, files_of(self, self.figures.drawn)))
        size = "width:100%;height:45rem;border:0"
        return f'<iframe srcdoc="{document}" sandbox="allow-scripts allow-downloads" style="{size}"></iframe>'
