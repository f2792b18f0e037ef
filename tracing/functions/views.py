"""Functions that give another shape or order to the same numbers."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from samplerbench.tracing.functions.handlers import along, handles
from samplerbench.tracing.graph import StridedLayout, c_strides, squeezed
from samplerbench.tracing.tracer import (
    Traced,
    Tracer,
    broadcast,
    chain_axis_among,
)


@handles(np.reshape)
def _reshape(array: Tracer, shape: Any) -> Tracer:
    shape = np.broadcast_to(0, array.size).reshape(shape).shape
    chain_axis, graph = array.chain_axis, array.graph
    if chain_axis is not None:
        before = math.prod(array.shape[:chain_axis])
        fitting = (k for k, n in enumerate(shape) if n == graph.chains and math.prod(shape[:k]) == before)
        if (chain_axis := next(fitting, None)) is None:
            graph.refuse("it merges the axis of the chains with another")
    if array.node_layout.strides != c_strides(squeezed(array.own_shape)):
        array = np.copy(array)  # type: ignore[assignment]
    strides = c_strides(tuple(1 if axis == chain_axis else n for axis, n in enumerate(shape)))
    layout = StridedLayout(
        array.layout.offset, tuple(0 if k == chain_axis else s for k, s in enumerate(strides))
    )
    # Whether NumPy gives a view or a copy depends on the order in memory, so writing to it is not traced.
    return Tracer(graph, array.memory, shape, chain_axis, layout, writeable=False)


@handles(np.transpose)
def _transpose(array: Tracer, axes: Any = None) -> Tracer:
    return array.T if axes is None else array.with_axes(normalize_axis_tuple(axes, array.ndim))


@handles(np.swapaxes)
def _swapaxes(array: Tracer, axis1: int, axis2: int) -> Tracer:
    axes = list(range(array.ndim))
    axes[axis1], axes[axis2] = axes[axis2], axes[axis1]
    return array.with_axes(axes)


@handles(np.moveaxis)
def _moveaxis(array: Tracer, source: int, destination: int) -> Tracer:
    axes = list(range(array.ndim))
    axes.insert(normalize_axis_index(destination, array.ndim), axes.pop(source))
    return array.with_axes(axes)


@handles(np.expand_dims)
def _expand_dims(array: Tracer, axis: int) -> Any:
    return array[(*[slice(None)] * normalize_axis_index(axis, array.ndim + 1), None)]


@handles(np.squeeze)
def _squeeze(array: Tracer, axis: Any = None) -> Tracer:
    ones = [k for k, length in enumerate(array.shape) if length == 1]
    dropped = ones if axis is None else normalize_axis_tuple(axis, array.ndim)
    if not set(dropped) <= set(ones):
        raise ValueError("cannot squeeze out an axis whose length is not 1")
    return array.with_axes([k for k in range(array.ndim) if k not in dropped])


@handles(np.flip)
def _flip(array: Tracer, axis: Any = None) -> Any:
    axes = range(array.ndim) if axis is None else normalize_axis_tuple(axis, array.ndim)
    return array[tuple(slice(None, None, -1 if k in axes else 1) for k in range(array.ndim))]


@handles(np.split)
def _split(array: Tracer, indices_or_sections: Any, axis: int = 0) -> list[Tracer]:
    pieces = np.split(np.arange(array.shape[axis]), indices_or_sections)
    return [along(array, axis, slice(p[0], p[-1] + 1) if p.size else slice(0)) for p in pieces]


@handles(np.diagonal)
def _diagonal(array: Tracer, *, axis1: int = 0, axis2: int = 1) -> Tracer:
    pair = normalize_axis_tuple((axis1, axis2), array.ndim)
    if array.chain_axis in pair:
        array.graph.refuse("it lines up the chains with another axis")
    view = array.with_axes([*(k for k in range(array.ndim) if k not in pair), *pair])
    shape, strides = view.shape, view.layout.strides
    layout = StridedLayout(view.layout.offset, (*strides[:-2], sum(strides[-2:])))
    return Tracer(view.graph, view.memory, (*shape[:-2], min(shape[-2:])), view.chain_axis, layout, False)


@handles(np.broadcast_to)
def _broadcast_to(array: Tracer, shape: Any) -> Tracer:
    shape = tuple(np.atleast_1d(shape).tolist())
    return broadcast(array.graph, array, shape, chain_axis_among([array], len(shape)))


Traced.handlers |= {
    np.shape: lambda array: array.shape,
    np.ndim: lambda array: array.ndim,
    np.size: lambda array: array.size,
    np.ravel: lambda array: _reshape(array, -1),
    np.atleast_1d: lambda array: array if array.ndim else array[None],
    np.atleast_2d: lambda array: array[(None,) * (2 - array.ndim)] if array.ndim < 2 else array,
}
