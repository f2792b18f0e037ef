"""What every exact law answers, whichever method computes it."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.arrays import Array, as_count, as_floats
from samplerbench.core.errors import Error, Unsupported
from samplerbench.core.target import NormalLaw, Target
from samplerbench.laws.metrics import checked_metric
from samplerbench.laws.tails import GapEstimate

DEFAULT_START = NormalLaw(3.0, 1.0)
EPSILON = float(np.finfo(np.float64).eps)
MOST_TIMED_STEPS = 10**5  # a step that changes with time is run once for each index
_MOST_STEPS = 10**18
_DENSITY_ERROR = 0.01  # relative


class NoStationaryLaw(Unsupported):
    """The chain has no limit."""


class RunsAway(NoStationaryLaw):
    """Nor is that a matter of rounding."""


class Distance(NamedTuple):
    """A distance from an exact law to the target.

    Attributes
    ----------
    value
        The distance. Where only bounds are known, it is the upper one, if that is finite.
    low, high
        The bounds. They equal `value` where it is exact.
    floor
        The size of the numerical error.
    is_lower_bound
        Whether no upper bound is known.
    """

    value: float
    low: float
    high: float
    floor: float

    @classmethod
    def of(cls, value: float, floor: float, low: float | None = None) -> "Distance":
        floor = floor if math.isfinite(value) else 0.0
        return cls(float(value), float(value if low is None else min(low, value)), float(value), float(floor))

    @classmethod
    def at_least(cls, value: float, floor: float) -> "Distance":
        """With NaN, the law says nothing of this metric."""
        return cls(float(value), float(value), math.inf, float(floor))

    @property
    def is_lower_bound(self) -> bool:
        return self.high == math.inf and self.value != math.inf


def checked_step(step: object) -> float:
    """A whole number of steps, or inf."""
    if isinstance(step, float | np.floating) and step == math.inf:
        return math.inf
    if (count := as_count(step, "A step other than np.inf", least=0)) > _MOST_STEPS:
        raise Error(f"Step {count:.3g} is past the limit of {_MOST_STEPS:.0e}. Ask for np.inf.")
    return count


def checked_start(start: NormalLaw, dim: int) -> tuple[Array, Array]:
    """The mean and variance of each coordinate."""
    mean, variance = (as_floats(value, f"The start's {name}") for name, value in start._asdict().items())
    for name, array in (("mean", mean), ("variance", variance)):
        if array.shape not in ((), (dim,)) or not (np.abs(array) < 1e100).all():
            raise Error(f"The start's {name} must be one finite number, or {dim} of them, not {array}.")
    if (variance < 0).any():
        raise Error(f"The start's variance must not be negative, but is {variance}.")
    return np.broadcast_to(mean, dim), np.broadcast_to(variance, dim)


class Evolution(ABC):
    """The law of the position as time passes. Arguments have been checked."""

    method: str
    is_product: bool = False

    @abstractmethod
    def distance(self, metric: str, time: float) -> Distance: ...

    @abstractmethod
    def density(self, x: Array, time: float) -> Array: ...

    def density_error(self, x: Array, time: float) -> Array:
        return np.zeros_like(x)

    @abstractmethod
    def relaxation(self) -> float:
        """The time in which the slowest mode of the bulk falls by a factor e."""

    def gap(self) -> GapEstimate:
        """On the whole space, whose tails may be slower than any mode of the bulk."""
        gap = 1 / self.relaxation()
        return GapEstimate(gap, 1e-4 * gap)

    def acceptance(self, time: float) -> float:
        return 1.0


class _Law:
    """Checks arguments and remembers answers."""

    def __init__(self, evolution: Evolution, target: Target) -> None:
        self.target = target
        self._evolution = evolution
        self._distances: dict[tuple[str, float], Distance] = {}

    @property
    def method(self) -> str:
        return self._evolution.method

    @property
    def is_product(self) -> bool:
        """Whether there are several coordinates, and they are independent."""
        return self._evolution.is_product

    def _distance(self, metric: str, time: float) -> Distance:
        metric = checked_metric(metric)
        if (metric, time) not in self._distances:
            with np.errstate(all="ignore"):
                self._distances[metric, time] = self._evolution.distance(metric, time)
        return self._distances[metric, time]

    @property
    def gap_with_error(self) -> GapEstimate:
        with np.errstate(all="ignore"):
            return self._evolution.gap()

    @property
    def gap(self) -> float:
        """The spectral gap on the whole space. The diffusion's is the best Poincaré constant."""
        return self.gap_with_error.value

    @property
    def relaxation(self) -> float:
        """The steps, or the time, in which the slowest mode of the bulk falls by a factor e."""
        with np.errstate(all="ignore"):
            return self._evolution.relaxation()

    def _density(self, x: ArrayLike, time: float, absolute_error: float) -> Array:
        if self.target.dim != 1:
            raise Unsupported(f"A density is offered in one dimension, but {self.target.spec} has more.")
        points = as_floats(x, "x")
        if not np.isfinite(points).all():
            raise Error("x holds NaN or inf. Ask for the density at finite points.")
        with np.errstate(all="ignore"):
            density = self._evolution.density(points.ravel(), time)
            error = self._evolution.density_error(points.ravel(), time)
        if (unknown_at := error > np.maximum(_DENSITY_ERROR * density, absolute_error)).any():
            nearest = np.argmax(np.where(unknown_at, density, -1))
            raise Unsupported(
                f"The density at x = {points.ravel()[nearest]:.4g} is too small for the grid to give within "
                f"{_DENSITY_ERROR:.0%}. Ask nearer the bulk or, for a plot, pass "
                f"absolute_error={2 * error[unknown_at].max():.0e}."
            )
        return density.reshape(points.shape)


