"""All that is worked out from the merged studies, cut into one `Standings` for each target."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from samplerbench.reports.common_time import by_seconds
from samplerbench.reports.leaderboard import CURVE, curves, judges_optimisers, leaderboard, problems
from samplerbench.reports.merging import Contest
from samplerbench.reports.reach import accuracies, costs_of, reach
from samplerbench.reports.words import listing, number
from samplerbench.studies.study import USUAL_B2

Row = dict[Hashable, Any]


def records(frame: pd.DataFrame) -> list[Row]:
    """As `to_dict("records")`, which is several times slower on small frames."""
    return [
        dict(zip(frame.columns.tolist(), values, strict=True)) for values in frame.to_numpy(object).tolist()
    ]


@dataclass(frozen=True)
class Standings:
    contest: Contest
    stem: str  # of its files
    family: str
    dim: int
    board: pd.DataFrame
    curves: pd.DataFrame
    timed_curves: pd.DataFrame
    by_seconds: pd.DataFrame
    reach_evaluations: pd.DataFrame
    reach_seconds: pd.DataFrame
    overheads: dict[str, str]  # by method
    run_facts: pd.DataFrame  # by method: `mass`, `warmup_evaluations`, `self_reported` and `interacting`
    accuracies: dict[str, float]  # by metric, where one is named

    @property
    def is_long(self) -> bool:
        return bool(self.contest.conditions["regime"] == "long")

    @property
    def label(self) -> str:
        return self.contest.label

    @property
    def by_exact_laws(self) -> bool:
        return bool(self.contest.conditions["instrument"] == "law")

    def bias_accuracy(self, metric: str) -> float:
        """The b² under which a long chain must stay."""
        return self.accuracies.get(metric, USUAL_B2)

    @cached_property
    def scores(self) -> list[Row]:
        return records(self.board)

    @cached_property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(row["metric"] for row in self.scores))

    @cached_property
    def lead(self) -> str:
        """The first metric that could judge this target."""
        return str(next((row for row in self.scores if row["status"] == "ok"), self.scores[0])["metric"])

    @cached_property
    def levels(self) -> dict[str, float]:
        """The accuracy of each metric that has one, whether named or set by the floor."""
        return {row["metric"]: row["accuracy"] for row in records(self.reach_evaluations)}

    @cached_property
    def goal(self) -> str:
        """The accuracies that a method must reach, in words. Empty if no metric has one."""
        levels = self.levels
        told = listing(
            [f"{metric} ≤ {number(levels[metric])}" for metric in self.metrics if metric in levels]
        )
        return f"{told} (by lower bounds)" if self.reach_evaluations["lower_bound"].any() else told

    @cached_property
    def clocks(self) -> list[str]:
        return list(self.by_seconds["clock"].unique())

    @cached_property
    def methods(self) -> list[str]:
        """By rank and then by the lead metric, with those that diverged last."""

        def order(row: Row) -> tuple[float, ...]:
            # Samplers at their floor keep the study's order, which says nothing about merit.
            cost = row["evaluations_to_floor"] if judges_optimisers(self.lead) else 0.0
            keys = (
                row["status"] == "diverged",
                row["rank"],
                -np.inf if row["at_floor"] else row["value"],
                cost,
            )
            return tuple(np.inf if key != key else key for key in keys)

        ranked = sorted((row for row in self.scores if row["metric"] == self.lead), key=order)
        return list(dict.fromkeys(row["algorithm"] for row in (*ranked, *self.scores)))


def _run_facts(results: pd.DataFrame) -> pd.DataFrame:
    ends = results.drop_duplicates(["target", "algorithm", "repeat"], keep="last")
    ways = {
        "mass": "max",
        "warmup_evaluations": "mean",
        "self_reported": "any",
        "interacting": "any",
    }  # one that never ran has no mass
    return ends.groupby(["target", "algorithm"], sort=False).agg(ways)


class Comparison:
    """The tables of all targets, each worked out in one pass. `accuracy` replaces the studies' own."""

    def __init__(self, results: pd.DataFrame, contests: Sequence[Contest], accuracy: float | None) -> None:
        self.results, self.contests = results, contests
        clocks = results.groupby(CURVE, sort=False)["clock"]
        self._timed = curves(results, ["clock"])
        pooled = (clocks.nunique() > 1).rename("pooled")  # repeats that ran on unlike machines
        self._curves = curves(results) if pooled.any() else self._timed
        self.board = leaderboard(results, self._curves)
        self.board["seconds"] = self.board["seconds"].mask(self.board.join(pooled, on=CURVE)["pooled"])
        self.problems = problems(results)
        named = {
            (contest.label, metric): accuracy or contest.accuracies[metric]
            for contest in contests
            for folder in contest.folders
            for metric in (folder.study["metrics"] if accuracy else contest.accuracies)
        }
        self._accuracies = accuracies(self.board, named)
        self._named: dict[str, dict[str, float]] = {}
        for (label, metric), level in named.items():
            self._named.setdefault(label, {})[metric] = level

    def standings(self, stems: Sequence[str]) -> list[Standings]:
        """One for each contest."""
        if not self.contests:
            return []
        costs = costs_of(self.results, self.contests, self._curves, self._accuracies)
        tables = (
            self.board,
            self._curves,
            self._timed,
            by_seconds(self._timed),
            reach(self._curves, costs, "evaluations"),
            reach(self._timed, costs, "seconds"),
        )
        rows_of = [table.groupby("target").indices for table in tables]
        facts = self.results.groupby("target")[["family", "dim"]].first().to_dict("index")
        slowed = self.results[self.results["overhead"].fillna("") != ""].drop_duplicates(
            ["target", "algorithm"]
        )
        overheads: dict[str, dict[str, str]] = {}
        for target, algorithm, overhead in slowed[["target", "algorithm", "overhead"]].to_numpy():
            overheads.setdefault(target, {})[algorithm] = overhead
        run_facts = _run_facts(self.results)
        run_facts_of = run_facts.groupby("target").indices
        run_facts = run_facts.droplevel("target")
        found = []
        for contest, stem in zip(self.contests, stems, strict=True):
            label = contest.label
            board, averaged, timed, seconds, evaluations_to, seconds_to = (
                table.take(np.asarray(rows.get(label, []), int))
                for table, rows in zip(tables, rows_of, strict=True)
            )
            parts = (board, averaged, timed, seconds, evaluations_to, seconds_to, overheads.get(label, {}))
            own = run_facts.take(np.asarray(run_facts_of[label], int)), self._named.get(label, {})
            found.append(Standings(contest, stem, facts[label]["family"], facts[label]["dim"], *parts, *own))
        return found
