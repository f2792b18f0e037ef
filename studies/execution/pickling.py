"""Sends a study's cells to a worker, with the user's code and data that they need.

cloudpickle copies all that is the user's. A copy lacks what its file did to libraries, such as registering a
class with JAX. So a worker that can load a plug-in itself, and gets the same objects, prefers its own.
"""

import ctypes
import dataclasses
import functools
import io
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from importlib.metadata import EntryPoint
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, NamedTuple, get_type_hints

import cloudpickle
import numba.cloudpickle
from numba.extending import is_jitted

from samplerbench.core import installed
from samplerbench.core.component import Component
from samplerbench.core.digests import files_digest
from samplerbench.core.errors import Error
from samplerbench.core.installed import Definition
from samplerbench.core.plugins import load_plugin
from samplerbench.studies.cell import Cell, Entry
from samplerbench.studies.execution import user_modules
from samplerbench.studies.execution.identity import object_digest, possible_imports
from samplerbench.studies.execution.loaded_plugin import LoadedPlugin
from samplerbench.studies.execution.messages import Unpicklable
from samplerbench.studies.execution.reads import watcher
from samplerbench.studies.execution.user_modules import is_installed
from samplerbench.studies.plan import StudyPlan
from samplerbench.studies.provenance import packages_behind

_CACHED_FUNCTION = type(functools.cache(print))


class _Plugin(NamedTuple):
    source: Path | EntryPoint
    files: list[Path]
    code: str  # a hash of its source
    digests: dict[tuple[str, str], str]  # of each definition that the study uses, by its role and name
    copies: bytes | None  # of those definitions, unless they hold a lock or a C library, say


class _PickledStudy(NamedTuple):
    cells: bytes  # in which a plug-in's definition stands as its number
    plugins: list[_Plugin]
    sources: user_modules.Sources
    jax_x64: bool | None  # a setting of the process that changes numbers


def _imported(module: str, name: str) -> object:
    return getattr(import_module(module), name)


def _cached(function: Callable[..., object], options: dict[str, Any]) -> object:
    return functools.lru_cache(**options)(function)


def _restore_jitted(function: Any, state: tuple[object, dict[str, object]]) -> None:
    function.__setstate__(state[0])
    vars(function).update(state[1])


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]  # cloudpickle has no types
    """Adds to `modules` those that it meets, and mends what cloudpickle would copy wrongly."""

    def __init__(self, modules: set[str], numbered: Sequence[Definition] = ()) -> None:
        super().__init__(file := io.BytesIO())
        self._file, self._modules, self._numbered = file, modules, numbered
        self._numbers = {id(definition): number for number, definition in enumerate(numbered)}
        self._may_import: set[str] = set()  # top-level names

    def dumps(self, value: object) -> bytes:
        """The value, then each package of the user's that its functions may import, and then None.

        Imported from its file, such a package would lack what a script has set in it.
        """
        self.dump(value)
        imported, tried = user_modules.imported(), set[str]()
        while untried := (self._may_import & imported.keys()) - tried:
            tried.add(top := min(untried))
            package = {name: each for name, each in imported.items() if name.partition(".")[0] == top}
            with suppress(Exception):  # a worker then imports it from its source
                _Pickler(set(), self._numbered).dump(package)  # a failure would spoil this pickler
                self.dump(package)
        self.dump(None)
        return self._file.getvalue()

    def persistent_id(self, value: object) -> int | None:
        return self._numbers.get(id(value))

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType | FunctionType | type):
            self._modules.add(value.__name__ if isinstance(value, ModuleType) else value.__module__ or "")
        if isinstance(value, FunctionType) and not is_installed(value.__globals__.get("__name__", "")):
            self._may_import.update(name.partition(".")[0] for name in possible_imports(value))
        if value is dataclasses.MISSING:
            return _imported, ("dataclasses", "MISSING")
        # Numba would send a kernel's bytecode, which the worker would compile without the cache.
        if is_jitted(value) and is_installed(value.__module__):
            with suppress(AttributeError):
                if _imported(*(place := (value.__module__, value.__name__))) is value:
                    return _imported, place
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


@contextmanager
def _user_modules_by_value() -> Iterator[None]:
    """The user's functions then travel as they are now, with the data that they refer to."""
    with ExitStack() as stack:
        for module in user_modules.imported().values():
            for library in (cloudpickle, numba.cloudpickle):  # Numba pickles its functions with its own copy
                if module.__name__ not in library.list_registry_pickle_by_value():
                    library.register_pickle_by_value(module)
                    stack.callback(library.unregister_pickle_by_value, module)
        yield


