"""What every HTML report shares: templates that escape users' text, and figures embedded in the page."""

import base64
import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jinja2
import matplotlib as mpl
import seaborn as sns
from matplotlib.figure import Figure

from samplerbench.core.files import write_atomically


@contextmanager
def house_style() -> Iterator[None]:
    """Build and save figures inside this. Labels are plain text, so that a `$` in a name stays one."""
    style: dict[Any, Any] = {
        **sns.axes_style("whitegrid"),
        **sns.plotting_context("paper", font_scale=1.1),
        "text.parse_math": False,
        "svg.fonttype": "none",
        "svg.hashsalt": "samplerbench",
        "grid.linewidth": 0.5,
    }
    with mpl.rc_context(style):
        yield


def embed(figure: Figure) -> str:
    """The figure as the `src` of an image."""
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"


def number(value: float | None, digits: int = 3) -> str:
    """A number for a table, or a dash where there is none."""
    return "–" if value is None or math.isnan(value) else f"{value:.{digits}g}"


def write_page(path: Path, template: str, **context: object) -> Path:
    """Fill a template that extends `base.html.jinja`."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = number
    write_atomically(path, environment.get_template(template).render(context).encode())
    return path
