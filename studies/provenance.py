"""What produced a result: the code, the packages and the machine."""

import hashlib
import os
import platform
import sys
from contextlib import suppress
from functools import cache
from importlib import import_module, metadata
from importlib.machinery import PathFinder
from pathlib import Path
from typing import TypedDict

import psutil
from llvmlite.binding import get_host_cpu_name

from samplerbench.core.digests import OWN_PACKAGES, digest_of, own_source_digest
from samplerbench.core.resources import machine_cores

PACKAGES_THAT_MAKE_NUMBERS = ("numpy", "scipy", "numba", "llvmlite", "pot")
_PACKAGES = ("samplerbench", *PACKAGES_THAT_MAKE_NUMBERS, "pandas", "pyarrow")
_MODULES_THAT_MAKE_NUMBERS = ("numpy", "scipy", "numba", "llvmlite", "ot")
_LARGEST_HASHED = 2**22  # bytes. A larger file of a package is known by its size
_first_seen_version = cache(metadata.version)


class Machine(TypedDict):
    system: str
    processor: str
    cores: int
    memory_gib: float


class Environment(TypedDict):
    versions: dict[str, str]
    machine: Machine


def path_digest(path: Path) -> str:
    """Of a file's content, or of the names in a folder. Empty for what is neither, or cannot be read."""
    with suppress(OSError):
        if path.is_dir():
            names = sorted(os.fsencode(each.name) for each in path.iterdir() if each.name != "__pycache__")
            return digest_of(names)
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    return ""


@cache
def _stamped_digest(path: str, size: int, changed: int) -> str:
    return str(size) if size > _LARGEST_HASHED else path_digest(Path(path))


def package_digest(name: str) -> str:
    """Of the files that importing this top-level module would find now, whatever their version."""
    if (spec := PathFinder.find_spec(name)) is None:
        return ""
    files = [] if spec.submodule_search_locations else [str(spec.origin)]
    for location in spec.submodule_search_locations or ():
        for folder, inner, names in os.walk(location):
            inner[:] = sorted(set(inner) - {"__pycache__", "tests"})
            files += [f"{folder}{os.sep}{each}" for each in sorted(names)]
    digests = []
    for file in files:
        with suppress(OSError):
            status = os.stat(file)  # noqa: PTH116 (a Path for each of thousands of files is slow)
            digests.append(_stamped_digest(file, status.st_size, status.st_ctime_ns))
    return digest_of(map(str.encode, digests))


@cache
def own_folders() -> tuple[str, ...]:
    """Those of samplerbench's source that a cell may read, each with a separator at its end."""
    return tuple(f"{import_module(name).__path__[0]}{os.sep}" for name in OWN_PACKAGES)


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
    versions = map(version_of, PACKAGES_THAT_MAKE_NUMBERS)
    return " ".join([own_source_digest(), *versions, *map(package_digest, _MODULES_THAT_MAKE_NUMBERS)])


def _processor() -> str:
    """Its model, where Linux gives it, and its architecture."""
    with suppress(OSError), Path("/proc/cpuinfo").open(encoding="utf-8") as lines:
        for line in lines:
            if line.startswith("model name"):
                return f"{line.partition(':')[2].strip()} ({get_host_cpu_name()})"
    return str(get_host_cpu_name())


@cache
def environment() -> Environment:
    versions = {"python": platform.python_version()} | {name: version_of(name) for name in _PACKAGES}
    machine: Machine = {
        "system": platform.platform(),
        "processor": _processor(),
        "cores": machine_cores(),
        "memory_gib": round(psutil.virtual_memory().total / 2**30, 1),
    }
    return {"versions": {**versions, "source": own_source_digest()}, "machine": machine}
