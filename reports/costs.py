"""The table that a report opens with: each method's cost on each target, relative to the best."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from samplerbench.reports.leaderboard import is_baseline
from samplerbench.reports.long_table import is_unmixed, long_board, ranked_by
from samplerbench.reports.ranking import places
from samplerbench.reports.standings import Row, Standings, records
from samplerbench.reports.table import Table, TableEntry, Tone
from samplerbench.reports.words import number
from samplerbench.studies.study import BIASES

BEST, TIE, BEHIND, UNSURE = "best", "tie", "behind", "perhaps"
NOT_REACHED, CANNOT_TELL = "not reached", "cannot tell"
OWN_MARK, SELF_REPORTED_MARK, UNMIXED_MARK = "*", "‡", "!"
CAPTION = "Evaluations to reach the accuracy, relative to the best method"
LEAST_COST = "1× in evaluations"

_MOST_TARGETS_ACROSS = 8
_TONES: dict[str, Tone] = {
    BEST: "best",
    TIE: "tie",
    BEHIND: "",
    UNSURE: "",
    "diverged": "bad",
    "failed": "bad",
}


class RelativeCost(NamedTuple):
    """Of one method on one target. `outcome` is one of the words above, or the status of a run in trouble."""

    target: str
    algorithm: str
    outcome: str
    ratio: float  # to the least cost on the target
    evaluations: float
    low: float
    high: float
    rank: float
    worst_rank: float
    own: bool  # the method is the user's
    self_reported: bool
    unmixed: bool  # its long chains disagree, or had divergent transitions

    @property
    def has_arrived(self) -> bool:
        return self.outcome in (BEST, TIE, BEHIND)


def _long_arrivals(standings: Standings) -> list[Row]:
    """As the rows of `reach_evaluations`, in the first metric that ranks long chains."""
    if not (metrics := ranked_by(standings)):
        return []
    board = long_board(standings)
    board = board[board["metric"] == metrics[0]].drop(columns=["rank", "worst_rank"])
    board = board[~board["algorithm"].map(is_baseline).astype(bool)]
    rows = records(board.join(places(board, ["target"])))
    disagreeing = _disagreeing(standings)
    for row in rows:
        cost = row["cost"] if row["metric"] in BIASES else 1 / row["value"] if row["value"] else math.nan
        if row["metric"] not in BIASES and row["algorithm"] in disagreeing:
            cost, reached = math.inf, CANNOT_TELL  # the ESS of such chains may be far too high
        elif cost < math.inf:
            reached = "yes" if row["most"] < math.inf or row["interacting"] else CANNOT_TELL
        else:  # even exact draws might miss an accuracy that lies under the floor
            reached = CANNOT_TELL if row["floor"] > standings.bias_accuracy(row["metric"]) else "no"
        if row["status"] == "ok" and not row["evaluations"] > 0:
            row["status"] = "not counted"
        value = cost if cost < math.inf and row["status"] == "ok" else math.nan
        row |= {"value": value, "low": row["least"], "high": row["most"], "reached": reached}
    return rows


def _outcome(row: Row) -> str:
    if row["status"] != "ok":
        return str(row["status"])
    if math.isnan(row["value"]):
        return NOT_REACHED if row["reached"] == "no" else CANNOT_TELL
    if row["reached"] != "yes":
        return UNSURE
    return BEHIND if row["rank"] > 1 else BEST if row["worst_rank"] == 1 else TIE


def _disagreeing(standings: Standings) -> set[str]:
    return {row["algorithm"] for row in standings.scores if row["metric"] == "r-hat" and is_unmixed(row)}


def _unmixed(standings: Standings) -> set[str]:
    divergent = (row for row in standings.scores if row["metric"] == "divergences" and row["value"] > 0)
    return _disagreeing(standings) | {row["algorithm"] for row in divergent}


def costs_on(standings: Standings) -> list[RelativeCost]:
    """One for each method but the baseline."""
    arrivals = _long_arrivals(standings) if standings.is_long else records(standings.reach_evaluations)
    # Without any metric that has an accuracy, a method has no row there.
    unjudged = dict.fromkeys(("value", "low", "high", "rank", "worst_rank"), math.nan) | {"reached": ""}
    rows: dict[str, Row] = {
        row["algorithm"]: row | unjudged for row in standings.scores if row["metric"] == standings.lead
    }
    rows = {name: row for name, row in rows.items() if not is_baseline(name)}
    rows |= {row["algorithm"]: row for row in arrivals}
    sure = [row["value"] for row in rows.values() if _outcome(row) in (BEST, TIE, BEHIND)]
    least = min(sure or [row["value"] for row in rows.values() if _outcome(row) == UNSURE] or [math.nan])
    unmixed, self_reported = _unmixed(standings), standings.run_facts["self_reported"].to_dict()
    return [
        RelativeCost(
            standings.label,
            name,
            _outcome(row),
            row["value"] / least if least else math.nan,
            row["value"],
            row["low"],
            row["high"],
            row["rank"],
            row["worst_rank"],
            standings.contest.is_own(name),
            bool(self_reported[name]),
            name in unmixed and row["status"] == "ok",
        )
        for name, row in rows.items()
    ]


def cost_entry(cost: RelativeCost | None) -> TableEntry:
    if cost is None:
        return TableEntry("not run", tone="muted")
    tone = "caveat" if cost.unmixed else _TONES.get(cost.outcome, "muted")
    marks = f" {UNMIXED_MARK}" if cost.unmixed else ""
    if math.isnan(cost.ratio):
        is_last = cost.outcome in (NOT_REACHED, "diverged")
        return TableEntry(cost.outcome + marks, math.inf if is_last else None, tone)
    if cost.self_reported:
        marks += SELF_REPORTED_MARK
    ratio = f"{cost.ratio:.1f}×" if 0.1 <= cost.ratio < 9.95 else f"{number(cost.ratio, 2)}×"
    text = {BEST: BEST, TIE: f"{TIE} {ratio}", UNSURE: f"{ratio}?"}.get(cost.outcome, ratio)
    upper = number(cost.high) if cost.high < math.inf else "∞"
    hint = f"{number(cost.evaluations)} evaluations, between {number(cost.low)} and {upper}"
    return TableEntry(text + marks, cost.ratio, tone, hint=hint)


class Costs:
    """Of all methods on all targets."""

    def __init__(self, targets: Sequence[Standings]) -> None:
        self.targets = targets
        self.on_target = {standings.label: costs_on(standings) for standings in targets}
        self.cells = [cost for costs in self.on_target.values() for cost in costs]
        self.own = {cost.algorithm for cost in self.cells if cost.own}
        self._by_pair = {(cost.algorithm, cost.target): cost for cost in self.cells}
        # By method, the sorted ratios on the targets where it surely arrives.
        self.ratios: dict[str, list[float]] = {cost.algorithm: [] for cost in self.cells}
        for cost in sorted((cost for cost in self.cells if cost.has_arrived), key=lambda cost: cost.ratio):
            self.ratios[cost.algorithm].append(cost.ratio)
        self.methods = sorted(
            self.ratios, key=lambda name: (-len(self.ratios[name]), sum(map(math.log, self.ratios[name])))
        )

    def entry(self, method: str, target: str) -> TableEntry:
        return cost_entry(self._by_pair.get((method, target)))

    def least(self, target: str) -> TableEntry:
        """The cost that stands for 1×."""
        evaluations = next((cost.evaluations for cost in self.on_target[target] if cost.ratio == 1), None)
        return TableEntry(
            number(evaluations, 2 if evaluations and evaluations < 100 else 3), evaluations, "muted"
        )

    def marked(self, method: str) -> str:
        return f"{method} {OWN_MARK}" if method in self.own else method

    def table(self) -> Table:
        """Methods are its rows, unless the targets are many more."""
        labels = list(self.on_target)
        methods = [TableEntry(self.marked(name), method=name) for name in self.methods]
        grid = [[self.entry(name, label) for label in labels] for name in self.methods]
        targets = [TableEntry(standings.label, link=standings.stem) for standings in self.targets]
        least = [TableEntry(LEAST_COST, tone="muted"), *map(self.least, labels)]
        rows = [
            [TableEntry("algorithm"), *targets],
            *([method, *line] for method, line in zip(methods, grid, strict=True)),
            least,
        ]
        is_turned = len(labels) > max(_MOST_TARGETS_ACROSS, len(methods))
        if is_turned:
            rows[0][0] = TableEntry("target")
            rows = [list(column) for column in zip(*rows, strict=True)]
        return Table(
            "costs",
            CAPTION,
            pd.DataFrame(self.cells, columns=list(RelativeCost._fields)),
            [entry.text for entry in rows[0]],
            rows[1:] if self.cells else [],
            footer_rows=0 if is_turned else 1,
        )
