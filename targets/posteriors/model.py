"""A Bayesian model, as the potential of its posterior on both scales."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from samplerbench.core.arrays import Array, Mask
from samplerbench.targets.posteriors.transforms import (
    REAL,
    Constraint,
    constrain,
    log_jacobian,
    pulled_back,
    rules_of,
    unconstrain,
)


def numbered(name: str, count: int, constraint: Constraint = REAL) -> dict[str, Constraint]:
    """The parameters name[1] to name[count]."""
    return {f"{name}[{k + 1}]": constraint for k in range(count)}


class PosteriorModel(ABC):
    def __init__(self, constraints: Mapping[str, Constraint], data: Array) -> None:
        """`constraints` go by the name of each parameter, in their order. `data` is all that V reads."""
        self.names, self.rules, self.data = tuple(constraints), rules_of(constraints), data
        self.free_dim = len(self.names)

    @property
    def numbers_per_point(self) -> float:
        """As for a target."""
        return self.data.size

    @abstractmethod
    def potential(self, x: Array) -> Array:
        """−log(prior × likelihood) on the natural scale. It need not check the constraints."""

    @abstractmethod
    def gradient(self, x: Array) -> Array: ...

    def to_free(self, x: Array) -> Array:
        return unconstrain(self.rules, x)

    def to_natural(self, z: Array) -> Array:
        return constrain(self.rules, z)

    def _inside(self, x: Array) -> Mask:
        return np.logical_and.reduce(np.isfinite(self.to_free(x)), axis=1)

    def natural_potential(self, x: Array) -> Array:
        return np.where(self._inside(x), self.potential(x), np.inf)

    def natural_gradient(self, x: Array) -> Array:
        return np.where(self._inside(x)[:, None], self.gradient(x), np.nan)

    def free_potential(self, z: Array) -> Array:
        x = constrain(self.rules, z)
        return self.potential(x) - log_jacobian(self.rules, z, x)

    def free_gradient(self, z: Array) -> Array:
        x = constrain(self.rules, z)
        return pulled_back(self.rules, z, x, self.gradient(x))
