"""Backtracking along a descent direction, for all chains at once."""

from collections.abc import Callable

import numpy as np

from samplerbench.algorithms.optimisers.base import Iterate, dots
from samplerbench.core.arrays import Array
from samplerbench.core.target_view import TargetView

Objective = Callable[[Array], tuple[Array, Array]]  # values and gradients

_ROUNDING = 1e-10  # of V, whose terms may cancel
_MOST_HALVINGS = 200


def objective_of(target: TargetView) -> Objective:
    return lambda x: (target.potential(x), target.gradient(x))


def backtrack(
    objective: Objective, at: Iterate, direction: Array, step: Array, sufficient: float = 0.1
) -> tuple[Array, Array]:
    """Halve each chain's step until Armijo's condition holds. Returns the points and their steps.

    V must fall by the share `sufficient` of what the slope promises. Where rounding hides the fall, the slope
    at the trial point decides (Hager and Zhang, 2005). A chain that finds no such step stays where it is.
    """
    x, slope, height = at.x, dots(at.gradient, direction), objective(at.x)[0]
    searching, trial = at.moving & np.isfinite(slope), x
    for _ in range(_MOST_HALVINGS):
        if not searching.any():
            break
        trial = np.where(searching[:, None], x + step[:, None] * direction, trial)
        value, gradient = objective(trial)
        falls = value - height <= sufficient * step * slope
        level = np.abs(value - height) <= _ROUNDING * np.abs(height)
        accepted = np.where(level, dots(gradient, direction) <= (2 * sufficient - 1) * slope, falls)
        searching = searching & ~accepted
        step = np.where(searching, step / 2, step)
    return np.where(searching[:, None], x, trial), step
