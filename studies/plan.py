"""Turns a study into cells: one for each algorithm, target and repeat."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.component import Component
from samplerbench.core.errors import Error, Unsupported
from samplerbench.core.extras import versions_of
from samplerbench.core.files import paths_from
from samplerbench.core.metric import Metric
from samplerbench.core.plugins import load_plugins
from samplerbench.core.registry import Kind, is_built_in, package_code, resolve
from samplerbench.core.specs import format_spec, normal_name, plain_spec
from samplerbench.core.start import Start
from samplerbench.core.target import Target
from samplerbench.studies.cell import Cell, Entry, describe_start
from samplerbench.studies.exact_laws import why_no_law
from samplerbench.studies.execution.identity import object_digest
from samplerbench.studies.execution.loaded_plugin import LoadedPlugin
from samplerbench.studies.long_chains.metrics import LongMetric, metrics_of
from samplerbench.studies.program import SeparateProgram
from samplerbench.studies.study import BASELINE, BIASES, BY_ESS, Labelled, Study, StudySource, read_study
from samplerbench.studies.tuning.space import searched_names
from samplerbench.studies.unavailable import UnavailableTarget

_Plugins = dict[object, tuple[str, str]]  # what plug-ins define, each with its code and origin


class StudyPlan(NamedTuple):
    study: Study
    cells: list[Cell]
    plugins: dict[Path, LoadedPlugin]
    without_law: dict[str, str]  # by target, why its draws are scored though the study asks for laws
    claims: list[str | Path | dict[str, Any]]

    @property
    def metric_labels(self) -> list[str]:
        return list(dict.fromkeys(metric.label for cell in self.cells for metric in cell.metrics))

    def settings(self) -> dict[str, Any]:
        """The study as plain data, with its defaults written out."""
        targets = {cell.target.label: cell for cell in self.cells}
        return self.study.model_dump(exclude={"algorithms", "targets", "metrics", "start", "plugins"}) | {
            "plugins": [str(path) for path in self.study.plugins],
            "algorithms": list(dict.fromkeys(cell.algorithm.label for cell in self.cells)),
            "labelled": {
                cell.algorithm.label: _table_of(cell.algorithm)
                for cell in self.cells
                if cell.algorithm.written
            },
            "metrics": self.metric_labels,
            "accuracy": {
                label: accuracy for label in self.metric_labels if (accuracy := self.study.accuracy_of(label))
            },
            "targets": [self._target_settings(cell) for cell in targets.values()],
            "code": {
                "algorithms": {cell.algorithm.label: cell.algorithm.code for cell in self.cells},
                "metrics": {metric.label: metric.code for cell in self.cells for metric in cell.metrics},
            },
        }

    def _target_settings(self, cell: Cell) -> dict[str, Any]:
        """`spec` is the name under which the target's rows stand."""
        label, target = cell.target.label, cell.target.item
        settings = {
            "spec": label,
            "start": describe_start(cell.start, target),
            "data": target.fingerprint,
            "code": cell.target.code,
        }
        if cell.target.written:
            settings["written"] = cell.target.written
        if cell.by_law:
            settings["instrument"] = "law"
            settings["accuracy"] = {metric.label: cell.accuracy_of(metric) for metric in cell.metrics}
        if label in self.without_law:
            settings["without_law"] = self.without_law[label]
        return settings


def _table_of(entry: Entry[Algorithm]) -> dict[str, Any]:
    """As a study would state it, without its label."""
    if isinstance(entry.item, SeparateProgram):
        return {key: value for key, value in entry.item.changed_parameters.items() if key != "folder"}
    return {"spec": entry.written}


def _entries(
    kind: type[Kind],
    specs: Sequence[object],
    plugins: _Plugins,
    items: Sequence[Kind] = (),
    *,
    tuned: bool = False,
) -> list[Entry[Kind]]:
    """`items` are what the specs stand for, if that has been found already."""
    entries: list[Entry[Kind]] = []
    labels: set[str] = set()
    copies: dict[tuple[str, ...], list[str]] = {}  # the labels given to each, which may be empty
    named = [each if isinstance(each, Labelled) else Labelled(each, "") for each in specs]
    for (spec, given), item in zip(named, items or [resolve(kind, spec) for spec, _ in named], strict=True):
        identity: tuple[str, ...] = (item.spec,)
        label = item.spec
        if tuned and isinstance(item, Algorithm):
            # Writing out a default fixes it, so it is another entry than leaving it out.
            identity += searched_names(item)
            fixed = {
                key: value for key, value in item.explicit_parameters.items() if key in ("step", *item.tune)
            }
            label = format_spec(item.name, item.changed_parameters | fixed)
        if given in (earlier := copies.setdefault(identity, [])):
            remedy = "" if kind is Metric else ", or give each a label of its own"
            raise Error(f"The study lists the {kind.role} {item.spec!r} twice. Remove one{remedy}.")
        label = spec.strip() if isinstance(spec, str) else label
        label, written = (given, label) if given else (label, "")
        if plain_spec(label) in labels:
            raise Error(f"Two {kind.role}s of the study would both be shown as {label!r}. Rename your own.")
        if isinstance(item, Algorithm) and item.name == BASELINE and not is_built_in(item):
            raise Error(f"Reports take the algorithm {BASELINE!r} for exact draws. Rename your own.")
        if kind is Algorithm and given and (normal_name(given) == BASELINE) != (item.name == BASELINE):
            raise Error(f"Reports know exact draws by the name {BASELINE!r}. Leave out the label {given!r}.")
        labels.add(plain_spec(label))
        entries.append(Entry(label, item, *_code_of(item, plugins), written, is_copy=bool(earlier)))
        earlier.append(given)
    return entries


