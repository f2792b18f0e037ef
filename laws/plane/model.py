"""A chain on one lattice.

Masses p at the points stand for a law. With B the splines at the points and K their means after a step from
there, the masses after a step solve Bp′ = Kp. Only the excess over the target's masses is followed.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigs, splu

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.laws.grid.noise_rules import noise_rule
from samplerbench.laws.grid.space import TooLarge
from samplerbench.laws.plane.lattice import ORDER, Lattice
from samplerbench.laws.product_tv import Complexes
from samplerbench.laws.step import ProbedStep

_MOST_PLACES = 2 * 10**7  # at which the step is run
_MOST_ENTRIES = 5 * 10**6  # of its matrix
_CHUNK = 2**16
_MOST_STEPPED = 256  # later steps are reached through a Krylov space
_KRYLOV = 48


class _Modes(NamedTuple):
    factors: Complexes  # by which a step multiplies each
    amounts: Complexes  # (vector of the basis, mode), at first
    basis: Array


def _solver(matrix: Any) -> Callable[[Array], Array]:
    try:
        solve: Callable[[Array], Array] = splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0.01).solve
    except RuntimeError:
        raise Unsupported("it mixes too slowly, if at all, for a grid to resolve its slowest mode") from None
    return solve


class PlaneModel:
    def __init__(self, step: ProbedStep, lattice: Lattice, reach: Array, level: int) -> None:
        """`reach` is (noise, axis): the most that each noise moves the position."""
        self.lattice, self._step = lattice, step
        cells = np.abs(reach) / lattice.spacing
        self._noise, self._weights = noise_rule(
            4 * cells.max(axis=1), step.normals, 3 + level, len(cells) // 2
        )
        # The target's own change is summed on a finer lattice, unless the noise smooths the splines enough.
        self._finer = int(np.clip(math.ceil(0.8 / np.linalg.norm(cells, axis=0).min()), 1, 3))
        if lattice.size * len(self._weights) * self._finer**2 > _MOST_PLACES:
            raise TooLarge(f"the law needs the step at more than {_MOST_PLACES:,} points")
        if lattice.size * np.prod(ORDER + 10 * np.linalg.norm(cells, axis=0)) > _MOST_ENTRIES:
            raise TooLarge("its noise is too wide for the target's grid in the plane")
        self._splines = lattice.means(lattice.cells[:, None] * 1.0, np.ones(1)).T.tocsr()
        rows = max(1, _CHUNK // len(self._weights))
        self._chunks = [slice(first, first + rows) for first in range(0, lattice.size, rows)]
        after = sparse.vstack(
            [lattice.means(self._moved(lattice.cells[c]), self._weights) for c in self._chunks]
        )
        self._change = (after.T - self._splines).tocsr()
        self.leaving: Array = 1 - after.sum(axis=1)
        self._source = self._change @ lattice.masses if self._finer == 1 else self._finer_source()
        self._history: dict[int, Array] = {}
        self._modes: dict[float, _Modes] = {}

    def _moved(self, cells: Any) -> Array:
        """(point, node of the noise, axis), in cells."""
        states = np.repeat(self.lattice.points_at(cells), len(self._noise), axis=0)[:, None]
        normals, uniforms = np.hsplit(np.tile(self._noise, (len(cells), 1)), [self._step.normals])
        return self.lattice.cells_of(self._step(states, normals, uniforms)[:, 0]).reshape(len(cells), -1, 2)

    def _finer_source(self) -> Array:
        lattice, source = self.lattice, np.zeros(self.lattice.size)
        for offset in (np.array(list(np.ndindex(self._finer, self._finer))) + 0.5) / self._finer - 0.5:
            for chunk in self._chunks:
                cells = lattice.cells[chunk] + offset
                masses = np.exp(-lattice.target.potential(lattice.points_at(cells)) - lattice.log_normaliser)
                moved = self._moved(cells).reshape(1, -1, 2), np.outer(masses, self._weights).reshape(1, -1)
                source += (lattice.means(*moved) - lattice.means(cells[None], masses[None])).toarray()[0]
        return source / self._finer**2

    @cached_property
    def _inverse(self) -> Callable[[Array], Array]:
        """Of the change, among masses that sum to 0. What leaves the lattice comes back as the target."""
        solve = _solver(self._change)
        returned = solve(self._splines @ self.lattice.masses)

        def inverse(moments: Array) -> Array:
            found = solve(moments)
            return found - returned * float(found.sum() / returned.sum())

        return inverse

    @cached_property
    def limit(self) -> Array:
        first = self._inverse(-self._source)
        return first + self._inverse(-self._source - self._change @ first)

    @cached_property
    def gap(self) -> float:
        """1 − |λ| for the slowest of the modes nearest to λ = 1."""
        size, masses = self.lattice.size, self.lattice.masses
        operator = LinearOperator((size, size), lambda p: self._inverse(self._splines @ p), dtype=np.float64)
        first = np.sqrt(masses) * np.random.default_rng(0).standard_normal(size)
        inverses, modes = eigs(operator, k=8, v0=first, tol=1e-6)
        # A true mode moves mass in the bulk. The others live where the lattice is too coarse for the tails.
        in_bulk = (masses > 1e-4 * masses.max()) @ np.abs(modes) > 0.3 * np.abs(modes).sum(axis=0)
        changes = 1 / inverses[in_bulk if in_bulk.any() else slice(None)]
        return float(np.min(-(2 * changes.real + np.abs(changes) ** 2) / (1 + np.abs(1 + changes))))

    @cached_property
    def _fit(self) -> Callable[[Array], Array]:
        return _solver(self._splines)

    def after(self, start: Array, steps: int) -> Array:
        """The excess, from these masses. A model serves one start."""
        if steps not in self._history:
            far = steps > _MOST_STEPPED
            self._history[steps] = self._decayed(start, steps) if far else self._stepped(start, steps)
        return self._history[steps]

    def _stepped(self, start: Array, steps: int) -> Array:
        known = max((step for step in self._history if step <= steps), default=0)
        excess = self._history.get(known, start - self.lattice.masses)
        for _ in range(known, steps):
            excess = excess + self._fit(self._change @ excess + self._source)
            excess -= excess.sum() * self.lattice.masses
        return excess

    def _decayed(self, start: Array, steps: int) -> Array:
        steps -= _MOST_STEPPED
        if steps * self.gap > 60:
            return self.limit
        shift = 4.0 ** round(math.log(steps / 10, 4))  # so that nearby counts share one Krylov space
        if shift not in self._modes:
            self._modes[shift] = self._arnoldi(self.after(start, _MOST_STEPPED) - self.limit, shift)
        factors, amounts, basis = self._modes[shift]
        # Modes that the chain does not have would grow. They are the fastest, and long gone.
        powers = np.where(np.abs(factors) < 1, np.exp(steps * np.log(factors)), 0)
        return np.asarray(self.limit + (amounts @ powers).real @ basis)

    def _arnoldi(self, difference: Array, shift: float) -> _Modes:
        """Of (1 − shift·change)⁻¹, which suits about ten times `shift` steps."""
        size, solve = float(np.linalg.norm(difference)), _solver(self._splines - shift * self._change)
        basis, images = np.zeros((2, _KRYLOV, len(difference)))
        for k in range(_KRYLOV):
            for _ in range(2):
                difference = difference - basis @ difference @ basis
                difference /= np.linalg.norm(difference)
            basis[k], difference = difference, solve(self._splines @ difference)
            images[k] = difference = difference - difference.sum() * self.lattice.masses
        inverses, vectors = np.linalg.eig(basis @ images.T)
        amounts = size * vectors * np.linalg.solve(vectors, np.eye(_KRYLOV)[0])
        return _Modes(1 + (1 - 1 / inverses.astype(complex)) / shift, amounts, basis)
