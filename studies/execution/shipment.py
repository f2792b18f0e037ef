"""Carries a plan to another process, with the user's code and data that it needs."""

import ctypes
import dataclasses
import functools
import io
import operator
import pickle
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, NamedTuple, get_type_hints

import cloudpickle
import numba.cloudpickle
from numba.extending import is_jitted

from samplerbench.core.component import DEFINED, Component
from samplerbench.core.errors import Error
from samplerbench.core.plugins import load_plugin
from samplerbench.studies.cell import Cell
from samplerbench.studies.execution.messages import Unshippable
from samplerbench.studies.execution.user_modules import (
    SourceFinder,
    Sources,
    is_installed,
    sources_of,
    user_modules,
)
from samplerbench.studies.plan import Plan
from samplerbench.studies.provenance import packages_behind

_FINDER = SourceFinder()
_CACHED_FUNCTION = type(functools.cache(print))


class _Shipment(NamedTuple):
    cells: bytes
    plugins: dict[str, bytes]  # by path
    sources: Sources
    jax_x64: bool | None  # a setting of the process that changes numbers


def _imported(module: str, name: str) -> object:
    return getattr(import_module(module), name)


def _cached(function: Callable[..., object], options: dict[str, Any]) -> object:
    return functools.lru_cache(**options)(function)


def _reloaded(role: str, name: str) -> object:
    if (role, name, False) not in DEFINED:
        raise Error(
            f"the {role} {name} holds something that cannot be pickled, so its plug-in must be on the "
            "worker's disk, unchanged and at the same path"
        )
    return DEFINED[role, name, False]


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]  # cloudpickle has no types
    def __init__(self, file: io.BytesIO, reloaded: Iterable[type[Component] | Component]) -> None:
        super().__init__(file)
        self._reloaded = {id(entry) for entry in reloaded}
        self.modules: set[str] = set()

    def _note_module_of(self, value: object) -> None:
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
        elif isinstance(value, FunctionType | type):
            self.modules.add(value.__module__ or "")

    def reducer_override(self, value: Any) -> Any:
        self._note_module_of(value)
        if id(value) in self._reloaded:
            return _reloaded, (value.role, value.name)
        if value is dataclasses.MISSING:
            return operator.attrgetter("MISSING"), (dataclasses,)
        # Numba would send a kernel's bytecode, which the worker would compile without the cache.
        if is_jitted(value) and is_installed(value.__module__):
            with suppress(AttributeError):
                if _imported(value.__module__, value.__name__) is value:
                    return _imported, (value.__module__, value.__name__)
        if isinstance(value, _CACHED_FUNCTION) and not is_installed(value.__module__):
            return _cached, (value.__wrapped__, value.cache_parameters())
        if isinstance(value, type) and issubclass(value, Component) and not is_installed(value.__module__):
            # Annotations that are text need their module, which stays behind.
            hints = get_type_hints(value, include_extras=True)
            value.__annotations__ = {name: hints[name] for name in value.__annotations__}
        if isinstance(value, ctypes.CDLL):  # cloudpickle would copy its address
            raise pickle.PicklingError(f"cannot pickle {value!r}")
        return super().reducer_override(value)


def _pickled(
    cells: list[Cell], reloaded: Iterable[type[Component] | Component] = ()
) -> tuple[bytes, set[str]]:
    """Also gives the installed packages that are only named, which the worker must have."""
    file = io.BytesIO()
    (pickler := _Pickler(file, reloaded)).dump(cells)
    tops = {name.partition(".")[0] for name in pickler.modules if is_installed(name)}
    return file.getvalue(), {package for top in tops for package in packages_behind(top)}


def _pickled_by_value(cells: list[Cell]) -> tuple[bytes, set[str]]:
    """The user's functions travel as they are now, with the data that they refer to."""
    with ExitStack() as stack:
        for library in (cloudpickle, numba.cloudpickle):  # Numba pickles its functions with its own copy
            registered = library.list_registry_pickle_by_value()
            for name, module in user_modules().items():
                if name not in registered:
                    library.register_pickle_by_value(module)
                    stack.callback(library.unregister_pickle_by_value, module)
        return _pickled(cells)


def pack(plan: Plan, by_value: bool) -> tuple[bytes, set[str]]:
    """The plan for a worker, and the packages that it needs there.

    Unless `by_value`, the worker takes what plug-ins and modules define from its own run of their files.
    """
    defined = [entry for entries in plan.plugins.values() for entry in entries]
    try:
        cells, packages = _pickled_by_value(plan.cells) if by_value else _pickled(plan.cells, defined)
    except Exception as error:
        raise Unshippable(f"The study holds an object that cannot be sent to a worker: {error}.") from error
    packages.update(name for cell in plan.cells for name in getattr(cell.algorithm.item, "libraries", ()))
    plugins = {str(path): path.read_bytes() for path in plan.plugins if path.is_file()}
    jax_x64 = sys.modules["jax"].config.jax_enable_x64 if sys.modules.get("jax") else None
    return pickle.dumps(_Shipment(cells, plugins, sources_of(user_modules()), jax_x64)), packages


def _forget_last_study() -> None:
    """Its modules may have been edited since."""
    for name in [*user_modules(), *(name for name in _FINDER.sources if not is_installed(name))]:
        sys.modules.pop(name, None)
    for key in [key for key, entry in DEFINED.items() if not key[2]]:
        del DEFINED[key]


def unpack(packed: bytes) -> list[Cell]:
    _forget_last_study()
    shipment: _Shipment = pickle.loads(packed)
    _FINDER.sources = shipment.sources
    if _FINDER not in sys.meta_path:
        sys.meta_path.append(_FINDER)
    if shipment.jax_x64 or sys.modules.get("jax"):
        import_module("jax").config.update("jax_enable_x64", bool(shipment.jax_x64))
    # Where a plug-in is at hand it is also run, since it may set up a library as a side effect.
    for path, source in shipment.plugins.items():
        with suppress(OSError, Error):
            if Path(path).read_bytes() == source:
                load_plugin(path)
    cells: list[Cell] = pickle.loads(shipment.cells)
    return cells