def _metric_entries(specs: Sequence[object], plugins: _Plugins, regime: str) -> list[Entry[Metric]]:
    items = metrics_of(specs, regime)
    # The report knows the metrics of long chains by their plain names.
    specs = [item if isinstance(item, LongMetric) else spec for spec, item in zip(specs, items, strict=True)]
    metrics = _entries(Metric, specs, plugins, items)
    for metric in metrics:
        if metric.item.higher_is_better:
            raise Error(
                f"{metric.label} is no error, so a study cannot rank by it. Use it on a chain's draws, "
                f'with `samplerbench score`, or use {BY_ESS} with regime = "long".'
            )
    return metrics


def _code_of(item: Component, plugins: _Plugins) -> tuple[str, str]:
    """A text that changes with all that lies behind the item and is not ours, and the item's origin."""
    parts = versions_of(item.libraries) if isinstance(item, Algorithm) else []
    if isinstance(item, SeparateProgram):
        return item.code, ""
    if is_built_in(item) or isinstance(item, UnavailableTarget | LongMetric):
        return ", ".join(parts), "library" if parts else ""
    if found := plugins.get(item) or plugins.get(type(item)):
        return ", ".join([found[0], *parts]), found[1]
    if code := package_code(item):
        return ", ".join([code, object_digest(item, has_source=True), *parts]), "package"
    return ", ".join([object_digest(item), *parts]), "script"


def _target_entries(study: Study, folder: Path, plugins: _Plugins) -> list[Entry[Target]]:
    targets: list[Target] = []
    for entry in study.targets:
        try:
            with paths_from(folder):
                targets.append(resolve(Target, entry.spec))
        except Unsupported as reason:
            targets.append(UnavailableTarget(written=str(entry.spec), reason=str(reason)))
    uses, named = Counter(target.spec for target in targets), []
    for entry, target in zip(study.targets, targets, strict=True):
        label = entry.label
        if not label and uses[target.spec] > 1 and (start := _start_in_words(entry.start, folder, target)):
            written = entry.spec.strip() if isinstance(entry.spec, str) else target.spec
            label = f"{written} from {start}"
        named.append(Labelled(entry.spec, label))
    return _entries(Target, named, plugins, targets)


def _start_in_words(start: Start | Path, folder: Path, target: Target) -> str:
    """Tells apart the entries of one target. Empty for its default start."""
    if isinstance(start, str | Path):
        return str(start)
    described = describe_start(_read_start(start, folder, target), target)
    if described == describe_start(None, target):
        return ""
    if isinstance(described, dict):
        return ", ".join(f"{key} {value}" for key, value in described.items())
    return str(described)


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


def _metrics_for(target: Target, study: Study) -> Sequence[object]:
    """The default metrics compare with draws, so a target that has none gets those that do without."""
    has_draws = target.offers & {"exact draws", "reference draws"}
    if has_draws or "metrics" in study.model_fields_set or isinstance(target, UnavailableTarget):
        return study.metrics
    return ["ksd"] if target.truth.log_normaliser is None else ["ksd", "kl"]


def _in_folder(algorithm: Algorithm, folder: Path) -> SeparateProgram | None:
    """A program runs in the study's folder, or in one that it names from there."""
    if isinstance(algorithm, SeparateProgram):
        return algorithm.replace(folder=str((folder / algorithm.folder).resolve()))
    return None


def make_plan(source: StudySource, extra_plugins: Sequence[str | Path] = ()) -> StudyPlan:
    study, folder = read_study(source)
    paths = [*map(Path, extra_plugins), *(folder / path for path in study.plugins)]
    # The stored study names them all, so that it can be run again.
    study = study.model_copy(update={"plugins": [*extra_plugins, *study.plugins]})
    plugins: _Plugins = {}
    loaded = {}
    for path, defined in load_plugins(paths):
        loaded[path] = plugin = LoadedPlugin.at(path, defined)
        for defined_entry, reached in plugin.defined.items():
            plugins[defined_entry] = f"{plugin.digest} {reached}", str(path)
    algorithms = [
        entry._replace(item=item, code=item.code) if (item := _in_folder(entry.item, folder)) else entry
        for entry in _entries(Algorithm, study.algorithms, plugins, tuned=bool(study.tune))
    ]
    listed = _metric_entries(study.metrics, plugins, study.regime)
    named = _metric_entries([study.tune], plugins, study.regime) if isinstance(study.tune, str) else []
    if named and study.regime == "long" and named[0].label not in (*BIASES, BY_ESS):
        raise Error(f"Long chains are tuned on {', '.join(BIASES)} or {BY_ESS}, not on {study.tune}.")
    cells, without_law = [], {}
    for entry, target in zip(study.targets, _target_entries(study, folder, plugins), strict=True):
        start = _read_start(study.start if entry.start is None else entry.start, folder, target.item)
        specs = _metrics_for(target.item, study)
        metrics = listed if specs is study.metrics else _metric_entries(specs, plugins, study.regime)
        first = [Cell(study, each, target, metrics, named or metrics, start, 0) for each in algorithms]
        rivals = [cell for cell in first if cell.algorithm.item.name != BASELINE]
        if study.instrument == "law" and rivals and not isinstance(target.item, UnavailableTarget):
            if not (reason := why_no_law(rivals)):  # a law needs neither repeats nor a baseline
                cells += [replace(cell, by_law=True) for cell in rivals]
                continue
            without_law[target.label] = reason
        cells += [replace(cell, repeat=repeat) for cell in first for repeat in range(study.repeats)]
    claims = [folder / each if isinstance(each, str) and Path(each).suffix else each for each in study.claims]
    plan = StudyPlan(study, cells, loaded, without_law, claims)
    study.check_accuracy([metric.label for metric in named] + plan.metric_labels)
    return plan
