"""What produced a result: the code, the packages and the machine."""

import hashlib
import platform
from collections.abc import Iterable
from functools import cache
from importlib import import_module, metadata
from pathlib import Path

import psutil
from llvmlite.binding import get_host_cpu_name

from samplerbench.core.plugins import modules_beside
from samplerbench.core.resources import usable_cores

_PACKAGES = ("samplerbench", "numpy", "scipy", "numba", "pot", "scikit-learn", "pandas", "pyarrow")
_FOLDERS_THAT_MAKE_NUMBERS = ("core", "targets", "algorithms", "metrics", "studies")


def _digest(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()[:16]


@cache
def built_in_digest() -> str:
    folders = (Path(import_module(f"samplerbench.{name}").__path__[0]) for name in _FOLDERS_THAT_MAKE_NUMBERS)
    return _digest(file for folder in folders for file in sorted(folder.rglob("*.py")))


def plugin_digest(plugin: Path) -> str:
    """A hash of a loaded plug-in, and of the modules beside it that have been imported."""
    return _digest(sorted({plugin.resolve(), *modules_beside(plugin).values()}))


def environment() -> dict[str, dict[str, object]]:
    versions = {"python": platform.python_version()} | {name: metadata.version(name) for name in _PACKAGES}
    machine = {
        "system": platform.platform(),
        "processor": get_host_cpu_name(),
        "cores": usable_cores(),
        "memory_gib": round(psutil.virtual_memory().total / 2**30, 1),
    }
    return {"versions": {**versions, "source": built_in_digest()}, "machine": machine}
