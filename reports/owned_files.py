"""The files beside a report's page. Only those that it wrote, and no one changed, are replaced or deleted."""

import hashlib
import os
from contextlib import suppress
from itertools import count
from pathlib import Path

from pydantic import BaseModel

from samplerbench.core.files import write_atomically

INDEX = ".report.json"
FOLDERS = ("figures", "tables")


class _File(BaseModel):
    content: str  # its hash


class _Index(BaseModel):
    files: dict[str, _File] = {}  # by path within the folder


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class OwnedFiles:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._index = _Index()
        with suppress(OSError, ValueError):  # then no file is ours to replace
            self._index = _Index.model_validate_json((folder / INDEX).read_bytes())
        self._kept: set[str] = set()

    def _read(self, path: str) -> bytes | None:
        try:
            return (self.folder / path).read_bytes()
        except OSError:
            return None

    def _is_ours(self, path: str, content: bytes | None) -> bool:
        entry = self._index.files.get(path)
        return entry is not None and content is not None and entry.content == _hash(content)

    def _listed(self) -> list[str]:
        """Those in the index that lie where a report writes. An index from elsewhere may name any path."""
        return [
            path
            for path in self._index.files
            if len(parts := Path(path).parts) == 2 and parts[0] in FOLDERS and parts[1] != ".."
        ]

    def put(self, wanted: str, content: bytes) -> None:
        """If the file `NAME` is someone else's, `NAME_v2` is next."""
        stem, _, suffix = wanted.rpartition(".")
        for k in count(1):
            path = wanted if k == 1 else f"{stem}_v{k}.{suffix}"
            if (present := self._read(path)) == content:
                break
            if self._is_ours(path, present) or not os.path.lexists(self.folder / path):
                write_atomically(self.folder / path, content)
                break
        self._index.files[path] = _File(content=_hash(content))
        self._kept.add(path)

    def remove_stale(self) -> None:
        """Delete what an earlier report wrote and this one has no use for."""
        for path in set(self._listed()) - self._kept:
            if self._is_ours(path, self._read(path)):
                (self.folder / path).unlink()
        self._index.files = {path: entry for path, entry in self._index.files.items() if path in self._kept}

    def save(self) -> None:
        write_atomically(self.folder / INDEX, self._index.model_dump_json().encode())
