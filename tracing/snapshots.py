"""Remembers mutable objects as they are, so that a change made while tracing is seen, and undone."""

import functools
from collections.abc import Callable, Set
from typing import Any

import numpy as np

# Puts an object back as it was. It returns the name of what had changed, or None if nothing had.
Restore = Callable[[], str | None]

_MISSING = object()


def contents_of(container: Any) -> list[object]:
    return [*container, *container.values()] if isinstance(container, dict) else list(container)


def of_array(array: Any, name: str) -> Restore:
    before = array.tobytes()

    def restore() -> str | None:
        if array.tobytes() == before:
            return None
        array[...] = np.frombuffer(before, array.dtype).reshape(array.shape)
        return name

    return restore


def of_container(container: Any, name: str) -> Restore:
    """A list, set, deque or dict."""
    before = contents_of(container)
    saved: Any = dict(container) if isinstance(container, dict) else before

    def restore() -> str | None:
        if list(map(id, contents_of(container))) == list(map(id, before)):
            return None
        container.clear()
        (container.update if isinstance(container, dict | set) else container.extend)(saved)
        return name

    return restore


def of_cell(cell: Any, name: str) -> Restore:
    """A variable of a closure."""
    before = cell.cell_contents

    def restore() -> str | None:
        if cell.cell_contents is before:
            return None
        cell.cell_contents = before
        return name

    return restore


def of_namespace(
    members: Any, names: Set[str], holder: type | None = None, kind: type | None = None
) -> Restore:
    """`members` belong to the class `holder`, to an instance of `kind`, or to a module or a function.

    Only `names` are watched, to which the caller may still add. Filling a cached property is no change.
    """
    before = dict(members)

    def restore() -> str | None:
        changed = [
            key
            for key in names
            if members.get(key, _MISSING) is not before.get(key, _MISSING)
            and (key in before or not isinstance(getattr(kind, key, None), functools.cached_property))
        ]
        for key in changed:
            if holder is not None:
                setattr(holder, key, before[key]) if key in before else delattr(holder, key)
            elif key in before:
                members[key] = before[key]
            else:
                del members[key]
        return changed[-1] if changed else None

    return restore
