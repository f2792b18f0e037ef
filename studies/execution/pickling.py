"""Carries a plan to another process, with the user's code and data that it needs."""

import ctypes
import dataclasses
import functools
import io
import operator
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from importlib import import_module
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, NamedTuple, get_type_hints

import cloudpickle
import numba.cloudpickle
from numba.extending import is_jitted

from samplerbench.core.component import DEFINED, Component
from samplerbench.core.digests import files_digest
from samplerbench.core.errors import Error
from samplerbench.core.installed import forget_since
from samplerbench.core.plugins import load_plugin
from samplerbench.studies.cell import Cell
from samplerbench.studies.execution.identity import loaded_digest
from samplerbench.studies.execution.messages import Unpicklable
from samplerbench.studies.execution.reads import watcher
from samplerbench.studies.execution.user_modules import (
    SourceFinder,
    Sources,
    is_installed,
    sources_of,
    user_modules,
)
from samplerbench.studies.plan import StudyPlan
from samplerbench.studies.provenance import packages_behind

Reloaded = Mapping[int, str | None]  # what a worker takes from its run of a plug-in: id to its hash

_FINDER = SourceFinder()
_CACHED_FUNCTION = type(functools.cache(print))


class _PickledStudy(NamedTuple):
    cells: list[bytes]  # pickled in several ways, the best first
    plugins: dict[Path, tuple[list[Path], str]]  # the files of each, and their hash
    sources: Sources
    jax_x64: bool | None  # a setting of the process that changes numbers


def _imported(module: str, name: str) -> object:
    return getattr(import_module(module), name)


def _cached(function: Callable[..., object], options: dict[str, Any]) -> object:
    return functools.lru_cache(**options)(function)


def _reloaded(role: str, name: str, data: str | None) -> object:
    entry = DEFINED.get((role, name, False))
    if entry is None or data not in (None, loaded_digest(entry)):
        raise Error(f"the plug-in of the {role} {name} is not on its disk, unchanged and at the same path")
    return entry


def _restore_jitted(function: Any, state: tuple[object, dict[str, object]]) -> None:
    function.__setstate__(state[0])
    vars(function).update(state[1])


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]  # cloudpickle has no types
    def __init__(self, file: io.BytesIO, reloaded: Reloaded) -> None:
        super().__init__(file)
        self._reloaded = reloaded
        self.modules: set[str] = set()

    def _note_module_of(self, value: object) -> None:
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
        elif isinstance(value, FunctionType | type):
            self.modules.add(value.__module__ or "")

    def reducer_override(self, value: Any) -> Any:
        self._note_module_of(value)
        if id(value) in self._reloaded:
            return _reloaded, (value.role, value.name, self._reloaded[id(value)])
        if value is dataclasses.MISSING:
            return operator.attrgetter("MISSING"), (dataclasses,)
        # Numba would send a kernel's bytecode, which the worker would compile without the cache.
        if is_jitted(value) and is_installed(value.__module__):
            home = value.__module__, value.__name__
            with suppress(AttributeError):
                if _imported(*home) is value:
                    return _imported, home
        if isinstance(value, _CACHED_FUNCTION) and not is_installed(value.__module__):
            return _cached, (value.__wrapped__, value.cache_parameters())
        if isinstance(value, type) and issubclass(value, Component) and not is_installed(value.__module__):
            # Annotations that are text need their module, which stays behind.
            hints = get_type_hints(value, include_extras=True)
            value.__annotations__ = {name: hints[name] for name in value.__annotations__}
        if type(value).__name__ == "PjitFunction" and not is_installed(value.__module__ or ""):
            make, arguments, state = value.__reduce_ex__(self.proto)[:3]  # which leaves out its attributes
            return make, arguments, (state, vars(value)), None, None, _restore_jitted
        if isinstance(value, ctypes.CDLL):  # cloudpickle would copy its address
            raise pickle.PicklingError(f"cannot pickle {value!r}")
        return super().reducer_override(value)


def _pickled(cells: list[Cell], reloaded: Reloaded) -> tuple[bytes, set[str]]:
    """Also gives the installed packages that are only named, which the worker must have."""
    file = io.BytesIO()
    (pickler := _Pickler(file, reloaded)).dump(cells)
    tops = {name.partition(".")[0] for name in pickler.modules if is_installed(name)}
    return file.getvalue(), {package for top in tops for package in packages_behind(top)}


@contextmanager
def _user_modules_by_value() -> Iterator[None]:
    """The user's functions then travel as they are now, with the data that they refer to."""
    with ExitStack() as stack:
        for library in (cloudpickle, numba.cloudpickle):  # Numba pickles its functions with its own copy
            registered = library.list_registry_pickle_by_value()
            for name, module in user_modules().items():
                if name not in registered:
                    library.register_pickle_by_value(module)
                    stack.callback(library.unregister_pickle_by_value, module)
        yield


def pack(plan: StudyPlan, by_value: bool) -> tuple[bytes, set[str]]:
    """The plan for a worker, and the packages that it needs there.

    A worker prefers its own run of a plug-in, if that gives the same code and data. Unless `by_value`, it has
    nothing else, and imports the user's modules too.
    """
    defined = {entry: digest for plugin in plan.plugins.values() for entry, digest in plugin.defined.items()}
    reloaded = {id(entry): digest if by_value else None for entry, digest in defined.items()}
    try:
        with _user_modules_by_value() if by_value else nullcontext():
            ways = [_pickled(plan.cells, reloaded)]
            if by_value and defined:
                ways.append(_pickled(plan.cells, {}))
    except Exception as error:
        raise Unpicklable(f"The study holds an object that cannot be sent to a worker: {error}.") from error
    cells, packages = [pickled for pickled, _ in ways], ways[-1][1]
    packages.update(name for cell in plan.cells for name in getattr(cell.algorithm.item, "libraries", ()))
    plugins = {path: (plugin.files, plugin.digest) for path, plugin in plan.plugins.items()}
    jax_x64 = sys.modules["jax"].config.jax_enable_x64 if sys.modules.get("jax") else None
    return pickle.dumps(_PickledStudy(cells, plugins, sources_of(user_modules()), jax_x64)), packages


def _forget_last_study() -> None:
    """Its modules may have been edited since."""
    for name in [*user_modules(), *(name for name in _FINDER.sources if not is_installed(name))]:
        sys.modules.pop(name, None)
    forget_since({})


def unpack(packed: bytes) -> list[Cell]:
    _forget_last_study()
    pickled_study: _PickledStudy = pickle.loads(packed)
    _FINDER.sources = pickled_study.sources
    if _FINDER not in sys.meta_path:
        sys.meta_path.append(_FINDER)
    if pickled_study.jax_x64 or sys.modules.get("jax"):
        import_module("jax").config.update("jax_enable_x64", bool(pickled_study.jax_x64))
    for path, (files, digest) in pickled_study.plugins.items():
        with suppress(OSError, Error):
            if files_digest(files) == digest:
                with watcher().watching([str(path)]):
                    load_plugin(path)
    for pickled in pickled_study.cells[:-1]:
        with suppress(Error):
            return list(pickle.loads(pickled))
    return list(pickle.loads(pickled_study.cells[-1]))
