"""The folders behind a report."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from samplerbench.claims.results import Result
from samplerbench.claims.store import StoredRun, VerdictStore
from samplerbench.core.errors import Error
from samplerbench.studies.results import Results
from samplerbench.studies.store import MANIFEST
from samplerbench.studies.tuning.record import Tuning


@dataclass(frozen=True)
class StudyFolder:
    path: Path  # resolved
    name: str
    manifest: Mapping[str, Any]
    frame: pd.DataFrame
    tunings: Sequence[Tuning]
    draws_plots: Mapping[str, Mapping[str, Any]]  # by target, and then by algorithm
    target_plots: Mapping[str, Any]
    undone: str  # what an interrupted run left to do
    bias_curves: Mapping[
        str, Mapping[str, Mapping[int, Any]]
    ]  # of long chains, by target, algorithm and seed
    refinements: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def study(self) -> Mapping[str, Any]:
        return dict(self.manifest["study"])

    @property
    def regime(self) -> str:
        return str(self.study.get("regime", "ensemble"))

    def code(self, kind: str) -> Mapping[str, str]:
        """What identifies the code of its `algorithms` or `metrics`, by label. Empty for built-in ones."""
        return dict(self.study.get("code", {}).get(kind, {}))


@dataclass(frozen=True)
class VerdictFolder:
    path: Path  # resolved
    name: str
    results: Sequence[Result]
    runs: Sequence[StoredRun]  # that gave the results, the oldest first


def holds_results(folder: Path) -> bool:
    return (folder / MANIFEST).exists() or bool(VerdictStore(folder).runs())


def _read_study(folder: Path, name: str) -> StudyFolder:
    results = Results(folder)
    draws_plots: dict[str, dict[str, Any]] = {}
    curves: dict[str, dict[str, dict[int, Any]]] = {}
    for (algorithm, target, _), details in results.details.items():
        if "curves" in details:
            curves.setdefault(target, {}).setdefault(algorithm, {})[details["seed"]] = details["curves"]
        if details.get("glimpse"):  # the stored name of what the figure of draws shows
            draws_plots.setdefault(target, {})[algorithm] = details["glimpse"]
    return StudyFolder(
        folder.resolve(),
        name,
        results.manifest,
        results.frame,
        results.tunings,
        draws_plots,
        results.target_plots,
        results.undone,
        curves,
        results.refinements,
    )


def _read(folder: Path, name: str) -> Iterator[StudyFolder | VerdictFolder]:
    """A study that lists claims leaves both kinds of results in its folder."""
    if not holds_results(folder):
        raise Error(f"{folder} holds no results. Name a folder that `samplerbench run` or `verify` wrote.")
    if (folder / MANIFEST).exists():
        yield _read_study(folder, name)
    if runs := VerdictStore(folder).current_runs():
        results = [result for run in runs for result in run.results]
        yield VerdictFolder(folder.resolve(), name, results, runs[::-1])


def read_folders(folders: Sequence[Path]) -> list[StudyFolder | VerdictFolder]:
    """Each is named by the last part of its path, or by all of it where two share that."""
    folders = list({folder.resolve(): folder for folder in folders}.values())
    names = Counter(folder.resolve().name for folder in folders)
    found: list[StudyFolder | VerdictFolder] = []
    for folder in folders:
        name = folder.resolve().name
        found += _read(folder, str(folder) if names[name] > 1 else name)
    return found
