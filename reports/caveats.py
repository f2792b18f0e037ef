"""What a reader must know before quoting the table of costs."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from samplerbench.reports.leaderboard import is_baseline
from samplerbench.reports.standings import Standings
from samplerbench.reports.words import listing

Names = Mapping[str, str]  # the short name of each target, by its label


def _unequal_masses(standings: Standings) -> Iterable[str]:
    kinds: dict[str, list[str]] = {}
    for name, mass in standings.run_facts["mass"].items():
        if mass and not is_baseline(str(name)):
            kinds.setdefault(mass, []).append(str(name))
    if len(kinds) > 1:
        told = "; ".join(f"{mass} for {listing(names)}" for mass, names in sorted(kinds.items()))
        yield f"the methods did not get the same kind of mass matrix, which can decide ranks: {told}."


def _instrument(standings: Standings) -> Iterable[str]:
    if standings.by_exact_laws:
        yield "the errors come from exact laws, and have no sampling noise."
    if any(row["lower_bound"] and row["status"] == "ok" for row in standings.scores):
        yield "some scores are lower bounds, so a method may have an error that they cannot see."
    if not standings.is_long and "b2" in standings.metrics:
        yield 'the b2 is that of the ensemble\'s positions. That of methods papers needs regime = "long".'


def _unused_metrics(standings: Standings) -> Iterable[str]:
    scored = {row["metric"] for row in standings.scores if row["status"] == "ok"}
    if (
        scored
        and not standings.is_long
        and (unused := [metric for metric in standings.metrics if metric not in scored])
    ):
        yield f"the study could not measure {listing(unused)}."


def _over_budget(standings: Standings) -> Iterable[str]:
    over = {row["algorithm"] for row in standings.scores if row["off_budget"] and row["evaluations"] > 0}
    if over and not standings.is_long:
        yield f"the budget was exceeded by {listing(sorted(over))}."


def _edges(targets: Sequence[Standings], names: Names) -> list[str]:
    places: dict[str, list[str]] = {}
    for standings in targets:
        for method, tuned in standings.contest.tunings.items():
            if any(each.on_edge for each in tuned.parameters):
                places.setdefault(method, []).append(names[standings.label])
    told = [f"{method} (on {listing(found, 3)})" for method, found in places.items()]
    return [f"Tuning ended on the edge of the search for {listing(told, 4)}."] if told else []


_CHECKS: tuple[Callable[[Standings], Iterable[str]], ...] = (
    _instrument,
    _unused_metrics,
    _unequal_masses,
    _over_budget,
)


def on_targets(clauses: Iterable[tuple[str, str]], names: Names) -> list[str]:
    """One sentence for each distinct clause, from pairs of a target's label and a clause."""
    places: dict[str, list[str]] = {}
    for label, clause in clauses:
        places.setdefault(clause, []).append(names[label])
    return [
        clause[0].upper() + clause[1:]
        if len(found) == len(names)  # it holds on all of them
        else f"On {listing(found, 6)}, {clause}"
        for clause, found in places.items()
    ]


def caveats(targets: Sequence[Standings], names: Names) -> list[str]:
    clauses = ((each.label, clause) for check in _CHECKS for each in targets for clause in check(each))
    remarks = dict.fromkeys(remark for each in targets for remark in each.contest.remarks)
    return [*on_targets(clauses, names), *_edges(targets, names), *remarks]
