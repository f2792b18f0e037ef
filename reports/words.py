"""Numbers, lists and names as the report writes them."""

import hashlib
import math
import re
from collections.abc import Sequence

_LONGEST_STEM = 60


def number(value: float | None, digits: int = 3) -> str:
    """A number for a table, or a dash where there is none."""
    if value is None or math.isnan(value):
        return "–"
    rounded = float(f"{value:.{digits}g}")
    return (
        f"{rounded:,.0f}"
        if 10 ** (digits - 1) <= abs(rounded) < 1e9
        else f"{value:.{digits}g}".replace("inf", "∞")
    )


def listing(names: Sequence[str], most: int = 8) -> str:
    """As in a sentence. A long list is cut short with a count."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} others"]
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " if letter.isspace() else "?" for letter in text)


class Stems:
    """Gives each name a stem of its own, of lower-case letters, digits and hyphens, for files and links."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def __call__(self, name: str) -> str:
        stem = re.sub(r"[^a-z0-9]+", "-", name.lower())[:_LONGEST_STEM].strip("-") or "x"
        while stem in self._taken:
            stem += f"-{hashlib.sha256(name.encode()).hexdigest()[:6]}"
        self._taken.add(stem)
        return stem
