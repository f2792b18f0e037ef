"""The curvature of a target that has no formula for it, from short chains that know nothing of its truth."""

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.start import start_points
from samplerbench.core.target import Target

_CHAINS, _STEPS = 16, 200
_POWER_ITERATIONS = 8  # rounds of power iteration before the first step
_NUDGE = 1e-6


def _lengths(x: Array) -> Array:
    return np.linalg.norm(x, axis=1, keepdims=True)


@np.errstate(all="ignore")
def pilot_curvature(target: Target) -> float:
    """The largest curvature that Langevin chains meet from the default start, rounded to two digits.

    Each follows its stiffest direction by power iteration, and takes the step that suits it. One chain that
    strays into a funnel does not count.
    """
    rng, x = np.random.default_rng(0), start_points(None, target, _CHAINS, 0)
    change, largest = rng.standard_normal(x.shape), np.zeros(_CHAINS)
    for index in range(-_POWER_ITERATIONS, _STEPS):
        nudged, gradient = np.split(
            target.gradient(np.vstack([x + _NUDGE * change / _lengths(change), x])), 2
        )
        change = nudged - gradient
        if index >= 0:
            curvature = _lengths(change) / _NUDGE
            largest = np.fmax(largest, curvature[:, 0])  # NaN where a Stan program rejects the point
            # Where V is nearly flat, its curvature says little about the next point.
            step = 0.5 / np.maximum(curvature, _lengths(gradient) + 1)
            x = x - step * gradient + np.sqrt(2 * step) * rng.standard_normal(x.shape)
    return float(f"{np.sort(largest)[-2]:.2g}")
