"""Finds targets, algorithms and metrics by name. A built-in one is found by being a file in its folder."""

import importlib
import pkgutil
from collections.abc import Mapping
from functools import cache
from typing import TypeVar, cast

from samplerbench.core.component import DEFINED, Component
from samplerbench.core.errors import Error, unknown
from samplerbench.core.specs import parse_spec

Kind = TypeVar("Kind", bound=Component)


@cache
def _import_built_in(role: str) -> None:
    package = importlib.import_module(f"samplerbench.{role}s")
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)


def _defined(kind: type[Kind], built_in: bool) -> dict[str, type[Kind] | Kind]:
    found = {
        name: entry for (role, name, own), entry in DEFINED.items() if (role, own) == (kind.role, built_in)
    }
    return cast(dict[str, type[Kind] | Kind], dict(sorted(found.items())))


def built_in(kind: type[Kind]) -> dict[str, type[Kind]]:
    """The classes of this kind that ship with samplerbench, by name."""
    _import_built_in(kind.role)
    return cast(dict[str, type[Kind]], _defined(kind, built_in=True))


def registered(kind: type[Kind]) -> Mapping[str, type[Kind] | Kind]:
    """The built-in entries and the user's own. A built-in name always means the built-in entry."""
    return {**_defined(kind, built_in=False), **built_in(kind)}


def resolve(kind: type[Kind], spec: object, /, **parameters: object) -> Kind:
    """The object that a spec, a class or an object stands for, with `parameters` set on top."""
    if isinstance(spec, str):
        name, written = parse_spec(spec)
        entries = registered(kind)
        if name not in entries:
            raise unknown(kind.role, name, entries)
        spec, parameters = entries[name], written | parameters
    if isinstance(spec, type) and issubclass(spec, kind):
        return spec(**parameters)
    if isinstance(spec, kind):
        return spec.replace(**parameters) if parameters else spec
    hint = " Decorate a function with @sb.sampler." if kind.role == "algorithm" and callable(spec) else ""
    raise Error(f"{spec!r} is no {kind.role}: give a spec such as name:key=value, or the object.{hint}")