class ChainLaw(_Law):
    """What `chain_law` returns: the law of a chain's position after any number of steps.

    Attributes
    ----------
    algorithm, target
        The two, with default parameters filled in.
    evaluations
        The cost of one step.
    method
        How the law is computed.
    """

    def __init__(self, evolution: Evolution, algorithm: Algorithm, target: Target, evaluations: float):
        super().__init__(evolution, target)
        self.algorithm = algorithm
        self.evaluations = evaluations  # of one step

    def distance(self, metric: str, step: float) -> Distance:
        """The distance to the target.

        Parameters
        ----------
        metric
            As for `law`.
        step
            The number of steps, or `np.inf` for the stationary law.

        Returns
        -------
        Distance
            The value, its bounds and its numerical error.
        """
        return self._distance(metric, checked_step(step))

    def density(self, x: ArrayLike, step: float, absolute_error: float = 0.0) -> Array:
        """The density, in one dimension.

        Parameters
        ----------
        x
            The points.
        step
            The number of steps, or `np.inf`.
        absolute_error
            The call is refused unless each value is right to 1% of itself, or to this.

        Returns
        -------
        ndarray
            The density at each point.
        """
        return self._density(x, checked_step(step), absolute_error)

    def acceptance(self, step: float = math.inf) -> float:
        """The mean probability that the next proposal is accepted.

        Parameters
        ----------
        step
            The number of steps taken so far.

        Returns
        -------
        float
            It is 1 for a chain with no Metropolis test.
        """
        with np.errstate(all="ignore"):
            return self._evolution.acceptance(checked_step(step))

    @property
    def relaxation_steps(self) -> float:
        """1/(1 − |λ|) for the eigenvalue λ of the bulk's slowest mode."""
        return self.relaxation


class DiffusionLaw(_Law):
    """What `diffusion_law` and `birth_death_law` return: a law at any time.

    Attributes
    ----------
    target
        The target.
    method
        How the law is computed.
    """

    def distance(self, metric: str, time: float) -> Distance:
        """The distance to the target.

        Parameters
        ----------
        metric
            As for `law`.
        time
            The time since the start.

        Returns
        -------
        Distance
            The value, its bounds and its numerical error.
        """
        return self._distance(metric, _checked_time(time))

    def density(self, x: ArrayLike, time: float, absolute_error: float = 0.0) -> Array:
        """The density, in one dimension.

        Parameters
        ----------
        x
            The points.
        time
            The time since the start.
        absolute_error
            The call is refused unless each value is right to 1% of itself, or to this.

        Returns
        -------
        ndarray
            The density at each point.
        """
        return self._density(x, _checked_time(time), absolute_error)


def _checked_time(time: float) -> float:
    value = as_floats(time, "A time")
    if value.ndim or not value >= 0:
        raise Error(f"A time must be one number of at least 0, not {time!r}.")
    return float(value)
