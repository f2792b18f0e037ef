"""A table of the report: its numbers, and its text for the page, LaTeX and the terminal."""

import csv
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, NamedTuple

import pandas as pd
from pylatexenc.latexencode import UnicodeToLatexEncoder, get_builtin_uni2latex_dict

from samplerbench.reports.words import printable

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")  # how a spreadsheet's formula may begin
_LINE = 115  # characters of a footnote's size that fit across a page
_NARROWEST = 10
# What pylatexenc leaves alone or writes for font encodings that a paper does not load.
_SYMBOLS = {
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\`{}",
    "[": "{[}",
    "*": "{*}",
    "√": r"$\surd$",
}
_PLAIN_LATEX = re.compile(
    r"[ -~¡-ª¬-·¹º¼-ÏÑ-Ýß-ïñ-ýÿ-ăĆ-ďĚěŁłŃ-ňŐ-šŹ-žΑ-ΡΣ-Ωα-ω–—‘’“”†‡…′‖₀-₉⁰⁴-⁹⁻→−∇∞∫≈≤≥⟨⟩]"
)


Tone = Literal["", "best", "tie", "good", "bad", "caveat", "muted"]


class TableEntry(NamedTuple):
    text: str
    key: float | None = None  # by which a column of numbers sorts
    tone: Tone = ""
    method: str = ""  # whose marker stands before the text
    link: str = ""  # to a section of the page
    typeset: bool = False  # the text has our own LaTeX between $ signs
    hint: str = ""  # shown under the pointer


@dataclass(frozen=True)
class Table:
    name: str  # of its files
    caption: str
    frame: pd.DataFrame
    headers: Sequence[str]
    rows: Sequence[Sequence[TableEntry]]
    footer_rows: int = 0  # how many of the last rows sum up the others, and are never sorted

    @property
    def name_column(self) -> int:
        """The column that says what each row is about."""
        return next((k for row in self.rows[:1] for k, entry in enumerate(row) if entry.method), 0)

    @property
    def text(self) -> list[list[str]]:
        return [[entry.text for entry in row] for row in self.rows]

    def trimmed(self) -> "Table":
        """Without a last column of remarks that holds none."""
        if any(row[-1].text for row in self.rows):
            return self
        return replace(self, headers=self.headers[:-1], rows=[row[:-1] for row in self.rows])

    def csv(self) -> str:
        """The frame. A text that a spreadsheet would run as a formula gets an apostrophe in front."""

        def guarded(value: object) -> object:
            return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value

        frame = self.frame.rename(columns=guarded)
        for column, kind in frame.dtypes.items():
            if kind.kind == "O" and any(guarded(value) is not value for value in frame[column].tolist()):
                frame[column] = frame[column].map(guarded)
        return frame.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")

    def latex(self) -> str:
        """A `tabular`, for the package booktabs."""
        columns = _latex_columns(list(zip(self.headers, *self.text, strict=True)))
        lines = [
            " & ".join(map(_latex_of, row)) + r" \\"
            for row in ([TableEntry(text) for text in self.headers], *self.rows)
        ]
        head = [f"% {printable(self.caption)}", rf"\begin{{tabular}}{{{columns}}}", r"\toprule", lines[0]]
        if self.footer_rows:
            lines.insert(-self.footer_rows, r"\midrule")
        return "\n".join([*head, r"\midrule", *lines[1:], r"\bottomrule", r"\end{tabular}", ""])


def _latex_columns(columns: Sequence[Sequence[str]]) -> str:
    """The widest become paragraphs, until the table fits across a page or only words are left."""
    full = [max(map(len, column)) for column in columns]
    least = [max(_NARROWEST, *map(len, " ".join(column).split())) for column in columns]
    widths = [min(width, _LINE) for width in full]
    for _ in range(sum(widths) + 3 * len(widths) - _LINE):
        if loose := [k for k, width in enumerate(widths) if width > least[k]]:
            widths[max(loose, key=widths.__getitem__)] -= 1
    return "".join(
        "l" if width == whole else rf"p{{{width / _LINE:.2f}\linewidth}}"
        for width, whole in zip(widths, full, strict=True)
    )


@cache
def _latex_letter(letter: str) -> str:
    if letter in _SYMBOLS:
        return _SYMBOLS[letter]
    if _PLAIN_LATEX.match(letter) and (letter.isascii() or ord(letter) in get_builtin_uni2latex_dict()):
        return str(UnicodeToLatexEncoder(replacement_latex_protection="braces-all").unicode_to_latex(letter))
    return rf"\texttt{{U+{ord(letter):04X}}}"


def _latex_text(text: str) -> str:
    escaped = "".join(map(_latex_letter, unicodedata.normalize("NFC", printable(text))))
    return re.sub("-(?=-)", "-{}", escaped)  # two hyphens would become a dash


def _latex_of(entry: TableEntry) -> str:
    if entry.tone in ("best", "tie"):
        return rf"\textbf{{{_latex_text(entry.text)}}}"
    if not entry.typeset:
        return _latex_text(entry.text)
    return "$".join(part if k % 2 else _latex_text(part) for k, part in enumerate(entry.text.split("$")))
