"""Tells a user's own modules from installed ones, and lets a worker import them without their files."""

import importlib.abc
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

Sources = Mapping[str, tuple[str, bytes]]  # a module's name, to its file's path and content


def _file_of(module: object) -> str:
    return str(getattr(module, "__dict__", {}).get("__file__") or "")


def _holds_packages(folder: Path) -> bool:
    return folder.name in ("site-packages", "dist-packages") or any(folder.glob("*.dist-info"))


@cache
def _installed_folders(search_path: tuple[str, ...]) -> tuple[str, ...]:
    packages = [entry for entry in search_path if entry and _holds_packages(Path(entry))]
    return tuple(f"{folder}{os.sep}" for folder in (sysconfig.get_path("stdlib"), *packages))


def installed_folders() -> tuple[str, ...]:
    """Those of Python's own modules and of packages, each with a separator at its end."""
    return _installed_folders(tuple(sys.path))


def is_installed(name: str) -> bool:
    """Whether a module comes with Python, samplerbench or another package, so that a worker has it too."""
    if (top := name.partition(".")[0]) == "samplerbench" or top in sys.builtin_module_names:
        return True
    if top in ("", "__main__"):
        return False
    if top in sys.modules:
        file = _file_of(sys.modules.get(name)) or _file_of(sys.modules[top])
    else:
        file = getattr(importlib.util.find_spec(top), "origin", None) or ""
    return file.startswith(installed_folders())


def imported() -> dict[str, ModuleType]:
    """Plug-ins, the files beside them or beside a script, and editable packages of pure Python."""
    found = {
        name: module
        for name, module in list(sys.modules.items())
        if _file_of(module) and not is_installed(name) and module is not sys.modules["__main__"]
    }
    compiled = {name.partition(".")[0] for name in found if not _file_of(found[name]).endswith(".py")}
    return {
        name: module
        for name, module in found.items()
        if name.partition(".")[0] not in compiled and module.__name__ == name
    }


def sources() -> Sources:
    found = {}
    for name, module in imported().items():
        with suppress(OSError):  # deleted since it was imported
            found[name] = (file := _file_of(module), Path(file).read_bytes())
    return found


class _SourceFinder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """The last resort of an `import` inside a user's function."""

    def __init__(self) -> None:
        self.sources: Sources = {}

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> ModuleSpec | None:
        is_package = any(name.startswith(f"{fullname}.") for name in self.sources)
        if is_package or fullname in self.sources:
            return importlib.util.spec_from_loader(fullname, self, is_package=is_package)
        return None

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ in self.sources:  # a namespace package has no file
            module.__file__, source = self.sources[module.__name__]
            exec(compile(source, module.__file__, "exec"), vars(module))


_FINDER = _SourceFinder()


def replace_with(new: Sources) -> None:
    """In a worker: forget the user's modules, and let an `import` fall back on these."""
    for name in [*imported(), *(name for name in _FINDER.sources if not is_installed(name))]:
        sys.modules.pop(name, None)
    _FINDER.sources = new
    if _FINDER not in sys.meta_path:
        sys.meta_path.append(_FINDER)
