"""`@sampler` and `@external`: a user's function becomes an algorithm, and its keywords its parameters."""

import copy
import dataclasses
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, Literal, cast, get_args, get_origin, overload

from samplerbench.core.algorithm import Algorithm, ConformanceCase, Promise
from samplerbench.core.arrays import Array
from samplerbench.core.component import Finite, Positive, Probability
from samplerbench.core.errors import Error, unknown
from samplerbench.core.noise import Noise
from samplerbench.core.state import State
from samplerbench.core.target import OFFERS, Target
from samplerbench.core.target_view import TargetView
from samplerbench.engine.external import ExternalAlgorithm
from samplerbench.engine.warmup.warmable import WARMUP_PARAMETERS, Warmable, WarmupRules

UserFunction = Callable[..., Any]


_USUAL_ACCEPTANCE = 0.6  # between the best of MALA and of HMC, near both of which little is lost


def _parameter_type(parameter: inspect.Parameter) -> object:
    default, annotation = parameter.default, parameter.annotation
    if parameter.name == "step":
        if get_origin(annotation) is not Annotated:
            annotation = Positive
        return annotation | None if default is None else annotation
    if {Annotated, Literal} & {get_origin(part) for part in (annotation, *get_args(annotation))}:
        return annotation
    if isinstance(default, bool | str):
        return type(default)
    if isinstance(default, int):
        return int | Finite  # `friction=1` does not mean that only whole numbers will do
    return Finite if isinstance(default, float) else Any


def _default(value: object) -> object:
    """A dataclass takes an array or a list as a default only from a factory."""
    return dataclasses.field(default_factory=lambda: copy.copy(value)) if value.__hash__ is None else value


def _filling_step(
    default_step: Callable[[float, int], float] | None, required: bool
) -> Callable[..., Algorithm]:
    def with_defaults(self: Algorithm, target: Target) -> Algorithm:
        if self.parameters["step"] is not None or getattr(self, "leaves_step_to_warmup", False):
            return self
        if default_step is not None:  # three digits, so that a report can print the value that was used
            return self.replace(step=float(f"{default_step(self.curvature_of(target), target.dim):.3g}"))
        if required:
            raise Error(f"{self.name} has no default for 'step'. Write {self.name}:step=VALUE.")
        return self

    return with_defaults


def _needs(needs: str | Iterable[str]) -> frozenset[str]:
    needed = frozenset([needs] if isinstance(needs, str) else needs)
    for need in needed:
        if need not in OFFERS:
            raise unknown("need", need, OFFERS)
    return needed


def _check_promise(promise: Promise | None) -> None:
    if promise is not None and promise not in get_args(Promise):
        raise unknown("promise", promise, get_args(Promise))


