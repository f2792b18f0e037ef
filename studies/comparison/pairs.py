"""What one folder holds on each pair of an algorithm and a target."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from samplerbench.core.specs import plain_spec
from samplerbench.studies.results import Results
from samplerbench.studies.store import Manifest
from samplerbench.studies.tuning.record import Tuning

Details = dict[str, Any]


class Runs(NamedTuple):
    """The repeats of a pair at one setting of its parameters."""

    settings: str
    details: list[Details]

    def each(self, key: str) -> list[Details]:
        """This part of every repeat's details, or nothing if one lacks it."""
        parts = [details.get(key) or {} for details in self.details]
        return parts if all(parts) else []


@dataclass(frozen=True)
class Pair:
    algorithm: str
    target: str
    manifest: Manifest
    rows: pd.DataFrame
    details: list[Details]  # for each repeat
    tuning: Tuning | None

    @cached_property
    def study(self) -> dict[str, Any]:
        return dict(self.manifest["study"])

    @cached_property
    def last_rows(self) -> pd.DataFrame:
        """For each repeat and metric."""
        return self.rows.drop_duplicates(["repeat", "metric"], keep="last")

    @cached_property
    def seeds(self) -> list[int]:
        return self.rows["seed"].unique().tolist()  # type: ignore[no-any-return]

    @cached_property
    def interacting(self) -> bool:
        return bool(self.rows["interacting"].any())

    @property
    def diverged(self) -> bool:
        return bool((self.last_rows["status"] == "diverged").any())

    @cached_property
    def _target_entry(self) -> dict[str, Any]:
        return dict(next(entry for entry in self.study["targets"] if entry["spec"] == self.target))

    @property
    def start(self) -> object:
        return self._target_entry["start"]

    @property
    def instrument(self) -> str:
        return str(self._target_entry.get("instrument", "draws"))

    @cached_property
    def runs(self) -> Runs:
        return Runs(self.rows["settings"].iloc[0], self.details)

    def _other(self, key: str) -> Runs | None:
        details = self.runs.each(key)
        return Runs(details[0]["settings"], details) if details else None

    @property
    def small_step(self) -> Runs | None:
        """The short runs at a fraction of the default step, which a method that may be biased makes."""
        return self._other("small_step")

    @property
    def tuned_step(self) -> Runs | None:
        """The short runs from exact draws, which a pair makes if its step alone was tuned."""
        return self._other("tuned_step")

    @property
    def control(self) -> Runs:
        """The runs at the default parameters. They are the pair's own unless tuning moved it away."""
        return self._other("control") or self.runs


def pairs_of(results: Results) -> dict[tuple[str, str], Pair]:
    tunings = {(each.algorithm, each.target): each for each in results.tunings if each.parameters}
    pairs = {}
    for _, rows in results.frame.groupby(["target", "algorithm"], sort=False):
        algorithm, target = rows["algorithm"].iloc[0], rows["target"].iloc[0]
        details = [results.details.get((algorithm, target, repeat), {}) for repeat in rows["repeat"].unique()]
        pairs[plain_spec(algorithm), plain_spec(target)] = Pair(
            algorithm, target, results.manifest, rows, details, tunings.get((algorithm, target))
        )
    return pairs
