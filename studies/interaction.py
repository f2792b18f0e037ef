"""Finds out whether an algorithm's chains depend on each other, which decides its intervals."""

import numpy as np

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.arrays import Array
from samplerbench.core.engine.ensemble import Setup
from samplerbench.core.external import ExternalAlgorithm
from samplerbench.core.noise import SeededNoise
from samplerbench.core.start import start_points
from samplerbench.core.target import Target

_PROBE_STEPS = 16


def chains_interact(algorithm: Algorithm, target: Target, x: Array) -> bool:
    """Whether the chains may depend on each other. Seeing all of them at once need not mix them."""
    if algorithm.kind != "interacting":
        return isinstance(algorithm, ExternalAlgorithm) and not algorithm.independent
    if algorithm.changes_with_time:  # it may interact only at steps that no probe reaches
        return True
    return probe_interaction(algorithm, target, x)


def probe_interaction(algorithm: Algorithm, target: Target, x: Array) -> bool:
    """Run twice, changing every other chain the second time, and see whether the rest notice."""
    x, target, ends = target.to_free(x), target.free, []
    for disturbed in (False, True):
        noise, start = SeededNoise(0, len(x)), x.copy()
        if disturbed:
            noise.states[1::2] = SeededNoise(1, len(x)).states[1::2]
            start[1::2] = (start[1::2] + x[0]) / 2  # stays inside a convex support
        v = None
        if (variance := algorithm.velocity_variance) is not None:
            v = start_points({"variance": variance}, target, len(x), seed=0)
        ensemble = algorithm.ensemble(Setup(target, start, v, noise, seed=0))
        ensemble.advance(_PROBE_STEPS)
        usage = ensemble.usage
        if usage and (usage.shared_noise or (usage.memory and algorithm.kind == "interacting")):
            return True
        ends.append(ensemble.positions()[::2])
    return not np.allclose(ends[0], ends[1], rtol=1e-10, atol=0, equal_nan=True)
