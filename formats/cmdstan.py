"""Stan's CSV: one chain, with the run's settings in comments above it."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from samplerbench.core.errors import Error
from samplerbench.formats.axes import ROWS, refuse_other_axes
from samplerbench.formats.cells import Table
from samplerbench.formats.delimited import parse_table
from samplerbench.formats.names import counted
from samplerbench.formats.reader import FileContents, ReadRequest
from samplerbench.formats.table import read_table
from samplerbench.formats.text import Text, read_text

_SETTING = re.compile(r"\s*(\w+)\s*=\s*([\w.-]*)")
_FITTED = re.compile(r"\s*fitted_params\s*=\s*(.*?)\s*")
_WITHOUT_DRAWS = {"optimize", "diagnose", "log_prob"}
# The setting that gives the number of draws.
_LENGTH = {"sample": "num_samples", "variational": "output_samples", "laplace": "draws"}


def is_cmdstan(text: Text) -> bool:
    return any(
        comment.strip().lower().startswith(("stan_version_major", "adaptation terminated"))
        or (_SETTING.match(comment) is not None and re.search("save_warmup|fitted_params", comment))
        for comment in text.comments.values()
    )


def _settings(text: Text) -> dict[str, str]:
    found = (_SETTING.match(comment.lower()) for comment in reversed(text.comments.values()))
    return {setting[1]: setting[2] for setting in found if setting}


def _saved(settings: dict[str, str], key: str) -> int | None:
    """How many of the iterations that a setting counts are left after thinning."""
    count, thin = settings.get(key, ""), settings.get("thin", "1")
    return -(-int(count) // max(int(thin), 1)) if count.isdecimal() and thin.isdecimal() else None


def _warmup_rows(text: Text, settings: dict[str, str], table: Table) -> int:
    ends = [number for number, line in text.comments.items() if "adaptation terminated" in line.lower()]
    if len(ends) > 1:
        raise Error(f"It holds {len(ends)} runs, one after another. Give each chain as a file of its own.")
    if ends:
        return max(table.rows - int(np.count_nonzero(text.numbers > ends[0])), 0)
    if settings.get("save_warmup") not in ("1", "true") or settings.get("algorithm") == "fixed_param":
        return 0
    # With adaptation off, nothing marks the end of the warm-up. RStan calls the setting `warmup`.
    rows = _saved(settings, "num_warmup" if "num_warmup" in settings else "warmup")
    if rows is None:
        raise Error("It saves its warm-up, but does not say how long that is. Restore Stan's comments.")
    return rows


def _pathfinder_length(settings: dict[str, str], rows: int) -> tuple[str, int | None]:
    """Several paths are resampled, or else joined. A path may fail, or be saved on its own."""
    each, paths = _saved(settings, "num_draws"), _saved(settings, "num_paths") or 1
    joined = {settings.get("psis_resample"), settings.get("calculate_lp")} & {"0", "false"}
    if paths > 1 and not joined and rows != each:
        return "num_psis_draws", _saved(settings, "num_psis_draws")
    return "num_draws", each and each * min(-(-rows // each), paths)


def _warmup_of_fit(text: Text, rows: int, request: ReadRequest) -> int:
    """`generate_quantities` may make a row for each warm-up draw of the fit too, and does not mark them."""
    written = next((found[1] for found in map(_FITTED.fullmatch, text.comments.values()) if found), "")
    beside = [text.path.parent / name for name in (written, re.split(r"[/\\]", written)[-1])]
    fit = next((path for path in (*beside, Path(written)) if path.is_file()), None)
    if fit is None:
        if request.burn is not None:
            return 0
        raise Error(
            f"It comes from generate_quantities, and only the fit, {written!r}, tells whether it begins with "
            "warm-up draws. Put the fit beside it, or give their number, which may be 0, as --burn."
        )
    fitted = read_text(fit)
    table = parse_table(fitted)
    warmup = _warmup_rows(fitted, _settings(fitted), table)
    if rows == (draws := table.rows - warmup):
        return 0
    if rows != draws + warmup:
        raise Error(f"It has {rows:,} rows, but its fit, {fit}, has {draws:,} draws. One may be cut off.")
    return warmup


def _holds_gradients(header: list[str]) -> bool:
    names = [name for name in header if not name.endswith("__")]
    own = names[: len(names) // 3]
    return bool(own) and names == [prefix + name for prefix in ("", "p_", "g_") for name in own]


def read_cmdstan(text: Text, request: ReadRequest) -> FileContents:
    settings = _settings(text)
    method = settings.get("method", "sample")
    if method in _WITHOUT_DRAWS:
        raise Error(f"It comes from Stan's method {method!r}, which makes no draws. Run `sample`.")
    refuse_other_axes(request.axes, ROWS)
    table = parse_table(text, separator=request.separator)
    if method == "variational":
        skip, note = 1, "the first row, which is the mean, left out"
    else:
        generated = method == "generate_quantities"
        skip = _warmup_of_fit(text, table.rows, request) if generated else _warmup_rows(text, settings, table)
        note = f"{counted(skip, 'warm-up draw')} left out"
    if table.rows <= skip:
        raise Error(f"It ends at line {text.numbers[-1]:,}, before its draws begin. The run may be cut off.")

    table = table.without_first(skip)
    if _holds_gradients(header := table.header or []) or header == ["iter", "time_in_seconds", "ELBO"]:
        raise Error(
            "It is Stan's diagnostic_file, which records the sampler's workings. Give the output file."
        )
    setting, expected = _LENGTH.get(method, ""), _saved(settings, _LENGTH.get(method, ""))
    if method == "pathfinder":
        setting, expected = _pathfinder_length(settings, table.rows)
    if expected not in (None, table.rows):
        cause = "The run was cut off or is still going" if table.rows < (expected or 0) else "Rows were added"
        raise Error(
            f"Its settings promise {expected:,} draws, but it has {table.rows:,}, up to line "
            f"{text.numbers[-1]:,}. {cause}; to read it as it is, correct {setting} in its comments."
        )
    contents = read_table(table, "CmdStan CSV", request)
    notes = [*contents.notes, note] if skip else contents.notes
    return replace(contents, notes=[*notes, "values on the constrained scale"], labelled=True)
