"""A folder of results: `results.json` says what was asked, and `cells/` has a Parquet file a cell."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import pyarrow as pa
import pyarrow.parquet as pq

from samplerbench.core.errors import Error
from samplerbench.core.files import write_atomically

FORMAT = 1
MANIFEST = "results.json"
REPORT = "report.html"
_CELLS = "cells"
_METADATA_KEY = b"samplerbench"

_TEXT, _WHOLE, _REAL = pa.string(), pa.int64(), pa.float64()
SCHEMA = pa.schema(
    {
        "algorithm": _TEXT,
        "target": _TEXT,
        "repeat": _WHOLE,
        "checkpoint": _WHOLE,
        "evaluations": _REAL,
        "seconds": _REAL,
        "metric": _TEXT,
        "value": _REAL,
        "low": _REAL,
        "high": _REAL,
        "floor": _REAL,
        "method": _TEXT,
        "status": _TEXT,
        "note": _TEXT,
        "steps": _REAL,
        "acceptance": _REAL,
        "log_z": _REAL,
        "interacting": pa.bool_(),
        "settings": _TEXT,
        "family": _TEXT,
        "dim": _WHOLE,
        "seed": _WHOLE,
    }
)


def _check_format(record: object, path: Path) -> dict[str, Any]:
    if not isinstance(record, dict) or not isinstance(record.get("format"), int) or "study" not in record:
        raise Error(f"{path} was not written by a samplerbench study. Name another folder.")
    if record["format"] != FORMAT:
        raise Error(
            f"{path} has format {record['format']}, but this release reads {FORMAT}. Upgrade samplerbench."
        )
    return record


class Store:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)

    def manifest(self) -> dict[str, Any]:
        """The format, the study, the keys of its cells in order, package versions and the machine."""
        path = self.folder / MANIFEST
        try:
            return _check_format(json.loads(path.read_bytes()), path)
        except OSError as error:
            raise Error(
                f"{self.folder} holds no results: {MANIFEST}: {error.strerror}. Run a study first."
            ) from None
        except ValueError as error:
            raise Error(f"{path} is damaged, or not samplerbench's: {error}. Name another folder.") from None

    def keys(self) -> set[str]:
        return {path.stem for path in (self.folder / _CELLS).glob("*.parquet")}

    def read_cell(self, key: str) -> pa.Table:
        path = self.folder / _CELLS / f"{key}.parquet"
        try:
            table = pq.ParquetFile(path).read()
            _check_format(json.loads(table.schema.metadata[_METADATA_KEY]), path)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise Error(f"{path} is damaged: {error}. Delete it, and run the study again.") from None
        return table.replace_schema_metadata()

    def statuses(self, key: str) -> set[str]:
        return set(self.read_cell(key)["status"].to_pylist())

    def write_cell(
        self, key: str, rows: Sequence[Mapping[str, object]], record: Mapping[str, object]
    ) -> None:
        """Each cell carries `record`, the study and its environment, so that it can be read alone."""
        metadata = {_METADATA_KEY: json.dumps({"format": FORMAT, **record})}
        buffer = pa.BufferOutputStream()
        pq.write_table(pa.Table.from_pylist(rows, schema=SCHEMA.with_metadata(metadata)), buffer)
        write_atomically(self.folder / _CELLS / f"{key}.parquet", memoryview(buffer.getvalue()))

    def check_free_for(self, keys: Sequence[str]) -> None:
        """Refuse a folder that holds any result besides these cells. A failed or skipped cell is none."""
        if (self.folder / MANIFEST).exists():
            self.manifest()
            foreign = any(self.statuses(key) & {"ok", "diverged"} for key in self.keys() - set(keys))
        else:
            foreign = any((self.folder / name).exists() for name in (REPORT, _CELLS))
        if foreign:
            raise Error(
                f"{self.folder} holds other results, from another study, other settings or other code. "
                "They are left as they are: choose another folder with --out, or delete this one."
            )

    @contextmanager
    def writing(self, keys: Sequence[str], record: Mapping[str, object]) -> Iterator[None]:
        """Take the folder for a study of these cells."""
        lock = filelock.FileLock(self.folder / ".lock", timeout=0)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise Error(
                f"Another study is writing to {self.folder}. Wait, or choose another folder."
            ) from None
        except OSError as error:
            raise Error(f"Cannot write to {self.folder}: {error.strerror}. Choose another folder.") from None
        try:
            self.check_free_for(keys)
            manifest = {"format": FORMAT, **record, "cells": list(keys)}
            write_atomically(self.folder / MANIFEST, json.dumps(manifest, indent=1).encode())
            yield
        finally:
            lock.release()
