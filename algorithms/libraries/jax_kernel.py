"""`@jax_kernel`: a function that returns a sampler with BlackJAX's interface becomes an algorithm."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial, wraps
from typing import Any, overload

from samplerbench.algorithms.libraries.jax_chains import run_chains
from samplerbench.core.algorithm import Algorithm
from samplerbench.core.arrays import Array
from samplerbench.core.errors import Error, Unsupported
from samplerbench.core.extras import require_libraries
from samplerbench.core.target import Target
from samplerbench.engine.decorators import UserFunction, external
from samplerbench.engine.meter import MeteredTarget

_CALLBACKS = "The target is not traced, so each evaluation leaves compiled JAX for Python."


def _overhead_on(self: Algorithm, target: Target) -> str:
    with suppress(Unsupported):  # without its libraries it does not run
        require_libraries(self.libraries, self.name)
        try:
            target.jax_log_density()
        except Unsupported:
            return f"{self.overhead} {_CALLBACKS}".strip()
    return self.overhead


@overload
def jax_kernel(function: UserFunction, /) -> type[Algorithm]: ...
@overload
def jax_kernel(
    *, libraries: str | Iterable[str] = (), **options: Any
) -> Callable[[UserFunction], type[Algorithm]]: ...
def jax_kernel(
    function: UserFunction | None = None, /, *, libraries: str | Iterable[str] = (), **options: Any
) -> type[Algorithm] | Callable[[UserFunction], type[Algorithm]]:
    """Make an algorithm from a JAX sampler of one chain, as BlackJAX builds them. It needs the extra `jax`.

    Parameters
    ----------
    function
        `f(log_density, dim, ...)` returns the sampler. Its keywords become parameters, and one named
        `evaluations` receives a chain's budget. The sampler has `init(position)` or `init(position, key)`,
        which returns a state with a `position`, and `step(key, state)`, which returns `(state, info)`.
    libraries
        The distributions that it imports besides JAX.
    **options
        Those of `external`, but for `independent`, which always holds.

    Returns
    -------
    type[Algorithm]
        The algorithm, named after the function.

    Examples
    --------
    >>> import blackjax
    >>> @sb.jax_kernel(libraries="blackjax")
    ... def jax_mala(log_density, dim, step=0.1):
    ...     return blackjax.mala(log_density, step)
    >>> sb.sample(jax_mala, "gaussian:dim=2", chains=4, evaluations=20).positions.shape
    (4, 2)
    """
    if function is None:
        return partial(jax_kernel, libraries=libraries, **options)
    if not inspect.isfunction(function):
        raise Error(f"@sb.jax_kernel takes a function made with def, not {function!r}.")
    declared = inspect.signature(function).parameters
    leading, own = list(declared.values())[:2], list(declared.values())[2:]
    if len(leading) < 2 or any(parameter.default is not parameter.empty for parameter in leading):
        raise Error(f"{function.__name__} must begin with the arguments (log_density, dim).")
    takes_budget = "evaluations" in declared

    def loop(
        target: MeteredTarget, start: Array, evaluations: int, seed: int, /, **given: Any
    ) -> Iterator[Array]:
        if takes_budget:
            given["evaluations"] = evaluations
        return run_chains(function, target, start, evaluations, seed, given)

    parameters = [
        *list(inspect.signature(loop).parameters.values())[:4],
        *(p for p in own if p.name != "evaluations"),
    ]
    vars(wraps(function)(loop))["__signature__"] = inspect.Signature(parameters)
    used = dict.fromkeys([*([libraries] if isinstance(libraries, str) else libraries), "jax"])
    algorithm = external(independent=True, libraries=used, **options)(loop)
    algorithm.overhead_on = _overhead_on  # type: ignore[method-assign]
    return algorithm
