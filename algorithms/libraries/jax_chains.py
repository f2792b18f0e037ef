"""Runs a JAX sampler of one chain on all chains at once, in a compiled loop that stops at the budget."""

import inspect
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from samplerbench.algorithms.libraries.called_back import CalledBack
from samplerbench.algorithms.libraries.jax_counts import Irregular, cost_of, counted, marked
from samplerbench.core.arrays import Array
from samplerbench.core.errors import Error, Unsupported
from samplerbench.engine.meter import MeteredTarget

_RECORDED_AT_ONCE = 2**17  # numbers, in one compiled call
_MOST_COMPILED = 32
_NOT_TOLD = np.int8(-1)  # whether a transition diverged
_INIT_INDEX = 2**32 - 1  # for the key of `init`, which no step shares


class ChainKernel(NamedTuple):
    """BlackJAX's interface."""

    init: Callable[..., Any]  # (position) or (position, key) -> state
    step: Callable[[Any, Any], tuple[Any, Any]]  # (key, state) -> (state, info)


class _Progress(NamedTuple):
    state: Any  # of all chains
    index: Any
    spent: Any  # evaluations, by all chains


class _Compiled(NamedTuple):
    begin: Any
    advance: Any
    numbers: list[str]  # the parameters that are its arguments, and were not compiled in
    log_density: Any  # held, so that its id stays its own


_COMPILED: OrderedDict[tuple[object, ...], _Compiled] = OrderedDict()


@contextmanager
def _doubles_on_the_cpu() -> Iterator[None]:
    import jax

    with jax.enable_x64(True), jax.default_device(jax.devices("cpu")[0]):
        yield


def _init(kernel: ChainKernel, key: Any, x: Any) -> tuple[Any, None, None]:
    takes_key = len(inspect.signature(kernel.init).parameters) > 1
    return kernel.init(x, key) if takes_key else kernel.init(x), None, None


def _step(kernel: ChainKernel, key: Any, state: Any) -> tuple[Any, Any, Any]:
    state, info = kernel.step(key, state)
    return state, getattr(info, "num_integration_steps", None), getattr(info, "is_divergent", None)


def _of_all_chains(
    move: Callable[..., Any], make: Callable[[Any], ChainKernel], log_density: Any, dim: int, *arguments: Any
) -> tuple[Any, Any, Any]:
    """The states after `_init` or `_step`, the evaluations of all chains together, and who diverged."""
    import jax

    def one_chain(*arguments: Any) -> Any:
        return move(make(marked(log_density)), *arguments)

    def one_counted_chain(arguments: Any) -> Any:
        counting, calls = counted(log_density)
        state, _, divergent = move(make(counting), *arguments)
        return state, calls(), divergent

    traced_once = jax.jit(one_chain)
    traced = traced_once.trace(*jax.tree.map(lambda leaf: leaf[0], arguments))
    try:
        fixed, per_round = cost_of(traced.jaxpr.jaxpr, dim)
        if per_round and traced.out_info[1] is None:
            raise Irregular
    except Irregular:
        states, costs, divergent = jax.lax.map(one_counted_chain, arguments)
        return states, costs.sum(), divergent
    states, rounds, divergent = jax.vmap(traced_once)(*arguments)
    return states, fixed * len(arguments[0]) + (per_round * rounds.sum() if per_round else 0.0), divergent


def _position(state: Any, shape: tuple[int, ...], name: str) -> Any:
    if getattr(x := getattr(state, "position", state), "shape", None) != shape:
        raise Error(f"The state of {name} must be its position, {shape[1:]}, or have that as `.position`.")
    return x


