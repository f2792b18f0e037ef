"""Finds targets, algorithms and metrics by name. A built-in one is found by being a file in its folder."""

import importlib
import pkgutil
import warnings
from collections.abc import Mapping
from functools import cache
from typing import TypeVar, cast

from samplerbench.core import installed
from samplerbench.core.component import DEFINED, Component
from samplerbench.core.errors import Error, unknown
from samplerbench.core.specs import normal_name, parse_spec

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


def _offered(kind: type[Kind], plugins: list[installed.Installed]) -> dict[str, dict[type[Kind] | Kind, str]]:
    """For each name, what these installed plug-ins give under it, and which of them does."""
    offered: dict[str, dict[type[Kind] | Kind, str]] = {}
    for plugin in plugins:
        for entry in plugin.components:
            if entry.role == kind.role:
                offered.setdefault(entry.name, {})[cast(type[Kind] | Kind, entry)] = plugin.label
    return offered


def _shadowing(who: str, role: str, name: str) -> str:
    return (
        f"{who} defines the {role} {name!r}, which is built in, so a spec means the built-in one. Rename it."
    )


def _clash(role: str, name: str, givers: Mapping[type[Kind] | Kind, str]) -> str:
    first, second, *_ = givers.values()
    return f"{first} and t{second[1:]} both define the {role} {name!r}. Rename or uninstall one."


def registered(kind: type[Kind]) -> Mapping[str, type[Kind] | Kind]:
    """All entries. A name means the built-in one, or else the user's own, or else an installed package's."""
    offered = {name: next(iter(givers)) for name, givers in _offered(kind, installed.load_all()).items()}
    return dict(sorted({**offered, **_defined(kind, built_in=False), **built_in(kind)}.items()))


def faults_of_installed(kind: type[Kind]) -> list[str]:
    """What is wrong with installed plug-ins. None of it stops work that does not use them."""
    plugins = installed.load_all()
    faults = [plugin.failure for plugin in plugins if plugin.failure]
    for name, givers in _offered(kind, plugins).items():
        if name in built_in(kind):
            faults += [_shadowing(label, kind.role, name) for label in givers.values()]
        elif len(givers) > 1:
            faults.append(_clash(kind.role, name, givers))
    return faults


def _warn_if_shadowed(kind: type[Kind], name: str) -> None:
    """A refusal would stop a program that passes its own `mala` as an object, and ours as a spec.

    It would also let any installed package disable a built-in name. A plug-in file is refused, since only a
    spec can reach what it defines.
    """
    namesakes = [
        installed.load(point) for point in installed.entry_points() if normal_name(point.name) == name
    ]
    owners = [*_offered(kind, namesakes).get(name, {}).values()]
    if (kind.role, name, False) in DEFINED:
        owners.append("Your code")
    for owner in owners:
        warnings.warn(_shadowing(owner, kind.role, name), stacklevel=5)


def _find(kind: type[Kind], name: str) -> type[Kind] | Kind:
    """Installed packages may be slow to import, so they are loaded only for a name not found elsewhere."""
    if (ours := DEFINED.get((kind.role, name, True)) or built_in(kind).get(name)) is not None:
        _warn_if_shadowed(kind, name)
        return cast(type[Kind], ours)
    if (kind.role, name, False) in DEFINED:
        return cast(type[Kind] | Kind, DEFINED[kind.role, name, False])
    if (kind.role, name) == ("target", "worst-case"):
        raise Error(
            "worst-case is a class of potentials, which only a claim or sb.measure takes. "
            "Use the target that their search finds."
        )
    givers = _offered(kind, installed.load_all()).get(name, {})
    if len(givers) > 1:
        raise Error(_clash(kind.role, name, givers))
    if not givers:
        raise Error(" ".join([str(unknown(kind.role, name, registered(kind))), *faults_of_installed(kind)]))
    return next(iter(givers))


def is_built_in(item: Component) -> bool:
    return DEFINED.get((item.role, item.name, True)) is type(item)


def package_code(item: Component) -> str | None:
    """The name, version and source hash of the installed plug-in that gave this item, if one did."""
    return next(
        (each.code for each in installed.load_all() if {item, type(item)} & set(each.components)), None
    )


def resolve(kind: type[Kind], spec: object, /, **parameters: object) -> Kind:
    """The object that a spec, a class or an object stands for, with `parameters` set on top."""
    if isinstance(spec, str):
        name, written = parse_spec(spec)
        spec, parameters = _find(kind, name), written | parameters
    if isinstance(spec, type) and issubclass(spec, kind):
        return spec(**parameters)
    if isinstance(spec, kind):
        return spec.replace(**parameters) if parameters else spec
    hint = " Decorate a function with @sb.sampler." if kind.role == "algorithm" and callable(spec) else ""
    raise Error(f"{spec!r} is no {kind.role}: give a spec such as name:key=value, or the object.{hint}")
