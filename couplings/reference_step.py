"""The step at which a scheme begins to resolve its target, read from no declared constant."""

import math

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.target import Target
from samplerbench.couplings.measurement import CannotCouple
from samplerbench.couplings.step import CoupledState, CoupledStep, Scheme

# Two steps without noise undo this share of a displacement at h = 0.3/L for ULA, and at 0.5/√L for leapfrog.
_PULL = 0.5
_POINTS, _ITERATIONS = 32, 6


def _pull(step: CoupledStep, x: Array) -> float:
    """The largest share that two steps undo at any of these points, by the power method."""
    rng = np.random.default_rng(0)
    quiet = np.zeros((2 * len(x), step.normals)), np.tile(rng.random((len(x), step.uniforms)), (2, 1))
    nudge, direction = 1e-5 * x.std(axis=0).min() or 1e-5, rng.standard_normal(x.shape)
    size = np.linalg.norm(direction, axis=1, keepdims=True)
    for _ in range(_ITERATIONS):
        direction /= np.maximum(size, 1e-300)
        both = np.vstack([x + nudge * direction, x])
        state = CoupledState(both, None if step.algorithm.velocity_variance is None else np.zeros_like(both))
        moved = step(step(state, *quiet), *quiet).x
        direction -= (moved[: len(x)] - moved[len(x) :]) / nudge
        size = np.linalg.norm(direction, axis=1, keepdims=True)
    return float(np.nan_to_num(size, nan=1e300, posinf=1e300).max())


def reference_step(scheme: Scheme, target: Target, points: Array, guess: float) -> float:
    """The search comes from small steps, since the pull falls again near instability."""
    x = points[:: max(1, len(points) // _POINTS)][:_POINTS]
    size, pull = guess / 8, math.inf
    with np.errstate(all="ignore"):
        for _ in range(30):
            if (pull := _pull(CoupledStep(scheme(size), target), x)) < _PULL / 2:
                break
            size /= 8
        for _ in range(30):
            if not pull < _PULL:
                break
            # The pull grows no faster than the square of the step, so this does not overshoot by much.
            larger = size * min(max(math.sqrt(_PULL / max(pull, 1e-300)), 1.3), 100)
            if (stronger := _pull(CoupledStep(scheme(larger), target), x)) >= _PULL:
                power = math.log(stronger / max(pull, 1e-300), larger / size)
                size = larger * (_PULL / stronger) ** (1 / power)
                correction = (_PULL / max(_pull(CoupledStep(scheme(size), target), x), 1e-300)) ** (
                    1 / max(power, 0.7)
                )
                return float(f"{size * min(max(correction, 0.7), 1.3):.3g}")
            size, pull = larger, stronger
    raise CannotCouple(f"The gradient does not pull {scheme(guess).name} back more as its step grows.")
