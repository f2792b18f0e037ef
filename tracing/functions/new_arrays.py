"""Functions that copy, fill or join arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from samplerbench.tracing.functions.handlers import along, as_arrays, common_kind, handles, tracer_in
from samplerbench.tracing.graph import Shape, squeezed
from samplerbench.tracing.tracer import (
    ACROSS_CHAINS,
    DTYPES,
    Traced,
    Tracer,
    broadcast,
    chain_axis_among,
)
from samplerbench.tracing.ufuncs import kind_of, primitive


@handles(np.copy)
def _copy(array: Tracer, order: str = "K") -> Tracer:
    return Tracer.of(array.graph, array.operand, array.own_shape, array.chain_axis)


@handles(np.astype)
def _astype(array: Tracer, dtype: Any, copy: bool = True) -> Any:
    if np.dtype(dtype) not in DTYPES.values():
        array.graph.refuse(f"it computes with values of type {np.dtype(dtype)}")
    kind = kind_of(np.dtype(dtype).type())
    if kind == array.kind:
        return _copy(array) if copy else array
    if kind == "b":
        return array != 0
    return primitive(array.graph, "trunc" if array.kind == "f" else "positive", [array], kind)


@handles(np.full_like)
def _full_like(like: Tracer, fill_value: Any, dtype: Any = None, *, shape: Shape | None = None) -> Any:
    shape = like.shape if shape is None else tuple(np.atleast_1d(shape).tolist())
    filled = broadcast(like.graph, fill_value, shape, like.chain_axis)
    return filled.astype(like.dtype if dtype is None else dtype)


Traced.handlers |= {
    np.zeros_like: lambda like, dtype=None, *, shape=None: _full_like(like, 0, dtype, shape=shape),
    np.ones_like: lambda like, dtype=None, *, shape=None: _full_like(like, 1, dtype, shape=shape),
}


@handles(np.empty_like)
def _empty_like(like: Tracer, dtype: Any = None, *, shape: Shape | None = None) -> Tracer:
    model = _full_like(like, 0, dtype, shape=shape)
    node = like.graph.new("empty", (), squeezed(model.own_shape), model.kind)
    node.magnitude = 0
    return Tracer.of(like.graph, node, model.own_shape, model.chain_axis)


@handles(np.concatenate)
def _concatenate(arrays: Sequence[Any], axis: int = 0) -> Tracer:
    parts = as_arrays(list(arrays))
    graph, first = tracer_in(parts).graph, parts[0]
    axis, chain_axis = normalize_axis_index(axis, first.ndim), chain_axis_among(parts, first.ndim)
    if axis == chain_axis:
        graph.refuse("it joins arrays along the axis of the chains")
    if len({(*part.shape[:axis], None, *part.shape[axis + 1 :]) for part in parts}) > 1:
        raise ValueError("the arrays must match in all other axes")
    ends = np.cumsum([part.shape[axis] for part in parts]).tolist()
    shape = (*first.shape[:axis], ends[-1], *first.shape[axis + 1 :])
    joined = _empty_like(broadcast(graph, 0, shape, chain_axis), DTYPES[common_kind(parts)])
    for part, end in zip(parts, ends, strict=True):
        joined[(*[slice(None)] * axis, slice(end - part.shape[axis], end))] = part
    return joined


def _stack(arrays: Sequence[Any], axis: int = 0) -> Tracer:
    return _concatenate([np.expand_dims(array, axis) for array in as_arrays(arrays)], axis)


Traced.handlers |= {
    np.stack: _stack,
    np.column_stack: lambda arrays: _concatenate(
        [a[:, None] if a.ndim == 1 else a for a in as_arrays(arrays)], 1
    ),
    np.hstack: lambda arrays: _concatenate(list(map(np.atleast_1d, arrays)), int(np.ndim(arrays[0]) > 1)),
    np.append: lambda arr, values, axis=None: (
        _concatenate([np.ravel(arr), np.ravel(values)]) if axis is None else _concatenate([arr, values], axis)
    ),
    np.vstack: lambda arrays: _concatenate(list(map(np.atleast_2d, arrays))),
}


@handles(np.roll)
def _roll(array: Tracer, shift: int, axis: int | None = None) -> Any:
    axis = 0 if axis is None and array.ndim == 1 else normalize_axis_index(axis, array.ndim)  # type: ignore[arg-type]
    if axis == array.chain_axis:
        array.graph.refuse(ACROSS_CHAINS, "other chains")
    cut = -shift % array.shape[axis]
    return _concatenate([along(array, axis, slice(cut, None)), along(array, axis, slice(cut))], axis)


@handles(np.take)
def _take(array: Tracer, indices: Any, axis: int | None = None) -> Any:
    return np.copy(np.ravel(array)[indices] if axis is None else along(array, axis, indices))


@handles(np.repeat)
def _repeat(array: Tracer, repeats: Any, axis: int | None = None) -> Any:
    length = array.size if axis is None else array.shape[axis]
    return _take(array, np.repeat(np.arange(length), repeats), axis)
