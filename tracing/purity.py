"""Whether a function does anything that a trace cannot record: count its calls, read a file, use np.random.

All that the function can reach by the names in its code is looked at, whichever branch a call takes.
`libraries` judges the functions of other packages, and `snapshots` watches what is mutable.
"""

import builtins
import dis
import functools
import linecache
import sys
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from samplerbench.core.set_up import setting_up
from samplerbench.tracing import snapshots
from samplerbench.tracing.graph import Cause, Untraceable
from samplerbench.tracing.libraries import is_ours, is_trusted, objection_to

_IMMUTABLE = (
    type(None),
    int,
    float,
    complex,
    str,
    bytes,
    range,
    slice,
    type(...),
    np.generic,
    np.dtype,
    np.ufunc,
)
_CALLED_BY_SYNTAX = frozenset(
    {"__call__", "__getitem__", "__getattr__", "__post_init__", "__iter__", "__next__"}
)
_CHANGES_CONTENTS = frozenset(  # instructions, and then methods
    {"STORE_SUBSCR", "STORE_SLICE", "STORE_DEREF", "DELETE_SUBSCR"}
    | {"add", "append", "clear", "extend", "fill", "insert", "pop", "popleft", "setdefault", "update"}
)
_MOST_OBJECTS = 20_000
_MISSING = object()


@functools.lru_cache(maxsize=4096)
def _codes(code: CodeType) -> tuple[CodeType, ...]:
    """This code, and that of the functions defined in it."""
    return code, *(inner for c in code.co_consts if isinstance(c, CodeType) for inner in _codes(c))


def place(filename: str, line: int) -> str:
    text = linecache.getline(filename, line).strip()
    return f"{filename}, line {line}: {text}" if text else f"{filename}, line {line}"


