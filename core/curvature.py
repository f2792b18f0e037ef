"""An estimate of the curvature that chains will meet, for a target that declares none."""

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.start import start_points
from samplerbench.core.target import Target

_STARTS = 8
_RISE = 2.0  # of V above a well's floor: two standard deviations out, on a Gaussian
_ROUNDS = 12


def _descend(target: Target, x: Array) -> Array:
    from scipy.optimize import minimize

    def value_and_gradient(point: Array) -> tuple[float, Array]:
        value = float(target.potential(point[None].copy())[0])
        # L-BFGS backs away from a large value, but stops at one that is not finite.
        return (value, target.gradient(point[None].copy())[0]) if np.isfinite(value) else (1e100, 0 * point)

    return minimize(value_and_gradient, x, jac=True, method="L-BFGS-B", options={"maxiter": 200}).x


def _reach(target: Target, floor: Array, direction: Array) -> float:
    """How far from a well's floor V first rises by `_RISE` or ends. A side with no room is passed over."""
    radii, reaches = np.geomspace(1e-9, 1e9, 256), []
    for side in (direction, -direction):
        heights = target.potential(np.vstack([floor, floor + np.outer(radii, side)]))
        reaches.append(radii[np.argmax(~(heights[1:] - heights[0] < _RISE))])
    return float(min(reaches) if min(reaches) > radii[0] else max(reaches))


def estimate_curvature(target: Target) -> float | None:
    """That of the narrowest well which descent finds, from its width: its floor may be flat or kinked.

    Power iteration on differences of the gradient finds a well's stiffest direction.
    """
    rng, widths = np.random.default_rng(0), []
    with np.errstate(all="ignore"):
        starts = start_points(None, target, 8 * _STARTS, seed=0)
        for start in starts[np.isfinite(target.potential(starts.copy()))][:_STARTS]:
            floor, direction, width = _descend(target, start), rng.standard_normal(target.dim), np.nan
            for _ in range(_ROUNDS if target.dim > 1 else 1):
                if not 0 < (norm := np.linalg.norm(direction)) < np.inf:
                    break
                width = _reach(target, floor, direction / norm)
                direction = np.subtract(
                    *target.gradient(floor + np.outer([1, -1], direction * width / norm / 2))
                )
            widths.append(width)
    found = [width for width in widths if width > 1e-9]
    return float(f"{2 * _RISE / min(found) ** 2:.2g}") if found else None
