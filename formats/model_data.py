"""posteriordb's data sets: one JSON object of numbers and arrays, in a zip file."""

import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from samplerbench.core.arrays import Array, as_floats
from samplerbench.core.errors import Error
from samplerbench.formats import limits


class ModelData:
    """Hands out each entry once it has the shape and the range that the model asks for."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            with zipfile.ZipFile(path) as archive:
                member = archive.getinfo(path.stem)
                limits.require_within(member.file_size, limits.JSON_BYTES, "bytes of JSON")
                self._entries = json.loads(archive.read(member))
        except (
            Error,
            OSError,
            KeyError,
            ValueError,
            RuntimeError,
            EOFError,
            zipfile.BadZipFile,
            zlib.error,
        ) as error:
            raise Error(
                f"Cannot read {path.stem} in {path} ({error}). Copy it from posteriordb again."
            ) from None

    @property
    def entries(self) -> dict[str, Any]:
        """All of them, unchecked, for a Stan program that checks its own data."""
        if not isinstance(self._entries, dict):
            raise self.fault("its content", "an object of named data")
        return self._entries

    def fault(self, key: str, requirement: str) -> Error:
        return Error(f"{self._path}: {key} must be {requirement}. Copy the file from posteriordb again.")

    def array(self, key: str, *shape: int, positive: bool = False) -> Array:
        if not isinstance(self._entries, dict) or key not in self._entries:
            raise self.fault(key, "given")
        values = as_floats(self._entries[key], f"{self._path}: {key}")
        if values.shape != shape:
            raise self.fault(key, f"of shape {shape}, not {values.shape}")
        if not np.isfinite(values).all() or (positive and (values <= 0).any()):
            raise self.fault(key, "finite and positive" if positive else "finite")
        return values

    def count(self, key: str) -> int:
        if not (value := float(self.array(key, positive=True))).is_integer():
            raise self.fault(key, "a whole number")
        return int(value)
