"""The distance between two nearby laws, from the differences b of the means of test functions φ.

To first order W2² = bᵀG⁻¹b with G = E[∇φ∇φᵀ], and 2·KL = bᵀG⁻¹b with G = Cov φ. Any finite basis errs low.
"""

import math
from typing import NamedTuple

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.couplings.basis import Basis
from samplerbench.couplings.measurement import GROUPS, jackknife

# In high dimension a combination that hardly varies is a high power of ‖x‖, whose mean is far from linear.
_RIDGE = 1e-4


class GroupMoments(NamedTuple):
    """Each is given for every group of chains."""

    means: Array  # (group, law, function)
    gram: Array  # (group, function, function), under the middle law


def solve(gram: Array, differences: Array) -> Array:
    """On some targets two functions are one, so the matrix may be singular."""
    scale = np.sqrt(np.maximum(np.diag(gram), 1e-300))
    scaled = gram / np.outer(scale, scale) + 1e-9 * np.eye(len(gram))
    return np.asarray(np.linalg.solve(scaled, (differences / scale).T).T / scale)


class Projection:
    """Of laws given by coupled points, (law, group, row, dim). The one at `middle` gives the matrix G.

    `tilt`, (group, row), is a relative change of the middle law's density. Its means come last.
    """

    def __init__(self, basis: Basis, points: Array, middle: int, tilt: Array, is_transport: bool) -> None:
        self._basis, self._points, self._middle, self._tilt = basis, points, middle, tilt
        self._is_transport = is_transport
        means, grams = [], []
        self._fields: list[Array] = []
        for laws, weights in zip(points.swapaxes(0, 1), tilt, strict=True):
            if is_transport:
                own, fields = basis.with_gradients(laws[middle])
            else:
                own = basis.values(laws[middle])
                if not self._fields:
                    centre = own.mean(axis=1, keepdims=True)
                fields = (own - centre)[:, :, None]
            values = [own if law == middle else basis.values(x) for law, x in enumerate(laws)]
            tilted = (own - own.mean(axis=1, keepdims=True)) @ weights / len(weights)
            means.append([*(value.mean(axis=1) for value in values), tilted])
            self._fields.append(fields)
        if not is_transport:
            centre = np.mean([fields.mean(axis=1, keepdims=True) for fields in self._fields], axis=0)
            self._fields = [fields - centre for fields in self._fields]
        for fields in self._fields:
            flat = fields.reshape(len(fields), -1)
            gram = flat @ flat.T / fields.shape[1]
            grams.append(gram + _RIDGE * np.diag(np.diag(gram)))
        self.moments = GroupMoments(np.array(means), np.array(grams))

    def _fitted(self, weights: Array) -> Array:
        """The displacement, or the relative change of density, at each point: (group, row, dim or 1)."""
        means, gram = (part.mean(axis=0) for part in self.moments)
        coefficients = solve(gram, weights @ means)
        return np.array([np.tensordot(coefficients, fields, 1) for fields in self._fields])

    def shape_and_remainder(self, weights: Array) -> tuple[float, float, float]:
        """For a weighted sum of the laws: the mean size of the fit over its root mean square, and then the
        square of what the fit leaves unexplained in the mean and the covariance, with its standard error.
        """
        basis, fit = self._basis, self._fitted(weights)
        sizes = np.linalg.norm(fit, axis=2)
        shape = float(sizes.mean() / max(math.sqrt((sizes**2).mean()), 1e-300))
        laws = basis.on_axes(self._points - basis.mean)
        y, is_dense = laws[self._middle], basis.axes is not None

        def products(a: Array, b: Array) -> Array:
            return np.asarray((a.mT @ b if is_dense else (a * b).sum(axis=1)) / a.shape[1])

        first = np.tensordot(weights[:-1], laws.mean(axis=2), 1)
        second = sum(weight * products(law, law) for weight, law in zip(weights, laws, strict=False))
        tilt = weights[-1] * self._tilt[:, :, None]
        variances = basis.variances
        if self._is_transport:
            fit = basis.on_axes(fit)
            moved = products(y, fit)
            first, second = first - fit.mean(axis=1), second - moved - (moved.mT if is_dense else moved)
            scales = (
                np.ones_like(variances),
                2 * (variances + (variances[:, None] if is_dense else variances)),
            )
        else:
            tilt = tilt - fit
            scales = variances, 2 * variances * (variances[:, None] if is_dense else variances)
        first, second = first + (tilt * y).mean(axis=1), second + products(tilt * y, y)
        left = np.hstack([first / np.sqrt(scales[0]), (second / np.sqrt(scales[1])).reshape(GROUPS, -1)])
        square, error = jackknife(lambda mean: mean @ mean, left)
        return shape, float(square), float(error)


def distance(metric: str, norm: float, shape: float) -> float:
    """From √(bᵀG⁻¹b). TV is to first order, like the others, and may pass 1."""
    if metric == "kl":
        return norm**2 / 2
    return norm * {"w2": 1.0, "w1": shape, "tv": shape / 2}[metric]
