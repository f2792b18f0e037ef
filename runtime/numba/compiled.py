"""How a hand-written loop is compiled, and cached on disk."""

import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.extending import is_jitted

from samplerbench.core.digests import digest_of

Function = TypeVar("Function", bound=Callable[..., Any])


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    """Numba's own raises on a damaged file or a full disk. Compiling again is always an answer."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling may raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):  # it reads the index too, which may be damaged and read-only
            super().save_overload(signature, result)


def _is_compiled_in(value: object) -> bool:
    if inspect.isclass(value):
        return issubclass(value, tuple)
    return is_jitted(value) or str(getattr(value, "__module__", "")).startswith("samplerbench.runtime.")


@cache
def _fingerprint(module_name: str) -> str:
    """A hash of a module's source, and of each from which it imports a loop, a struct or our runtime."""
    module = sys.modules[module_name]
    imported = {value.__module__ for value in vars(module).values() if _is_compiled_in(value)}
    parts = [_fingerprint(name).encode() for name in sorted(imported - {module_name})]
    with suppress(AttributeError, OSError):  # code typed at a prompt has no file, and is not cached
        parts.append(Path(str(module.__file__)).read_bytes())
    return digest_of(parts)


def _compile(function: Function, **options: object) -> Function:
    # Numba watches only the function's own file, and names the cache entry after the function.
    # With the fingerprint in that name, editing a helper elsewhere cannot leave a stale copy.
    function.__qualname__ += f"_{_fingerprint(function.__module__)}"
    # Of the fast-math flags only `contract` keeps NaN checks and bit tricks intact.
    options = {"fastmath": {"contract"}, "error_model": "numpy", "no_cfunc_wrapper": True} | options
    loop = numba.njit(nogil=True, **options)(function)
    with suppress(RuntimeError):  # no writable folder anywhere: compile in each process
        loop._cache = _ForgivingCache(function)
    return cast(Function, loop)


def compiled(function: Function) -> Function:
    """Compile on first use, without the GIL, and cache on disk. Import helpers by name, not by module."""
    return _compile(function)


def inlined(function: Function) -> Function:
    """Like `compiled`, for a scalar helper that must be inlined for its caller's loop to vectorise."""
    return _compile(function, forceinline=True)


def in_place(function: Function) -> Function:
    """Like `compiled`, for a loop that makes no array. It counts no references, so it compiles sooner."""
    return _compile(function, _nrt=False)


def summing(function: Function) -> Function:
    """Like `in_place`, for sums that may be taken in any order, as they must be to vectorise."""
    return _compile(function, _nrt=False, fastmath={"contract", "reassoc"})


@cache
def entry(loop: Any, *argument_types: Any) -> Callable[..., Any]:
    """`loop` for Python to call, loaded now so that no clock includes it. Arguments are not checked."""
    return cast(Callable[..., Any], loop.compile(argument_types))
