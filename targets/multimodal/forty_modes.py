from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import owens_t

from samplerbench.core.arrays import Array, Indices
from samplerbench.core.component import Seed
from samplerbench.core.target import NormalLaw
from samplerbench.targets.bases.mixture import Components, GaussianMixture

_MODES = 40
_HALF_WIDTH = 40.0
_LEAST_GAP = 6.0


def _fan_masses(first: Array, second: Array) -> Array:
    """The mass of N(0, I) in each triangle (0, first, second), negative where its corners run clockwise."""
    along = (second - first) / np.linalg.norm(second - first, axis=-1, keepdims=True)
    height = first[..., 0] * along[..., 1] - first[..., 1] * along[..., 0]
    slopes = np.array([(corner * along).sum(axis=-1) / height for corner in (first, second)])
    # Owen's T is the mass of a wedge beyond a line at this height.
    right_triangles = np.arctan(slopes) / (2 * np.pi) - owens_t(height, slopes)
    masses: Array = right_triangles[1] - right_triangles[0]
    return masses


class FortyModes(GaussianMixture):
    """Forty unit Gaussians of equal weight, scattered over [−40, 40]² by `seed`.

    π = Σ N(μₖ, I)/40. Each mean is uniform on the part of the square that is at least 6 from the earlier
    ones, so every component is a mode. Its region holds the points nearer to it than to any other.
    """

    name = "forty-modes"

    dim: Literal[2] = 2
    seed: Seed = 0

    @cached_property
    def components(self) -> Components:
        rng, means = np.random.default_rng(self.seed), np.empty((0, 2))
        while len(means) < _MODES:
            candidate = _HALF_WIDTH * (2 * rng.random(2) - 1)
            if (np.linalg.norm(means - candidate, axis=1) >= _LEAST_GAP).all():
                means = np.vstack([means, candidate])
        return Components(np.full(_MODES, 1 / _MODES), means, np.ones_like(means))

    def mode_of(self, x: Array) -> Indices:
        means = self.components.means
        nearest: Indices = (self.as_points(x) @ means.T - (means**2).sum(axis=1) / 2).argmax(axis=1)
        return nearest

    @cached_property
    def mode_weights(self) -> Array:
        from scipy.spatial import Voronoi

        weights, means, _ = self.components
        # Four distant points close the outer cells, far beyond any mass.
        distant = 20 * _HALF_WIDTH * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
        diagram, masses = Voronoi(np.vstack([means, distant])), []
        for mean, region in zip(means, diagram.point_region, strict=False):
            corners = diagram.vertices[diagram.regions[region]]
            corners = corners[np.argsort(np.arctan2(*(corners - mean).T[::-1]))]  # anticlockwise
            from_means = corners[:, None] - means
            masses.append(_fan_masses(from_means, np.roll(from_means, -1, axis=0)).sum(axis=0) @ weights)
        return np.array(masses)

    @property
    def start(self) -> NormalLaw:
        return NormalLaw(3.0, 1.0)
