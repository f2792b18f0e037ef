"""Faults of a user's code that would spoil a study without any error. They are cheap to look for."""

from collections.abc import Callable, Iterable, Iterator
from typing import cast

import numpy as np

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.array_noise import ArrayNoise
from samplerbench.core.arrays import Array
from samplerbench.core.component import Component
from samplerbench.core.engine.ensemble import Setup
from samplerbench.core.engine.meter import MeteredTarget
from samplerbench.core.engine.state import State
from samplerbench.core.errors import Error
from samplerbench.core.external import ExternalAlgorithm, ExternalEnsemble
from samplerbench.core.function_target import FunctionTarget
from samplerbench.core.metric import Metric, Sample
from samplerbench.core.noise import SeededNoise
from samplerbench.core.specs import format_value
from samplerbench.core.start import start_points
from samplerbench.core.target import Target

_STEPS = 2  # the second shows what a first step only sets up
_EXTERNAL_BUDGET = 100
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
    v = None if variance is None else start_points({"variance": variance}, target, len(x), seed=0)
    return Setup(target, x.copy(), v, SeededNoise(0, len(x)), seed=0)


def _changes_velocity(algorithm: Algorithm, setup: Setup) -> bool:
    """The engine hands out x read-only, but v as it is."""
    if setup.v is None or type(algorithm).update is Algorithm.update:
        return False
    state, target = State(setup.x, setup.v), cast(Target, MeteredTarget(setup.target, len(setup.x)))
    algorithm.init(state, target)
    handed = cast(Array, state.v)
    before = handed.copy()
    algorithm.update(state, target, ArrayNoise(setup.noise.block(0, len(setup.x)), 0), 0)
    return not np.array_equal(handed, before, equal_nan=True)


def _stepped_faults(algorithm: Algorithm, target: Target, x: Array) -> Iterator[str]:
    first, again = (algorithm.ensemble(_setup(algorithm, target, x)) for _ in range(2))
    first.advance(_STEPS)
    again.advance(_STEPS)
    usage = first.usage
    if not _same(first.positions(), again.positions()):
        if _same(target.potential(x.copy()), target.potential(x.copy())) and (
            "gradient" not in target.offers or _same(target.gradient(x.copy()), target.gradient(x.copy()))
        ):  # otherwise it may be the target that is random
            yield f"draws its own random numbers: one seed gave two different runs. {_OWN_NUMBERS}"
    elif usage and not (usage.normals or usage.uniforms or usage.shared_noise) and first.setup.v is None:
        # A generator of its own with a fixed seed repeats, but would give every repeat the same noise.
        twins = algorithm.ensemble(_setup(algorithm, target, np.repeat(x[: -(-len(x) // 2)], 2, axis=0)))
        twins.advance(_STEPS)
        ends = twins.positions()
        if not _same(ends[::2], ends[1::2]):
            yield f"draws its own random numbers: equal chains part without any noise. {_OWN_NUMBERS}"
    if _changes_velocity(algorithm, _setup(algorithm, target, x)):
        yield _in_place("v")


def algorithm_faults(algorithm: Algorithm, target: Target, start: Array) -> Iterator[str]:
    """`algorithm` has been prepared for the target."""
    x, free = target.to_free(start), target.free
    before = {key: format_value(value) for key, value in algorithm.parameters.items()}
    if isinstance(algorithm, ExternalAlgorithm):
        ensemble = ExternalEnsemble(algorithm, _setup(algorithm, free, x))
        ensemble.spend(_EXTERNAL_BUDGET)
        faults = [_in_place("start")] * ensemble.changed_start
    else:
        faults = list(_stepped_faults(algorithm, free, x))
    for key, value in algorithm.parameters.items():
        if format_value(value) != before[key]:
            yield _in_place(f"its parameter {key}")  # first, since it also makes two runs differ
    yield from faults


def target_faults(target: Target, start: Array) -> Iterator[str]:
    functions: dict[str, Callable[[Array], Array]] = {"potential": target.potential}
    functions |= {name: getattr(target, name) for name in ("gradient", "hessian") if name in target.offers}
    for name, function in functions.items():
        x = start[:2].copy()
        function(x)
        if not np.array_equal(x, start[:2]):
            yield _in_place(f"the x of its {name}")
    if "exact draws" in target.offers and not np.array_equal(target.draw(2), target.draw(2)):
        yield "draws its own random numbers: one seed gave different draws. Take all randomness from `rng`."


def metric_faults(metric: Metric, target: Target, start: Array) -> Iterator[str]:
    if metric.free_scale:
        start, target = target.to_free(start), target.free
    points = start[:_POINTS, None]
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


def _is_users(item: Component) -> bool:
    return isinstance(item, FunctionTarget) or not type(item).__module__.startswith("samplerbench.")


def refuse_misconduct(algorithm: Algorithm, target: Target, metrics: Iterable[Metric], start: Array) -> None:
    """Name a user's code that changes an argument in place or draws its own random numbers."""
    probes: list[tuple[Component, Iterator[str]]] = [
        (target, target_faults(target, start)),
        (algorithm, algorithm_faults(algorithm, target, start)),
        *((metric, metric_faults(metric, target, start)) for metric in metrics),
    ]
    for item, faults in probes:
        if _is_users(item):
            _refuse(item, faults)
