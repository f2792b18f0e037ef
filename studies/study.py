"""A study as its user states it."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from samplerbench.core.errors import Error, unknown
from samplerbench.core.files import read_toml
from samplerbench.core.schema import Schema
from samplerbench.core.specs import normal_name
from samplerbench.studies.program import SeparateProgram
from samplerbench.studies.sweeps import sweep

StudySource = str | Path | Mapping[str, Any]
WholeNumber = Annotated[int, Field(ge=1, le=2**53)]
Specs = Annotated[list[Any], Field(min_length=1)]

BASELINE = "exact"  # the algorithm that shows the floor, and is no contender
FLOORS_IN_ACCURACY = 2  # the default accuracy: this many floors can be told from the floor

BIASES = ("b2", "b2-max")
BY_ESS = "ess-per-evaluation"
EFFICIENCIES = (BY_ESS, "ess-per-second")
LONG_METRICS = (*BIASES, *EFFICIENCIES, "r-hat", "divergences")
USUAL_B2 = 0.01  # the accuracy of the methods papers, at which a chain is worth 100 draws

# An exact law has no floor. These are the errors of a unit Gaussian whose mean is off by 0.1.
LAW_ACCURACIES = {"w2": 0.1, "w1": 0.1, "kl": 0.005, "tv": 0.04}

_LONG_DEFAULTS = {"chains": 16, "evaluations": 20_000, "metrics": LONG_METRICS}
_EARLIEST_SHARE = 512  # the first checkpoint is at this fraction of the budget
_FIRST_OF_LONG = 200  # evaluations; a shorter chain has no diagnostics
_TUNING_CHECKPOINTS = (10, 20)  # fewer make tuning a lottery, and more only cost time
_MOST_REPEATS = 12  # in a close contest, unless the study names its repeats
_MOST_CELLS = 1_000_000
_EVERY_METRIC = "*"


def _specs_of(entry: Any, *own_keys: str) -> list[Any]:
    """The specs that an entry stands for. In a table, all keys but `spec` and `own_keys` are parameters."""
    if not isinstance(entry, Mapping):
        return sweep(entry, {})
    if "spec" not in entry:
        raise ValueError(f'the table {dict(entry)} has no spec. Write {{ spec = "name", key = [1, 2] }}.')
    parameters = {key: entry[key] for key in entry if key not in ("spec", *own_keys)}
    for key in parameters:
        if get_close_matches(str(key).lower(), own_keys, cutoff=0.8):
            raise ValueError(f"{unknown('key', key, own_keys)} A parameter of that name goes in the spec.")
    return sweep(entry["spec"], parameters)


class Labelled(NamedTuple):
    """An algorithm or a target under a name of the study's choice."""

    spec: Any
    label: str


def _label_of(entry: Any) -> str:
    label = entry.get("label") if isinstance(entry, Mapping) else None
    if label is not None and not (isinstance(label, str) and label.strip() and label.isprintable()):
        raise ValueError(f"a label is one line of text, but this one is {label!r}.")
    return label.strip() if label else ""


def _labelled_specs_of(entry: Any, *own_keys: str) -> list[Labelled]:
    """Where a labelled entry is a sweep, each label is followed by its spec."""
    specs, label = _specs_of(entry, "label", *own_keys), _label_of(entry)
    if len(specs) == 1 or not label:
        return [Labelled(spec, label) for spec in specs]
    return [Labelled(spec, f"{label} ({getattr(spec, 'spec', spec)})") for spec in specs]


def _algorithms_of(entry: Any) -> list[Labelled]:
    if isinstance(entry, Mapping) and "command" in entry and "spec" not in entry:
        program = SeparateProgram.from_table({key: entry[key] for key in entry if key != "label"})
        return [Labelled(program, _label_of(entry) or Path(program.command[0]).name)]
    return _labelled_specs_of(entry)


class TargetEntry(Schema):
    spec: Any
    label: str = ""
    start: Any = None


