"""Turns a study into cells: one for each algorithm, target and repeat."""

import hashlib
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, NamedTuple

import numpy as np

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.arrays import Array
from samplerbench.core.component import Component
from samplerbench.core.errors import Error, Unsupported
from samplerbench.core.files import paths_from
from samplerbench.core.metric import Metric
from samplerbench.core.plugins import load_plugins
from samplerbench.core.registry import Kind, built_in, resolve
from samplerbench.core.seeds import derive_seed
from samplerbench.core.start import Start, start_points
from samplerbench.core.target import FreeLaw, NormalLaw, Target
from samplerbench.studies.provenance import built_in_digest, plugin_digest
from samplerbench.studies.study import Study, StudySource, read_study
from samplerbench.studies.unavailable import UnavailableTarget


class Entry(NamedTuple, Generic[Kind]):
    """An algorithm, target or metric of a study."""

    label: str  # the spec as it was written
    item: Kind
    code: str  # changes whenever the user's code behind it may have


@dataclass(frozen=True)
class Cell:
    study: Study
    algorithm: Entry[Algorithm]
    target: Entry[Target]
    metrics: Sequence[Entry[Metric]]
    start: Start
    repeat: int

    @property
    def seed(self) -> int:
        return derive_seed(self.study.seed, self.algorithm.item.spec, self.target.item.spec, self.repeat)

    def start_points(self) -> Array:
        """The same for every algorithm."""
        seed = derive_seed(self.study.seed, "start", self.target.item.spec, self.repeat)
        return start_points(self.start, self.target.item, self.study.chains, seed)

    @cached_property
    def key(self) -> str:
        """Names the stored cell. It covers all that the cell's rows depend on."""
        members: list[Entry[Any]] = [self.algorithm, self.target, *self.metrics]
        entries = [(entry.label, entry.code) for entry in members]
        start, data = describe_start(self.start, self.target.item), self.target.item.fingerprint
        parts = (entries, start, data, self.study.chains, self.study.budgets, built_in_digest())
        return f"{derive_seed(self.seed, *parts):016x}"


class Plan(NamedTuple):
    study: Study
    cells: list[Cell]

    def settings(self) -> dict[str, Any]:
        """The study as plain data, with its defaults written out."""
        first = self.cells[0]
        targets = {cell.target.label: cell for cell in self.cells}
        return self.study.model_dump(exclude={"algorithms", "targets", "metrics", "start", "plugins"}) | {
            "plugins": [str(path) for path in self.study.plugins],
            "algorithms": list(dict.fromkeys(cell.algorithm.label for cell in self.cells)),
            "metrics": [metric.label for metric in first.metrics],
            "targets": [
                {"spec": label, "start": describe_start(cell.start, cell.target.item)}
                for label, cell in targets.items()
            ],
        }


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
        return {key: np.asarray(value, dtype=float).tolist() for key, value in sorted(start.items())}
    if isinstance(start, str):
        return start
    points = np.asarray(start, dtype=float)
    if points.ndim < 2:
        return points.tolist()
    return f"{len(points)} given points, SHA-256 {hashlib.sha256(points.tobytes()).hexdigest()[:16]}"


def _entries(kind: type[Kind], specs: Sequence[object], plugins: dict[object, str]) -> list[Entry[Kind]]:
    entries: dict[str, Entry[Kind]] = {}
    for spec in specs:
        item = resolve(kind, spec)
        if item.spec in entries:
            raise Error(f"The study lists the {kind.role} {item.spec!r} twice. Remove one, or rename it.")
        label = spec.strip() if isinstance(spec, str) else item.spec
        entries[item.spec] = Entry(label, item, _code_of(item, kind, plugins))
    return list(entries.values())


def _code_of(item: Component, kind: type[Component], plugins: dict[object, str]) -> str:
    if type(item) in (UnavailableTarget, *built_in(kind).values()):
        return ""
    # Code from outside the study's plug-ins cannot be identified, so its cells are never reused.
    return plugins.get(item) or plugins.get(type(item)) or uuid.uuid4().hex


def _target_entries(study: Study, folder: Path, plugins: dict[object, str]) -> list[Entry[Target]]:
    targets: list[Target] = []
    for entry in study.targets:
        try:
            with paths_from(folder):
                targets.append(resolve(Target, entry.spec))
        except Unsupported as reason:
            targets.append(UnavailableTarget(written=str(entry.spec), reason=str(reason)))
    return [
        found._replace(label=entry.spec.strip()) if isinstance(entry.spec, str) else found
        for entry, found in zip(study.targets, _entries(Target, targets, plugins), strict=True)
    ]


def _read_start(start: Start | Path, folder: Path, target: Target) -> Start:
    if isinstance(target, UnavailableTarget):
        return None
    if isinstance(start, bool):
        raise Error('start cannot be true or false. Give points, a mean and variance, a file or "target".')
    if isinstance(start, str) and start.lower() == "target":
        return "target"
    if isinstance(start, str | Path):
        from samplerbench.formats.draws import read_points

        return read_points(folder / start, target.dim, target.names)
    return start


def make_plan(source: StudySource, extra_plugins: Sequence[str | Path] = ()) -> Plan:
    study, folder = read_study(source)
    paths = [*map(Path, extra_plugins), *(folder / path for path in study.plugins)]
    plugins: dict[object, str] = {}
    for path, defined in load_plugins(paths):
        plugins |= dict.fromkeys(defined, plugin_digest(path))
    algorithms = _entries(Algorithm, study.algorithms, plugins)
    metrics = _entries(Metric, study.metrics, plugins)
    for metric in metrics:
        if metric.item.higher_is_better:
            raise Error(
                f"{metric.label} is no error, so a study cannot rank by it. "
                "Use it on a chain's draws, with `samplerbench score`."
            )
    targets = _target_entries(study, folder, plugins)
    starts = [
        _read_start(study.start if entry.start is None else entry.start, folder, target.item)
        for entry, target in zip(study.targets, targets, strict=True)
    ]
    cells = [
        Cell(study, algorithm, target, metrics, start, repeat)
        for target, start in zip(targets, starts, strict=True)
        for algorithm in algorithms
        for repeat in range(study.repeats)
    ]
    return Plan(study, cells)
