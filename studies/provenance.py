"""What produced a result: the code, the packages and the machine."""

import hashlib
import platform
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

import psutil
from llvmlite.binding import get_host_cpu_name

from samplerbench.core.resources import machine_cores

PACKAGES_THAT_MAKE_NUMBERS = ("numpy", "scipy", "numba", "llvmlite", "pot")
_PACKAGES = ("samplerbench", *PACKAGES_THAT_MAKE_NUMBERS, "pandas", "pyarrow")
_FOLDERS_THAT_MAKE_NUMBERS = ("core", "targets", "algorithms", "metrics", "studies")
_STUDY_FILES_THAT_MAKE_NONE = {
    *("built_in", "comparison", "conformance", "execution"),
    *("cell_files.py", "manifest.py", "provenance.py", "results.py", "runner.py", "store.py"),
}
_first_seen_version = cache(metadata.version)


def digest_of(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()[:16]


def _folder(name: str) -> Path:
    return Path(import_module(f"samplerbench.{name}").__path__[0])


@cache
def built_in_digest() -> str:
    """A hash of the source on which stored numbers depend."""
    studies = _folder("studies")
    files = [
        file
        for folder in map(_folder, _FOLDERS_THAT_MAKE_NUMBERS)
        for file in sorted(folder.rglob("*.py"))
        if folder != studies or file.relative_to(folder).parts[0] not in _STUDY_FILES_THAT_MAKE_NONE
    ]
    stored = (studies / "comparison" / f"{name}.py" for name in ("evidence", "moments", "pace"))
    return digest_of([*files, *stored])


def version_of(package: str) -> str:
    """As it was first seen, since that is what stays imported."""
    try:
        return _first_seen_version(package)
    except metadata.PackageNotFoundError:
        return "none"


@cache
def packages_behind(module: str) -> list[str]:
    """The installed packages that give this top-level module, unless it is Python's or ours."""
    if module in sys.stdlib_module_names or module == "samplerbench":
        return []
    if version_of(module) != "none":  # looking through all packages is slow
        return [module]
    return sorted(set(metadata.packages_distributions().get(module, [])))


@cache
def shared_code() -> str:
    """Changes with the source or the packages behind every cell."""
    return " ".join([built_in_digest(), *map(version_of, PACKAGES_THAT_MAKE_NUMBERS)])


def _processor() -> str:
    """Its model, where Linux gives it, and its architecture."""
    with suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        for line in lines:
            if line.startswith("model name"):
                return f"{line.partition(':')[2].strip()} ({get_host_cpu_name()})"
    return str(get_host_cpu_name())


@cache
def environment() -> dict[str, dict[str, Any]]:
    versions = {"python": platform.python_version()} | {name: version_of(name) for name in _PACKAGES}
    machine = {
        "system": platform.platform(),
        "processor": _processor(),
        "cores": machine_cores(),
        "memory_gib": round(psutil.virtual_memory().total / 2**30, 1),
    }
    return {"versions": {**versions, "source": built_in_digest()}, "machine": machine}
