"""The table of a methods paper: for each target and method, what its long chains cost."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from samplerbench.metrics.long_chains.bias import cost_of_staying_under
from samplerbench.reports import entries
from samplerbench.reports.leaderboard import is_baseline
from samplerbench.reports.ranking import places
from samplerbench.reports.standings import Row, Standings, records
from samplerbench.reports.table import Table, TableEntry
from samplerbench.reports.target_tables import marked
from samplerbench.reports.words import number
from samplerbench.studies.study import BIASES, BY_ESS, EFFICIENCIES

_SLIGHT_FLOOR = 0.2  # of the accuracy
MIXED = 1.01  # the largest R-hat of chains that agree
LEGEND = (
    "Costs are evaluations for a chain, counted from the end of its warm-up. b2 is the median over chains of "
    "the squared error of the running mean of x², averaged over the coordinates or (b2-max) in the worst. "
    "ESS and R-hat are of the worst coordinate. Brackets hold 95% intervals, and a range of ranks is a tie."
)


def _costs(repeats: list[list[list[float]]], accuracy: float, floor: float, interacting: bool) -> list[float]:
    """The mean over repeats of the cost, with its interval. Each may be infinite."""
    found = []
    for curve in repeats:
        costs, *columns = np.array(curve)
        value, low, high = (cost_of_staying_under(costs, values, accuracy) for values in columns)
        found.append((value, min(low, costs[-1]), high))
    (value, low, high), count = np.mean(found, axis=0).tolist(), len(found)
    if value == math.inf:
        return [value, low, high]
    if interacting:  # only the repeats are independent
        spread = np.std([each[0] for each in found], ddof=1) if count > 1 else math.inf
        margin = float(stdtrit(max(count - 1, 1), 0.975) * spread) / math.sqrt(count)
        return [value, max(value - margin, 0.0), value + margin]
    if floor < _SLIGHT_FLOOR * accuracy:  # or else all repeats may share the reference's error
        low, high = (value * (end / value) ** (1 / math.sqrt(count)) for end in (low, high))
    return [value, low, high]


def _with_cost(row: Row, standings: Standings) -> Row:
    """With `least` and `most`, the ends of the cost by which the row ranks; NaN if it does not."""
    name, metric = row["algorithm"], row["metric"]
    repeats = [
        each[metric] for each in standings.contest.bias_curves.get(name, {}).values() if metric in each
    ]
    cost = least = most = math.nan
    interacting = bool(standings.run_facts["interacting"][name])
    if row["status"] == "ok" and repeats and row["evaluations"] > 0:
        cost, least, most = _costs(repeats, standings.bias_accuracy(metric), row["floor"], interacting)
    return row | {"cost": cost, "cost_low": least, "cost_high": most, "least": least, "most": most}


def ranked_by(standings: Standings) -> list[str]:
    """Each b² that could be measured, or else the ESS for an evaluation."""
    scored = {row["metric"] for row in standings.scores if row["status"] == "ok"}
    return [name for name in BIASES if name in scored] or [name for name in [BY_ESS] if name in scored]


def long_board(standings: Standings) -> pd.DataFrame:
    """A row for each method and metric. `cost` is the evaluations until a b² stays under its accuracy."""
    board = pd.DataFrame([_with_cost(row, standings) for row in standings.scores]).assign(at_floor=False)
    for end, other in (("least", "high"), ("most", "low")):
        board[end] = board[end].mask(board["metric"].isin(EFFICIENCIES), 1 / board[other])
    contends = ~board["algorithm"].map(is_baseline).astype(bool)
    ranking = board[board["metric"].isin(ranked_by(standings)) & contends]
    ranks = places(ranking, ["target"]).groupby(ranking["algorithm"]).first()
    board = board.drop(columns=["rank", "worst_rank", "metric_rank", "evaluations_to_floor", "off_budget"])
    return board.join(ranks, on="algorithm").join(standings.run_facts, on="algorithm")


def in_order(board: pd.DataFrame, metrics: Sequence[str]) -> dict[str, dict[str, Row]]:
    """By method and metric: by rank, and then by the cost in the first of these metrics."""
    methods: dict[str, dict[str, Row]] = {}
    for row in records(board):
        methods.setdefault(row["algorithm"], {})[row["metric"]] = row

    def order(name: str) -> list[float]:
        rows = [methods[name][metric] for metric in metrics if metric in methods[name]]
        keys = [row["rank"] for row in rows[:1]]
        keys += [row["cost"] if row["metric"] in BIASES else -row["value"] for row in rows]
        return list(np.nan_to_num(keys or [math.nan], nan=math.inf, posinf=1e300))

    return {name: methods[name] for name in sorted(methods, key=order)}


def cost_entry(row: Row | None) -> TableEntry:
    if row is None or row["status"] != "ok":
        return entries.score(row)
    if math.isnan(row["cost"]):
        return TableEntry("not counted", tone="bad")
    if row["cost"] == math.inf:
        return TableEntry(f"not reached (b² {number(row['value'], 2)})", math.inf, "muted")
    return entries.score(row | {"value": row["cost"], "low": row["cost_low"], "high": row["cost_high"]})


def _score_entry(row: Row | None) -> TableEntry:
    if row is None or row["status"] != "ok":
        return entries.score(row)
    if math.isnan(value := row["value"]):
        return entries.NOTHING
    if row["metric"] == "r-hat":
        interval = f" [{row['low']:.3f}, {row['high']:.3f}]" if math.isfinite(row["high"]) else ""
        return TableEntry(f"{value:.3f}{interval}", value, "bad" if is_unmixed(row) else "")
    if row["metric"] == "divergences":
        return entries.score(row)._replace(tone="bad") if value else TableEntry("0", 0.0)
    return entries.score(row)


def is_unmixed(row: Row) -> bool:
    return bool(row["value"] > MIXED and not row["low"] <= 1)


def _header(metric: str, targets: Sequence[Standings]) -> str:
    if metric not in BIASES:
        return metric
    levels = {standings.bias_accuracy(metric) for standings in targets}
    return f"evaluations to {metric} < {number(levels.pop()) if len(levels) == 1 else 'its accuracy'}"


def _entries(rows: dict[str, Row], metrics: Sequence[str], standings: Standings) -> list[TableEntry]:
    first = next(iter(rows.values()))
    name, mark = first["algorithm"], " ‡" if first["self_reported"] else ""

    def counted(entry: TableEntry) -> TableEntry:
        return entry if entry.key is None else entry._replace(text=entry.text + mark)

    line = [entries.place(first), entries.method(name), TableEntry(first["mass"] or "–")]
    line.append(counted(entries.quantity(first["warmup_evaluations"], ",.0f")))
    for metric in metrics:
        entry = (cost_entry if metric in BIASES else _score_entry)(rows.get(metric))
        if metric == "ess-per-second":
            entry = marked(entry, name, standings)
        line.append(counted(entry) if metric in (*BIASES, BY_ESS) else entry)
    return line


def _record(rows: dict[str, Row]) -> Row:
    first = next(iter(rows.values()))
    keys = ("target", "algorithm", "rank", "worst_rank", "mass", "self_reported", "warmup_evaluations")
    record: Row = {key: first[key] for key in keys}
    for metric, row in rows.items():
        if metric in BIASES:
            record |= {f"evaluations-to-{metric}{end}": row[f"cost{end}"] for end in ("", "_low", "_high")}
        record |= {metric: row["value"], f"{metric}_low": row["low"], f"{metric}_high": row["high"]}
    return record


def long_table(targets: Sequence[Standings]) -> Table:
    metrics = list(dict.fromkeys(metric for standings in targets for metric in standings.metrics))
    lines, numbers = [], []
    for standings in targets:
        for rows in in_order(long_board(standings), ranked_by(standings)).values():
            lines.append(
                [TableEntry(standings.label, link=standings.stem), *_entries(rows, metrics, standings)]
            )
            numbers.append(_record(rows))
    headers = ["target", "#", "algorithm", "mass", "warm-up", *(_header(name, targets) for name in metrics)]
    return Table("long-chains", "Long chains, method by target", pd.DataFrame(numbers), headers, lines)
