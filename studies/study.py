"""A study as its user states it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, field_validator

from samplerbench.core.errors import Error, unknown
from samplerbench.core.files import read_toml
from samplerbench.core.schema import Schema
from samplerbench.core.specs import normal_name

StudySource = str | Path | Mapping[str, Any]
WholeNumber = Annotated[int, Field(ge=1, le=2**53)]
Specs = Annotated[list[Any], Field(min_length=1)]

_EARLIEST_SHARE = 512  # the first checkpoint is at this fraction of the budget


class TargetEntry(Schema):
    spec: Any
    start: Any = None


class Study(Schema):
    name: str = "study"
    description: str = ""
    seed: Annotated[int, Field(ge=0)] = 0
    plugins: list[str | Path] = Field(default_factory=list)
    algorithms: Specs
    targets: Annotated[list[TargetEntry], Field(min_length=1)]
    metrics: Specs = Field(default=["w2", "kl", "tv"])
    chains: WholeNumber = 2048
    evaluations: WholeNumber = 2000
    checkpoints: Annotated[int, Field(ge=1, le=1000)] = 10
    repeats: Annotated[int, Field(ge=1, le=10_000)] = 3
    start: Any = None

    @field_validator("seed", "chains", "evaluations", "checkpoints", "repeats", mode="before")
    @classmethod
    def _refuse_booleans(cls, value: Any) -> Any:
        if isinstance(value, bool):
            raise ValueError(f"it should be a whole number, but is {str(value).lower()}.")
        return value

    @field_validator("targets", mode="before")
    @classmethod
    def _as_entries(cls, targets: Any) -> Any:
        if not isinstance(targets, list | tuple):
            return targets
        return [entry if isinstance(entry, Mapping) else {"spec": entry} for entry in targets]

    @property
    def budgets(self) -> list[int]:
        """The checkpoints, geometrically spaced up to the whole budget."""
        first = min(self.evaluations, max(2, self.evaluations / _EARLIEST_SHARE))
        return sorted({round(budget) for budget in np.geomspace(self.evaluations, first, self.checkpoints)})


def built_in_studies() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).with_name("built_in").glob("*.toml"))}


def _refuse_keys_in_tables(settings: Mapping[str, Any], path: Path) -> None:
    """In TOML, every line below a [header] belongs to that table."""
    own = Study.model_fields.keys() - TargetEntry.model_fields.keys() - {"name"}
    for header, value in settings.items():
        table = value[-1] if isinstance(value, list) and value else value
        if isinstance(table, dict) and (misplaced := sorted(own & table.keys())):
            raise Error(
                f"{path}: {misplaced[0]!r} stands in the table [{header}], but is a key of the whole study. "
                "Put such keys at the top of the file, above any [header]."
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
