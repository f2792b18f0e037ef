"""Faults of a user's code that would spoil a study without any error. They are cheap to look for."""

from collections.abc import Callable, Iterable, Iterator
from typing import cast

import numpy as np

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.arrays import Array
from samplerbench.core.component import Component
from samplerbench.core.errors import Error
from samplerbench.core.metric import Metric, Sample
from samplerbench.core.specs import format_value
from samplerbench.core.state import State
from samplerbench.core.target import FunctionTarget, Target
from samplerbench.engine.array_noise import ArrayNoise, SeededNoise
from samplerbench.engine.checkpoints import AMPLE_BUDGET
from samplerbench.engine.compiling import ensemble_for
from samplerbench.engine.ensemble import Setup, Usage
from samplerbench.engine.external import ExternalAlgorithm, ExternalEnsemble
from samplerbench.engine.meter import MeteredTarget

_STEPS = 2  # the second shows what a first step only sets up
_POINTS = 256
_OWN_NUMBERS = "Take all randomness from `noise`, or make it @sb.external."


def _same(first: object, second: object) -> bool:
    """But for rounding, which a threaded library need not repeat."""
    one, other = np.asarray(first, dtype=float), np.asarray(second, dtype=float)
    size = np.abs(one[np.isfinite(one)]).max(initial=0)
    return bool(np.allclose(one, other, rtol=0, atol=1e-10 * size, equal_nan=True))


def _in_place(argument: str) -> str:
    return f"changes {argument} in place. Make a new array, or copy it first."


def _setup(algorithm: Algorithm, target: Target, x: Array) -> Setup:
    variance = algorithm.velocity_variance
    # One velocity for all, so that only noise tells chains apart.
    v = None if variance is None else np.full(x.shape, np.sqrt(variance))
    return Setup(target, x.copy(), v, SeededNoise(0, len(x)), seed=0)


def _changes_velocity(algorithm: Algorithm, setup: Setup) -> bool:
    """The engine hands out x read-only, but v as it is."""
    if setup.v is None or type(algorithm).update is Algorithm.update:
        return False
    state, target = State(setup.x, setup.v), MeteredTarget(setup.target, len(setup.x))
    algorithm.init(state, target)
    handed = cast(Array, state.v)
    before = handed.copy()
    algorithm.update(state, target, ArrayNoise(setup.noise.block(0, len(setup.x)), 0), 0)
    return not np.array_equal(handed, before, equal_nan=True)


def _ends(algorithm: Algorithm, target: Target, x: Array) -> tuple[Array, Usage | None]:
    ensemble = ensemble_for(algorithm, _setup(algorithm, target, x))
    ensemble.advance(_STEPS)
    return ensemble.positions(), ensemble.usage


def _is_random(target: Target, x: Array) -> bool:
    functions = [target.potential, target.gradient] if "gradient" in target.offers else [target.potential]
    return not all(_same(function(x.copy()), function(x.copy())) for function in functions)


def _has_fixed_noise(algorithm: Algorithm, target: Target, x: Array, ends: Array) -> bool:
    """A generator with a fixed seed repeats, but parts equal chains and ties their moves to their rows."""
    if _same(_ends(algorithm, target, x[::-1])[0][::-1], ends):
        return False
    clones, _ = _ends(algorithm, target, np.repeat(x[:1], len(x), axis=0))
    return not _same(clones, clones[:1])


def _stepped_faults(algorithm: Algorithm, target: Target, x: Array) -> Iterator[str]:
    ends, usage = _ends(algorithm, target, x)
    noiseless = usage is not None and not (usage.normals or usage.uniforms or usage.shared_noise)
    if not _same(ends, _ends(algorithm, target, x)[0]):
        if not _is_random(target, x):
            yield (
                f"draws its own random numbers: one seed gave two different runs. {_OWN_NUMBERS} "
                "If it remembers earlier steps instead, subclass sb.Algorithm and use state.memory."
            )
    elif noiseless and _has_fixed_noise(algorithm, target, x, ends):
        yield f"draws its own random numbers: equal chains part without any noise. {_OWN_NUMBERS}"
    if _changes_velocity(algorithm, _setup(algorithm, target, x)):
        yield _in_place("v")


def algorithm_faults(algorithm: Algorithm, target: Target, start: Array) -> Iterator[str]:
    """`algorithm` has been prepared for the target."""
    x, free = target.to_free(start), target.free
    before = {key: format_value(value) for key, value in algorithm.parameters.items()}
    if isinstance(algorithm, ExternalAlgorithm):
        ensemble = ExternalEnsemble(algorithm, _setup(algorithm, free, x))
        ensemble.spend(AMPLE_BUDGET)
        faults = [_in_place("start")] if ensemble.changed_start else []
    else:
        faults = list(_stepped_faults(algorithm, free, x))
    for key, value in algorithm.parameters.items():
        if format_value(value) != before[key]:
            yield _in_place(f"its parameter {key}")  # first, since it also makes two runs differ
    yield from faults


def changed_arguments(target: Target, start: Array) -> Iterator[str]:
    functions: dict[str, Callable[[Array], Array]] = {"potential": target.potential}
    functions |= {name: getattr(target, name) for name in ("gradient", "hessian") if name in target.offers}
    for name, function in functions.items():
        x = start[:2].copy()
        function(x)
        if not np.array_equal(x, start[:2]):
            yield _in_place(f"the x of its {name}")


def target_faults(target: Target, start: Array) -> Iterator[str]:
    yield from changed_arguments(target, start)
    if "exact draws" in target.offers and not np.array_equal(target.draw(2), target.draw(2)):
        yield "draws its own random numbers: one seed gave different draws. Take all randomness from `rng`."


def metric_faults(metric: Metric, target: Target, points: Array) -> Iterator[str]:
    """`points` are (chain, draw, dim)."""
    if metric.free_scale:
        points, target = target.to_free(points), target.free
    samples = [Sample(points.copy()) for _ in range(2)]
    first, again = (metric.estimate(sample, target, 0)[:3] for sample in samples)
    if not np.array_equal(samples[0].draws, points):
        yield _in_place("the sample")
    if not _same(first, again):
        yield "draws its own random numbers: one seed gave two estimates. Use np.random.default_rng(seed)."


def _refuse(item: Component, faults: Iterator[str]) -> None:
    try:
        with np.errstate(all="ignore"):
            fault = next(faults, None)
    except Exception:  # the cell meets it again, and records it
        return
    if fault is not None:
        raise Error(f"The {item.role} {item.name} {fault}")


def is_users(item: Component) -> bool:
    return isinstance(item, FunctionTarget) or not type(item).__module__.startswith("samplerbench.")


def refuse_silent_faults(
    algorithm: Algorithm, target: Target, metrics: Iterable[Metric], start: Array
) -> None:
    """Name a user's code that changes an argument in place or draws its own random numbers."""
    probes: list[tuple[Component, Iterator[str]]] = [
        (target, target_faults(target, start)),
        (algorithm, algorithm_faults(algorithm, target, start)),
        *((metric, metric_faults(metric, target, start[:_POINTS, None])) for metric in metrics),
    ]
    for item, faults in probes:
        if is_users(item):
            _refuse(item, faults)