class Reach:
    """The objects that some functions can reach through their globals, closures and attributes.

    `names` are attributes that they are known to read, although their code does not spell them out.
    """

    def __init__(self, roots: tuple[object, ...], names: tuple[str, ...] = ()) -> None:
        self.users_code: list[CodeType] = []
        self._names = {*names, *_CALLED_BY_SYNTAX}
        self._users_names: set[str] = set()  # only these are looked up in modules
        self._seen: dict[int, object] = {}
        self._namespaces: list[tuple[str, Mapping[str, Any], set[str]]] = []  # with the names followed
        self._arrays: list[tuple[Any, str]] = []
        self._waiting: deque[tuple[object, str]] = deque()
        self._mutable: set[int] = set()  # the containers, arrays and variables of closures, by their ids
        self.changed_something = False  # in `unchanged`
        self._snapshots: list[snapshots.Restore] = []
        self._findings: list[tuple[Cause, str, str]] = []  # with the reason, and the name in the code
        self.include(*roots)

    @setting_up()  # code that imports a large library reaches much
    def include(self, *roots: object, name: str = "") -> None:
        """Also look at these, and watch them from now on."""
        self._queue(name, *roots)
        while self._waiting:
            while self._waiting:
                self._visit(*self._waiting.popleft())
            for namespace in self._namespaces:
                self._follow(*namespace)
        while self._arrays and self.users_code:
            self._snapshots.append(snapshots.of_array(*self._arrays.pop()))

    @property
    def is_pure(self) -> bool:
        """As far as can be told without running the functions."""
        return not self._findings

    def may_change(self, other: "Reach") -> bool:
        """Whether this code may write, on any of its branches, to something that the other reads."""
        instructions = [each for code in self.users_code for each in dis.get_instructions(code)]
        assigned = {each.argval for each in instructions if each.opname in ("STORE_ATTR", "STORE_GLOBAL")}
        writes = assigned or _CHANGES_CONTENTS & {*self._users_names, *(each.opname for each in instructions)}
        return bool(assigned & other._users_names or (writes and self._mutable & other._mutable))

    def _follow(self, module: str, members: Mapping[str, Any], followed: set[str]) -> None:
        """Attributes are followed by name alone, since the object that a name is read from is not known."""
        for name in self._users_names - followed if module else (members.keys() & self._names) - followed:
            followed.add(name)
            if (
                not (module and self._is_refused(f"{module}.{name}", name, only_listed=True))
                and name in members
            ):
                self._waiting.append((members[name], name))

    def _is_refused(self, path: str, name: str, only_listed: bool = False) -> bool:
        """For a module, or something that one defines."""
        if objection := objection_to(path, name, only_listed):
            self._findings.append((*objection, name))
        return objection is not None

    def _visit(self, value: Any, name: str) -> None:
        if isinstance(value, _IMMUTABLE) or id(value) in self._seen:
            return
        self._seen[id(value)] = value
        if len(self._seen) > _MOST_OBJECTS:
            self._findings.append(("state", f"it can reach more than {_MOST_OBJECTS:,} objects", name))
            self._waiting.clear()
        elif isinstance(value, np.ndarray):
            self._visit_array(value, name)
        elif isinstance(value, tuple | frozenset | list | set | deque | dict):
            self._visit_container(value, name)
        elif isinstance(value, MethodType):
            self._queue(name, value.__func__, value.__self__)
        elif isinstance(value, functools.partial):
            self._queue(name, value.func, value.args, value.keywords)
        elif isinstance(value, property | functools.cached_property | staticmethod | classmethod):
            self._queue(name, *(getattr(value, member, None) for member in ("fget", "func", "__func__")))
        elif isinstance(value, ModuleType):
            self._visit_module(value, name)
        elif isinstance(value, type) or (callable(value) and hasattr(value, "__qualname__")):
            self._visit_definition(value, name)
        else:
            self._visit_instance(value, name)

    def _queue(self, name: str, *values: object) -> None:
        self._waiting.extend((value, name) for value in values if not isinstance(value, _IMMUTABLE))

    def _visit_array(self, array: Any, name: str) -> None:
        if array.dtype.hasobject or isinstance(array, np.memmap):
            self._findings.append(("state", "it uses an array of objects, or one in a file", name))
        elif array.flags.writeable:
            self._arrays.append((array, name))
            self._mutable.add(id(array))

    def _visit_container(self, container: Any, name: str) -> None:
        self._queue(name, *snapshots.contents_of(container))
        if type(container).__module__ not in ("builtins", "collections"):
            self._queue(name, type(container))
        if isinstance(container, tuple | frozenset):
            return
        self._mutable.add(id(container))
        self._snapshots.append(snapshots.of_container(container, name))

    def _visit_module(self, module: ModuleType, name: str) -> None:
        self._is_refused(module.__name__, name)
        if not is_ours(module.__name__):
            self._namespaces.append((module.__name__, vars(module), set()))
            if not is_trusted(module.__name__):
                self._watch(vars(module))

    def _visit_definition(self, value: Any, name: str) -> None:
        """A class, or a function of any kind."""
        owner = getattr(value, "__self__", None)
        if owner is not None and not isinstance(owner, ModuleType):  # such as `calls.append`
            self._queue(name, owner)
            return
        module = getattr(value, "__module__", None) or ""
        if self._is_refused(f"{module}.{value.__qualname__}", name) or is_trusted(module):
            return
        if isinstance(value, type):
            self._namespaces.append(("", vars(value), set()))
            self._queue(name, *value.__bases__)
            if not is_ours(module):
                self._watch(vars(value), value)
        elif isinstance(value, FunctionType):
            self._visit_function(value)
        elif hasattr(value, "__wrapped__"):
            self._queue(name, value.__wrapped__)
        else:
            self._findings.append(
                ("state", f"it calls {value.__qualname__}, whose code cannot be read", name)
            )

    def _visit_function(self, function: FunctionType) -> None:
        codes = _codes(function.__code__)
        names = {name for code in codes for name in code.co_names}
        self._names |= names
        for variable, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            self._visit_cell(cell, variable)
        if is_ours(function.__globals__.get("__name__")):
            return
        self.users_code += codes
        self._users_names |= names
        if "__dict__" in names:
            self._findings.append(("state", "it uses __dict__, which a trace cannot follow", "__dict__"))
        self._queue("", function.__defaults__, function.__kwdefaults__)
        for namespace in (function.__globals__, vars(function)):
            self._watch(namespace)
        self._namespaces.append(("", vars(function), set()))
        for code in codes:
            for instruction in _references(code):
                name = instruction.argval
                if instruction.opname == "IMPORT_NAME":
                    if not self._is_refused(name, name):
                        self._waiting.append((sys.modules.get(name, _MISSING), name))
                elif name in function.__globals__:
                    self._waiting.append((function.__globals__[name], name))
                else:
                    self._waiting.append((vars(builtins).get(name), name))

    def _visit_cell(self, cell: Any, name: str) -> None:
        try:
            before = cell.cell_contents
        except ValueError:  # a variable that has no value yet
            return
        self._waiting.append((before, name))
        if isinstance(before, _IMMUTABLE):  # anything else is known by its own id
            self._mutable.add(id(cell))
        self._snapshots.append(snapshots.of_cell(cell, name))

    def _visit_instance(self, value: Any, name: str) -> None:
        kind = type(value)
        if self._is_refused(f"{kind.__module__}.{kind.__qualname__}", name):
            return
        if isinstance(value, Iterator) or not (hasattr(value, "__dict__") or is_trusted(kind.__module__)):
            self._findings.append(("state", f"it uses a {kind.__name__}, which may keep a state", name))
        elif hasattr(value, "__dict__"):
            self._namespaces.append(("", vars(value), set()))
            self._watch(vars(value), kind=kind)
            self._queue(name, kind)

    def _watch(self, members: Any, holder: type | None = None, kind: type | None = None) -> None:
        self._snapshots.append(snapshots.of_namespace(members, self._names, holder, kind))

    def _refusal(self, cause: Cause, reason: str, name: str) -> Untraceable:
        uses = (
            place(code.co_filename, instruction.positions.lineno or code.co_firstlineno)
            for code in self.users_code
            for instruction in dis.get_instructions(code)
            if instruction.argval == name and instruction.positions and "_FREE_" not in instruction.opname
        )
        return Untraceable(reason, cause, next(uses, ""))

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Raises `Untraceable` if the functions are not pure, and then leaves all as it was."""
        if self._findings:
            raise self._refusal(*min(self._findings, key=lambda finding: finding[0] != "own randomness"))
        try:
            yield
        finally:
            if changed := [name for restore in self._snapshots if (name := restore()) is not None]:
                name, self.changed_something = next(filter(None, changed), ""), True
                raise self._refusal(
                    "state", f"it changes {name or 'an object'}, which outlives the call", name
                )


@functools.lru_cache(maxsize=4096)
def _references(code: CodeType) -> list[dis.Instruction]:
    return [i for i in dis.get_instructions(code) if i.opname in ("LOAD_GLOBAL", "LOAD_NAME", "IMPORT_NAME")]
