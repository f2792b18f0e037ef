"""What a reader must know before quoting the ranks on a target."""

from samplerbench.claims.results import joined
from samplerbench.reports.leaderboard import judges_optimisers
from samplerbench.reports.standings import Row, Standings, records
from samplerbench.reports.words import listing

_LEVEL_SPAN = 3  # a curve is level if it has not surely fallen over this factor of the cost
_REJECTS = 0.999  # a lower acceptance shows a Metropolis step, which leaves no bias


def _has_levelled_off(curve: list[Row]) -> bool:
    """Whether an error left its start, and then stopped above the floor."""
    first, last = curve[0], curve[-1]
    earlier = [row for row in curve if _LEVEL_SPAN * row["evaluations"] <= last["evaluations"]]
    if not earlier or last["outcome"] != "ok" or not last["off"] or last["acceptance"] < _REJECTS:
        return False
    has_moved = first["least"] > last["most"] or first["most"] < last["least"]
    return bool(has_moved and earlier[-1]["least"] <= last["most"])


def tuned_bias(standings: Standings) -> list[str]:
    """Tuning rewards speed, so it may buy it with a bias that the method need not have."""
    tunings = {name: each for name, each in standings.contest.tunings.items() if "step" in each.chosen}
    curves: dict[tuple[str, str], list[Row]] = {}
    for row in records(standings.curves) if tunings else ():
        if row["algorithm"] in tunings and not judges_optimisers(row["metric"]):
            curves.setdefault((row["algorithm"], row["metric"]), []).append(row)
    level: dict[str, list[str]] = {}
    for (name, metric), curve in curves.items():
        if _has_levelled_off(curve):
            level.setdefault(name, []).append(metric)
    if not level:
        return []
    names = listing([f"{name} (in {', '.join(metrics)})" for name, metrics in level.items()])
    tuned_on = [tunings[name].metric for name in level]
    is_named = any(tuned_on[0] in folder.study["accuracy"] for folder in standings.contest.folders)
    is_elsewhere = any(tunings[name].metric not in metrics for name, metrics in level.items())
    return [
        f"{names} level{'s' * (len(level) == 1)} off above the floor. That may be the bias of a step tuned "
        f"for speed in {joined(tuned_on, ' or ')}, and no limit of the method: give the study "
        f"{'a smaller' if is_named else 'an'} accuracy, {'tune on another metric, ' * is_elsewhere}"
        "or sweep the step."
    ]


def caveats(standings: Standings, unfair: set[str]) -> list[str]:
    """`unfair` holds the methods that the answer leaves out."""
    found = []
    for status in ("diverged", "failed", "skipped"):
        names = [
            row["algorithm"]
            for row in standings.scores
            if row["metric"] == standings.lead and row["status"] == status
        ]
        found += [f"{status.capitalize()}: {listing(names)}."] * bool(names)
    if unfair:
        found.append(f"Over the budget or not counted, and so left out here: {listing(sorted(unfair))}.")
    if standings.overheads:
        found.append(f"An adapter distorts the seconds of {listing(list(standings.overheads))}.")
    if len(standings.clocks) > 1:
        found.append(
            "The cells ran on unlike machines or numbers of threads, whose seconds are ranked apart."
        )
    if edge := [
        name for name, tuned in standings.contest.tunings.items() if any(p.on_edge for p in tuned.parameters)
    ]:
        found.append(f"The best value lay on the edge of the search for {listing(edge)}.")
    return found + tuned_bias(standings) + standings.contest.remarks
