"""What the report says of all targets together: the tables and the remarks at its top."""

from collections.abc import Sequence

import pandas as pd

from samplerbench.reports import entries
from samplerbench.reports.caveats import Names
from samplerbench.reports.leaderboard import is_baseline, judges_optimisers
from samplerbench.reports.sources import StudyFolder
from samplerbench.reports.standings import Row, Standings
from samplerbench.reports.table import Table, TableEntry
from samplerbench.reports.words import counted, listing, number

_MOST_CAUSES = 4
_SAMPLERS = ("at the floor of every metric", "borderline", "measurably off", "no score")
_OPTIMISERS = ("converged by every measure", "by some", "not within the budget", "no score")


def _column(scores: Sequence[Row], of_optimisers: bool) -> int:
    if any(row["status"] != "ok" for row in scores):
        return 3
    if all(row["at_floor"] for row in scores):
        return 0
    if of_optimisers:
        return 1 if any(row["at_floor"] for row in scores) else 2
    return 2 if any(row["off"] for row in scores) else 1


def at_the_end(targets: Sequence[Standings], of_optimisers: bool) -> Table:
    """Who ends at the floor of every metric, and who is off in some."""
    lines, rows = [], []
    for standings in (each for each in targets if not each.by_exact_laws):  # which have no floor
        by_method: dict[str, list[Row]] = {}
        for row in standings.scores:
            is_judged = row["status"] != "skipped" and judges_optimisers(row["metric"]) == of_optimisers
            if is_judged and not is_baseline(row["algorithm"]):
                by_method.setdefault(row["algorithm"], []).append(row)
        columns = {name: _column(scores, of_optimisers) for name, scores in by_method.items()}
        if columns:
            texts = [", ".join(name for name, column in columns.items() if column == k) for k in range(4)]
            lines.append((standings.label, *texts))
            shown = [TableEntry(text) if text else entries.NOTHING for text in texts]
            rows.append([TableEntry(standings.label, link=standings.stem), *shown])
    headers = ["target", *(_OPTIMISERS if of_optimisers else _SAMPLERS)]
    name, caption = (
        ("converged", "Who converges")
        if of_optimisers
        else ("at-floor", "Who ends at the floor, where no error is seen")
    )
    return Table(name, caption, pd.DataFrame(lines, columns=headers), headers, rows)


def trouble(problems: pd.DataFrame) -> Table:
    rows = [
        [
            TableEntry(status, tone="muted" if status == "skipped" else "bad"),
            entries.method(name),
            *map(TableEntry, rest),
        ]
        for status, name, *rest in problems.to_numpy().tolist()
    ]
    return Table("problems", "Diverged, skipped or failed", problems, list(problems.columns), rows)


def causes(problems: pd.DataFrame, names: Names) -> list[str]:
    """Why methods failed or were skipped, each with its first cause."""
    whole = problems[(problems["status"] == "failed") | (problems["metrics"] == "all")]
    found = []
    for (status, method), rows in whole[whole["status"] != "diverged"].groupby(["status", "algorithm"]):
        if not is_baseline(str(method)):
            verb = "failed" if status == "failed" else "was skipped"
            targets = listing([names[label] for label in rows["target"]], 4)
            found.append(f"{method} {verb} on {targets}: {rows['cause'].iloc[0]}".removesuffix(": "))
    if len(found) > _MOST_CAUSES:
        found[_MOST_CAUSES:] = [f"The page's table of problems has {len(found) - _MOST_CAUSES} more."]
    return found


def _untuned(folder: StudyFolder) -> list[str]:
    """The methods that ran on some target without being tuned there."""
    ran = folder.frame[folder.frame["status"].isin(["ok", "diverged"])]
    pairs = set(map(tuple, ran[["algorithm", "target"]].drop_duplicates().to_numpy()))
    pairs -= {(tuning.algorithm, tuning.target) for tuning in folder.tunings if tuning.parameters}
    return sorted({name for name, _ in pairs if not is_baseline(name)})


