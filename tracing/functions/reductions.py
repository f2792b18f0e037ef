"""Sums, extremes and norms along an axis."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from samplerbench.tracing.functions.handlers import along, handles
from samplerbench.tracing.tracer import (
    ACROSS_CHAINS,
    Traced,
    Tracer,
)
from samplerbench.tracing.ufuncs import reduce


def _reduction(op: str, of_truth: bool = False) -> Callable[..., Tracer]:
    def handler(array: Tracer, axis: Any = None, *, dtype: Any = None, keepdims: bool = False) -> Tracer:
        array = array if dtype is None else array.astype(dtype, copy=False)
        return reduce(op, array.astype(bool, copy=False) if of_truth else array, axis, keepdims)

    return handler


Traced.handlers |= {np.sum: _reduction("sum"), np.prod: _reduction("prod")}
Traced.handlers |= {np.max: _reduction("max"), np.amax: _reduction("max"), np.any: _reduction("max", True)}
Traced.handlers |= {np.min: _reduction("min"), np.amin: _reduction("min"), np.all: _reduction("min", True)}


@handles(np.cumsum)
def _cumsum(array: Tracer, axis: int | None = None) -> Any:
    """Each round doubles the number of terms in every sum."""
    axis = 0 if axis is None and array.ndim == 1 else normalize_axis_index(axis, array.ndim)  # type: ignore[arg-type]
    if axis == array.chain_axis:
        array.graph.refuse(ACROSS_CHAINS, "other chains")
    sums = array * 1
    for shift in (2**k for k in range((array.shape[axis] - 1).bit_length())):
        later = along(sums, axis, slice(shift, None))
        later += along(sums, axis, slice(-shift))
    return sums


@handles(np.mean)
def _mean(array: Tracer, axis: Any = None, *, keepdims: bool = False, ddof: int = 0) -> Any:
    total = reduce("sum", array, axis, keepdims)
    return total / (array.size // total.size - ddof)


@handles(np.var)
def _var(array: Tracer, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    return _mean((array - _mean(array, axis, keepdims=True)) ** 2, axis, keepdims=keepdims, ddof=ddof)


@handles(np.linalg.norm)
def _norm(x: Tracer, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord is not None and len(normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)) > 1:
        x.graph.refuse("it takes a norm of matrices, which is not traced")
    if ord in (None, 2):
        return np.sqrt(reduce("sum", x * x, axis, keepdims))
    return reduce({1: "sum", np.inf: "max"}[ord], abs(x * 1.0), axis, keepdims)


Traced.handlers |= {
    np.count_nonzero: lambda array, axis=None, *, keepdims=False: reduce("sum", array != 0, axis, keepdims),
    np.linalg.vector_norm: lambda x, *, axis=None, keepdims=False, ord=2: _norm(x, ord, axis, keepdims),
    np.std: lambda *arguments, **options: np.sqrt(_var(*arguments, **options)),
    np.trace: lambda array, **axes: np.sum(np.diagonal(array, **axes), -1),
}
