"""Hashes a user's object by what it holds and refers to, alike in every process."""

import dis
import hashlib
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from numba.extending import is_jitted

from samplerbench.studies.execution.user_modules import is_installed
from samplerbench.studies.provenance import packages_behind, version_of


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


class _Walker(pickle.Pickler):
    """Pickles into a hash, and replaces what pickle would only name by what it consists of."""

    def __init__(self) -> None:
        self.whole, self.data = hashlib.sha256(), hashlib.sha256()
        super().__init__(SimpleNamespace(write=self.whole.update), protocol=5)
        self.fast = True  # no memo, which depends on whether equal strings happen to be one object
        self._seen: dict[int, tuple[int, object]] = {}

    def _library(self, module: str) -> str:
        version = " ".join(map(version_of, packages_behind(module.partition(".")[0])))
        self.data.update(version.encode())
        return f"{module} {version}"

    def _function(self, function: FunctionType) -> object:
        code, space = function.__code__, function.__globals__
        enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
        if is_installed(module := space.get("__name__", "")):
            return self._library(module), code.co_qualname, enclosed
        used = {name: space[name] for name in _names_in(code, "LOAD_GLOBAL", "LOAD_NAME") if name in space}
        imported = [  # raises for a module of the user's that has not been imported yet
            self._library(name) if is_installed(name) else sys.modules[name]
            for name in _names_in(code, "IMPORT_NAME")
        ]
        return code, function.__defaults__, function.__kwdefaults__, vars(function), enclosed, used, imported

    def _definition(self, value: FunctionType | type | ModuleType) -> object:
        if isinstance(value, type) and is_installed(value.__module__):
            return self._library(value.__module__), value.__qualname__
        if isinstance(value, ModuleType) and is_installed(value.__name__):
            return self._library(value.__name__)
        if id(value) in self._seen:
            return self._seen[id(value)][0]
        self._seen[id(value)] = len(self._seen), value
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
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            content = hashlib.sha256(value.tobytes()).digest()
            self.data.update(content)
            return (value.dtype.str, value.shape, content) if type(value) is np.ndarray else None
        if is_jitted(value):
            return value.py_func, value.targetoptions
        if isinstance(value, property | cached_property):
            return [value.fget if isinstance(value, property) else value.func]
        if (callable(value) or isinstance(value, classmethod)) and hasattr(value, "__wrapped__"):
            return type(value), value.__wrapped__, getattr(value, "__dict__", None)
        return None


def object_digest(item: object) -> str | None:
    """Changes with the code, data and libraries that the object reaches. None if they cannot all be read."""
    walker = _Walker()
    try:
        walker.dump(item)
    except Exception:
        return None
    return walker.whole.hexdigest()[:16]


def data_digest(item: object) -> str:
    """Changes with the arrays and libraries that the object reaches, which its source does not show."""
    walker = _Walker()
    with suppress(Exception):
        walker.dump(item)
    return walker.data.hexdigest()[:16]
