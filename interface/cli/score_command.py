import math
import re
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from samplerbench.cli.common import Json, Plugins, load_plugins, print_json, print_table
from samplerbench.core.errors import Error

if TYPE_CHECKING:
    from samplerbench.formats.draws import Draws

# Takes every word up to the next option, so that the files of a wildcard stay together.
_SEVERAL = Parameter(consume_multiple=True, show_default=False)
_DEFAULT_METRICS = ("w2", "kl", "tv")
_LEGEND = "The floor is what exact draws of equal effective size stay under 95% of the time."
_BOUNDS = "A lower bound (≥) can miss a fault. At its floor it means that no error was seen."


def command(
    *files: Path,
    target: str | None = None,
    reference: Annotated[Sequence[Path] | None, _SEVERAL] = None,
    metrics: Annotated[Sequence[str] | None, _SEVERAL] = None,
    columns: Annotated[Sequence[str] | None, _SEVERAL] = None,
    burn: int | None = None,
    axes: str | None = None,
    weights: str | None = None,
    separator: str | None = None,
    reference_columns: Annotated[Sequence[str] | None, _SEVERAL] = None,
    reference_burn: int | None = None,
    reference_axes: str | None = None,
    reference_weights: str | None = None,
    reference_separator: str | None = None,
    seed: int = 0,
    check: bool = False,
    plugin: Plugins = (),
    json: Json = False,
) -> int:
    """Score files of draws against a target or other draws.

    Parameters
    ----------
    files
        Chains of one run: CSV, CmdStan CSV, ArviZ netCDF, emcee HDF5, posteriordb zip, npy, npz or Parquet.
    target
        A spec, such as gaussian:dim=10.
    reference
        Files of draws that stand for the target. Columns are matched by name.
    metrics
        By default w2,kl,tv. The diagnostics ess-bulk, ess-tail and r-hat need no target.
    columns
        Names, such as mu,theta, or positions from 1. A variable's name takes all its elements.
    burn
        How many draws to drop from the start of each chain.
    axes
        The axes of a bare array, such as draw,chain,dim; or draw,chain=32,dim for flattened chains.
    weights
        The column of weights, by name or by position from 0; or none.
    separator
        What separates the cells of a text table, if it is not found: comma, semicolon, tab, bar or space.
    reference_columns
        The reference's columns, in the order of the draws', where their names differ.
    reference_burn
        As --burn, for the reference.
    reference_axes
        As --axes, for the reference.
    reference_weights
        As --weights, for the reference.
    reference_separator
        As --separator, for the reference.
    check
        Exit with status 1 if the draws differ beyond noise, or the chains disagree or diverged.
    """
    if not files and reference and len(reference) == 2:  # --reference FILE FILE
        files, reference = (reference[1],), reference[:1]
    if not files:
        raise Error("No file of draws was given. Put it before the options: score FILE --target SPEC.")
    if target is not None and reference is not None:
        raise Error("Give either --target or --reference, not both.")
    if target is None and reference is None and not metrics:
        raise Error(
            "Give --target SPEC or --reference FILE to score against, or ask for diagnostics alone with "
            "--metrics ess-bulk,r-hat."
        )
    of_reference = (reference_columns, reference_burn, reference_axes, reference_weights, reference_separator)
    if reference is None and any(of_reference):
        raise Error("The options that begin with --reference- need --reference FILE.")

    from samplerbench.core.metric import Metric
    from samplerbench.core.registry import resolve
    from samplerbench.core.target import Target
    from samplerbench.formats.draws import read_draws
    from samplerbench.metrics.scoring import faults, score

    with redirect_stdout(sys.stderr):  # a plug-in may print
        load_plugins(plugin)
        specs = _DEFAULT_METRICS if metrics is None else _split_specs(metrics)
        chosen = [resolve(Metric, spec) for spec in specs]
        against = None if target is None else resolve(Target, target)
        dim = None if against is None else against.dim
        draws = read_draws(
            *files,
            columns=_joined(columns),
            burn=burn,
            axes=axes,
            dim=dim,
            weights=weights,
            separator=separator,
        )
        _announce("Draws", draws, files)
        matched = None
        if reference is not None:
            try:
                theirs = read_draws(
                    *reference,
                    columns=_joined(reference_columns),
                    burn=reference_burn,
                    axes=reference_axes,
                    weights=reference_weights,
                    separator=reference_separator,
                    like=draws if reference_columns is None else None,
                )
            except Error as error:
                message = re.sub("--(axes|burn|weights|separator)", r"--reference-\1", str(error))
                raise Error(f"In the reference, {message}") from None
            _announce("Reference", theirs, reference)
            if len(theirs.names) != len(draws.names):
                raise Error(
                    f"--reference-columns must choose as many columns as the draws have, {len(draws.names)}, "
                    f"not {len(theirs.names)}."
                )
            # Without their names, so that the columns are not matched a second time.
            matched = SimpleNamespace(values=theirs.values, log_weights=theirs.log_weights)
        frame = score(draws, against, chosen, seed, reference=matched, independent=draws.independent)
        failed = faults(frame, draws) if check else []

    rising = {metric.spec for metric in chosen if metric.higher_is_better}
    records = frame.reset_index().to_dict("records")
    for record in records:
        record["at_floor"] = _is_at_floor(record, record["metric"] in rising)
    if json:
        print_json(records)
    else:
        _print_scores(records)
    if check:
        verdict = f"failed: {'; '.join(failed)}" if failed else "passed"
        print(f"Check {verdict}.", file=sys.stderr)
    return 1 if failed else 0


