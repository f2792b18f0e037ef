"""What the handlers of NumPy's functions share."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from samplerbench.tracing.graph import Kind
from samplerbench.tracing.tracer import (
    Traced,
    Tracer,
    first_tracer,
)
from samplerbench.tracing.ufuncs import kind_of

Handler = TypeVar("Handler", bound=Callable[..., Any])


def handles(*functions: object) -> Callable[[Handler], Handler]:
    """An option that a handler lacks raises a TypeError, which ends the trace like any other error."""

    def register(handler: Handler) -> Handler:
        Traced.handlers |= dict.fromkeys(functions, handler)
        return handler

    return register


def tracer_in(values: Sequence[Any]) -> Tracer:
    if (tracer := first_tracer(values)) is None:
        raise TypeError("only an option is traced")
    return tracer


def common_kind(values: Sequence[Any]) -> Kind:
    return max(map(kind_of, values), key="bif".index)


def along(array: Any, axis: int, index: Any) -> Any:
    return array[(*[slice(None)] * normalize_axis_index(axis, array.ndim), index)]


def as_arrays(values: Iterable[Any]) -> list[Any]:
    return [value if isinstance(value, Tracer) else np.asarray(value) for value in values]
