"""MALA moves of a whole ensemble on a potential built from V, and the law that annealing starts from."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import logsumexp

from samplerbench.algorithms.overdamped.mala import mala_step
from samplerbench.algorithms.particles.mala_move import Tilt, mala_move
from samplerbench.algorithms.particles.whitening import Whitening
from samplerbench.algorithms.stepped import Stepped
from samplerbench.core.arrays import Array, Indices
from samplerbench.core.noise import Noise
from samplerbench.core.state import State
from samplerbench.core.target import Target
from samplerbench.core.target_view import TargetView

_LEAST_EFFECTIVE = 16  # families; the mean weight then has a relative error of about 1/4 at most
_HEAVIEST_TAIL = 0.7  # Pareto shape, past which a mean of weights falls short (Vehtari et al., 2024)


def _tail_shape(log_weights: Array) -> float:
    """Hill's estimate of the Pareto shape of the largest weights."""
    finite = np.sort(log_weights[log_weights > -np.inf])
    count = int(min(len(finite) / 5, 3 * np.sqrt(len(finite))))
    return float(finite[-count:].mean() - finite[-count - 1])


def log_mean_weight(
    log_weights: Array, offset: float = 0.0, ancestors: Indices | None = None
) -> float | None:
    """`offset` plus the log of the mean weight, or None where that may be far too low.

    Particles with the same first ancestor are a family. The families are nearly independent, so the sum of
    their squared shares estimates the relative variance from above (Chan and Lai, 2013).
    """
    total = float(logsumexp(log_weights))
    shares = np.exp(log_weights - total)
    if ancestors is not None:
        shares = np.bincount(ancestors, shares)
    if not shares @ shares <= 1 / _LEAST_EFFECTIVE or _tail_shape(log_weights) > _HEAVIEST_TAIL:
        return None
    return offset + total - float(np.log(len(log_weights)))


class InitialGaussian(NamedTuple):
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
    def place(state: State, target: TargetView, x: Array) -> None:
        state.x, state.cache = x, {"potential": target.potential(x), "gradient": target.gradient(x)}

    @staticmethod
    def move(state: State, target: TargetView, noise: Noise, tilt: Tilt, whitening: Whitening) -> float:
        """One MALA move, whose step suits a law of curvature 1 after `whitening`. Returns the acceptance."""
        return mala_move(state, target, noise, mala_step(1.0, target.dim), whitening, tilt)
