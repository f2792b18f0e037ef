"""`sb.verify`: measure convergence-rate claims and judge them."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from samplerbench.claims.claim_file import Source
from samplerbench.claims.instruments.choice import Resources
from samplerbench.claims.recipe import recipe_of
from samplerbench.claims.results import COLUMNS, Result, rows
from samplerbench.claims.verifier import forecast, prepare, verify_claim
from samplerbench.core.arrays import as_count
from samplerbench.engine.driver import AlgorithmSpec, TargetSpec

if TYPE_CHECKING:
    import pandas as pd

Progress = Callable[[int, int, str], None]


def _changes(algorithm: object, target: object) -> dict[str, object]:
    given = {"algorithm": algorithm, "target": target}
    return {name: value for name, value in given.items() if value is not None}


def forecast_all(
    claims: Sequence[Source], algorithm: str | None, target: Sequence[str] | None
) -> list[dict[str, str]]:
    """The instrument that each verdict will get. Nothing is measured."""
    return [row for ready in prepare(claims, _changes(algorithm, target)) for row in forecast(ready)]


def verify_all(
    claims: Sequence[Source],
    out: str | Path | None,
    algorithm: AlgorithmSpec | None,
    target: TargetSpec | Sequence[TargetSpec] | None,
    seed: int,
    progress: Progress = lambda *_: None,
    budget: float = 1.0,
    searching: Progress = lambda *_: None,
    plugins: Sequence[Path] = (),
) -> list[Result]:
    """`progress` is told how many claims are done, their number, and the name of the next.

    `searching` is told the same of the potentials that a search over a class tries, and its setting.
    `plugins` have been loaded already, and are stored with the verdicts.
    """
    resources = Resources.of(as_count(seed, "seed", least=0), budget)._replace(watch=searching)
    ready = prepare(claims, changes := _changes(algorithm, target))
    if out is not None:
        from samplerbench.claims.store import VerdictStore

        (store := VerdictStore(out)).check_free()
        recipe = recipe_of(claims, resources.seed, budget, plugins, algorithm, target)
    measured: Iterator[Result]
    if claims or changes:
        measured = (verify_claim(each, resources) for each in ready)
    else:
        from samplerbench.claims.whole_catalogue import verify_in_processes

        measured = verify_in_processes([each.claim.name for each in ready], resources.seed, budget)
    results: list[Result] = []
    try:
        for each in ready:
            progress(len(results), len(ready), each.claim.name)
            results.append(next(measured))
        next(measured, None)  # lets the processes end
        progress(len(results), len(ready), "")
    finally:  # an interruption keeps what was finished
        if out is not None and results:
            from samplerbench.reporting import report

            store.add(results, recipe)
            report(out, out=out)
    return results


def verify(
    *claims: Source | Sequence[Source],
    out: str | Path | None = None,
    algorithm: AlgorithmSpec | None = None,
    target: TargetSpec | Sequence[TargetSpec] | None = None,
    seed: int = 0,
    budget: float = 1.0,
) -> "pd.DataFrame":
    """Measure claims about convergence rates, and give each a verdict.

    Parameters
    ----------
    *claims
        Names from the catalogue, TOML files, or dicts of a claim's fields. With none, the whole catalogue.
    out
        A folder for the measured points and `report.html`.
    algorithm, target
        Replace the claims' own. `target` may be a list.
    seed
        Seeds any simulation.
    budget
        Multiplies the work of couplings, for narrower intervals.

    Returns
    -------
    DataFrame
        A row for each `claim`, `target` and `variable`. It has the `claimed` and `measured` values, an
        interval from `low` to `high`, the `verdict`, the `method` and a `note`.

    Examples
    --------
    >>> claim = {"name": "first-order", "quantity": "bias", "metric": "w2", "order": {"step": 1}}
    >>> frame = sb.verify(claim | {"algorithm": "ula", "target": "gaussian"})
    >>> print(frame["measured"][0].round(2), frame["verdict"][0])
    1.0 tight
    """
    import pandas as pd

    sources: list[Source] = []
    for given in claims:
        sources += given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    return pd.DataFrame(
        rows(verify_all(sources, out, algorithm, target, seed, budget=budget)), columns=list(COLUMNS)
    )
