"""Array types, and checks on arrays and counts that users supply."""

import math

import numpy as np
from numpy.typing import NDArray

from samplerbench.core.errors import Error

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indices = NDArray[np.int64]
Words = NDArray[np.uint64]

_CACHE_LINE = 64
_TILE = 2**14  # numbers
_FLOAT = np.dtype(np.float64)


def aligned_zeros(*shape: int) -> Array:
    """Zeros on cache lines of their own: no vector load straddles two, and no two threads fight over one."""
    size = math.prod(shape)
    padded = np.zeros(size + 2 * _CACHE_LINE // 8)
    skip = -padded.ctypes.data % _CACHE_LINE // 8
    return padded[skip : skip + size].reshape(shape)


def column_major(points: Array) -> Array:
    """A copy in which each coordinate is contiguous. NumPy's own is slow once the rows outgrow the cache."""
    if points.size <= _TILE or points.flags.f_contiguous:
        return points.copy(order="F")
    copy, rows = np.empty(points.shape, order="F"), max(64, _TILE // points.shape[1])
    for first in range(0, len(points), rows):
        copy[first : first + rows] = points[first : first + rows]
    return copy


def as_columns(points: Array) -> Array:
    """Rows of points as the (dim, n) array that kernels take, copied only if its layout differs."""
    # To Numba a read-only array is another type, which the kernel was not compiled for.
    return (points if points.flags.f_contiguous and points.flags.behaved else column_major(points)).T


def as_floats(value: object, what: str) -> Array:
    """`value` as float64. Unlike a cast, this refuses None, text and complex numbers."""
    if type(value) is np.ndarray and value.dtype is _FLOAT:  # a NumPy sampler comes here often in each step
        return value
    if getattr(value, "is_traced", False):
        return value.astype(np.float64, copy=False)  # type: ignore[attr-defined, no-any-return]
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise Error(f"{what} must be a rectangular array of numbers: {error}") from None
    if array.dtype.kind not in "fiub":
        found = "None" if value is None else f"{type(value).__name__} of {array.dtype}"
        raise Error(f"{what} must be an array of real numbers, not {found}.")
    return array.astype(np.float64, copy=False)


def with_shape(value: object, shape: tuple[int, ...], what: str) -> Array:
    """`value` as float64 of exactly this shape: broadcasting would hide a user's mistake."""
    if type(value) is np.ndarray and value.dtype is _FLOAT and value.shape == shape:
        return value
    array = as_floats(value, what)
    if array.shape != shape:
        raise Error(f"{what} has shape {array.shape}, but must have shape {shape}: points are rows.")
    return array


def with_columns(value: object, count: int, user: str) -> Array:
    """Points whose last axis has this length."""
    if (points := as_floats(value, "x")).shape[-1:] != (count,):
        raise Error(f"{user} takes points of shape (…, {count}), not {points.shape}.")
    return points


def as_count(value: object, what: str, least: int = 1) -> int:
    """`value` as an integer of at least `least`; 1e5 is accepted."""
    whole = isinstance(value, int | np.integer) or (isinstance(value, float) and value.is_integer())
    if not whole or isinstance(value, bool) or (count := int(value)) < least:  # type: ignore[call-overload]
        raise Error(f"{what} must be a whole number of at least {least}, not {value!r}.")
    return int(count)
