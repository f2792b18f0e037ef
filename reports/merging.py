"""Joins study folders, so that only comparable cells meet in a table and no cell counts twice."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from samplerbench.core.specs import plain_spec
from samplerbench.reports.sources import StudyFolder
from samplerbench.reports.words import listing
from samplerbench.studies.results import intervals_from_repeats
from samplerbench.studies.tuning.record import Tuning

_ROW = ["seed", "checkpoint", "metric"]  # a cell's seed is hashed from the study's, the specs and the repeat
_ROUNDING = 1e-9


@dataclass
class Contest:
    """The methods that ran on one target under the same conditions."""

    target: str
    conditions: Mapping[str, Any]
    label: str
    folders: list[StudyFolder] = field(default_factory=list)
    rows: dict[str, pd.DataFrame] = field(default_factory=dict)  # by method, while merging
    identities: dict[str, tuple[str, object]] = field(default_factory=dict)
    tunings: dict[str, Tuning] = field(default_factory=dict)
    draws_plots: dict[str, Any] = field(default_factory=dict)
    bias_curves: dict[str, dict[int, Any]] = field(default_factory=dict)  # by method and seed
    accuracies: dict[str, float] = field(default_factory=dict)  # by metric, where no floor sets it
    refinements: list[pd.DataFrame] = field(default_factory=list)  # of each folder
    remarks: list[str] = field(default_factory=list)

    def is_own(self, method: str) -> bool:
        """Whether the method is the user's code, and not built in."""
        return any(
            each.code("algorithms").get(method.removesuffix(f" [{each.name}]")) for each in self.folders
        )

    @property
    def written(self) -> str:
        """The target's spec, where `target` may be a label."""
        entry = next(each for each in self.folders[0].study["targets"] if each["spec"] == self.target)
        return str(entry.get("written", self.target))

    @property
    def target_plot(self) -> Mapping[str, Any]:
        return next(
            (each.target_plots[self.target] for each in self.folders if self.target in each.target_plots), {}
        )


def _conditions(folder: StudyFolder, entry: Mapping[str, Any]) -> dict[str, Any]:
    """What must agree for scores to be ranked together, under the names that a remark uses."""
    study = folder.study
    return {
        "regime": folder.regime,
        "instrument": entry.get("instrument", "draws"),
        "target": plain_spec(entry.get("written", entry["spec"])),
        "budget": study["evaluations"],
        "checkpoints": study["checkpoints"],
        "chains": study["chains"],
        "start": entry["start"],
        "target's data": entry.get("data"),
        "target's code": entry.get("code"),
        "samplerbench's code": folder.manifest["versions"]["source"],
    }


def _differences(contest: Contest, conditions: Mapping[str, Any], folder: StudyFolder) -> list[str]:
    mine = folder.code("metrics")
    other_metric = any(
        mine.get(label, code) != code
        for each in contest.folders
        for label, code in each.code("metrics").items()
    )
    differing = [name for name, value in conditions.items() if contest.conditions[name] != value]
    return [*differing, "metric's code"] if other_metric else differing


def _contest_for(folder: StudyFolder, entry: Mapping[str, Any], rivals: list[Contest]) -> Contest:
    """One of `rivals`, the contests on this target so far, or a new one that is added to them."""
    target, conditions = entry["spec"], _conditions(folder, entry)
    for contest in rivals:
        if not _differences(contest, conditions, folder):
            return contest
    contest = Contest(target, conditions, f"{target} [{folder.name}]" if rivals else target)
    if rivals:
        first = rivals[0]
        first.label = f"{target} [{first.folders[0].name}]"
        contest.remarks.append(
            f"{contest.label} is ranked apart from {first.label}, since they differ in: "
            f"{', '.join(_differences(first, conditions, folder))}."
        )
    rivals.append(contest)
    return contest


def _clash(kept: pd.DataFrame, new: pd.DataFrame) -> bool:
    """Whether the two ran at other settings, or give other scores for one cell."""
    settings = [set(rows["settings"][rows["steps"].notna()]) for rows in (kept, new)]
    both = kept.merge(new, on=_ROW)
    same = np.isclose(both["value_x"], both["value_y"], rtol=_ROUNDING, atol=0, equal_nan=True)
    return (all(settings) and settings[0] != settings[1]) or not same.all()


