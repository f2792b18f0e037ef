"""The look that all figures share."""

import io
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import Any, NamedTuple

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from samplerbench.reports.words import printable

# From seaborn's palette for colour-blind readers.
COLOURS = ["#0173b2", "#de8f05", "#029e73", "#d55e00", "#cc78bc", "#56b4e9", "#ca9161"]
INK, MUTED, PALE = "#333333", "#5a646e", "#d9dde1"
MARKERS = dict(zip("osD^vPX<>", "●■◆▲▼✚✖◀▶", strict=True))  # 9, so that 63 methods differ in one or the other
DPI = 200
_LONGEST_LABEL = 60
_LETTER, _LEGEND_LINE = 0.056, 0.16  # inches
_WIDEST_LEGEND = 4.15  # inches, which a phone shows without scrolling
_LEFT, _BELOW, _PANEL = 0.55, 0.42, (2.3, 1.55)


class Style(NamedTuple):
    colour: str
    marker: str
    line: str = "-"

    @property
    def is_baseline(self) -> bool:
        return not self.marker

    def line_2d(self, x: Any, y: Any) -> Line2D:
        return Line2D(x, y, lw=1, ls=self.line, color=self.colour, marker=self.marker, ms=3.3, mew=0)


Styles = Mapping[str, Style]


def method_styles(compared: Sequence[str], baselines: Sequence[str]) -> Styles:
    """A colour and a marker for each method, kept throughout a report."""
    markers = list(MARKERS)
    styles = {
        name: Style(COLOURS[k % len(COLOURS)], markers[k % len(markers)]) for k, name in enumerate(compared)
    }
    return styles | dict.fromkeys(baselines, Style(INK, "", ":"))


@contextmanager
def house_style() -> Iterator[None]:
    """Give your own Matplotlib figures the look of the report. Build and save them inside the block.

    Labels are plain text, so that a `$` in a name stays one.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> with sb.house_style():
    ...     figure = Figure()
    ...     lines = figure.subplots().plot([1, 10, 100], [1, 0.3, 0.1])
    ...     figure.savefig("error.svg")
    """
    style: dict[Any, Any] = {
        **dict.fromkeys(("figure.facecolor", "axes.facecolor"), "white"),
        **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), "#262626"),
        **dict.fromkeys(("xtick.bottom", "xtick.top", "ytick.left", "ytick.right"), False),
        "axes.grid": True,
        "axes.axisbelow": True,
        "axes.edgecolor": "#8b949e",
        "grid.color": "#e6e9ec",
        "lines.solid_capstyle": "round",
        "font.family": "STIXGeneral",  # it comes with Matplotlib, and matches Times
        "font.size": 9,
        "axes.titlesize": 9.5,
        "axes.labelsize": 9,
        "xtick.labelsize": 8,
        "ytick.labelsize": 8,
        "xtick.major.pad": 0,
        "ytick.major.pad": 0,
        "legend.fontsize": 8.5,
        "axes.linewidth": 0.6,
        "axes.titley": 1.0,
        "axes.titlepad": 3,
        "grid.linewidth": 0.5,
        "text.parse_math": False,
        "text.usetex": False,
        "savefig.bbox": "standard",
        "pdf.fonttype": 42,  # publishers refuse Type 3
        "ps.fonttype": 42,  # also sets how many glyphs share a font in a PDF, and each font is slow to embed
        "svg.fonttype": "path",
        "svg.hashsalt": "samplerbench",
    }
    with mpl.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


class ReportFigure(Figure):
    """Keeps the house style when it is saved, and shows in a notebook without pyplot."""

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with house_style():
            super().savefig(*args, **kwargs)

    def as_bytes(self, suffix: str) -> bytes:
        """The same figure always gives the same bytes."""
        undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None, "Creator": None}, "png": {}}
        self.savefig(buffer := io.BytesIO(), format=suffix, metadata=undated[suffix], dpi=DPI)
        return buffer.getvalue()

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return self.as_bytes("png"), {"width": round(120 * self.get_figwidth())}

    def panel(self, left: float, top: float, width: float, height: float, **options: Any) -> Axes:
        """Axes at so many inches from the top left. A layout engine would double the time."""
        across, down = self.get_size_inches()
        return self.add_axes(
            (left / across, 1 - (top + height) / down, width / across, height / down), **options
        )


