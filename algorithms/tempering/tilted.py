"""MALA moves of a whole ensemble on a potential built from V, and the law that annealing starts from."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from scipy.special import logsumexp

from samplerbench.algorithms.metropolis_langevin import hastings, mala_step, propose
from samplerbench.algorithms.stepped import Stepped
from samplerbench.core.array_noise import ArrayNoise
from samplerbench.core.arrays import Array, as_columns
from samplerbench.core.engine.state import State
from samplerbench.core.target import Target

# From points, V and ∇V there, the potential that is sampled and its gradient.
Tilt = Callable[[Array, Array, Array], tuple[Array, Array]]

_LEAST_EFFECTIVE = 10  # particles


def log_mean_weight(log_weights: Array, offset: float = 0.0) -> float | None:
    """`offset` plus the log of the mean weight. None if few particles carry it: it may be far too low."""
    total = float(logsumexp(log_weights))
    if not 2 * total - logsumexp(2 * log_weights) >= np.log(_LEAST_EFFECTIVE):
        return None
    return offset + total - float(np.log(len(log_weights)))


class Cloud(NamedTuple):
    """N(centre, width²·I)."""

    centre: Array
    width: float

    @classmethod
    def around(cls, start: Array, curvature: float, breadth: float) -> Self:
        """`breadth` times as wide as a mode, and no narrower than the start."""
        return cls(start.mean(axis=0), float(np.sqrt(breadth**2 / curvature + start.var(axis=0).max())))

    def potential(self, x: Array) -> Array:
        """Minus the log of its normalised density."""
        terms = ((x - self.centre) / self.width) ** 2 + np.log(2 * np.pi * self.width**2)
        return np.asarray(terms.sum(axis=1) / 2)

    def blend(self, share: float) -> Tilt:
        """The geometric path from this law, at share 0, to the target, at share 1."""
        return lambda x, potential, gradient: (
            share * potential + (1 - share) * self.potential(x),
            share * gradient + (1 - share) * (x - self.centre) / self.width**2,
        )


class TiltedMala(Stepped):
    fixed_cost = True

    def default_step(self, curvature: float, dim: int) -> float:
        return mala_step(curvature, dim)

    def curvature(self, dim: int) -> float:
        """The curvature that the step is suited to."""
        return mala_step(1.0, dim) / self.h

    def arrays_per_chain(self, target: Target) -> float:
        return 16

    @staticmethod
    def place(state: State, target: Target, x: Array) -> None:
        state.x, state.cache = x, {"potential": target.potential(x), "gradient": target.gradient(x)}

    @staticmethod
    def move(state: State, target: Target, noise: ArrayNoise, tilt: Tilt, curvature: float) -> float:
        """Move every particle once, for one evaluation each, and return the share that was accepted."""
        x, cache = state.x, state.cache
        h = np.full(len(x), mala_step(curvature, x.shape[1]))
        xi, y, log_ratio = noise.normal(x.shape), np.empty(x.shape, order="F"), np.empty(len(x))
        here, slope_here = tilt(x, cache["potential"], cache["gradient"])
        propose(y.T, as_columns(x), as_columns(slope_here), as_columns(xi), h, np.sqrt(2 * h))
        potential, gradient = target.potential(y), target.gradient(y)
        there, slope_there = tilt(y, potential, gradient)
        hastings(log_ratio, as_columns(slope_here), as_columns(slope_there), as_columns(xi), np.sqrt(2 * h))

        accepted = np.log(noise.uniform(len(x))) < here - there + log_ratio
        state.x = np.where(accepted[:, None], y, x)
        cache["potential"] = np.where(accepted, potential, cache["potential"])
        cache["gradient"] = np.where(accepted[:, None], gradient, cache["gradient"])
        return float(accepted.mean())