def _pooled(kept: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    rows = pd.concat([kept, new], ignore_index=True).drop_duplicates(_ROW)
    rows["repeat"] = pd.factorize(rows["seed"])[0]
    intervals_from_repeats(rows)
    return rows


def _enter(contest: Contest, folder: StudyFolder, algorithm: str, rows: pd.DataFrame) -> str:
    """Add one method's rows, and return the name under which they stand."""
    identity = (
        algorithm,
        (folder.code("algorithms").get(algorithm), folder.study.get("labelled", {}).get(algorithm)),
    )
    for name, kept in contest.rows.items():
        if contest.identities[name] == identity and not _clash(kept, rows):
            contest.rows[name] = _pooled(kept, rows.assign(algorithm=name))
            return name
    name = algorithm
    if name in contest.rows:
        name = f"{algorithm} [{folder.name}]"
        contest.remarks.append(
            f"On {contest.target}, {name} stands apart from the {algorithm} of "
            f"{contest.rows[algorithm]['folder'].iloc[0]}: their code, settings or scores differ."
        )
    contest.rows[name], contest.identities[name] = rows.assign(algorithm=name), identity
    return name


def _effort(folder: StudyFolder) -> str:
    tune = folder.study.get("tune", False)
    if not tune:
        return "no tuning"
    metrics = [tune] if isinstance(tune, str) else folder.study["metrics"]
    metrics = metrics[:1] if folder.manifest["format"] < 3 else metrics  # which tuned on one
    accuracy = folder.study["accuracy"]
    aims = [name + (f" down to {accuracy[name]:g}" if name in accuracy else "") for name in sorted(metrics)]
    return f"{folder.study['trials']} trials on {listing(aims)}"


def _shared_remarks(contest: Contest) -> list[str]:
    remarks, names = [], listing([folder.name for folder in contest.folders])
    if len(set(efforts := list(map(_effort, contest.folders)))) > 1:
        told = (f"{effort} in {folder.name}" for effort, folder in zip(efforts, contest.folders, strict=True))
        remarks.append(f"The methods were not tuned alike, so their ranks are not fair: {'; '.join(told)}.")
    if len(contest.folders) > 1 and contest.conditions["target's data"] is None:
        remarks.append(
            f"{names} do not record their data files or plug-ins. Equal names are taken to mean equal things."
        )
    return remarks


def _with_clock(folder: StudyFolder) -> pd.DataFrame:
    """Seconds compare only within one `clock`: a kind of machine and a number of threads."""
    frame = folder.frame
    threads = frame["threads"].map(
        {n: f", {n:g} thread{'' if n == 1 else 's'}" for n in frame["threads"].dropna().unique().tolist()}
    )
    clock = frame["machine"].fillna("").astype(str) + threads.fillna("").astype(str)
    return frame.assign(folder=folder.name, clock=clock)


def merge(folders: Sequence[StudyFolder]) -> tuple[pd.DataFrame, list[Contest]]:
    """All rows, with `target` as the label of their contest. `folders` is not empty."""
    by_target: dict[str, list[Contest]] = {}
    uses = Counter(entry["spec"] for folder in folders for entry in folder.study["targets"])
    frames = list(map(_with_clock, folders))
    alone = [frame[frame["target"].map(uses) == 1] for frame in frames]  # these need no closer look
    for folder, frame in zip(folders, frames, strict=True):
        tunings: dict[str, list[Tuning]] = {}
        for tuning in folder.tunings:
            tunings.setdefault(tuning.target, []).append(tuning)
        stored = set(frame["target"].unique())
        refined = {} if folder.refinements.empty else folder.refinements.groupby("target").indices
        for entry in folder.study["targets"]:
            if (target := entry["spec"]) not in stored:
                continue
            contest = _contest_for(folder, entry, by_target.setdefault(target, []))
            contest.folders.append(folder)
            contest.accuracies = entry.get("accuracy", folder.study.get("accuracy", {})) | contest.accuracies
            if reason := entry.get("without_law"):
                contest.remarks.append(f"{target} is scored by its draws, since {reason}")
            names = {}
            if uses[target] > 1:
                for algorithm, rows in frame[frame["target"] == target].groupby("algorithm", sort=False):
                    names[str(algorithm)] = _enter(contest, folder, str(algorithm), rows)
            for tuning in tunings.get(target, []):
                contest.tunings.setdefault(names.get(tuning.algorithm, tuning.algorithm), tuning)
            for algorithm, draws_plot in folder.draws_plots.get(target, {}).items():
                contest.draws_plots.setdefault(names.get(algorithm, algorithm), draws_plot)
            for algorithm, by_seed in folder.bias_curves.get(target, {}).items():
                contest.bias_curves.setdefault(names.get(algorithm, algorithm), {}).update(by_seed)
            if target in refined:
                rows = folder.refinements.take(np.asarray(refined[target], int))
                contest.refinements.append(rows.assign(algorithm=rows["algorithm"].replace(names)))
    contests = [contest for rivals in by_target.values() for contest in rivals]
    for contest in contests:
        contest.remarks += _shared_remarks(contest)
        alone += [rows.assign(target=contest.label) for rows in contest.rows.values()]
        contest.rows.clear()
    return pd.concat(alone, ignore_index=True), contests
