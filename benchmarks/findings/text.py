"""Numbers and tables as the page shows them."""

import math
from collections.abc import Iterable

from samplerbench.claims.results import joined


def number(value: float) -> str:
    if math.isnan(value):
        return ""
    text = f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 6) + 0.0:.3g}"
    return text.replace("-", "−")


def span(values: Iterable[float]) -> str:
    known = [value for value in values if not math.isnan(value)]
    return joined(map(number, (min(known), max(known))), " to ") if known else ""


def codes(names: Iterable[str]) -> str:
    return joined((f"`{name}`" for name in names), ", ")


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)
