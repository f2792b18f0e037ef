"""A cell: one algorithm on one target in one repeat, with the key under which it is stored."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, NamedTuple

import numpy as np

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.arrays import Array, as_floats
from samplerbench.core.metric import Metric
from samplerbench.core.normal_law import FreeLaw
from samplerbench.core.registry import Kind
from samplerbench.core.seeds import derive_seed
from samplerbench.core.start import Start, start_points
from samplerbench.core.target import NormalLaw, Target
from samplerbench.studies.provenance import shared_code
from samplerbench.studies.study import LAW_ACCURACIES, Study
from samplerbench.studies.tuning.space import searched_names
from samplerbench.studies.unavailable import UnavailableTarget


class Entry(NamedTuple, Generic[Kind]):
    """An algorithm, target or metric of a study."""

    label: str  # the spec as it was written, or the label that the study gave it
    item: Kind
    code: str  # changes whenever the user's code behind it may have
    origin: str = ""  # its plug-in's path, or a word for other code of the user's; empty if it is built in
    written: str = ""  # the spec as it was written, if the label is another
    is_copy: bool = False  # an earlier entry has the same spec

    @property
    def seed_name(self) -> str:
        """What its seeds are hashed from. A copy gets other seeds than the first."""
        return f"{self.item.spec} as {self.label}" if self.is_copy else self.item.spec


@dataclass(frozen=True)
class Cell:
    study: Study
    algorithm: Entry[Algorithm]
    target: Entry[Target]
    metrics: Sequence[Entry[Metric]]
    tuning_metrics: Sequence[Entry[Metric]]  # all that can judge the target are tuned on
    start: Start
    repeat: int
    by_law: bool = False  # scored by its exact law, and not by its draws
    # Keys whose stored results read something that has changed since, each with the key that follows it.
    successors: Mapping[str, str] = field(default_factory=dict)

    @property
    def seed(self) -> int:
        return derive_seed(self.study.seed, self.algorithm.seed_name, self.target.item.spec, self.repeat)

    @property
    def searched(self) -> tuple[str, ...]:
        """The parameters that are tuned before the cell is run."""
        return searched_names(self.algorithm.item) if self.study.tune else ()

    def accuracy_of(self, metric: Entry[Metric]) -> float | None:
        """The study's own. Otherwise a law has a fixed one, and that of draws follows from their floor."""
        default = LAW_ACCURACIES.get(metric.item.spec) if self.by_law else None
        return self.study.accuracy_of(metric.label) or default

    def start_points(self, purpose: str = "start", repeat: int | None = None) -> Array:
        """The same for every algorithm."""
        repeat = self.repeat if repeat is None else repeat
        seed = derive_seed(self.study.seed, purpose, self.target.item.spec, repeat)
        return start_points(self.start, self.target.item, self.study.chains, seed)

    @cached_property
    def _described_start(self) -> object:
        return describe_start(self.start, self.target.item)

    def _key(self, seed: int, metrics: Sequence[Entry[Metric]], *parts: object) -> str:
        members: list[Entry[Any]] = [self.algorithm, self.target, *metrics]
        entries = [(entry.label, entry.written, entry.code, entry.is_copy) for entry in members]
        start, data = self._described_start, self.target.item.fingerprint
        return self._current(
            seed, entries, start, data, self.study.chains, self.by_law, shared_code(), *parts, *self._regime
        )

    @property
    def _regime(self) -> list[str]:
        """Empty for an ensemble, whose slots earlier releases have stored."""
        return [] if self.study.regime == "ensemble" else [self.study.regime]

    def _current(self, seed: int, *parts: object) -> str:
        key = f"{derive_seed(seed, *parts):016x}"
        while key in self.successors:
            key = self.successors[key]
        return key

    @cached_property
    def tuning_key(self) -> str | None:
        """Names the stored tuning, which all repeats share. None if nothing is searched."""
        if not self.searched:
            return None
        study = self.study
        accuracies = [self.accuracy_of(metric) for metric in self.tuning_metrics]
        parts = (self.searched, study.trials, study.tuning_budgets, accuracies)
        return self._key(study.seed, self.tuning_metrics, *parts)

    @cached_property
    def key(self) -> str:
        """Names the stored cell. It covers all that the cell's rows depend on."""
        return self._key(self.seed, self.metrics, self.study.budgets, self.tuning_key)

    @property
    def slot(self) -> str:
        """The cell as the study wrote it. A cell of newer code or data supersedes one in the same slot."""
        study = self.study
        labels = [self.algorithm.label, self.target.label, *(metric.label for metric in self.metrics)]
        start = None if self.start is None else self._described_start
        parts = (labels, self.repeat, start, study.chains, study.budgets, *self._regime)
        return f"{derive_seed(study.seed, *parts):016x}"

    @property
    def plot_key(self) -> str:
        """Names the stored data for plots of the cell's target."""
        label, target, code, *_ = self.target
        return self._current(self.study.seed, label, target.spec, code, target.fingerprint, shared_code())


def describe_start(start: Start, target: Target) -> object:
    """A start as plain data. Many points stand as their hash."""
    if isinstance(target, UnavailableTarget):
        return None
    start = target.start if start is None else start
    if isinstance(start, FreeLaw):
        return {key: np.asarray(value).tolist() for key, value in start._asdict().items()} | {"scale": "free"}
    if isinstance(start, NormalLaw):
        start = start._asdict()
    if isinstance(start, dict):
        return {key: as_floats(value, f"The start's {key}").tolist() for key, value in sorted(start.items())}
    if isinstance(start, str):
        return start
    points = as_floats(start, "start")
    if points.ndim < 2:
        return points.tolist()
    return f"{len(points)} given points, SHA-256 {hashlib.sha256(points.tobytes()).hexdigest()[:16]}"