def short(name: str, most: int = _LONGEST_LABEL) -> str:
    name = printable(name)
    return name if len(name) <= most else f"{name[: most // 2 - 1]}…{name[-most // 2 :]}"


def label_axes(axes: Axes, title: str = "", x: str = "", y: str = "") -> None:
    across, down = (pixels / axes.figure.dpi for pixels in axes.bbox.size)
    axes.set_title(title, loc="left")
    axes.set(xlabel=x, ylabel=y)
    axes.xaxis.set_label_coords(0.5, -0.2 / down)
    axes.yaxis.set_label_coords(-0.38 / across, 0.5)


def _with_exponent(value: float, _: object) -> str:
    mantissa, power = f"{value:.2e}".split("e")
    return f"{float(mantissa):g}e{int(power)}".replace("-", "−")


def log_ticks(axis: Axis) -> None:
    """Call it once the limits are set."""
    low, high = axis.get_view_interval()
    ticks = LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,), numticks=7).tick_values(low, high)
    if len(inside := [tick for tick in ticks if low <= tick <= high]) < 2:
        inside = [float(f"{low * (high / low) ** share:.3g}") for share in (0.2, 0.8)]
    axis.set_minor_locator(NullLocator())
    axis.set_ticks(inside)
    is_plain = 9e-4 < min(inside) <= max(inside) < 1e5
    axis.set_major_formatter("{x:g}" if is_plain else FuncFormatter(_with_exponent))


def rows_of_methods(styles: Styles) -> list[list[str]]:
    """The methods in even groups, within which no colour comes twice. The baseline joins each."""
    rows: list[list[str]] = []
    compared = [name for name, style in styles.items() if not style.is_baseline]
    size = math.ceil(len(compared) / max(1, math.ceil(len(compared) / len(COLOURS))))
    for name in compared:
        if (
            not rows
            or len(rows[-1]) == size
            or any(styles[other].colour == styles[name].colour for other in rows[-1])
        ):
            rows.append([])
        rows[-1].append(name)
    return [row + [name for name in styles if name not in compared] for row in rows or [[]]]


def _legend_columns(names: Sequence[str], inches: float) -> int:
    widths = sorted((0.45 + _LETTER * len(short(name)) for name in names), reverse=True)
    fitting = max(1, sum(taken <= inches for taken in accumulate(widths)))
    return math.ceil(len(names) / math.ceil(len(names) / fitting))


def panel_rows(styles: Styles, columns: int) -> tuple[ReportFigure, list[tuple[list[str], list[Axes]]]]:
    """A row of logarithmic panels for each group of methods, under its legend."""
    step = _PANEL[0] if columns > 2 else 2.9 if columns == 2 else 4.2
    width, height = columns * step + 0.22, _PANEL[1] * (1 if columns > 2 else 1.2)
    groups = rows_of_methods(styles)
    across = [_legend_columns(group, min(width - 0.3, _WIDEST_LEGEND)) for group in groups]
    above = [0.27 + _LEGEND_LINE * math.ceil(len(group) / n) for group, n in zip(groups, across, strict=True)]
    figure = ReportFigure(figsize=(width, total := sum(above) + len(groups) * (height + _BELOW)))
    top, rows = 0.0, []
    for group, count, legend in zip(groups, across, above, strict=True):
        figure.legend(
            [styles[name].line_2d([], []) for name in group],
            list(map(short, group)),
            loc="upper left",
            bbox_to_anchor=(0.2 / width, 1 - top / total),
            ncols=count,
            frameon=False,
            borderaxespad=0.1,
            labelspacing=0.3,
            columnspacing=1.2,
            handletextpad=0.4,
            markerscale=1.5,
        )
        size = (step - _LEFT + 0.08, height)
        panels = [
            figure.panel(_LEFT + k * step, top + legend, *size, xscale="log", yscale="log")
            for k in range(columns)
        ]
        rows.append((group, panels))
        top += legend + height + _BELOW
    return figure, rows
