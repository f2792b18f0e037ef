"""`@sampler` and `@external`: a user's function becomes an algorithm, and its keywords its parameters."""

import copy
import dataclasses
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, cast, get_args, get_origin, overload

from samplerbench.core.algorithm import Algorithm, Promise
from samplerbench.core.array_noise import ArrayNoise
from samplerbench.core.arrays import Array
from samplerbench.core.component import Finite, Positive
from samplerbench.core.engine.state import State
from samplerbench.core.errors import Error, unknown
from samplerbench.core.external import ExternalAlgorithm
from samplerbench.core.target import Target

UserFunction = Callable[..., Any]


def _parameter_type(name: str, default: object) -> object:
    if name == "step":
        return Positive | None if default is None else Positive
    if isinstance(default, bool | str):
        return type(default)
    if isinstance(default, int):
        return int | Finite  # `friction=1` does not mean that only whole numbers will do
    return Finite if isinstance(default, float) else Any


def _default(value: object) -> object:
    """A dataclass takes an array or a list as a default only from a factory."""
    return dataclasses.field(default_factory=lambda: copy.copy(value)) if value.__hash__ is None else value


def _require_step(algorithm: Algorithm, target: Target) -> Algorithm:
    if algorithm.parameters["step"] is None:
        raise Error(f"{algorithm.name} has no default for 'step'. Write {algorithm.name}:step=VALUE.")
    return algorithm


def _check_promise(promise: Promise | None) -> None:
    if promise is not None and promise not in get_args(Promise):
        raise unknown("promise", promise, get_args(Promise))


def _subclass(
    base: type[Algorithm], function: UserFunction, leading: list[str], members: Mapping[str, object]
) -> type[Algorithm]:
    """A subclass of `base` named after the function, whose parameters are the function's keywords."""
    if not hasattr(function, "__name__"):
        raise Error(f"{function!r} has no name to give an algorithm. Wrap it in a function made with def.")
    name, declared = function.__name__, list(inspect.signature(function).parameters.values())
    required = declared[: len(leading)]
    if len(required) < len(leading) or any(p.default is not p.empty for p in required):
        raise Error(f"{name} must begin with the arguments ({', '.join(leading)}).")
    keywords = [
        p
        for p in declared[len(leading) :]
        if p.name != "index" and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
    ]
    for keyword in keywords:
        if hasattr(base, keyword.name):
            raise Error(
                f"{name} has a parameter {keyword.name!r}, a name that algorithms reserve. Rename it."
            )
    if any(p.name == "step" and p.default is p.empty for p in keywords):
        # It may be left out of a spec, since a study finds it by tuning.
        keywords = [p.replace(default=None) if p.name == "step" else p for p in keywords]
        members = {**members, "with_defaults": _require_step}
    namespace = {
        "name": name,
        "__doc__": function.__doc__,
        "__module__": function.__module__,
        "__annotations__": {
            p.name: p.annotation
            if get_origin(p.annotation) is Annotated
            else _parameter_type(p.name, p.default)
            for p in keywords
        },
        **{p.name: _default(p.default) for p in keywords if p.default is not p.empty},
        **members,
    }
    return cast(type[Algorithm], type(name, (base,), namespace))