def _entries_of(plan: StudyPlan) -> Iterator[Entry[Any]]:
    for cell in plan.cells:
        yield cell.algorithm
        yield cell.target
        yield from (*cell.metrics, *cell.tuning_metrics)


def _plugins_of(plan: StudyPlan) -> Iterator[tuple[Path | EntryPoint, LoadedPlugin]]:
    yield from plan.plugins.items()
    if not any(entry.origin == "package" for entry in _entries_of(plan)):
        return  # loading all installed plug-ins can be slow
    for point in installed.entry_points():
        package = installed.load(point)
        digests = {each: object_digest(each, has_source=True) for each in package.components}
        yield point, LoadedPlugin(digests, [], package.code)


def pickle_cells(plan: StudyPlan) -> tuple[bytes, set[str]]:
    """Also gives the installed packages that a worker must have."""
    items = {entry.item for entry in _entries_of(plan)}
    used, modules = {*items, *map(type, items)}, set[str]()
    plugins, numbered = [], list[Definition]()
    with _user_modules_by_value():
        for source, plugin in _plugins_of(plan):
            definitions, copies = [each for each in plugin.defined if each in used], None
            with suppress(Exception):  # a worker must then load the plug-in itself
                copies = _Pickler(modules).dumps(definitions)
            if definitions or isinstance(source, Path):
                digests = {(each.role, each.name): plugin.defined[each] for each in definitions}
                plugins.append(_Plugin(source, plugin.files, plugin.digest, digests, copies))
                numbered += definitions
        try:
            cells = _Pickler(modules, numbered).dumps(plan.cells)
        except Exception as error:
            raise Unpicklable(
                f"The study holds an object that cannot be sent to a worker: {error}."
            ) from error
    tops = {name.partition(".")[0] for name in modules if is_installed(name)}
    packages = {package for top in tops for package in packages_behind(top)}
    packages.update(name for item in items for name in getattr(item, "libraries", ()))
    jax_x64 = sys.modules["jax"].config.jax_enable_x64 if sys.modules.get("jax") else None
    return pickle.dumps(_PickledStudy(cells, plugins, user_modules.sources(), jax_x64)), packages


def _loads(pickled: bytes, numbered: Sequence[Definition] = ()) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, number: int) -> Definition:
            return numbered[number]

    unpickler = Unpickler(io.BytesIO(pickled))
    value = unpickler.load()
    with suppress(Exception):  # the rest can be imported from their source
        for package in iter(unpickler.load, None):
            if package.keys().isdisjoint(sys.modules):  # or else a plug-in has imported it here
                sys.modules.update(package)
    return value


def _loaded_here(plugin: _Plugin) -> list[Definition]:
    """Nothing, unless this machine has the same source."""
    if isinstance(plugin.source, EntryPoint):
        installed.load.cache_clear()
        package = installed.load(plugin.source)
        return package.components if package.code == plugin.code else []
    with suppress(OSError, Error):
        if files_digest(plugin.files) == plugin.code:
            with watcher().watching([str(plugin.source)]):
                return load_plugin(plugin.source)
    return []


def _definitions_of(plugin: _Plugin) -> list[Definition]:
    here = {(each.role, each.name): each for each in _loaded_here(plugin)}
    if here.keys() >= plugin.digests.keys() and (
        plugin.copies is None
        or all(object_digest(here[key], has_source=True) == plugin.digests[key] for key in plugin.digests)
    ):
        return [here[key] for key in plugin.digests]
    if plugin.copies is None:
        raise Error(
            f"the plug-in {plugin.source} cannot be pickled, and is not there, unchanged and at the same path"
        )
    return list(_loads(plugin.copies))


def unpickle_cells(pickled: bytes) -> list[Cell]:
    study: _PickledStudy = pickle.loads(pickled)
    user_modules.replace_with(study.sources)  # those of the last study may have been edited since
    installed.forget_since({})
    if study.jax_x64 or sys.modules.get("jax"):
        import_module("jax").config.update("jax_enable_x64", bool(study.jax_x64))
    numbered = [definition for plugin in study.plugins for definition in _definitions_of(plugin)]
    return list(_loads(study.cells, numbered))
