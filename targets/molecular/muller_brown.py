from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from samplerbench.core.arrays import Array, Indices
from samplerbench.core.bias_coordinate import BiasCoordinate
from samplerbench.core.target import NormalLaw, Target
from samplerbench.targets.bases.plane_grid import PlaneGrid

# A, a, b, c, x₀, y₀ of each term, from Müller and Brown (1979).
_TERMS = np.array(
    [
        [-200, -1, 0, -10, 1, 0],
        [-100, -1, 0, -10, 0, 0.5],
        [-170, -6.5, 11, -6.5, -0.5, 1.5],
        [15, 0.7, 0.6, 0.7, -1, 1],
    ]
)
_MOST_CONCAVE = 200 * 20 + 100 * 20 + 170 * 24  # bounds −∇²U: the wells' stiffnesses; the last term is convex
_CORNER, _CELL, _CELLS = np.array([-4.5, -2.5]), 0.014, 500  # beyond this square U > 13,000
# Values of x₂ − x₁ near the two saddles, halfway between diagonals of the grid.
_CUTS = 2 - _CELL * np.array([136.5, 40.5])


class MullerBrown(Target):
    """The Müller–Brown surface at a chosen `temperature`: three wells joined by a bent path.

    V = U/T, with U = Σ A exp(a(x₁ − x₀)² + b(x₁ − x₀)(x₂ − y₀) + c(x₂ − y₀)²). The deepest well lies 106
    below its saddle. Facts come from the midpoint rule on a grid finer than the narrowest well, and draws
    from rejection under a bound on each of its cells. The regions cut x₂ − x₁ at the saddles.
    """

    name = "muller-brown"
    family = "multimodal"

    dim: Literal[2] = 2
    temperature: Annotated[float, Field(ge=2, le=200)] = 20.0

    def _terms(self, x: Array) -> tuple[Array, Array, Array]:
        """Each term of V, and the slopes of its exponent in x₁ and x₂."""
        height, a, b, c, x0, y0 = _TERMS.T
        u, v = x[:, :1] - x0, x[:, 1:] - y0
        terms = height / self.temperature * np.exp(a * u**2 + b * u * v + c * v**2)
        return terms, 2 * a * u + b * v, b * u + 2 * c * v

    def potential(self, x: Array) -> Array:
        return np.sum(self._terms(x)[0], axis=1)

    def gradient(self, x: Array) -> Array:
        terms, *slopes = self._terms(x)
        return np.column_stack([np.sum(terms * slope, axis=1) for slope in slopes])

    @cached_property
    def _cells(self) -> PlaneGrid:
        return PlaneGrid(self, _CORNER, _CELL, _CELLS, self._concavity)

    def _concavity(self, centres: Array) -> float:
        return _MOST_CONCAVE / self.temperature

    def compute_draws(self, n: int, rng: np.random.Generator) -> Array:
        return self._cells.draw(n, rng)

    def mode_of(self, x: Array) -> Indices:
        return np.searchsorted(_CUTS, self.as_points(x) @ [-1.0, 1.0])

    @cached_property
    def mode_weights(self) -> Array:
        return np.asarray(np.bincount(self.mode_of(self._cells.centres), self._cells.masses), dtype=float)

    @cached_property
    def log_normaliser(self) -> float:
        return self._cells.log_normaliser

    @cached_property
    def minimiser(self) -> Array:
        from scipy.optimize import root

        def gradient(x: Array) -> Array:
            return np.asarray(self.gradient(x[None])[0])

        return np.asarray(root(gradient, self._cells.centres[self._cells.masses.argmax()]).x)

    @cached_property
    def mean(self) -> Array:
        return self._cells.masses @ self._cells.centres

    @cached_property
    def variance(self) -> Array:
        return np.asarray(self._cells.masses @ (self._cells.centres - self.mean) ** 2)

    @property
    def curvature(self) -> float:
        return 4100 / self.temperature  # across the deepest well

    @property
    def bias_coordinate(self) -> BiasCoordinate:
        return BiasCoordinate(np.array([-1.0, 1.0]) / np.sqrt(2), -0.6, 1.6)

    @property
    def start(self) -> NormalLaw:
        """The second deepest well, at the far end of the path."""
        return NormalLaw(np.array([0.62, 0.03]), 1 / self.curvature)
