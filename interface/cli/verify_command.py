from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from samplerbench.cli.common import Json, Plugins, load_plugins, print_json, print_table, progress_bar

if TYPE_CHECKING:
    from samplerbench.claims.results import Result


def command(
    *claims: str,
    out: Path = Path("verdicts"),
    algorithm: str | None = None,
    target: Annotated[Sequence[str], Parameter(show_default=False)] = (),
    seed: int = 0,
    budget: float = 1.0,
    dry_run: bool = False,
    plugin: Plugins = (),
    json: Json = False,
) -> int:
    """Measure convergence-rate claims, print a verdict for each variable and write a report.

    Parameters
    ----------
    claims
        Names from the catalogue, TOML files, or worst-cases. With none, the whole catalogue.
    out
        The folder for the measured points and the report. Those of earlier runs are kept.
    algorithm
        Test the claims on this algorithm instead of their own.
    target
        Test the claims on this target instead of their own. May be repeated.
    seed
        For claims that have no exact law.
    budget
        Multiplies the work on those claims. 4 about halves their noise.
    dry_run
        Say which instrument each verdict will get, and measure nothing.
    """
    from samplerbench.claims.results import rows
    from samplerbench.verification import forecast_all, verify_all

    if dry_run:
        load_plugins(plugin)
        _print_forecast(forecast_all(claims, algorithm, list(target) or None), json)
        return 0
    with progress_bar() as bar:
        task = bar.add_task("reading the claims", total=None)
        search = bar.add_task("", visible=False)

        def show(done: int, total: int, name: str) -> None:
            bar.update(task, completed=done, total=total, description=name)
            bar.update(search, visible=False)

        def show_search(done: int, total: int, setting: str) -> None:
            text = f"searching at {setting}"
            if done == 1:
                bar.reset(search, visible=True)
            bar.update(search, completed=done, total=total, description=text)

        load_plugins(plugin)
        results = verify_all(
            claims, out, algorithm, list(target) or None, seed, show, budget, show_search, plugin
        )
    if json:
        print_json(rows(results))
    else:
        _print_verdicts(results, out)
    return int(any(finding.verdict == "violated" for result in results for finding in result.findings))


def _mark(notes: dict[str, int], note: str) -> str:
    return f"[{notes.setdefault(note, len(notes) + 1)}]" if note else ""


def _print_forecast(records: list[dict[str, str]], json: bool) -> None:
    if json:
        print_json(records)
        return
    notes: dict[str, int] = {}
    lines = [list((record | {"note": _mark(notes, record["note"])}).values()) for record in records]
    caption = "\n".join(f"[{mark}] {note}" for note, mark in notes.items())
    print_table(("claim", "target", "variable", "instrument", "note"), lines, caption=caption)


def _print_verdicts(results: "list[Result]", out: Path) -> None:
    from samplerbench.claims.store import VerdictStore
    from samplerbench.reports.verdict_tables import grounds, numbers

    notes: dict[str, int] = {}
    lines = []
    for result in results:
        for finding in result.findings:
            row = (finding.target, finding.variable, *numbers(finding), finding.verdict, grounds(finding))
            lines.append((result.claim, *row, _mark(notes, finding.note)))
    counts = Counter(finding.verdict for result in results for finding in result.findings)
    summary = ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())
    print_table(
        ("claim", "target", "variable", "claimed", "measured", "interval", "verdict", "method", "note"),
        lines,
        caption="\n".join(
            [
                *(f"[{mark}] {note}" for note, mark in notes.items()),
                f"{summary}. Report: {VerdictStore(out).page}",
            ]
        ),
    )
