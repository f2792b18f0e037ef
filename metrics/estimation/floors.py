"""What an estimator gives on exact draws."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import stdtrit

from samplerbench.core.arrays import Array
from samplerbench.core.set_up import setting_up
from samplerbench.core.target import Target

Kept = TypeVar("Kept")

_KEPT: WeakKeyDictionary[Target, dict[object, Any]] = WeakKeyDictionary()


def kept_for(target: Target, key: object, make: Callable[[], Kept]) -> Kept:
    """`make()`, once for as long as the target lives. The result must not refer to the target."""
    kept = _KEPT.setdefault(target, {})
    if key not in kept:
        with setting_up():
            kept[key] = make()
    result: Kept = kept[key]
    return result


def kept_for_latest(target: Target, key: object, points: Array, seed: int, make: Callable[[], Kept]) -> Kept:
    """`make()`, kept until other points come: every metric asks about the same sample in turn."""
    latest: list[Any] = kept_for(target, key, list)
    if not latest or latest[0] != seed or not np.array_equal(latest[1], points):
        latest[:] = seed, points.copy(), make()
    result: Kept = latest[2]
    return result


def spreads(table: Array) -> Array:
    """The standard deviation of each column, for values whose squares may overflow or vanish."""
    scales = np.abs(table).max(axis=0)
    usable = (scales > 0) & (scales < math.inf)
    units = np.divide(table, scales, out=np.zeros(table.shape), where=usable)
    return np.asarray(scales * np.where(usable, units.std(axis=0, ddof=1), 1))


def spread(values: Array) -> float:
    return float(spreads(values.reshape(-1, 1))[0])


class Floor(NamedTuple):
    level: float  # the 95th percentile
    tail: float  # the rise over which the chance of exceeding it falls by a factor e

    @classmethod
    def of(cls, values: Array) -> "Floor":
        """From the estimates on a few dozen exact samples.

        The order statistic holds for any law but is noisy. The normal prediction bound is steady but too
        low for a skewed law. The larger of the two seldom errs on the side of false alarms.
        """
        return _floor_of(np.asarray(values, dtype=float).tobytes())

    def mirrored(self) -> "Floor":
        """For a metric that is better when higher: the 5th percentile, from the floor of its negative."""
        return Floor(-self.level, -self.tail)

    def shared_by(self, metrics: int) -> float:
        """The level that keeps the chance of any false alarm among so many metrics at 5%."""
        return self.level + self.tail * math.log(metrics)


@lru_cache(maxsize=64)  # every score at one size asks again
def _floor_of(numbers: bytes) -> Floor:
    count = len(values := np.frombuffer(numbers))
    normal = values.mean() + stdtrit(count - 1, 0.95) * math.sqrt(1 + 1 / count) * spread(values)
    upper_quartile, ordered = np.quantile(values, [0.75, 0.95], method="weibull")
    level = float(max(normal, ordered))
    return Floor(level, (level - float(upper_quartile)) / math.log(5))


NO_FLOOR = Floor(math.nan, math.nan)
