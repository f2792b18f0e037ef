import math
from functools import cache, cached_property

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.moments import Moments
from samplerbench.core.target import Target
from samplerbench.targets.bases.plane_grid import PlaneGrid
from samplerbench.targets.posteriors.model import PosteriorModel, numbered
from samplerbench.targets.posteriors.posterior import Posterior
from samplerbench.targets.posteriors.transforms import POSITIVE

# The data set `brownian_motion_missing_middle_observations` of Inference Gym (Sountsov, Radul and
# contributors, 2020). Copyright 2020 The TensorFlow Probability Authors, Apache License 2.0.
_Y = np.ravel(
    [
        [0.21592641, 0.118771404, -0.07945447, 0.037677474, -0.27885845],
        [-0.1484156, -0.3250906, -0.22957903, -0.44110894, -0.09830782],
        *np.zeros((2, 5)),  # not observed
        [-0.8786016, -0.83736074, -0.7384849, -0.8939254, -0.7774566],
        [-0.70238715, -0.87771565, -0.51853573, -0.6948214, -0.6202789],
    ]
)
_TIMES = np.arange(1.0, len(_Y) + 1)
_SEEN = (_TIMES <= 10) | (_TIMES > 20)
_COUNT = int(_SEEN.sum())
_PRIOR_VARIANCE = 4.0  # of the log of each scale
# In the log scales the density is smooth, and negligible outside this square: the midpoint rule is exact.
_CORNER, _CELL, _CELLS = np.array([-18.0, -18.0]), 0.1, 220


class _Walk(PosteriorModel):
    def __init__(self) -> None:
        scales = {"innovation_scale": POSITIVE, "observation_scale": POSITIVE}
        super().__init__(scales | numbered("x", len(_Y)), _Y)
        self._constant = (len(_Y) + _COUNT + 2) / 2 * math.log(math.tau) + math.log(_PRIOR_VARIANCE)
        self._powers = np.array([len(_Y), _COUNT]) + 1.0

    def _residuals(self, x: Array) -> tuple[Array, Array, Array]:
        """The moves, the errors of observation, and the sum of squares of each over its scale."""
        moves, errors = np.hstack([x[:, 2:3], np.diff(x[:, 2:])]), (x[:, 2:] - _Y) * _SEEN
        squares = np.column_stack([np.sum(moves**2, axis=1), np.sum(errors**2, axis=1)])
        return moves, errors, squares * x[:, :2] ** -2

    def potential(self, x: Array) -> Array:
        logs, squares = np.log(x[:, :2]), self._residuals(x)[2]
        return self._constant + np.sum(logs * (self._powers + 0.5 / _PRIOR_VARIANCE * logs) + squares / 2, 1)

    def gradient(self, x: Array) -> Array:
        moves, errors, squares = self._residuals(x)
        by_scales = (self._powers + np.log(x[:, :2]) / _PRIOR_VARIANCE - squares) / x[:, :2]
        bends = np.hstack([-np.diff(moves), moves[:, -1:]])
        return np.hstack([by_scales, bends * x[:, :1] ** -2 + errors * x[:, 1:2] ** -2])


class _LogScales(Target):
    """Their posterior, with the path integrated out: y ~ N(0, s²·min(t, t′) + o²·I), taken along its axes."""

    _covariance = np.minimum.outer(_TIMES, _TIMES[_SEEN])  # of the path and its observed part, at s = 1
    _spectrum, _axes = np.linalg.eigh(_covariance[_SEEN])
    _y, _gain = _Y[_SEEN] @ _axes, _covariance @ _axes

    def _parts(self, x: Array) -> tuple[Array, Array]:
        """The variance of y along each axis that comes from the path, and that from the noise."""
        return np.exp(2 * x[:, :1]) * self._spectrum, np.exp(2 * x[:, 1:])

    def potential(self, x: Array) -> Array:
        variances = np.add(*self._parts(x))
        misfit = np.sum(np.log(math.tau * variances) + self._y**2 / variances, axis=1)
        return (misfit + np.sum(x**2, axis=1) / _PRIOR_VARIANCE) / 2 + math.log(math.tau * _PRIOR_VARIANCE)

    def gradient(self, x: Array) -> Array:
        parts = self._parts(x)
        slopes = (1 - self._y**2 / np.add(*parts)) / np.add(*parts)
        return np.column_stack([np.sum(slopes * part, axis=1) for part in parts]) + x / _PRIOR_VARIANCE

    def concavity(self, x: Array) -> Array:
        """The logs in V are convex. Each y²/2v curves down by at most y²/v, which a cell changes little."""
        return math.exp(_CELL) * np.sum(self._y**2 / np.add(*self._parts(x)), axis=1)

    def _shrinkage(self, x: Array) -> Array:
        return np.exp(2 * x[:, :1]) / np.add(*self._parts(x))

    def path_moments(self, x: Array) -> tuple[Array, Array]:
        """The mean and variance of the path, which is normal given these log scales."""
        shrinkage = self._shrinkage(x)
        variance = np.exp(2 * x[:, :1]) * (_TIMES - shrinkage @ self._gain.T**2)
        return (shrinkage * self._y) @ self._gain.T, variance

    def draw_paths(self, x: Array, rng: np.random.Generator) -> Array:
        """Paths from the prior, each corrected by how far its own observations miss the real ones."""
        paths = np.exp(x[:, :1]) * rng.standard_normal((len(x), len(_Y))).cumsum(axis=1)
        seen = paths[:, _SEEN] @ self._axes + np.exp(x[:, 1:]) * rng.standard_normal((len(x), _COUNT))
        return paths + (self._shrinkage(x) * (self._y - seen)) @ self._gain.T


_SCALES = _LogScales(dim=2)


@cache
def _cells() -> PlaneGrid:
    return PlaneGrid(_SCALES, _CORNER, _CELL, _CELLS, _SCALES.concavity)


@cache
def _moments() -> Moments:
    grid = _cells().centres
    mean, variance = _SCALES.path_moments(grid)
    mean, variance = np.hstack([np.exp(grid), mean]), np.hstack([0 * grid, variance])
    powers = mean, mean**2 + variance, mean**4 + 6 * mean**2 * variance + 3 * variance**2
    return Moments.exact(*(_cells().masses @ power for power in powers))


class BrownianMotion(Posterior):
    """Inference Gym's Brownian motion with unknown scales and ten missing observations, with exact truth.

    xₜ ~ N(xₜ₋₁, s²) from x₀ = 0, and yₜ ~ N(xₜ, o²), with log s and log o ~ N(0, 2²). Given the scales, the
    posterior is normal, so one quadrature gives its moments. It narrows into a funnel as o goes to 0.
    """

    name = "brownian-motion"

    @cached_property
    def model(self) -> PosteriorModel:
        return _Walk()

    def compute_draws(self, n: int, rng: np.random.Generator) -> Array:
        log_scales = _cells().draw(n, rng)
        return np.hstack([np.exp(log_scales), _SCALES.draw_paths(log_scales, rng)])

    @property
    def log_normaliser(self) -> float:
        return _cells().log_normaliser

    @property
    def moments(self) -> Moments:
        return Moments(*map(np.copy, _moments()))

    @property
    def mean(self) -> Array:
        return self.moments.mean

    @property
    def variance(self) -> Array:
        return self.moments.variance
