"""Which line above a table's numbers names its columns, in the ways of R, pandas and NumPy."""

import csv
import re

from samplerbench.core.errors import Error
from samplerbench.formats.cells import is_number
from samplerbench.formats.names import counted, listed
from samplerbench.formats.text import Text

_WHOLE = re.compile(r"[-+]?[0-9]+")
_FRACTION = re.compile(r"[-+−]?[0-9]*[.,][0-9]")
_SPOILT_NUMBER = re.compile(r"#|\W*\d+[.,．]\d")


def cells_of(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line.rstrip("\n")
    try:
        return [
            cell.strip()
            for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [""])
        ]
    except csv.Error as error:
        raise Error(f"It is no table of numbers: {error}. Name its separator with --separator.") from None


def lines_of_text(top: list[str], separator: str, typical: list[str]) -> list[list[str]]:
    """The lines above the first that has numbers where a typical row has them."""
    numeric = [at for at, cell in enumerate(typical) if is_number(cell)]
    above: list[list[str]] = []
    for row in (cells_of(line, separator) for line in top):
        numbers = [row[at] for at in numeric if at < len(row) and is_number(row[at])]
        if any(row) and (2 * len(numbers) >= max(len(numeric), 1) or all(map(is_number, filter(None, row)))):
            while above and not any(above[-1]):  # `""` is an empty row above a header, and NaN below it
                above.pop()
            # pandas heads unnamed columns 0,1,2, which tells only above fractions.
            first = int(len(numbers) > 1 and numbers[0] == "1")
            counts = len(row) == len(typical) and numbers == [str(first + at) for at in range(len(numbers))]
            if counts and not any(_WHOLE.fullmatch(typical[at]) for at in numeric if is_number(row[at])):
                return above if above and sum(map(bool, above[-1])) >= len(numeric) else [*above, row]
            return above
        above.append(row)
    raise Error(
        f"It has no draws: no numbers follow {top[0].strip()[:60]!r}. It may be cut off, or no table."
    )


def header_among(
    text: Text, above: list[list[str]], separator: str, rows: list[list[str]]
) -> list[str] | None:
    """The last line of text names the columns, and those above it are a title. `rows` are typical rows."""
    width, used = len(rows[0]), [any(column) for column in zip(*rows, strict=True)]
    if not above:  # `numpy.savetxt` writes the header as a comment
        comment = text.comments.get(int(text.numbers[0]) - 1, "")
        if re.search(r"[:=]\s", comment):  # a remark, such as `# Seed: 1`
            return None
        splits = (cells_of(comment, each) for each in (separator, ",", " "))
        return next((row for row in splits if len(row) == width and not any(map(is_number, row))), None)
    last, line = above[-1], f"{text.numbers[len(above) - 1]:,}"
    if len(above) > 1 and len(upper := above[-2]) == width and all(upper[1:] or upper):
        is_prose = separator == " " or (width == 1 and re.search(" |^sep=", upper[0]))
        if not is_prose or any(map(_SPOILT_NUMBER.match, last)):
            raise Error(
                f"Line {line} holds {listed(map(repr, last), 4)}, which are no numbers, but the line above "
                "it may be the header. Correct the numbers, or keep one header."
            )
    names = [row[0] for row in rows]
    if len(last) == width - 1 and len(set(names)) == len(names) and not any(map(_FRACTION.match, names)):
        return ["", *last]  # R's write.table gives row names no heading
    if width > 1 and not any(last[1:]) and not re.search("[,;\t]", last[0]) and any(used[1:]):
        return None  # a title alone
    if not any(last[width:]) and not any(used[len(last) :]):
        return (last + [""] * width)[:width]
    raise Error(
        f"The header on line {line} has {counted(len(last), 'cell')}, but the rows have {width:,}. "
        f"They were split at {separator!r}. Give each column one name, or name another with --separator, "
        "which must differ from the decimal mark."
    )
