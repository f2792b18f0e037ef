"""Samplers, targets and metrics that installed packages offer, by entry points in the group `samplerbench`.

They are kept apart from `DEFINED`, so that what a name means does not depend on when they were loaded.
"""

import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from types import ModuleType

from samplerbench.core.component import DEFINED, Component
from samplerbench.core.digests import source_digest
from samplerbench.core.specs import normal_name
from samplerbench.core.target import FunctionTarget

GROUP = "samplerbench"

Definition = type[Component] | Component


@dataclass(frozen=True)
class Installed:
    """What one entry point gave."""

    label: str
    components: list[Definition] = field(default_factory=list)
    code: str = ""  # changes with the package's version and with any of its Python files
    failure: str = ""


@cache
def entry_points() -> tuple[metadata.EntryPoint, ...]:
    return tuple(metadata.entry_points(group=GROUP))


def _is_users_own(cls: type[Component]) -> bool:
    return "name" in vars(cls) and not cls.__module__.startswith("samplerbench.")


def _components_among(variables: dict[str, object]) -> Iterator[Definition]:
    for variable, value in variables.items():
        if isinstance(value, FunctionTarget):
            if value.name == Component.name:
                value.register(normal_name(variable))
            yield value
        elif isinstance(value, type) and issubclass(value, Component) and _is_users_own(value):
            yield value


@cache
def load(point: metadata.EntryPoint) -> Installed:
    """An entry point names a module, or one sampler, target or metric. This never raises for a broken one."""
    package = f"{point.dist.name} {point.dist.version}" if point.dist else point.module
    label, before = f"The plug-in {point.name!r} of the package {package}", dict(DEFINED)
    try:
        with redirect_stdout(sys.stderr):  # what it prints must not spoil --json
            loaded = point.load()
        held = list(
            _components_among(vars(loaded) if isinstance(loaded, ModuleType) else {point.name: loaded})
        )
        if isinstance(loaded, ModuleType):
            held += [each for key, each in DEFINED.items() if not key[2] and before.get(key) is not each]
        if not held:
            return Installed(
                label, failure=f"{label} is {point.value}, which has no sampler, target or metric."
            )
        source = source_digest(point.module.partition(".")[0])  # an editable install keeps its version
        return Installed(label, list(dict.fromkeys(held)), f"{package} {source}")
    except (Exception, SystemExit) as error:
        return Installed(label, failure=f"{label} failed to load: {type(error).__name__}: {error}.")
    finally:
        forget_since(before)


def forget_since(before: dict[tuple[str, str, bool], Definition]) -> None:
    """Take back what users' code has defined since this copy of `DEFINED` was made."""
    for key in DEFINED.keys() - before.keys():
        if not key[2]:
            del DEFINED[key]
    DEFINED.update(before)


def load_all() -> list[Installed]:
    return [load(point) for point in entry_points()]
