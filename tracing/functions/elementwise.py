"""Functions of each number by itself that are not ufuncs."""

from functools import reduce as fold
from typing import Any

import numpy as np

from samplerbench.tracing.functions.handlers import along, common_kind, handles, tracer_in
from samplerbench.tracing.tracer import (
    Traced,
    Tracer,
    assign,
)
from samplerbench.tracing.ufuncs import primitive


@handles(np.where)
def _where(condition: Any, chosen: Any, otherwise: Any) -> Tracer:
    values = condition, chosen, otherwise
    return primitive(tracer_in(values).graph, "where", values, common_kind(values[1:]))


@handles(np.clip)
def _clip(array: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = a_min if min is None else min, a_max if max is None else max
    array = +array if low is None else np.maximum(array, low)
    return array if high is None else np.minimum(array, high)


@handles(np.nan_to_num)
def _nan_to_num(x: Tracer, *, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    largest = np.finfo(float).max
    x = _where(x == np.inf, largest if posinf is None else posinf, x)
    return _where(x != x, nan, _where(x == -np.inf, -largest if neginf is None else neginf, x))


@handles(np.copyto)
def _copyto(destination: Any, source: Any, *, where: Any = True) -> None:
    assign(tracer_in([destination]), source if where is True else _where(where, source, destination))


@handles(np.diff)
def _diff(array: Tracer, n: int = 1, axis: int = -1) -> Any:
    for _ in range(n):
        array = along(array, axis, slice(1, None)) - along(array, axis, slice(-1))
    return array


@handles(np.round, np.around)
def _round(array: Tracer, decimals: int = 0) -> Any:
    if array.kind != "f":
        array.graph.refuse("it rounds integers, which is not traced")
    scale = 10.0 ** abs(decimals)
    return np.rint(array * scale) / scale if decimals >= 0 else np.rint(array / scale) * scale


Traced.handlers[np.polyval] = lambda p, x: fold(lambda total, term: total * x + term, p, np.zeros_like(x))
