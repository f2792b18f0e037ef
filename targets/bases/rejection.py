"""Draws from a log-concave target in a few dimensions, by rejection from a Student t fitted to it."""

import numpy as np
from scipy.special import softmax

from samplerbench.core.arrays import Array
from samplerbench.core.target import Target

_PILOT = 8192
_MARGIN = 0.05  # added to the log of the bound
_LEAST_ACCEPTANCE = 0.01
_MOST_PROPOSALS = 2**16


class Rejection:
    """The t's tails are the heavier, so π/t has a maximum, which ascent from the worst pilot points finds.

    That is a search and no proof, so every proposal is held against the bound, and one above it is refused.
    """

    def __init__(self, target: Target, centre: Array, covariance: Array) -> None:
        from scipy.optimize import minimize

        self._target, self._freedom = target, 8.0 + 2 * target.dim
        self._centre, self._root = centre, np.linalg.cholesky(covariance)
        rng = np.random.default_rng(0)
        for _ in range(2):  # moments by importance sampling: a skewed target is far from its Laplace form
            z = self._proposals(_PILOT, rng)
            weights = softmax(self._log_ratio(z))
            if 1 / (weights @ weights) < 10 * target.dim:
                break
            self._centre = self._centre + self._root @ (weights @ z)
            self._root = self._root @ np.linalg.cholesky(np.atleast_2d(np.cov(z.T, aweights=weights)))
        z = self._proposals(_PILOT, rng)
        ratios = self._log_ratio(z)
        peaks = [
            minimize(self._descent, start, jac=True, method="L-BFGS-B").fun
            for start in z[np.argsort(ratios)[-24:]]
        ]
        self._bound = _MARGIN - min(peaks)
        self._acceptance = float(np.exp(ratios - self._bound).mean())

    def _proposals(self, n: int, rng: np.random.Generator) -> Array:
        scales = np.sqrt(self._freedom / rng.chisquare(self._freedom, (n, 1)))
        return rng.standard_normal((n, self._target.dim)) * scales

    def _points(self, z: Array) -> Array:
        return self._centre + z @ self._root.T

    def _log_ratio(self, z: Array) -> Array:
        tail = (self._freedom + z.shape[1]) / 2 * np.log1p((z**2).sum(axis=1) / self._freedom)
        return np.asarray(tail - self._target.potential(self._points(z)))

    def _descent(self, z: Array) -> tuple[float, Array]:
        slope = self._target.gradient(self._points(z[None]))[0] @ self._root
        return -self._log_ratio(z[None])[0], slope - (self._freedom + len(z)) * z / (self._freedom + z @ z)

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        if self._acceptance < _LEAST_ACCEPTANCE:
            raise self._target.lacks(
                "exact draws: it is too far from a Gaussian for rejection. Use the metric ksd"
            )
        kept, count = [], 0
        while count < n:
            z = self._proposals(min(_MOST_PROPOSALS, int(1.1 * (n - count) / self._acceptance) + 16), rng)
            excess = self._log_ratio(z) - self._bound
            if excess.max() > 0:
                raise self._target.lacks("exact draws: no bound for rejection was found. Use the metric ksd")
            kept.append(z[rng.exponential(size=len(z)) > -excess])
            count += len(kept[-1])
        return self._points(np.vstack(kept)[:n])