def _tuning_in_brief(folder: StudyFolder) -> str:
    if not any(tuning.parameters for tuning in folder.tunings):
        return "The study tuned nothing, so the costs hold at each method's given or default settings."
    told = "Parameters were tuned on each target, at a cost that is not counted."
    if untuned := _untuned(folder):
        warmed = set(folder.frame["algorithm"][folder.frame["warmup_evaluations"] > 0])
        if self_tuned := [name for name in untuned if name in warmed]:
            told += f" Tuned by a warm-up instead, on some target or all: {listing(self_tuned)}."
        if left := [name for name in untuned if name not in warmed]:
            told += f" Not tuned by the study, on some target or all: {listing(left)}."
    return told


def tuning_of_each(folders: Sequence[StudyFolder]) -> list[str]:
    """The folders are named where they differ."""
    names: dict[str, list[str]] = {}
    for folder in folders:
        names.setdefault(_tuning_in_brief(folder), []).append(folder.name)
    return [f"In {listing(own)}: {told}" if len(names) > 1 else told for told, own in names.items()]


def tuning_facts(folder: StudyFolder) -> str:
    """Empty if nothing was tuned."""
    if not (tuned := [tuning for tuning in folder.tunings if tuning.parameters]):
        return ""
    metrics = listing(list(dict.fromkeys(name for each in tuned for name in each.metric.split(", "))))
    seconds = sum(each.seconds for each in folder.tunings)
    budgets = sum(each.evaluations for each in tuned) / len(tuned) / folder.study["evaluations"]
    effort = f", and on average {number(budgets, 2)} times a method's budget" if budgets else ""
    return (
        f"Parameters that the study leaves out were tuned on {metrics}, with up to {folder.study['trials']} "
        f"trials for each method and target, on other seeds than these. That took {number(seconds, 2)} s"
        f"{effort}."
    )


def conditions(folder: StudyFolder) -> str:
    chains, budget, repeats = (
        counted(folder.study[f"{noun}s"], noun) for noun in ("chain", "evaluation", "repeat")
    )
    after = " after its warm-up" if folder.regime == "long" else ""
    return f"Each method ran {chains} from the same points, with {budget} for a chain{after}, in {repeats}."


def unfinished(folder: StudyFolder) -> str:
    """Empty if it is finished."""
    if not folder.undone:
        return ""
    return f"The study in {folder.name} is unfinished; {folder.undone}. Run it again."


def overheads(targets: Sequence[Standings]) -> list[str]:
    remarks: dict[str, dict[str, None]] = {}
    for standings in targets:
        for name, remark in standings.overheads.items():
            remarks.setdefault(remark, {})[name] = None
    return [f"† {listing(list(names))}: {remark}" for remark, names in remarks.items()]


def on_seconds(targets: Sequence[Standings]) -> list[str]:
    """What to know before comparing seconds."""
    remarks = [*uncompiled(targets), *overheads(targets)]
    if any(len(standings.clocks) > 1 for standings in targets):
        remarks.append(
            "The cells ran on unlike machines or numbers of threads, whose seconds are ranked apart."
        )
    return remarks


def uncompiled(targets: Sequence[Standings]) -> list[str]:
    """The remark on users' own methods, where they race against built-in ones by seconds."""
    own: dict[str, None] = {}
    for standings in targets:
        if standings.is_long and "ess-per-second" not in standings.metrics:
            continue
        timed = set(standings.by_seconds["algorithm"][standings.by_seconds["status"] == "ok"])
        kinds = {name: standings.contest.is_own(name) for name in sorted(timed - standings.overheads.keys())}
        if not all(kinds.values()):
            own |= dict.fromkeys(name for name, is_own in kinds.items() if is_own)
    remark = (
        f"Unless “samplerbench check” finds them compiled, the seconds of {listing(list(own))} also compare "
        "implementations. Evaluations do not."
    )
    return [remark] if own else []
