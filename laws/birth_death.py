"""The mean-field law of Langevin dynamics with birth and death, in one dimension.

∂ρ/∂t = (ρ′ + V′ρ)′ − ρ(log(ρ/π) − KL(ρ‖π)). The logarithm reads the density's far tails, so this law is held
as masses, each with its own relative accuracy, and not as the diffusion's difference from π.
"""

import math

import numpy as np
from scipy.special import logsumexp, softmax

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.registry import resolve
from samplerbench.core.target import NormalLaw, Target
from samplerbench.engine.driver import TargetSpec
from samplerbench.laws.diffusion_law import spectral_gap
from samplerbench.laws.grid.extent import extent_of, potential_at
from samplerbench.laws.interface import DEFAULT_START, DiffusionLaw, Distance, Evolution, checked_start

_TICK = 1 / 64  # on the coarse grid; the fine one halves it and the spacing
_CELLS = (200, 600)  # the least and the most on the coarse grid
_START_REACH = 6.0  # standard deviations
_FASTEST = 8.0  # log of the largest rate, times dx²
_SETTLED = 60.0  # by this time the law is π to rounding
_NEGLIGIBLE = 1e-150  # products of smaller numbers are subnormal, and slow
_ROUNDING = 1e-11  # of a mass, after many ticks


def _transitions(log_target: Array, spacing: float, time: float) -> Array:
    """Of the chain that moves to a neighbour at the rate exp(−(Vⱼ − Vᵢ)/2)/dx², which keeps π exactly.

    Only positive numbers are added and multiplied, so small entries are as accurate as large ones.
    """
    rise = np.diff(log_target) / 2
    slowed = -np.maximum(np.abs(rise) - _FASTEST, 0)  # on a steep wall both rates of a pair are slowed alike
    rates = (np.diag(np.exp(slowed + rise), -1) + np.diag(np.exp(slowed - rise), 1)) / spacing**2
    squarings = max(16, math.ceil(math.log2(2 * time * rates.sum(axis=0).max())))
    matrix: Array = rates * (time / 2**squarings)
    matrix += np.diag(1 - matrix.sum(axis=0))
    for _ in range(squarings):
        matrix[matrix < _NEGLIGIBLE] = 0.0
        matrix = matrix @ matrix
        matrix /= matrix.sum(axis=0)
    matrix[matrix < _NEGLIGIBLE] = 0.0
    return matrix


class _Cells:
    """Alternates the diffusion with the exact flow of birth and death, ρ ← π(ρ/π)^exp(−t), renormalised."""

    def __init__(self, target: Target, start: NormalLaw, edges: Array, tick: float) -> None:
        self.centres, self.spacing, self._tick = (edges[1:] + edges[:-1]) / 2, edges[1] - edges[0], tick
        potential = potential_at(target, self.centres)
        if not np.isfinite(potential).all():
            raise Unsupported(f"The potential of {target.spec} is not finite wherever the start has mass.")
        self.log_target: Array = -potential - logsumexp(-potential)
        self._half_diffusion = _transitions(self.log_target, self.spacing, tick / 2)
        self._history = [softmax(-((self.centres - start.mean) ** 2) / (2 * start.variance))]

    def masses(self, time: float) -> Array:
        whole, part = divmod(time / self._tick, 1)
        kept = math.exp(-self._tick)
        while len(self._history) < whole + 2:
            masses = self._half_diffusion @ self._history[-1]
            masses = softmax(kept * np.log(masses) + (1 - kept) * self.log_target)
            self._history.append(self._half_diffusion @ masses)
        between: Array = (1 - part) * self._history[int(whole)] + part * self._history[int(whole) + 1]
        return between

    def distance(self, metric: str, time: float) -> float:
        masses, target = self.masses(time), np.exp(self.log_target)
        if metric == "tv":
            return float(np.abs(masses - target).sum() / 2)
        # Each term is positive and of second order, so that a KL of 1e-20 does not cancel away.
        log_ratio = np.log(np.maximum(masses, 1e-300)) - self.log_target
        is_near = np.abs(log_ratio) < 1e-4
        near = target * log_ratio**2 * (1 / 2 + log_ratio / 3)
        return float(np.where(is_near, near, masses * (log_ratio - 1) + target).sum())


class _BirthDeath(Evolution):
    method = "mean-field finite volumes"

    def __init__(self, target: Target, start: NormalLaw) -> None:
        extent, deviation = extent_of(target), math.sqrt(start.variance)
        low = min(extent.low, float(start.mean) - _START_REACH * deviation)
        high = max(extent.high, float(start.mean) + _START_REACH * deviation)
        if (high - low) / _CELLS[1] > (spacing := min(extent.scale / 3, deviation)):
            raise Unsupported(
                f"The birth-death law on {target.spec} needs a finer grid than {2 * _CELLS[1]} cells. "
                "Start nearer to the target, with a variance like that of one of its modes."
            )
        cells = max(_CELLS[0], math.ceil((high - low) / spacing))
        self._target = target
        self._coarse, self._fine = (
            _Cells(target, start, np.linspace(low, high, k * cells + 1), _TICK / k) for k in (1, 2)
        )

    def distance(self, metric: str, time: float) -> Distance:
        if metric not in ("kl", "tv"):
            raise Unsupported(f"The birth-death law has kl and tv, not {metric}.")
        coarse, fine = (cells.distance(metric, min(time, _SETTLED)) for cells in (self._coarse, self._fine))
        return Distance.of(fine, abs(fine - coarse) + _ROUNDING ** (2 if metric == "kl" else 1))

    def density(self, x: Array, time: float) -> Array:
        cells = self._fine
        density: Array = np.interp(x, cells.centres, cells.masses(min(time, _SETTLED)) / cells.spacing, 0, 0)
        return density

    def relaxation(self) -> float:
        """Near π, birth and death add 1 to the rate of every mode."""
        return 1 / (1 + spectral_gap(self._target))


def birth_death_law(target: TargetSpec, start: NormalLaw = DEFAULT_START) -> DiffusionLaw:
    """The law of the `birth-death` sampler with infinitely many particles, at `rate` 1.

    Parameters
    ----------
    target
        A target in one dimension.
    start
        The normal law at time 0.

    Returns
    -------
    DiffusionLaw
        The law at any time. Its distances are "kl" and "tv".

    Examples
    --------
    >>> faster = sb.birth_death_law("gaussian").distance("kl", 0.5).value
    >>> print(faster < sb.diffusion_law("gaussian").distance("kl", 0.5).value)
    True
    """
    resolved = resolve(Target, target)
    if resolved.dim != 1:
        raise Unsupported(
            f"The birth-death law is for one dimension, but {resolved.spec} has {resolved.dim}."
        )
    mean, variance = checked_start(start, 1)
    with np.errstate(all="ignore"):
        return DiffusionLaw(_BirthDeath(resolved, NormalLaw(float(mean[0]), float(variance[0]))), resolved)
