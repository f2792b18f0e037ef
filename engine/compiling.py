"""Chooses how chains are stepped: by a compiled kernel if it can be trusted, or else in NumPy."""

from typing import Any

import numpy as np

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.arrays import Array, column_major
from samplerbench.core.state import State
from samplerbench.core.target import Target
from samplerbench.core.target_view import TargetView
from samplerbench.engine.array_noise import ArrayNoise, SeededNoise
from samplerbench.engine.compiled_ensemble import CompiledEnsemble
from samplerbench.engine.ensemble import Ensemble, OwnEnsemble, Setup
from samplerbench.engine.stand_ins import TargetFunctions
from samplerbench.engine.step_trace import HANDED_ON, reach_of
from samplerbench.tracing.graph import Untraceable

_CHECKED_CHAINS = 64  # enough for the widest tiles, so that the kernel is the one that then runs
_CHECKED_STEPS = 2  # the second uses what the first hands on
_ROUNDING = 1e-9


class _CheckingTarget:
    """A target with ½|x|² in place of what is not traced, so that a check makes no calls of a user's own."""

    def __init__(self, functions: TargetFunctions) -> None:
        self._target = functions.target
        quadratic = {"potential": lambda x: (x * x).sum(axis=1) / 2, "gradient": lambda x: x + 0.0}
        for name, function in quadratic.items():
            if not functions.is_known_to_trace(name):
                setattr(self, name, function)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._target, name)


class _PointCounter(TargetView):
    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.points: set[tuple[int, int]] = set()  # the row, and the hash of the point

    def evaluate(self, name: str, *arguments: Any) -> Array:
        if name in ("potential", "gradient"):
            self.points.update(enumerate(hash(row.tobytes()) for row in np.asarray(arguments[0])))
        return super().evaluate(name, *arguments)


def _in_numpy(algorithm: Algorithm, setup: Setup, nudge: float = 0.0) -> tuple[Array, int]:
    """Where the chains end, and how many different points they asked about."""
    x, v = (a if a is None else column_major(a) for a in (setup.x, setup.v))
    state = State(x + nudge * (1 + abs(x)), v, memory=dict(setup.memory))  # type: ignore[arg-type, operator]
    target, noise = _PointCounter(setup.target), ArrayNoise(setup.noise.block(0, len(setup.x)), setup.seed)
    algorithm.init(state, target)
    for k in range(_CHECKED_STEPS):
        algorithm.update(state, target, noise, setup.first_index + k)
    return np.hstack([state.x] if state.v is None else [state.x, state.v]), len(target.points)


@np.errstate(all="ignore")
def require_same_as_numpy(
    algorithm: Algorithm, setup: Setup, functions: TargetFunctions, known: tuple[str, ...] = HANDED_ON
) -> bool:
    """Run a few chains both ways. Code can tell a tracer from an array, as by `isinstance`.

    `known` is as for `trace_step`. Returns whether the kernel charged for some point twice. The trace does
    not show that `a * y + (1 - a) * x`, say, is one of x and y.
    """
    reach = reach_of(algorithm)
    if not (functions.has_users_code or reach.users_code):
        return False
    count = min(len(setup.x), _CHECKED_CHAINS + (setup.target.dim == _CHECKED_CHAINS))
    target: Any = _CheckingTarget(functions)
    v, memory = None if setup.v is None else setup.v[:count], {k: a[:count] for k, a in setup.memory.items()}
    few = Setup(target, setup.x[:count], v, SeededNoise(0, count), setup.seed, 1, setup.first_index, memory)
    try:
        with reach.unchanged():
            expected, points = _in_numpy(algorithm, few)
        ensemble = CompiledEnsemble(algorithm, few, functions.like_these(target), known=known)
        ensemble.step(_CHECKED_STEPS, None)
    except Exception as error:
        raise Untraceable(f"it raised {type(error).__name__}: {error}") from None
    found = np.hstack([a for a in (ensemble.positions(), ensemble.velocities()) if a is not None])
    allowed = _ROUNDING * np.abs(np.hstack([expected, few.x])).max(axis=1, keepdims=True)
    agree = (found == expected) | (abs(found - expected) <= allowed) | (np.isnan(found) & np.isnan(expected))
    if not agree.all():  # a chaotic step makes more of rounding
        nudged, _ = _in_numpy(algorithm, few, nudge=1e-12)
        too_far = abs(found - expected) > 10 * abs(nudged - expected).max(axis=1, keepdims=True)
        if (~agree & (too_far | (np.isnan(found) != np.isnan(expected)))).any():
            raise Untraceable("its kernel and the function itself gave different results")
    only_points = not {"hessian", "minibatch_gradient"} & functions.refusals.keys()
    return bool(reach.users_code) and only_points and round(ensemble.evaluations * count) > points


def _checked_ensemble(algorithm: Algorithm, setup: Setup, functions: TargetFunctions) -> CompiledEnsemble:
    ensemble = CompiledEnsemble(algorithm, setup, functions)
    if require_same_as_numpy(algorithm, setup, functions, ensemble.trace.known):
        return CompiledEnsemble(algorithm, setup, functions, by_value=True)
    return ensemble


def compiled_ensemble(algorithm: Algorithm, setup: Setup) -> CompiledEnsemble:
    """Raises `Untraceable`."""
    functions = TargetFunctions(setup.target)
    try:
        return _checked_ensemble(algorithm, setup, functions)
    except Untraceable as refusal:
        if not functions.has_users_code or refusal.place:
            raise
        # The target may be at fault.
        return _checked_ensemble(algorithm, setup, functions.none_traced(refusal))


def ensemble_for(algorithm: Algorithm, setup: Setup) -> Ensemble:
    """The chains of one run, ready to step."""
    if isinstance(algorithm, OwnEnsemble) and (own := algorithm.ensemble(setup)) is not None:
        return own
    try:
        return compiled_ensemble(algorithm, setup)
    except Untraceable as refusal:
        reason = str(refusal)
    from samplerbench.engine.array_ensemble import ArrayEnsemble  # which loads Numba

    return ArrayEnsemble(algorithm, setup, reason)
