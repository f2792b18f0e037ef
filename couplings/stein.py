"""Tests whether chains follow the target itself, which halving the step cannot show.

Stein's identity says that E[u·∇V − div u] = 0 under the target, for every field u. Under the chain's own
stationary law, the expected change of any function in one step is zero too, so such changes are control
variates. For a Langevin scheme at a tiny step they leave almost no noise.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import hadamard

from samplerbench.core.arrays import Array
from samplerbench.core.target import Target
from samplerbench.couplings.basis import Basis
from samplerbench.couplings.measurement import GROUPS, jackknife
from samplerbench.couplings.step import CoupledState, CoupledStep

SIGMAS = 7.0  # Student's t with 15 degrees of freedom passes this once in 240,000
# Two controls may agree to first order in the step. Their difference has no zero mean under the scheme's
# limit, so the regression must not use it.
_RIDGE = 1e-4
_IDENTITY = 2e-3  # the most variance that the controls leave of a function that they determine
_BENT = 5e-3  # the relative curvature in the normals above which signs cannot stand in for them
_MOST_BALANCED = 128  # normals in a step, each of which costs two more steps


class Offsets(NamedTuple):
    """The mean of each of Stein's functions, in its own standard deviations."""

    values: Array
    errors: Array
    unexplained: Array  # the share of each one's variance that the controls leave

    @property
    def are_significant(self) -> NDArray[np.bool]:
        return np.asarray(np.abs(self.values) > SIGMAS * self.errors + 1e-7)

    @property
    def are_identities(self) -> NDArray[np.bool]:
        """Such an offset is the same under any law."""
        return self.unexplained < _IDENTITY

    def agree_with(self, other: "Offsets") -> NDArray[np.bool]:
        return np.asarray(np.abs(other.values - self.values) < 0.3 * np.abs(self.values))


def _is_affine_in_normals(state: CoupledState, step: CoupledStep, normals: Array, uniforms: Array) -> bool:
    none, half, whole = (step(state, share * normals, uniforms).stacked for share in (0, 0.5, 1))
    return not np.linalg.norm(whole - 2 * half + none) > _BENT * np.linalg.norm(whole - none)


class SteinTest:
    def __init__(self, target: Target, basis: Basis, seed: int) -> None:
        self._target, self._basis, self._seed, dim = target, basis, seed, target.dim
        lines = basis.directions[:, [0, -1]][:, :dim]
        if dim > 2:
            others = np.column_stack([np.ones(dim), np.random.default_rng(0).standard_normal(dim)])
            others /= np.sqrt(basis.variances @ basis.on_axes(others.T).T ** 2)
            lines = np.hstack([lines, others])
        self._lines = lines

    def functions(self, x: Array) -> Array:
        """(row, function): for the field x − mean, and for four powers along a few directions."""
        y, force = x - self._basis.mean, self._target.gradient(x)
        t, pull, size = y @ self._lines, force @ self._lines, (self._lines**2).sum(axis=0)
        width = np.einsum("ij,ij->i", y, force) - x.shape[1]
        return np.column_stack([width, pull, *(t ** (n - 1) * (t * pull - n * size) for n in (1, 2, 3))])

    def _watched(self, state: CoupledState) -> Array:
        """The functions whose expected changes are the controls."""
        y = state.x - self._basis.mean
        t = y @ self._lines
        parts = [np.einsum("ij,ij->i", y, y), self._target.potential(state.x), t, t * t, t**3, t * t * t * t]
        if (v := state.v) is not None:
            w = v @ self._lines
            parts += [np.einsum("ij,ij->i", y, v), np.einsum("ij,ij->i", v, v), w, w * w, t * w, t * t * w]
        return np.column_stack(parts)

    def _controls(
        self, state: CoupledState, step: CoupledStep | None, is_tiny: bool, balanced: bool
    ) -> Array:
        if step is None:
            return np.empty((len(state.x), 0))
        normals, uniforms = step.noise(len(state.x), np.random.default_rng(self._seed))
        patterns, count = np.ones((1, 1)), normals.shape[1]
        if is_tiny and _is_affine_in_normals(state, step, normals, uniforms):
            normals = np.sign(normals)  # only two moments count, and signs have them with the least variance
            if balanced and count <= _MOST_BALANCED:
                patterns = hadamard(2 ** (count - 1).bit_length())[:, :count].astype(float)
        after = sum(
            self._watched(step(state, signs * normals, uniforms)) for signs in (*patterns, *-patterns)
        )
        return np.asarray(after / (2 * len(patterns)) - self._watched(state))

    def identity_offsets(self, state: CoupledState, tiny: CoupledStep, small: CoupledStep) -> Array:
        """Those that need no settled law, and so only a few rows. Zero for the other functions.

        Orthogonal patterns of signs give the noise its exact covariance. That shows an error in the
        correlation of two coordinates, which the noise of one pattern hides.
        """
        found = self.offsets([state], np.ones(1), tiny, is_tiny=True, balanced=True)
        if (is_seen := found.are_significant & found.are_identities).any():
            is_seen &= found.agree_with(self.offsets([state], np.ones(1), small, is_tiny=True, balanced=True))
        return np.where(is_seen, found.values, 0.0)

    def offsets(
        self,
        states: list[CoupledState],
        weights: Array,
        step: CoupledStep | None,
        is_tiny: bool,
        balanced: bool = False,
    ) -> Offsets:
        """Under a weighted sum of laws, whose rows are in the order of their groups."""
        tables = []
        for state in states:
            stein = self.functions(state.x)
            controls = np.nan_to_num(self._controls(state, step, is_tiny, balanced), posinf=0.0, neginf=0.0)
            tables.append(np.hstack([stein, controls]))
        count, scale = stein.shape[1], np.maximum(tables[-1].std(axis=0), 1e-300)
        means = (
            np.tensordot(weights, np.array(tables), 1).reshape(GROUPS, -1, len(scale)).mean(axis=1) / scale
        )
        centred = ((tables[-1] - tables[-1].mean(axis=0)) / scale).reshape(GROUPS, -1, len(scale))
        ridge = _RIDGE * np.eye(len(scale) - count)

        def fitted(gram: Array) -> Array:
            return np.asarray(np.linalg.solve(gram[count:, count:] + ridge, gram[count:, :count]), np.float64)

        grams = centred.mT @ centred / centred.shape[1]
        values, errors = jackknife(
            lambda mean, gram: mean[:count] - mean[count:] @ fitted(gram), means, grams
        )
        gram = grams.mean(axis=0)
        return Offsets(values, errors, 1 - (gram[count:, :count] * fitted(gram)).sum(axis=0))

    def density_change(self, x: Array, offsets: Array) -> Array:
        """The least relative change of the density, at each row, that explains the nonzero offsets."""
        seen = self.functions(x)[:, offsets != 0]
        seen = (seen - seen.mean(axis=0)) / seen.std(axis=0)
        gram = seen.T @ seen / len(seen)
        return np.asarray(seen @ np.linalg.solve(gram + 1e-3 * np.eye(len(gram)), offsets[offsets != 0]))
