"""Lists of values in a study's specs, each of which stands for one spec a value."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from samplerbench.core.component import Component
from samplerbench.core.errors import Error
from samplerbench.core.specs import format_spec, parse_spec

MOST_SPECS = 10_000  # from one entry

_COMMA_IN_LIST = re.compile(r",(?=[^\[\]]*\])")
_HIDDEN_COMMA = "\x1f"


def _parse_lists(spec: str) -> tuple[str, dict[str, Any]]:
    """Like `parse_spec`, for a spec whose values may be [a, b, c]."""
    if spec.count("[") != spec.count("]"):
        raise Error(f"The brackets in {spec!r} do not match. Write a sweep as name:key=[1,2,4].")
    name, parameters = parse_spec(_COMMA_IN_LIST.sub(_HIDDEN_COMMA, spec))
    for key, value in parameters.items():
        if isinstance(value, str) and value.startswith("[") and value.endswith("]"):
            parameters[key] = [item.strip() for item in value[1:-1].split(_HIDDEN_COMMA) if item.strip()]
    return name, parameters


def _values(value: Any, default: object) -> Sequence[Any]:
    """An array is a sweep too, unless the parameter may itself be an array."""
    if isinstance(value, np.ndarray) and value.ndim == 1 and isinstance(default, int | float):
        return list(value.tolist())
    return value if isinstance(value, list | tuple | range) else [value]


def _combinations(
    name: str, parameters: Mapping[str, Any], defaults: Mapping[str, Any]
) -> list[dict[str, Any]]:
    lists = {
        key: _values(value, 0 if key == "step" else defaults.get(key, 0)) for key, value in parameters.items()
    }
    if empty := [key for key, values in lists.items() if not values]:
        raise Error(f"{name}: the list of values for {empty[0]} is empty. Give at least one.")
    if (size := math.prod(map(len, lists.values()))) > MOST_SPECS:
        raise Error(f"{name}: the sweep has {size:,} combinations; the limit is {MOST_SPECS:,}. List fewer.")
    return [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]


def sweep(spec: Any, parameters: Mapping[str, Any]) -> list[Any]:
    """The specs for every combination of values, from a spec and the other keys of its table."""
    if not parameters and not (isinstance(spec, str) and re.search(r"=\s*\[", spec)):
        return [spec]
    if isinstance(spec, str):
        name, written = _parse_lists(spec)
        if twice := written.keys() & parameters.keys():
            raise Error(f"{spec!r} and its table both set {min(twice)!r}. Keep one.")
        return [format_spec(name, values) for values in _combinations(name, written | dict(parameters), {})]
    if isinstance(spec, Component):
        return [spec.replace(**values) for values in _combinations(spec.name, parameters, spec.defaults())]
    if isinstance(spec, type) and issubclass(spec, Component):
        return [spec(**values) for values in _combinations(spec.name, parameters, spec.defaults())]
    return [spec]  # refused, with the remedy, where it is resolved
