"""Reading and writing files so that a failure names its cause and loses nothing."""

import os
import tomllib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from samplerbench.core.errors import Error

_BASE: ContextVar[Path] = ContextVar("base folder")


@contextmanager
def paths_from(folder: Path) -> Iterator[None]:
    """Within this block, a relative `user_path` starts from `folder`."""
    token = _BASE.set(folder)
    try:
        yield
    finally:
        _BASE.reset(token)


def user_path(text: str | Path) -> Path:
    """Where a path in a spec leads. The spec keeps the path as written, so moving a study changes no seed."""
    return _BASE.get(Path()) / Path(text).expanduser()


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    """After a crash at any moment, `path` holds either what it held before or all of `content`."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise Error(
            f"Cannot write {path}: {error.strerror}. Free some space, or choose another place."
        ) from error


def remove_partial_files(folder: Path) -> None:
    """Remove what `write_atomically` left when its process was killed. Nothing may be writing there."""
    for path in folder.glob(f".{'[0-9a-f]' * 32}.partial"):
        path.unlink(missing_ok=True)


def move(path: Path, place: Path) -> None:
    """Rename a file within one file system, which is atomic."""
    try:
        place.parent.mkdir(parents=True, exist_ok=True)
        path.replace(place)
    except OSError as error:
        raise Error(f"Cannot move {path} to {place}: {error.strerror}. Free some space.") from error


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise Error(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise Error(f"{path} is not UTF-8 text, which TOML requires. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise Error(f"{path} is not valid TOML: {error}.") from None
