"""Hashes a user's object by what it holds and refers to, alike in every process."""

import copyreg
import ctypes
import dis
import hashlib
import importlib.util
import pickle
import random
import sys
import uuid
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, cast

import numpy as np
from numba.extending import is_jitted

from samplerbench.core.component import Component
from samplerbench.studies.execution.user_modules import is_installed
from samplerbench.studies.provenance import packages_behind, version_of

# They start anew in each process, and every frozen distribution of SciPy holds the first.
_GLOBAL_GENERATORS = [vars(module)[name] for module, name in ((np.random.mtrand, "_rand"), (random, "_inst"))]


def _names_in(code: CodeType, *operations: str) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname in operations)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner, *operations)


def _members(space: type | ModuleType) -> dict[str, object]:
    """Without what Python keeps there for itself, some of which comes and goes."""
    return {
        name: value
        for name, value in vars(space).items()
        if name not in ("_abc_impl", "__setattr__", "__delattr__")
        and (not name.startswith("__") or isinstance(value, FunctionType))
    }


def _settings(component: Component) -> dict[str, object]:
    """Without what it has worked out and kept, which depends on whether it has been used."""
    return {
        name: value
        for name, value in cast(dict[str, object], component.__getstate__()).items()
        if not isinstance(getattr(type(component), name, None), cached_property)
    }


def _library(module: str) -> str:
    return " ".join([module, *map(version_of, packages_behind(module.partition(".")[0]))])


class _Walker(pickle.Pickler):
    """Pickles into a hash, and replaces what pickle would only name by what it consists of."""

    def __init__(self) -> None:
        self._hash = hashlib.sha256()
        super().__init__(SimpleNamespace(write=self._hash.update), protocol=5)
        self.fast = True  # no memo, which depends on whether equal strings happen to be one object
        self._seen: dict[int, tuple[int, object]] = {}

    def digest(self, item: object) -> str:
        try:
            self.dump(item)
        except Exception:
            return uuid.uuid4().hex
        return self._hash.hexdigest()[:16]

    def _earlier(self, value: object) -> int | None:
        """The number of a value that has been met before, so that a cycle ends."""
        if id(value) in self._seen:
            return self._seen[id(value)][0]
        self._seen[id(value)] = len(self._seen), value
        return None

    def _own_module(self, name: str) -> object:
        return sys.modules[name]  # raises if it has not been imported yet

    def _function(self, function: FunctionType) -> object:
        code, space = function.__code__, function.__globals__
        enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
        if is_installed(module := space.get("__name__", "")):
            return _library(module), code.co_qualname, enclosed
        used = {name: space[name] for name in _names_in(code, "LOAD_GLOBAL", "LOAD_NAME") if name in space}
        imported = [
            _library(name) if is_installed(name) else self._own_module(name)
            for name in _names_in(code, "IMPORT_NAME")
        ]
        return code, function.__defaults__, function.__kwdefaults__, vars(function), enclosed, used, imported

    def _definition(self, value: FunctionType | type | ModuleType) -> object:
        if isinstance(value, type) and is_installed(value.__module__):
            return _library(value.__module__), value.__qualname__
        if isinstance(value, ModuleType) and is_installed(value.__name__):
            return _library(value.__name__)
        if (earlier := self._earlier(value)) is not None:
            return earlier
        if isinstance(value, FunctionType):
            return self._function(value)
        return getattr(value, "__bases__", ()), _members(value)

    def persistent_id(self, value: Any) -> object:
        if isinstance(value, FunctionType | type | ModuleType):
            return [self._definition(value)]
        if isinstance(value, CodeType):  # without its file and lines
            arguments = value.co_varnames, value.co_argcount, value.co_kwonlyargcount
            return value.co_code, value.co_consts, value.co_names, value.co_exceptiontable, arguments
        if isinstance(value, set | frozenset):
            return ["set", *sorted(value, key=repr)]
        if type(value) is np.ndarray and not value.dtype.hasobject:
            return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).digest()
        if type(value).__module__.partition(".")[0] == "torch" and hasattr(value, "tolist"):
            return [np.array(value.tolist())]  # a tensor's pickle holds an address
        if any(value is generator for generator in _GLOBAL_GENERATORS):
            return "global generator"
        if is_jitted(value):
            return value.py_func, value.targetoptions
        if isinstance(value, property | cached_property):
            return [value.fget if isinstance(value, property) else value.func]
        if (callable(value) or isinstance(value, classmethod)) and hasattr(value, "__wrapped__"):
            return type(value), value.__wrapped__, getattr(value, "__dict__", None)
        if not isinstance(value, list | dict) and not hasattr(value, "__dict__"):
            return None
        if (earlier := self._earlier(value)) is None and isinstance(value, Component):
            return type(value), _settings(value)
        return earlier


class _LenientWalker(_Walker):
    """Passes over what cannot be pickled, such as a lock or a C library, and goes on to the rest."""

    def _own_module(self, name: str) -> object:
        with suppress(ImportError, ValueError):
            if name not in sys.modules and (found := importlib.util.find_spec(name)) and found.has_location:
                return Path(str(found.origin)).read_bytes()
        return sys.modules.get(name)

    def reducer_override(self, value: Any) -> Any:
        if type(value) in copyreg.dispatch_table:
            return NotImplemented
        with suppress(Exception):
            if not isinstance(value, ctypes.CDLL):  # whose pickle holds an address
                reduced = value.__reduce_ex__(5)
                return (str, (reduced,)) if isinstance(reduced, str) else reduced
        return str, (type(value).__qualname__,)


def object_digest(item: object) -> str:
    """Changes with the code, data and libraries that the object reaches; always, if any is unreadable."""
    return _Walker().digest(item)


def loaded_digest(item: object) -> str:
    """The same for an object whose source is hashed too, and stands for any unreadable parts."""
    return _LenientWalker().digest(item)
