"""The few sentences around the table of costs: what it measures, what its marks mean, and who wins."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from samplerbench.reports.caveats import Names, on_targets
from samplerbench.reports.costs import (
    BEST,
    CANNOT_TELL,
    NOT_REACHED,
    OWN_MARK,
    SELF_REPORTED_MARK,
    TIE,
    UNMIXED_MARK,
    UNSURE,
    Costs,
)
from samplerbench.reports.leaderboard import is_baseline, judges_optimisers
from samplerbench.reports.long_table import MIXED, ranked_by
from samplerbench.reports.standings import Standings
from samplerbench.reports.words import listing, number
from samplerbench.studies.study import BIASES

_IN_FULL = {
    "w2": "2-Wasserstein distance",
    "w1": "1-Wasserstein distance",
    "sliced-w2": "sliced 2-Wasserstein distance",
    "bures": "2-Wasserstein distance between Gaussian fits",
    "kl": "Kullback–Leibler divergence",
    "tv": "total variation distance",
    "ksd": "kernel Stein discrepancy",
    "mmd": "maximum mean discrepancy",
    "b2": "mean squared error of the second moments",
    "b2-max": "largest squared error of a second moment",
}


def short_names(labels: Sequence[str]) -> Names:
    """Each target's label without its parameters, where that still tells it from the others."""
    bare = {label: re.sub(r"^([\w-]+):\w+=.*?( from .*)?$", r"\1\2", label) for label in labels}
    uses = Counter(bare.values())
    return {label: name if uses[name] == 1 else label for label, name in bare.items()}


def _spelled_out(metric: str) -> str:
    return f"{metric} ({_IN_FULL[metric]})" if metric in _IN_FULL else metric


def _accuracy(standings: Standings) -> Iterable[str]:
    if standings.is_long:
        for metric in ranked_by(standings)[:1]:
            if metric in BIASES:
                level = number(standings.bias_accuracy(metric))
                yield f"the accuracy to reach is {level} in {_spelled_out(metric)}. Warm-up is not counted."
            else:
                yield "no b² was measured. The cost is that of one effective draw, which cannot show a bias."
        return
    levels: dict[str, list[str]] = {}
    for metric in filter(standings.levels.__contains__, standings.metrics):
        if metric in standings.accuracies:
            level = number(standings.accuracies[metric])
        elif judges_optimisers(metric):
            level = "the tolerance"
        else:
            level = "twice the floor (the error that exact draws show)"
        levels.setdefault(level, []).append(metric)
    if levels:
        told = [f"{level} in {listing(metrics)}" for level, metrics in levels.items()]
        yield f"the accuracy to reach is {listing(told)}."


def accuracies_in_words(targets: Sequence[Standings], names: Names) -> list[str]:
    return on_targets(((each.label, clause) for each in targets for clause in _accuracy(each)), names)


def metrics_in_full(targets: Sequence[Standings]) -> list[str]:
    metrics = dict.fromkeys(metric for each in targets if not each.is_long for metric in each.metrics)
    spelled = [f"{metric} is the {_IN_FULL[metric]}" for metric in metrics if metric in _IN_FULL]
    return [f"Here {listing(spelled)}."] if spelled else []


def legend(costs: Costs) -> dict[str, str]:
    """The meaning of each mark that the table uses."""
    cells, outcomes = costs.cells, {cost.outcome for cost in costs.cells}
    marks = (
        (BEST, BEST in outcomes, "clearly the cheapest"),
        (TIE, TIE in outcomes, "none is clearly cheaper"),
        ("×?", UNSURE in outcomes, "reached by the estimate, but not by its whole interval"),
        (NOT_REACHED, NOT_REACHED in outcomes, "the budget ran out first"),
        (CANNOT_TELL, CANNOT_TELL in outcomes, "the scores are too uncertain to say"),
        ("diverged", "diverged" in outcomes, "a chain blew up"),
        ("not counted", "not counted" in outcomes, "it never called the target"),
        (OWN_MARK, bool(costs.own), "your own method"),
        (SELF_REPORTED_MARK, any(each.self_reported for each in cells), "self-reported evaluations"),
        (
            UNMIXED_MARK,
            any(each.unmixed for each in cells),
            f"the chains may not have mixed (R-hat above {MIXED}, or divergent transitions)",
        ),
    )
    return {mark: meaning for mark, is_used, meaning in marks if is_used}


def final_winner(standings: Standings) -> str | None:
    """The method whose error at the end of the budget is clearly the least, if there is one."""
    rows = [row for row in standings.scores if not is_baseline(row["algorithm"]) and row["status"] == "ok"]
    if standings.is_long or len({row["algorithm"] for row in rows}) < 2:
        return None
    return next((row["algorithm"] for row in rows if row["worst_rank"] == 1 and not row["off_budget"]), None)


def winners(costs: Costs, names: Names) -> list[str]:
    """Who is cheapest where."""
    wins: dict[str, list[str]] = {}
    for cost in costs.cells:
        if cost.outcome == BEST and not cost.unmixed and len(costs.on_target[cost.target]) > 1:
            wins.setdefault(cost.algorithm, []).append(names[cost.target])
    return [
        f"{method} is cheapest on {listing(targets, 6)}."
        for method, targets in sorted(wins.items(), key=lambda item: -len(item[1]))
    ]


def without_arrivals(costs: Costs, names: Names) -> list[str]:
    """What there is to say of the targets on which no method reaches the accuracy."""
    unreached = []
    for standings in costs.targets:
        cells = costs.on_target[standings.label]
        if not any(cost.outcome not in ("skipped", "failed", "diverged") for cost in cells):
            unreached.append((standings.label, "no method has a score."))
        elif not any(cost.has_arrived for cost in cells):
            is_sure = not any(cost.outcome in (UNSURE, CANNOT_TELL) for cost in cells)
            clause = f"no method {'reaches' if is_sure else 'surely reaches'} the accuracy."
            if winner := final_winner(standings):
                clause += f" {winner} ends with the best scores."
            unreached.append((standings.label, clause))
    return on_targets(unreached, names)
