from typing import Literal

import numpy as np

from samplerbench.core.arrays import Array, Indices
from samplerbench.core.target import NormalLaw
from samplerbench.targets.bases.mixture import Components, GaussianMixture

_SIDE = 2.6  # four standard deviations inside the upright bars
_MIDDLE = 5.0


class FourBars(GaussianMixture):
    """Four thin Gaussian bars of equal weight that frame a square in the plane.

    The means are (0, 8) and (0, 2), with variances (1.2, 0.01), and (−3, 5) and (3, 5), with (0.01, 2).
    The upright bars' regions are x₁ < −2.6 and x₁ > 2.6, and x₂ = 5 parts the strip between them.
    """

    name = "four-bars"

    dim: Literal[2] = 2

    @property
    def components(self) -> Components:
        return Components(
            weights=np.full(4, 0.25),
            means=np.array([[0.0, 8.0], [0.0, 2.0], [-3.0, 5.0], [3.0, 5.0]]),
            variances=np.array([[1.2, 0.01], [1.2, 0.01], [0.01, 2.0], [0.01, 2.0]]),
        )

    def mode_of(self, x: Array) -> Indices:
        across, up = self.as_points(x).T
        return np.select([across < -_SIDE, across > _SIDE, up < _MIDDLE], [2, 3, 1], 0)

    @property
    def mode_weights(self) -> Array:
        level = self.mass_of_box([-_SIDE, _MIDDLE], [_SIDE, np.inf])
        upright = self.mass_of_box([_SIDE, -np.inf], [np.inf, np.inf])
        return np.array([level, level, upright, upright])

    @property
    def start(self) -> NormalLaw:
        """The middle of the top bar."""
        return NormalLaw(np.array([0.0, 8.0]), np.array([0.3, 0.01]))