def _subclass(
    base: type[Algorithm],
    function: UserFunction,
    leading: list[str],
    members: Mapping[str, Any],
    default_step: Callable[[float, int], float] | None,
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
    if step := next((p for p in keywords if p.name == "step"), None):
        # One with no default may be left out of a spec, since a study finds it by tuning.
        members = {**members, "with_defaults": _filling_step(default_step, step.default is step.empty)}
        keywords = [p.replace(default=None) if p is step and p.default is p.empty else p for p in keywords]
    elif default_step is not None:
        raise Error(f"{name} has a default_step, but no parameter 'step'. Give it one.")
    namespace = {
        "name": name,
        "__doc__": function.__doc__,
        "__module__": function.__module__,
        **{p.name: _default(p.default) for p in keywords if p.default is not p.empty},
        **members,
        "__annotations__": {p.name: _parameter_type(p) for p in keywords}
        | members.get("__annotations__", {}),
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
    needs: str | Iterable[str] = (),
    default_step: Callable[[float, int], float] | None = None,
    warmup: WarmupRules | None = None,
    source: str = "",
    conformance: ConformanceCase | None = None,
) -> Callable[[UserFunction], type[Algorithm]]: ...
def sampler(
    function: UserFunction | None = None,
    /,
    *,
    velocity: bool = False,
    independent: bool = False,
    tune: Mapping[str, tuple[float, float]] | None = None,
    promise: Promise | None = None,
    needs: str | Iterable[str] = (),
    default_step: Callable[[float, int], float] | None = None,
    warmup: WarmupRules | None = None,
    source: str = "",
    conformance: ConformanceCase | None = None,
) -> type[Algorithm] | Callable[[UserFunction], type[Algorithm]]:
    """Make an algorithm of one step, written in NumPy. Use it as `@sb.sampler`, with or without options.

    Parameters
    ----------
    function
        `f(x, target, noise, ...)` returns the new positions. `x` is (chain, dim), `target` is a `TargetView`
        and `noise` is a `Noise`. Its keywords become parameters. One named `index` receives the number of the
        step, from 0.
    velocity
        If true, it is `f(x, v, target, noise, ...)` and returns `(x, v)`. The velocity starts as N(0, I).
    independent
        True if chains do not affect each other. It may then get them in blocks.
    tune
        The range of each parameter, besides `step`, that a study searches.
    promise
        What `samplerbench check` holds it to: "keeps-target", "bias-vanishes", "improves-with-particles" or
        "minimises".
    needs
        What the target must offer, such as "gradient". A study skips a target without it.
    default_step
        `default_step(curvature, dim)` fills in a `step` that is left out.
    warmup, conformance
        The rules of its warm-up, and the targets that `check` tries. The built-in methods set these.
    source
        A citation.

    Returns
    -------
    type[Algorithm]
        The algorithm, named after the function. Call it to set parameters.

    Examples
    --------
    >>> @sb.sampler
    ... def my_ula(x, target, noise, step=0.1):
    ...     return x - step * target.gradient(x) + np.sqrt(2 * step) * noise.normal(x.shape)
    >>> sb.sample(my_ula(step=0.05), "gaussian", chains=4, steps=10)
    <run of my-ula:step=0.05: draws (4, 1, 1), 10 evaluations, 0 chains blew up>
    """
    _check_promise(promise)
    needed = _needs(needs)
    rules = warmup or WarmupRules(_USUAL_ACCEPTANCE if promise == "keeps-target" else None)

    def decorate(step: UserFunction) -> type[Algorithm]:
        declared = inspect.signature(step).parameters
        timed = "index" in declared
        for key in tune or {}:
            if key not in declared:
                raise unknown(f"parameter of {step.__name__} in tune", key, declared)

        # A step that has a parameter of its own named `mass`, say, goes without a warm-up.
        warmable = not any(hasattr(Warmable, key) and not hasattr(Algorithm, key) for key in declared)
        engines = WARMUP_PARAMETERS if warmable else ()

        def update(self: Algorithm, state: State, target: TargetView, noise: Noise, index: int) -> None:
            keywords = {key: value for key, value in self.parameters.items() if key not in engines}
            if timed:
                keywords["index"] = index
            if not velocity:
                state.x = step(state.x, target, noise, **keywords)
                return
            pair = step(state.x, state.v, target, noise, **keywords)
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise Error(f"{self.name} has velocity=True, so it must return the pair (x, v).")
            state.x, state.v = pair

        members: dict[str, Any] = {
            "needs": needed,
            "source": source,
            "conformance": conformance or ConformanceCase(),
            "update": update,
            "kind": "independent" if independent else "interacting",
            "promise": promise,
            "tune": dict(tune or {}),
            "velocity_variance": 1.0 if velocity else None,
            "changes_with_time": timed,
        }
        if warmable:
            members |= {"warmup_rules": rules, "acceptance": rules.acceptance}
            members["__annotations__"] = {"acceptance": Probability | None}
        leading = ["x", "v", "target", "noise"] if velocity else ["x", "target", "noise"]
        return _subclass(Warmable if warmable else Algorithm, step, leading, members, default_step)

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
    """Make an algorithm of a sampler that has its own loop and random numbers, as another library's does.

    Parameters
    ----------
    function
        `f(target, start, evaluations, seed, ...)` returns draws, (chain, draw, dim), with a chain for each
        row of `start`. It may instead yield (chain, dim) after each step, and is then stopped at its budget.
        Its calls of `target` are counted. Its keywords become parameters.
    independent
        True if chains do not affect each other. Otherwise intervals come from the spread between repeats.
    needs, tune, default_step, promise
        As for `sampler`.
    libraries
        The distributions that it imports. A study skips it without them, and reruns it if they change.
    adapts
        The parameters that it finds by itself when they are None. A study does not search those.
    overhead
        A sentence on how the adapter distorts its seconds, which the report prints.

    Returns
    -------
    type[Algorithm]
        The algorithm, named after the function.

    Examples
    --------
    >>> @sb.external(independent=True)
    ... def my_loop(target, start, evaluations, seed, step=0.1):
    ...     rng, x = np.random.default_rng(seed), start
    ...     while True:
    ...         x = x - step * target.gradient(x) + np.sqrt(2 * step) * rng.normal(size=x.shape)
    ...         yield x
    >>> print(sb.sample(my_loop, "gaussian", chains=4, evaluations=50).evaluations)
    50.0
    """
    used, adaptive = ((names,) if isinstance(names, str) else tuple(names) for names in (libraries, adapts))
    _check_promise(promise)
    needed = _needs(needs)

    def decorate(loop: UserFunction) -> type[Algorithm]:
        def run(self: Algorithm, target: Target, start: Array, evaluations: int, seed: int) -> Any:
            return loop(target, start, evaluations, seed, **self.parameters)

        def adapted(self: Algorithm) -> frozenset[str]:
            return frozenset(name for name in adaptive if self.parameters[name] is None)

        declared = inspect.signature(loop).parameters
        for key in (*(tune or {}), *adaptive):
            if key not in declared:
                raise unknown("parameter in the options of @sb.external", key, list(declared)[4:])
        members = {
            "run": run,
            "adapted": property(adapted),
            "independent": independent,
            "needs": needed,
            "libraries": used,
            "tune": dict(tune or {}),
            "promise": promise,
            "overhead": overhead,
        }
        return _subclass(
            ExternalAlgorithm, loop, ["target", "start", "evaluations", "seed"], members, default_step
        )

    return decorate if function is None else decorate(function)
