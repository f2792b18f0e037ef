"""The direction across its modes that a target may offer to umbrella sampling."""

from typing import NamedTuple

import numpy as np

from samplerbench.core.arrays import Array


class BiasCoordinate(NamedTuple):
    """The modes lie apart along the unit vector `direction`, between `low` and `high`."""

    direction: Array
    low: float
    high: float

    @classmethod
    def first_axis(cls, dim: int, low: float, high: float) -> "BiasCoordinate":
        return cls(np.eye(1, dim)[0], low, high)