def _compile(
    function: Any, log_density: Any, shape: tuple[int, ...], fixed: dict[str, Any], numbers: dict[str, Any]
) -> _Compiled:
    import jax
    import jax.numpy as jnp

    (chains, dim), length = shape, max(1, _RECORDED_AT_ONCE // (shape[0] * shape[1]))

    def make(numbers: dict[str, Any], log_density: Any) -> Any:
        kernel = function(log_density, dim, **fixed, **numbers)
        if not all(callable(getattr(kernel, method, None)) for method in ChainKernel._fields):
            raise Error(
                f"{function.__name__} must return an object with `init` and `step`, as blackjax.nuts(…) does."
            )
        return kernel

    def moved(move: Any, numbers: dict[str, Any], keys: Any, index: Any, state: Any) -> Any:
        own_keys = jax.vmap(jax.random.fold_in, (0, None))(keys, index)
        state, *facts = _of_all_chains(move, partial(make, numbers), log_density, dim, own_keys, state)
        return jax.tree.map(lambda leaf: jnp.asarray(leaf, leaf.dtype), state), *facts  # not weakly typed

    def begin(numbers: dict[str, Any], seed: Any, x: Any) -> Any:
        keys = jax.random.split(jax.random.PRNGKey(seed), chains)
        state, cost, _ = moved(_init, numbers, keys, np.uint32(_INIT_INDEX), x)
        return keys, _Progress(state, np.uint32(0), jnp.asarray(cost, np.float64))

    def advance(numbers: dict[str, Any], keys: Any, budget: Any, progress: _Progress) -> Any:
        """At least one step, and more while one as dear as the last fits the budget."""

        def goes_on(carry: Any) -> Any:
            taken, progress, last_cost, _ = carry
            return (taken == 0) | ((taken < length) & (progress.spent + last_cost <= budget))

        def one_step(carry: Any) -> Any:
            taken, (state, index, spent), _, (draws, totals, flags) = carry
            state, cost, divergent = moved(_step, numbers, keys, index, state)
            x = _position(state, shape, function.__name__)
            flags = flags if divergent is None else flags.at[taken].set(divergent.astype(flags.dtype))
            record = draws.at[taken].set(x), totals.at[taken].set(spent + cost), flags
            return taken + 1, _Progress(state, index + 1, spent + cost), cost, record

        record = jnp.empty((length, *shape)), jnp.empty(length), jnp.full((length, chains), _NOT_TOLD)
        taken, progress, _, record = jax.lax.while_loop(goes_on, one_step, (0, progress, 0.0, record))
        return progress, taken, *record

    first = jax.jit(begin).lower(numbers, 0, np.zeros(shape))
    keys, progress = first.out_info
    return _Compiled(
        first.compile(),
        jax.jit(advance).lower(numbers, keys, 0.0, progress).compile(),
        [*numbers],
        log_density,
    )


def _compiled(function: Any, log_density: Any, shape: tuple[int, ...], given: dict[str, Any]) -> _Compiled:
    """Floats and the budget are arguments, so that tuning compiles nothing, unless Python needs them."""
    free = {name: value for name, value in given.items() if isinstance(value, float) or name == "evaluations"}

    def found(numbers: dict[str, Any]) -> _Compiled:
        fixed = {name: value for name, value in given.items() if name not in numbers}
        key = function, id(log_density), shape, cloudpickle.dumps(fixed)
        if key not in _COMPILED:
            _COMPILED[key] = _compile(function, log_density, shape, fixed, numbers)
        if len(_COMPILED) > _MOST_COMPILED:
            _COMPILED.popitem(last=False)
        return _COMPILED[key]

    try:
        return found(free)
    except Exception:  # an error that is real is raised again
        if not free:
            raise
    return found({})


def run_chains(
    function: Any, target: MeteredTarget, start: Array, evaluations: int, seed: int, given: dict[str, Any]
) -> Iterator[Array]:
    """The positions after each step, for ever. Only the compiled calls are timed."""
    with target.untimed(), _doubles_on_the_cpu():
        from jax import block_until_ready

        try:
            log_density = target.unmetered.jax_log_density()
        except Unsupported:
            log_density = CalledBack.of(target.unmetered)
        begin, advance, names, _ = _compiled(function, log_density, start.shape, given)
        numbers = {name: given[name] for name in names}

    def call(compiled: Any, *arguments: Any) -> Any:
        with _doubles_on_the_cpu():
            result = block_until_ready(compiled(numbers, *arguments))
        if isinstance(log_density, CalledBack):
            log_density.raise_any_error()
        return result

    keys, progress = call(begin, seed, start)
    while True:
        progress, taken, draws, totals, flags = call(advance, keys, float(evaluations * len(start)), progress)
        untimed, paused = target.untimed_seconds, time.perf_counter()
        flags, before = np.asarray(flags)[: int(taken)], target.divergences
        counts = (
            None if flags[0, 0] == _NOT_TOLD else flags.cumsum(axis=0) + (0 if before is None else before)
        )
        for k, (x, total) in enumerate(
            zip(np.asarray(draws), np.asarray(totals)[: len(flags)].tolist(), strict=False)
        ):
            target.divergences = None if counts is None else counts[k]
            target.evaluations, target.untimed_seconds = total, untimed + time.perf_counter() - paused
            yield x
