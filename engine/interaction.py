"""Finds out whether an algorithm's chains depend on each other, which decides its intervals."""

import numpy as np

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.arrays import Array
from samplerbench.core.start import start_points
from samplerbench.core.target import Target
from samplerbench.engine.array_noise import SeededNoise
from samplerbench.engine.compiling import ensemble_for
from samplerbench.engine.ensemble import Ensemble, Setup
from samplerbench.engine.external import ExternalAlgorithm

_PROBE_STEPS = 16
_NONE, _EVEN, _ODD = slice(0), slice(0, None, 2), slice(1, None, 2)


def chains_interact(algorithm: Algorithm, target: Target, x: Array) -> bool:
    """Whether the chains may depend on each other. Seeing all of them at once need not mix them."""
    if algorithm.kind != "interacting":
        return isinstance(algorithm, ExternalAlgorithm) and not algorithm.independent
    if _probe(algorithm, target, x, _NONE, _NONE).compiled:  # only what treats each chain alone has a trace
        return False
    if algorithm.changes_with_time:  # it may interact only at steps that no probe reaches
        return True
    return probe_interaction(algorithm, target, x)


def _probe(algorithm: Algorithm, target: Target, x: Array, moved: slice, reseeded: slice) -> Ensemble:
    """A few steps, in which some chains have another start and some have other noise."""
    x, target = target.to_free(x), target.free
    noise, start = SeededNoise(0, len(x)), x.copy()
    noise.states[reseeded] = SeededNoise(1, len(x)).states[reseeded]
    start[moved] = (x[moved] + x[-1]) / 2  # stays inside a convex support
    v = None
    if (variance := algorithm.velocity_variance) is not None:
        v = start_points({"variance": variance}, target, len(x), seed=0)
    ensemble = ensemble_for(algorithm, Setup(target, start, v, noise, seed=0))
    ensemble.advance(_PROBE_STEPS)
    return ensemble


def probe_interaction(algorithm: Algorithm, target: Target, x: Array, *, by_noise: bool = True) -> bool:
    """Change every other chain and see whether the rest notice; then the reverse.

    Without `by_noise`, chains that only share random numbers are not counted.
    """
    usual = _probe(algorithm, target, x, _NONE, _NONE)
    usage, ends = usual.usage, usual.positions()
    if usage and ((by_noise and usage.shared_noise) or (usage.memory and algorithm.kind == "interacting")):
        return True
    for changed, rest in ((_ODD, _EVEN), (_EVEN, _ODD)):
        others = _probe(algorithm, target, x, changed, changed if by_noise else _NONE).positions()
        if not np.allclose(ends[rest], others[rest], rtol=1e-10, atol=0, equal_nan=True):
            return True
    return False