@overload
def sampler(function: UserFunction, /) -> type[Algorithm]: ...
@overload
def sampler(
    *,
    velocity: bool = False,
    independent: bool = False,
    tune: Mapping[str, tuple[float, float]] | None = None,
    promise: Promise | None = None,
) -> Callable[[UserFunction], type[Algorithm]]: ...
def sampler(
    function: UserFunction | None = None,
    /,
    *,
    velocity: bool = False,
    independent: bool = False,
    tune: Mapping[str, tuple[float, float]] | None = None,
    promise: Promise | None = None,
) -> type[Algorithm] | Callable[[UserFunction], type[Algorithm]]:
    """Make an algorithm of one NumPy step: `f(x, target, noise, step=…)` returns the new x.

    With `velocity`, it is `f(x, v, target, noise, …)` and returns (x, v). It receives all chains at once
    unless it is `independent`. A parameter named `index` receives the number of the step, from 0.
    """
    _check_promise(promise)

    def decorate(step: UserFunction) -> type[Algorithm]:
        declared = inspect.signature(step).parameters
        timed = "index" in declared
        for key in tune or {}:
            if key not in declared:
                raise unknown(f"parameter of {step.__name__} in tune", key, declared)

        def update(self: Algorithm, state: State, target: Target, noise: ArrayNoise, index: int) -> None:
            keywords = self.parameters | {"index": index} if timed else self.parameters
            if not velocity:
                state.x = step(state.x, target, noise, **keywords)
                return
            pair = step(state.x, state.v, target, noise, **keywords)
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise Error(f"{self.name} has velocity=True, so it must return the pair (x, v).")
            state.x, state.v = pair

        members = {
            "update": update,
            "kind": "independent" if independent else "interacting",
            "promise": promise,
            "tune": dict(tune or {}),
            "velocity_variance": 1.0 if velocity else None,
            "changes_with_time": timed,
        }
        return _subclass(Algorithm, step, ["x", *["v"] * velocity, "target", "noise"], members)

    return decorate if function is None else decorate(function)


@overload
def external(function: UserFunction, /) -> type[Algorithm]: ...
@overload
def external(
    *,
    independent: bool = False,
    needs: str | Iterable[str] = (),
    libraries: str | Iterable[str] = (),
    tune: Mapping[str, tuple[float, float]] | None = None,
    adapts: str | Iterable[str] = (),
    default_step: Callable[[float, int], float] | None = None,
    promise: Promise | None = None,
    overhead: str = "",
) -> Callable[[UserFunction], type[Algorithm]]: ...
def external(
    function: UserFunction | None = None,
    /,
    *,
    independent: bool = False,
    needs: str | Iterable[str] = (),
    libraries: str | Iterable[str] = (),
    tune: Mapping[str, tuple[float, float]] | None = None,
    adapts: str | Iterable[str] = (),
    default_step: Callable[[float, int], float] | None = None,
    promise: Promise | None = None,
    overhead: str = "",
) -> type[Algorithm] | Callable[[UserFunction], type[Algorithm]]:
    """Make an algorithm of `f(target, start, evaluations, seed)`, which returns (chain, draw, dim).

    It may instead yield (chain, dim) after each step, and is then stopped at its budget. `adapts` names the
    parameters that it finds by itself if they are None. `default_step(curvature, dim)` fills in a `step` of
    None. It is skipped on a target without its `needs`, and where one of its `libraries` is not installed.
    """
    needed, used, adaptive = (
        (names,) if isinstance(names, str) else tuple(names) for names in (needs, libraries, adapts)
    )
    _check_promise(promise)
    for need in needed:
        if need not in Target._OFFERED_BY:
            raise unknown("need", need, Target._OFFERED_BY)

    def decorate(loop: UserFunction) -> type[Algorithm]:
        def run(self: Algorithm, target: Target, start: Array, evaluations: int, seed: int) -> Any:
            return loop(target, start, evaluations, seed, **self.parameters)

        def with_defaults(self: Algorithm, target: Target) -> Algorithm:
            if default_step is None or self.parameters["step"] is not None:
                return self
            return self.replace(step=float(f"{default_step(self.curvature_of(target), target.dim):.3g}"))

        def adapted(self: Algorithm) -> frozenset[str]:
            return frozenset(name for name in adaptive if self.parameters[name] is None)

        declared = inspect.signature(loop).parameters
        for key in (*(tune or {}), *adaptive, *["step"] * (default_step is not None)):
            if key not in declared:
                raise unknown("parameter in the options of @sb.external", key, list(declared)[4:])
        members = {
            "run": run,
            "with_defaults": with_defaults,
            "adapted": property(adapted),
            "independent": independent,
            "needs": frozenset(needed),
            "libraries": used,
            "tune": dict(tune or {}),
            "promise": promise,
            "overhead": overhead,
        }
        return _subclass(ExternalAlgorithm, loop, ["target", "start", "evaluations", "seed"], members)

    return decorate if function is None else decorate(function)
