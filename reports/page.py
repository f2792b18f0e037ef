"""The HTML page: one file, with users' text escaped and its figures embedded."""

import base64
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from samplerbench.claims.results import joined
from samplerbench.claims.store import PAGE_MARK
from samplerbench.reports import overview, repeating, typesetting
from samplerbench.reports.contents import ReportContents
from samplerbench.reports.long_table import LEGEND
from samplerbench.reports.standings import Standings
from samplerbench.reports.style import DPI, MARKERS
from samplerbench.reports.words import listing, number

_PNG = b"\x89PNG"
_MEDIA_TYPES = {"png": "image/png", "svg": "image/svg+xml", "pdf": "application/pdf"}


def _data_url(content: bytes, suffix: str = "") -> str:
    kind = _MEDIA_TYPES.get(suffix, "application/octet-stream")
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _inches(image: bytes) -> float:
    """Its width. The page scales all figures alike, so that their text has one size."""
    if image.startswith(_PNG):
        return round(int.from_bytes(image[16:20]) / DPI, 2)
    return round(float(re.findall(rb'width="([\d.]+)pt"', image[:1000])[0]) / 72, 2)


def _breakable(text: str) -> Markup:
    """Lets a spec wrap after its colon and commas."""
    return Markup("<wbr>").join(re.split(r"(?<=[:,])(?=\w)", text))


def _sort_key(key: float | None) -> str:
    """As JavaScript's `Number` reads it."""
    return "" if key is None or math.isnan(key) else f"{key:.9g}".replace("inf", "Infinity")


def _start(law: Any) -> str:
    def rounded(value: Any) -> str:
        values = value if isinstance(value, list) else [value]
        shown = ", ".join(number(each, 4) for each in values[:4])
        return f"{shown}, …" if values[4:] else shown

    if isinstance(law, Mapping):
        told = f"normal, mean {rounded(law.get('mean', 0))} and variance {rounded(law.get('variance', 1))}"
        return f"{told}, on the free scale" if "scale" in law else told
    return "exact draws" if law == "target" else law if isinstance(law, str) else f"the point {rounded(law)}"


def _facts(standings: Standings) -> str:
    conditions = standings.contest.conditions
    if conditions["start"] is None:  # the target could not be built
        return ""
    family = standings.family.replace("-", " ").replace("outside ball", "outside a ball").capitalize()
    instrument = "exact laws" if standings.by_exact_laws else f"the draws of {conditions['chains']:,} chains"
    spec = standings.contest.written
    written = "" if spec in standings.label else f"The target is {spec}. "
    family = "Family not declared" if standings.family == "unknown" else family
    return (
        f"{written}{family}, dimension {standings.dim}. "
        f"Start: {_start(conditions['start'])}. Scored by {instrument}."
    )


def _estimators(standings: Standings) -> dict[str, str]:
    """For each metric, without the detail of which statistic gave a bound."""
    told = {}
    for metric in standings.metrics:
        if rows := [row for row in standings.scores if row["metric"] == metric and row["status"] == "ok"]:
            noted = [] if standings.is_long else rows  # whose notes are about one method each
            parts = (part.partition(", from ")[0] for row in noted for part in row["note"].split("; "))
            # Such intervals have been replaced by those from the repeats.
            notes = joined((part for part in parts if not part.startswith("the particles interact")), "; ")
            told[metric] = joined((row["method"] for row in rows), "; ") + (f" ({notes})" if notes else "")
    return told


def page(report: ReportContents, files: Mapping[str, bytes], is_own_folder: bool = False) -> str:
    """`files` are the tables and figures by path. The page holds them all, so it can be sent on its own."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "data_url": _data_url,
        "breakable": _breakable,
        "inches": _inches,
        "sort_key": _sort_key,
        "facts": _facts,
        "estimators": _estimators,
        "listing": listing,
        "measured_as": typesetting.measured_as,
        "render": typesetting.render,
    }
    environment.globals |= {
        "files": files,
        "own": report.costs.own,
        "keys": {
            name: (style.colour, MARKERS.get(style.marker, "┄")) for name, style in report.styles.items()
        },
    }
    names = [folder.study["name"] for folder in report.studies] or ["verdicts"]
    results = report.comparison.results if report.comparison else None
    return environment.get_template("report.html.jinja").render(
        report=report,
        overview=overview,
        repeating=repeating,
        long_legend=LEGEND,
        title=listing(list(dict.fromkeys(names))),
        mark=PAGE_MARK if is_own_folder and not report.studies else "",
        interacting=[] if results is None else list(results["algorithm"][results["interacting"]].unique()),
    )