class Study(Schema):
    name: str = "study"
    description: str = ""
    regime: Literal["ensemble", "long"] = "ensemble"
    instrument: Literal["draws", "law"] = "draws"  # a law serves on each target where all methods have one
    seed: Annotated[int, Field(ge=0)] = 0
    plugins: list[str | Path] = Field(default_factory=list)
    algorithms: Specs
    targets: Annotated[list[TargetEntry], Field(min_length=1)]
    metrics: Specs = Field(default=["w2", "kl", "tv"])
    chains: WholeNumber = 2048
    evaluations: WholeNumber = 2000
    checkpoints: Annotated[int, Field(ge=1, le=1000)] = 10
    repeats: Annotated[int, Field(ge=1, le=10_000)] = 3
    most_repeats: Annotated[int, Field(ge=1, le=10_000)] | None = None  # in a close contest for first place
    start: Any = None
    tune: bool | str = True  # true tunes on all the metrics, and a metric's name on that one
    trials: Annotated[int, Field(ge=8, le=10_000)] = 32
    accuracy: dict[str, Annotated[float, Field(gt=0)]] = Field(default_factory=dict)
    time_limit: Annotated[float, Field(gt=0)] | None = None
    claims: list[str | dict[str, Any]] = Field(default_factory=list)  # names, files or tables of fields

    @model_validator(mode="before")
    @classmethod
    def _with_defaults_of_regime(cls, settings: Any) -> Any:
        if not isinstance(settings, Mapping) or not isinstance(settings.get("regime"), str):
            return settings
        regime = normal_name(settings["regime"])
        return {**(_LONG_DEFAULTS if regime == "long" else {}), **settings, "regime": regime}

    @field_validator(
        "seed",
        "chains",
        "evaluations",
        "checkpoints",
        "repeats",
        "most_repeats",
        "trials",
        "time_limit",
        mode="before",
    )
    @classmethod
    def _refuse_booleans_and_lists(cls, value: Any) -> Any:
        if isinstance(value, bool):
            raise ValueError(f"it should be a number, but is {str(value).lower()}.")
        if isinstance(value, list):
            raise ValueError(
                "it is one number for the whole study. Only parameters of algorithms and targets are swept."
            )
        return value

    @field_validator("algorithms", mode="before")
    @classmethod
    def _swept_and_labelled(cls, entries: Any) -> Any:
        if not isinstance(entries, list | tuple):
            return entries
        return [spec for entry in entries for spec in _algorithms_of(entry)]

    @field_validator("metrics", mode="before")
    @classmethod
    def _swept(cls, entries: Any) -> Any:
        if not isinstance(entries, list | tuple):
            return entries
        return [spec for entry in entries for spec in _specs_of(entry)]

    @field_validator("targets", mode="before")
    @classmethod
    def _as_entries(cls, targets: Any) -> Any:
        if not isinstance(targets, list | tuple):
            return targets
        return [
            {
                "spec": spec,
                "label": label,
                "start": entry.get("start") if isinstance(entry, Mapping) else None,
            }
            for entry in targets
            for spec, label in _labelled_specs_of(entry, "start")
        ]

    @field_validator("accuracy", mode="before")
    @classmethod
    def _by_metric(cls, accuracy: Any) -> Any:
        if isinstance(accuracy, bool | list):
            raise ValueError("it should be a number, or a table such as { w2 = 0.1, kl = 0.01 }.")
        return accuracy if isinstance(accuracy, Mapping) else {_EVERY_METRIC: accuracy}

    @model_validator(mode="after")
    def _refuse_too_many_cells(self) -> Self:
        if (cells := len(self.algorithms) * len(self.targets) * self.repeats) > _MOST_CELLS:
            raise ValueError(f"it has {cells:,} cells; the limit is {_MOST_CELLS:,}. Split it.")
        return self

    @model_validator(mode="after")
    def _refuse_laws_of_long_chains(self) -> Self:
        if self.regime == "long" and self.instrument == "law":
            raise ValueError('a law does not show how one chain mixes. Leave out instrument = "law".')
        return self

    @model_validator(mode="before")
    @classmethod
    def _with_further_repeats(cls, settings: Any) -> Any:
        """A study that names its repeats gets no more than it asks for."""
        if not isinstance(settings, Mapping) or "repeats" in settings:
            return settings
        is_long = normal_name(str(settings.get("regime"))) == "long"
        return settings if is_long else {"most_repeats": _MOST_REPEATS, **settings}

    @model_validator(mode="after")
    def _check_most_repeats(self) -> Self:
        if self.most_repeats and self.regime == "long":
            raise ValueError("long chains get no further repeats. Leave out most_repeats, and raise repeats.")
        if self.most_repeats and self.most_repeats < self.repeats:
            raise ValueError(f"most_repeats is {self.most_repeats}, which is under repeats, {self.repeats}.")
        return self

    def accuracy_of(self, metric: str) -> float | None:
        """The error that counts as good enough in this metric, if the study names one."""
        by_name = {normal_name(key): value for key, value in self.accuracy.items()}
        return by_name.get(normal_name(metric), by_name.get(_EVERY_METRIC))

    def check_accuracy(self, metrics: Sequence[str]) -> None:
        for key in self.accuracy.keys() - {_EVERY_METRIC}:
            if normal_name(key) not in map(normal_name, metrics):
                raise unknown("metric of this study in accuracy", key, metrics)

    def _ladder(self, checkpoints: int) -> list[int]:
        least = _FIRST_OF_LONG if self.regime == "long" else 2
        first = min(self.evaluations, max(least, self.evaluations / _EARLIEST_SHARE))
        return list(_geometric(self.evaluations, first, checkpoints))

    @property
    def budgets(self) -> list[int]:
        """The checkpoints, geometrically spaced up to the whole budget."""
        return self._ladder(self.checkpoints)

    @property
    def tuning_budgets(self) -> list[int]:
        return self._ladder(int(np.clip(self.checkpoints, *_TUNING_CHECKPOINTS)))


@cache  # the key of each cell asks for them
def _geometric(last: int, first: float, count: int) -> tuple[int, ...]:
    return tuple(sorted({round(budget) for budget in np.geomspace(last, first, count)}))


def built_in_studies() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).with_name("built_in").glob("*.toml"))}


def _refuse_keys_in_tables(settings: Mapping[str, Any], path: Path) -> None:
    """In TOML, every line below a [header] belongs to that table."""
    own = Study.model_fields.keys() - TargetEntry.model_fields.keys() - {"name"}
    for header, value in settings.items():
        table = value[-1] if isinstance(value, list) and value else value
        if isinstance(table, dict) and header != "claims" and (misplaced := sorted(own & table.keys())):
            raise Error(
                f"{path}: {misplaced[0]!r} stands in the table [{header}], but is a key of the whole study. "
                "Put such keys at the top of the file, above any [header]. "
                "A parameter of that name goes in the spec."
            )


def read_study(source: StudySource) -> tuple[Study, Path]:
    """A study from a TOML file, a built-in name or a mapping, and the folder that its paths start from."""
    if isinstance(source, Mapping):
        return Study.parse(dict(source), "The study"), Path.cwd()
    path = Path(source)
    if not path.is_file() and not path.suffix and len(path.parts) == 1:
        name, studies = normal_name(path.name), built_in_studies()
        if name not in studies:
            raise unknown("study", str(source), [*studies, *(file.name for file in Path().glob("*.toml"))])
        path = studies[name]
    settings = read_toml(path)
    _refuse_keys_in_tables(settings, path)
    return Study.parse({"name": path.stem} | settings, str(path)), path.parent
