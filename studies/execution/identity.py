"""Hashes a user's object by what it holds and refers to, alike in every process."""

import copyreg
import ctypes
import hashlib
import importlib.util
import os
import pickle
import random
import sys
import uuid
import warnings
from contextlib import suppress
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, cast

import cloudpickle
import numpy as np
from numba.extending import is_jitted

from samplerbench.core.component import Component
from samplerbench.core.digests import digest_of
from samplerbench.studies.execution.user_modules import is_installed
from samplerbench.studies.provenance import packages_behind, version_of

# They start anew in each process, and every frozen distribution of SciPy holds the first.
_GLOBAL_GENERATORS = [vars(module)[name] for module, name in ((np.random.mtrand, "_rand"), (random, "_inst"))]


def _names_in(code: CodeType) -> set[str]:
    """Of the globals, attributes and imports of this code, and of the functions that it defines."""
    return set(code.co_names).union(
        *(_names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType))
    )


def possible_imports(function: FunctionType) -> list[str]:
    """A function may import a module by any of the names in its code. Most of them are no module's."""
    parents = function.__globals__.get("__name__", "").split(".")[:-1]
    packages = ["", *accumulate(f"{parent}." for parent in parents)]  # for `from . import`
    return [package + name for package in packages for name in sorted(_names_in(function.__code__))]


def _variables_in(code: CodeType) -> dict[str, str]:
    """The environment variables that this code spells out."""
    found = {text: os.environ[text] for text in code.co_consts if type(text) is str and text in os.environ}
    for inner in code.co_consts:
        found |= _variables_in(inner) if isinstance(inner, CodeType) else {}
    return found


def _globals_of(function: FunctionType) -> dict[str, object]:
    """Those that cloudpickle would send with it. To see which, copy a stand-in whose globals are all None."""
    code, space = function.__code__, function.__globals__
    cells = tuple(CellType() for _ in code.co_freevars)
    stand_in = FunctionType(code, dict.fromkeys(space) | {"__name__": "__main__"}, closure=cells)
    sent = pickle.loads(cloudpickle.dumps(stand_in)).__globals__
    return {name: space[name] for name in sorted(_names_in(code) & sent.keys() & space.keys())}


def _members(space: type | ModuleType) -> dict[str, object]:
    """Without what Python keeps there for itself, some of which comes and goes."""
    return {
        name: value
        for name, value in vars(space).items()
        if name not in ("_abc_impl", "__setattr__", "__delattr__", "__firstlineno__")
        and (not name.endswith("__") or callable(value) or isinstance(value, classmethod | int | float))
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


def _module_named(name: str) -> object:
    """What stands for a module in a hash, or None if there is none of this name."""
    if name.partition(".")[0] in sys.stdlib_module_names or name.startswith("__"):
        return None
    with suppress(ImportError, ValueError):
        if is_installed(name):
            return _library(name)
        if name not in sys.modules and (found := importlib.util.find_spec(name)) and found.has_location:
            return Path(str(found.origin)).read_bytes()
    return sys.modules.get(name)


class _Hasher(pickle.Pickler):
    """Pickles into a hash. A real pickle would not do: it differs from one process to the next."""

    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        self.unreadable: list[str] = []  # the types of what it passed over, such as a lock or a C library
        super().__init__(SimpleNamespace(write=self.hash.update), protocol=5)
        self.fast = True  # no memo, which depends on whether equal strings happen to be one object
        self._seen: dict[int, tuple[int, object]] = {}

    def _earlier(self, value: object) -> int | None:
        """The number of a value that has been met before, so that a cycle ends."""
        if id(value) in self._seen:
            return self._seen[id(value)][0]
        self._seen[id(value)] = len(self._seen), value
        return None

    def _function(self, function: FunctionType) -> object:
        code, module = function.__code__, function.__globals__.get("__name__", "")
        enclosed = [cell.cell_contents for cell in function.__closure__ or () if cell != CellType()]
        if is_installed(module):
            return _library(module), code.co_qualname, enclosed
        imported = list(filter(None, map(_module_named, possible_imports(function))))
        variables = _variables_in(code) if {"environ", "getenv"} & _names_in(code) else {}
        defaults = function.__defaults__, function.__kwdefaults__
        return code, defaults, vars(function), enclosed, _globals_of(function), imported, variables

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
            return str(value.dtype), value.shape, digest_of([value.tobytes()])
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

    def reducer_override(self, value: Any) -> Any:
        if type(value) in copyreg.dispatch_table:
            return NotImplemented
        with suppress(Exception):
            if not isinstance(value, ctypes.CDLL):  # whose pickle holds an address
                reduced = value.__reduce_ex__(5)
                return (str, (reduced,)) if isinstance(reduced, str) else reduced
        self.unreadable.append(type(value).__qualname__)
        return str, (type(value).__qualname__,)


def object_digest(item: Component | type[Component], *, has_source: bool = False) -> str:
    """Changes with the code, data and libraries that the object reaches.

    If the caller hashes its source too, that stands for any parts that cannot be read. Otherwise such an
    object gets a new digest each time, and a warning.
    """
    hasher = _Hasher()
    try:
        hasher.dump(item)
        fault = f"it holds a {hasher.unreadable[0]}" if hasher.unreadable and not has_source else ""
    except Exception as error:
        fault = f"reading it raised {type(error).__name__}: {error}"
    if not fault:
        return hasher.hash.hexdigest()[:16]
    warnings.warn(
        f"A change to the {item.role} {item.name} could go unseen, because {fault}. "
        "So its cells are redone in every run.",
        stacklevel=2,
    )
    return uuid.uuid4().hex
