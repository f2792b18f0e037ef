"""Stan's CSV: one chain, with the run's settings in comments above it."""

import re
from dataclasses import replace

import numpy as np

from samplerbench.core.errors import Error
from samplerbench.formats.axes import ROWS, refuse_other_axes
from samplerbench.formats.delimited import parse_table
from samplerbench.formats.dialect import find_dialect
from samplerbench.formats.names import counted
from samplerbench.formats.reader import Contents, Request
from samplerbench.formats.table import read_table
from samplerbench.formats.text import Text

_SETTING = re.compile(r"\s*(\w+)\s*=\s*([\w.-]*)")
_WITHOUT_DRAWS = {"optimize", "diagnose", "log_prob"}
# The setting that gives the number of draws. Pathfinder's depends on several.
_LENGTH = {"sample": "num_samples", "variational": "output_samples", "laplace": "draws"}


def is_cmdstan(text: Text) -> bool:
    return any(
        comment.strip().lower().startswith(("stan_version_major", "adaptation terminated"))
        or (_SETTING.match(comment) is not None and "save_warmup" in comment)
        for comment in text.comments.values()
    )


def _settings(text: Text) -> dict[str, str]:
    found = (_SETTING.match(comment.lower()) for comment in reversed(text.comments.values()))
    return {setting[1]: setting[2] for setting in found if setting}


def _saved(settings: dict[str, str], key: str) -> int | None:
    """How many of the iterations that a setting counts are left after thinning."""
    count, thin = settings.get(key, ""), settings.get("thin", "1")
    return -(-int(count) // max(int(thin), 1)) if count.isdecimal() and thin.isdecimal() else None


def _warmup_rows(text: Text, settings: dict[str, str], first_row: int) -> int:
    ends = [number for number, line in text.comments.items() if "adaptation terminated" in line.lower()]
    if len(ends) > 1:
        raise Error(f"It holds {len(ends)} runs, one after another. Give each chain as a file of its own.")
    if ends:
        return max(int(np.searchsorted(text.numbers, ends[0])) - first_row, 0)
    if settings.get("save_warmup") not in ("1", "true") or settings.get("algorithm") == "fixed_param":
        return 0
    # With adaptation off, nothing marks the end of the warm-up. RStan calls the setting `warmup`.
    rows = _saved(settings, "num_warmup" if "num_warmup" in settings else "warmup")
    if rows is None:
        raise Error("It saves its warm-up, but does not say how long that is. Restore Stan's comments.")
    return rows


def read_cmdstan(text: Text, request: Request) -> Contents:
    settings = _settings(text)
    method = settings.get("method", "sample")
    if method in _WITHOUT_DRAWS:
        raise Error(f"It comes from Stan's method {method!r}, which makes no draws. Run `sample`.")
    refuse_other_axes(request.axes, ROWS)
    dialect = find_dialect(text)
    if method == "variational":
        skip, note = 1, "the first row, which is the mean, left out"
    else:
        skip = _warmup_rows(text, settings, dialect.first_row)
        note = f"{counted(skip, 'warm-up draw')} left out"

    rows, expected = len(text.lines) - dialect.first_row - skip, _saved(settings, _LENGTH.get(method, ""))
    if rows <= 0:
        raise Error(f"It ends at line {text.numbers[-1]:,}, before its draws begin. The run may be cut off.")
    table = parse_table(text, dialect, skip)
    if expected not in (None, rows):
        cause = "The run was cut off or is still going" if rows < (expected or 0) else "Rows were added"
        raise Error(
            f"Its settings promise {expected:,} draws, but it has {rows:,}, up to line {text.numbers[-1]:,}. "
            f"{cause}; to read it as it is, correct {_LENGTH[method]} in its comments."
        )
    contents = read_table(table, "CmdStan CSV", request)
    notes = [*contents.notes, *[note] * (skip > 0), "values on the constrained scale"]
    return replace(contents, notes=notes, labelled=True)