def _joined(words: Sequence[str] | None) -> str | None:
    return None if words is None else ",".join(words)


def _split_specs(words: Sequence[str]) -> list[str]:
    """`w2,sliced:p=1,directions=64` is two specs: a bare `key=value` belongs to the one before."""
    specs: list[str] = []
    for item in filter(str.strip, ",".join(words).split(",")):
        if specs and "=" in item and ":" not in item:
            specs[-1] += f",{item}"
        else:
            specs.append(item)
    return specs


def _announce(role: str, draws: "Draws", files: Sequence[Path]) -> None:
    """Print the reading, and refuse what cannot be scored while the files' names are at hand."""
    from samplerbench.formats.names import listed
    from samplerbench.metrics.estimation.samples import make_sample

    print(f"{role}: {draws.reading}", file=sys.stderr)
    make_sample(draws, what=f"The draws in {listed(files)}")


def _is_at_floor(record: dict[Any, Any], higher_is_better: bool) -> bool:
    from samplerbench.metrics.scorer import CANNOT_TELL

    excess = record["value"] - record["floor"]
    return bool((-excess if higher_is_better else excess) <= 0) and not record["note"].startswith(CANNOT_TELL)


def _number(value: float) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e10 else f"{value:.4g}"


def _print_scores(records: Sequence[dict[Any, Any]]) -> None:
    rows = []
    notes: dict[str, list[str]] = {}
    for record in records:
        value, low, high, floor = (_number(record[key]) for key in ("value", "low", "high", "floor"))
        interval = "-" if low == high == "-" else f"{low} to {high}"
        if record["lower_bound"]:
            value = f"no error seen ({value})" if record["at_floor"] else f"≥{value}"
            interval = f"{low} or more"
        elif record["at_floor"]:
            value = f"at floor ({value})"
        rows.append([record["metric"], value, interval, floor, record["method"]])
        for note in filter(None, record["note"].split("; ")):
            notes.setdefault(note, []).append(record["metric"])
    lines = [f"{', '.join(metrics)}: {note}" for note, metrics in notes.items()]
    if any(not math.isnan(record["floor"]) for record in records):
        lines.append(_LEGEND)
    if any(record["lower_bound"] for record in records):
        lines.append(_BOUNDS)
    print_table(["metric", "value", "95% interval", "floor", "method"], rows, caption="\n".join(lines))
