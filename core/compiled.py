"""How kernels are compiled, cached on disk, and called through their addresses."""

import hashlib
import inspect
import operator
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, is_jitted

from samplerbench.core.arrays import Array
from samplerbench.core.lowering import KernelCompiler
from samplerbench.core.simd import each

Function = TypeVar("Function", bound=Callable[..., Any])

VECTOR = types.float64[::1]
MATRIX = types.float64[:, ::1]

_TYPES: dict[object, Any] = {}
_COMPILERS = (__name__, KernelCompiler.__module__, each.__module__)  # every kernel depends on these


@cache
def _fingerprint(module_name: str) -> str:
    """A hash of a module's source and of that of every kernel and struct that it imports."""
    module = sys.modules[module_name]
    imported = {
        value.__module__
        for value in vars(module).values()
        if is_jitted(value) or (inspect.isclass(value) and issubclass(value, tuple))
    }
    digest = hashlib.sha256()
    if module_name not in _COMPILERS:
        imported.update(_COMPILERS)
    for name in sorted(imported - {module_name}):
        digest.update(_fingerprint(name).encode())
    with suppress(AttributeError, OSError):  # code typed at a prompt has no file, and is not cached
        digest.update(Path(str(module.__file__)).read_bytes())
    return digest.hexdigest()[:12]


def _compile(function: Function, **options: object) -> Function:
    # Numba watches only the function's own file, and names the cache entry after the function.
    # With the fingerprint in that name, editing a helper elsewhere cannot leave a stale copy.
    function.__qualname__ += f"_{_fingerprint(function.__module__)}"
    # Of the fast-math flags only `contract` keeps NaN checks and bit tricks intact.
    options = {"fastmath": {"contract"}, "error_model": "numpy", "no_cfunc_wrapper": True} | options
    kernel = numba.njit(pipeline_class=KernelCompiler, **options)(function)
    with suppress(RuntimeError):  # no writable folder anywhere: compile in each process
        kernel.enable_caching()
    return cast(Function, kernel)


def compiled(function: Function) -> Function:
    """Compile on first use, without the GIL, and cache on disk. Import helpers by name, not by module."""
    return _compile(function, nogil=True)


def inlined(function: Function) -> Function:
    """Like `compiled`, for a scalar helper that must be inlined for its caller's loop to vectorise."""
    return _compile(function, nogil=True, forceinline=True)


def template(function: Function) -> Function:
    """A helper whose code is written out in its caller before types are inferred, so it can take a lambda."""
    return _compile(function, nogil=True, inline="always")


def reordered(function: Function) -> Function:
    """Like `inlined`, for a plain sum that may be taken in any order, as it must be to vectorise."""
    return _compile(function, nogil=True, forceinline=True, fastmath={"contract", "reassoc"})


def reentering(function: Function) -> Function:
    """Like `compiled`, for a kernel with an `objmode` block, which takes the GIL itself."""
    return _compile(function)


def primitive(function: Callable[..., Any]) -> Callable[..., Any]:
    """An operation that exists in compiled code only, defined by the instructions that it emits."""
    return cast(Callable[..., Any], intrinsic(prefer_literal=True)(function))


@cache
def address(kernel: Any, *argument_types: Any) -> int:
    """Where `call` finds `kernel`, which returns nothing, compiled for these argument types."""
    kernel.compile(argument_types)
    result = kernel.overloads[argument_types]
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))


@cache
def entry(kernel: Any, *argument_types: Any) -> Callable[..., Any]:
    """`kernel` for Python to call, loaded now so that no clock includes it. Arguments are not checked."""
    return cast(Callable[..., Any], kernel.compile(argument_types))


def _form(value: object) -> object:
    """All that the Numba type of an array, a float, a small integer or a struct of them depends on."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.num
    return (type(value), *map(_form, value)) if isinstance(value, tuple) else type(value)


def type_of(value: object) -> Any:
    """The Numba type of an example value. Remembered, since exact laws set up thousands of short runs."""
    if (form := _form(value)) not in _TYPES:
        _TYPES[form] = numba.typeof(value)
    return _TYPES[form]


@primitive
def call(_: Any, target: Any, arguments: Any) -> Any:
    """`call(address, (a, b))` runs a kernel from compiled code and lets its exceptions through.

    The caller compiles once for all callees. Unlike `numba.types.FunctionType`, an address is a plain
    integer: it can sit in a struct and costs nothing to pass from Python. The types of the arguments
    must be those given to `address`, so each kind of kernel is called from one place only.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention, argument_types = context.call_conv, tuple(arguments)
        pointer = builder.inttoptr(
            values[0], convention.get_function_type(types.none, argument_types).as_pointer()
        )
        unpacked = cgutils.unpack_tuple(builder, values[1])
        status, _ = convention.call_function(builder, pointer, types.none, argument_types, unpacked)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return context.get_dummy_value()

    return types.none(target, arguments), emit


def _unstack(_: Any, array: Any, count: Any) -> Any:
    part = array.copy(ndim=array.ndim - 1)
    result = types.UniTuple(part, count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        take = context.get_function(operator.getitem, part(array, types.intp))
        parts = [take(builder, (values[0], context.get_constant(types.intp, k))) for k in range(len(result))]
        return context.make_tuple(builder, result, parts)

    return result(array, count), emit


# `a, b = unstack(array, 2)`. With plain `a, b = array`, Numba forgets that they are contiguous,
# and loops over them do not vectorise.
unstack: Callable[[Array, int], tuple[Array, ...]] = primitive(_unstack)


def _flat(_: Any, array: Any) -> Any:
    result = array.copy(ndim=1)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source = context.make_array(array)(context, builder, values[0])
        view = context.make_array(result)(context, builder)
        step = source.itemsize
        context.populate_array(
            view, data=source.data, shape=[source.nitems], strides=[step], itemsize=step, meminfo=None
        )
        return view._getvalue()

    return (result(array), emit) if array.layout == "C" else None


# A contiguous array as a vector, borrowed: the array must be used again later, or belong to the caller.
# Numba's `reshape` calls into C, which costs as much as a small block's whole step.
flat: Callable[[Array], Array] = primitive(_flat)


def _bit_cast(source: Any, result: Any) -> Callable[..., Any]:
    def typer(_: Any, value: Any) -> Any:
        return result(source), lambda context, builder, _, values: builder.bitcast(
            values[0], context.get_value_type(result)
        )

    return primitive(typer)


bits_of: Callable[[float], int] = _bit_cast(types.float64, types.int64)
from_bits: Callable[[int], float] = _bit_cast(types.int64, types.float64)
