"""Which functions of other libraries a trace may contain, judged by their dotted names."""

import functools
import sys

from samplerbench.tracing.graph import Cause

_RANDOM = ("numpy.random", "random", "_random", "secrets", "os.urandom", "scipy.stats.qmc", "jax.random")
_IMPURE = (
    *(f"numpy.{name}" for name in ("load", "loadtxt", "genfromtxt", "fromfile", "memmap", "seterr")),
    *(f"numpy.{name}" for name in ("save", "savetxt", "savez", "savez_compressed")),
    *(
        f"builtins.{name}"
        for name in ("print", "input", "id", "eval", "exec", "globals", "vars", "__import__")
    ),
    *(f"builtins.{name}" for name in ("getattr", "setattr", "delattr", "breakpoint")),
    # Code that names these may catch them, and a kernel raises none.
    *(f"builtins.{name}Error" for name in ("Arithmetic", "FloatingPoint", "Overflow", "ZeroDivision")),
    # These are too large to look through.
    *("scipy.stats", "scipy.io", "jax", "torch", "tensorflow", "pytensor", "pandas", "numba", "llvmlite"),
)
_PURE = (
    *("numpy", "scipy", "math", "builtins", "operator", "_operator", "functools", "_functools", "itertools"),
    *("collections", "_collections", "typing", "types", "dataclasses", "abc", "enum", "numbers", "copy"),
)


@functools.lru_cache(maxsize=4096)
def _within(path: str, roots: tuple[str, ...]) -> bool:
    return f"{path}.".startswith(tuple(f"{root}." for root in roots))


def is_ours(module: str | None) -> bool:
    return _within(module or "", ("samplerbench",))


def is_trusted(module: str) -> bool:
    """Whether its code is taken to be pure without being read, but for the exceptions listed above."""
    return _within(module, _PURE)


@functools.lru_cache(maxsize=4096)
def objection_to(path: str, name: str, only_listed: bool) -> tuple[Cause, str] | None:
    """Why a trace cannot use this module, or this member of one. `name` is what the code calls it.

    Unless `only_listed`, all of the standard library that is not trusted is refused too.
    """
    if _within(path, _RANDOM) or name == "rvs":
        return "own randomness", f"it takes random numbers from {path}, not `noise`"
    is_unknown = path.partition(".")[0] in sys.stdlib_module_names and not is_trusted(path)
    if _within(path, _IMPURE) or (is_unknown and not only_listed):
        return "state", f"it uses {path}, which a trace cannot record"
    return None
