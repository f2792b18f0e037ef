"""A plug-in file as it was when a study loaded it."""

from pathlib import Path
from typing import NamedTuple, Self

from samplerbench.core.digests import files_digest
from samplerbench.core.installed import Definition
from samplerbench.core.plugins import modules_beside
from samplerbench.studies.execution.identity import object_digest


class LoadedPlugin(NamedTuple):
    defined: dict[Definition, str]  # with a hash of the code and data that each reaches
    files: list[Path]  # its own, and those of the modules beside it that have been imported
    digest: str  # of those files

    @classmethod
    def at(cls, path: Path, defined: list[Definition]) -> Self:
        files = sorted({path.resolve(), *modules_beside(path).values()})
        return cls(
            {entry: object_digest(entry, has_source=True) for entry in defined}, files, files_digest(files)
        )
