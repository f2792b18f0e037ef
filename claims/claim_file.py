"""Reads claim files, and turns what a user names into claims."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from samplerbench.claims import catalogue
from samplerbench.claims.claim import Claim, listed
from samplerbench.core.errors import Error
from samplerbench.core.files import read_toml
from samplerbench.core.plugins import load_plugin
from samplerbench.core.schema import Schema
from samplerbench.core.specs import normal_name

Source = str | Path | Mapping[str, Any]


class _ClaimFile(Schema):
    plugins: Annotated[list[str], listed] = Field(default_factory=list)
    claim: Annotated[list[dict[str, Any]], Field(min_length=1), listed]


class Written(NamedTuple):
    claim: Claim
    origin: str  # where it was written, for messages
    folder: Path = Path()  # from which a path in its target's spec starts


def _parse(entry: Mapping[str, Any], place: str, changes: Mapping[str, Any]) -> Written:
    fields = dict(entry)
    origin = f"{place} {fields['name']!r}" if "name" in fields else place
    if (base := fields.pop("extends", None)) is not None:
        try:
            inherited = catalogue.entry(str(base))
        except Error as error:
            raise Error(f"{origin}: extends: {error}") from None
        # The catalogue's words describe its own algorithm and rates.
        kept = fields.keys() <= {"name", "target", "start", "fixed", "sweep"}
        fields = inherited | ({} if kept else {"statement": "", "source": ""}) | fields
    if "algorithm" in changes:
        fields |= {"statement": "", "source": ""}
    fields.pop("typeset", None)  # comes with a copy of the catalogue, whose own LaTeX alone is rendered
    return Written(Claim.parse(fields | dict(changes), origin), origin)


def _read_file(path: Path, changes: Mapping[str, Any]) -> list[Written]:
    file = _ClaimFile.parse(read_toml(path), str(path))
    for plugin in file.plugins:
        load_plugin(path.parent / plugin)
    claims = [
        _parse(entry, f"{path}: claim" if "name" in entry else f"{path}: claim {index + 1}", changes)
        for index, entry in enumerate(file.claim)
    ]
    for name, count in Counter(written.claim.name for written in claims).items():
        if count > 1:
            raise Error(f"{path}: name: {count} claims are called {name!r}. Give each its own name.")
    return claims if "target" in changes else [written._replace(folder=path.parent) for written in claims]


def claim_file_of(source: Source) -> Path | None:
    """None for a mapping of fields, or a claim of the catalogue."""
    if isinstance(source, Mapping):
        return None
    if isinstance(source, str) and normal_name(source) == catalogue.WORST_CASES:
        return catalogue.WORST_CASES_FILE
    path = Path(source)
    return path if isinstance(source, Path) or path.suffix or len(path.parts) > 1 else None


def plugins_of(path: Path) -> list[Path]:
    """Those that this claim file names."""
    return [path.parent / plugin for plugin in _ClaimFile.parse(read_toml(path), str(path)).plugins]


def read_claims(source: Source, changes: Mapping[str, Any]) -> list[Written]:
    """The claims of a catalogue name, a file or a mapping of fields, with `changes` made to each.

    A file's plug-ins are loaded.
    """
    if isinstance(source, Mapping):
        return [_parse(source, "claim", changes)]
    if not isinstance(source, str | Path):
        raise Error(f"{source!r} is no claim: give a name from the catalogue, a TOML file or a dict.")
    if path := claim_file_of(source):
        return _read_file(path, changes)
    return [_parse(catalogue.entry(str(source)), "claim", changes)]


def distinct(sources: Iterable[Source]) -> list[Source]:
    """Each source once, or the whole catalogue if there is none."""
    sources = list(sources) or list(catalogue.summaries())
    return [source for index, source in enumerate(sources) if source not in sources[:index]]
