"""One method's error in one metric against its cost, pooled over the repeats."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from samplerbench.core.arrays import Array
from samplerbench.metrics.estimation.calibrated import Z95

if TYPE_CHECKING:  # workers import this module, and start sooner without pandas
    import pandas as pd

# The columns of a table of scores, which has a row for each repeat and checkpoint.
COLUMNS = ("checkpoint", "evaluations", "steps", "value", "low", "high", "floor", "interacting")

# The part of one score's variance that no repeat averages out: all are compared with the same draws of the
# target, which are eight times as many, and are calibrated on the same 39 exact samples.
_SHARED_VARIANCE = 1 / 8
# From this many repeats on, their spread is a sharper measure of the noise than a score's cautious interval.
_MANY_REPEATS = 5


def tables_of(rows: "pd.DataFrame", by: list[str]) -> dict[Any, Array]:
    """A table of scores for each group of these rows."""
    numbers = rows[list(COLUMNS)].to_numpy(float)
    return {key: numbers[places] for key, places in rows.groupby(by, sort=False).indices.items()}


def tables_by_metric(rows: Iterable[Mapping[str, Any]]) -> dict[str, Array]:
    """A table of scores for each metric of these rows."""
    lines: dict[str, list[list[float]]] = {}
    for row in rows:
        lines.setdefault(row["metric"], []).append([row[column] for column in COLUMNS])
    return {metric: np.array(table, float) for metric, table in lines.items()}


class ErrorCurve(NamedTuple):
    """Each array has an entry for each checkpoint, and is a mean over the repeats that were scored there."""

    budget: Array
    cost: Array  # evaluations, or the budget where they were not counted
    steps: Array
    value: Array
    below: Array  # how far the 95% interval of `value` reaches
    above: Array
    noise: Array  # the width of a single repeat's interval
    floor: Array

    @classmethod
    def of(cls, scores: Array) -> Self:
        """From a table of scores with the `COLUMNS`."""
        checkpoint, evaluations, steps, value, low, high, floor, interacting = scores.T
        budget, place, repeats = np.unique(checkpoint, return_inverse=True, return_counts=True)

        def mean(column: Array) -> Array:
            return np.asarray(np.bincount(place, column) / repeats)

        with np.errstate(all="ignore"):
            centre, floors = mean(value), mean(floor)
            spread = np.sqrt(mean((value - centre[place]) ** 2) * repeats / (repeats - 1))
            below, above = mean(value - low), mean(high - value)
            above = np.where(np.isfinite(above), above, below)  # an interval without an upper end is mirrored
            # The intervals of interacting particles are too narrow. With one repeat, the floor is the noise.
            unstated = np.where(repeats > 1, stdtrit(repeats - 1.0, 0.975) * spread, np.abs(floors))
            is_stated = np.isfinite(below) & (repeats < _MANY_REPEATS) & ~interacting.astype(bool).any()
            below, above = (
                np.where(is_stated, np.fmax(side, Z95 * spread), unstated) for side in (below, above)
            )
            below, above = (np.where(centre == np.inf, 0.0, side) for side in (below, above))
        shrink = np.sqrt(_SHARED_VARIANCE + (1 - _SHARED_VARIANCE) / repeats)
        cost = np.maximum.accumulate(mean(evaluations)) if evaluations.any() else budget
        return cls(budget, cost, mean(steps), centre, shrink * below, shrink * above, below + above, floors)

    @property
    def step_cost(self) -> float | None:
        """The evaluations of a step, if all cost the same."""
        steps, cost = self.steps - self.steps[0], self.cost - self.cost[0]
        if not (steps[-1] > 0 and cost[-1] > 0) or (steps % 1).any():
            return None
        each = float(cost[-1] / steps[-1])
        return each if np.abs(cost - each * steps).max() < 1e-6 * each else None
