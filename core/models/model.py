"""What a target needs of a model in a probabilistic programming language."""

import itertools
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported

if TYPE_CHECKING:
    from samplerbench.runtime.numba.native_density import NativeDensity

LOCK = threading.Lock()  # the functions that PyTensor and BridgeStan compile serve one thread at a time


class CompiledModel(ABC):
    """Points are rows. A simplex, say, has more coordinates on the natural scale than on the free one.

    What is compiled sits in cached properties, which a worker process makes for itself.
    """

    names: tuple[str, ...]  # of the natural coordinates
    free_dim: int
    numbers_per_point = 0.0  # so that no call of it is taken for NumPy code that is worth tracing
    fingerprint = ""  # of what the model reads from files
    log_density: Callable[[Any], Any] | None = None  # of one free point, if the model is in JAX

    @cached_property
    def native_density(self) -> "NativeDensity | None":
        """The log density and its gradient on the free scale, if they can be called by their address."""
        return None

    def __getstate__(self) -> dict[str, Any]:
        kind = type(self)
        return {
            k: v for k, v in vars(self).items() if not isinstance(getattr(kind, k, None), cached_property)
        }

    @abstractmethod
    def free_potential(self, z: Array) -> Array:
        """With the Jacobian of the map to the natural scale."""

    @abstractmethod
    def free_gradient(self, z: Array) -> Array: ...

    @abstractmethod
    def plain_potential(self, z: Array) -> Array:
        """The natural V at the image of z: without the Jacobian."""

    @abstractmethod
    def constrain(self, z: Array) -> Array: ...

    @abstractmethod
    def unconstrain(self, x: Array) -> Array:
        """Of a point in the support. Elsewhere it may give anything."""

    def to_natural(self, z: Array) -> Array:
        return self.constrain(z.reshape(-1, self.free_dim)).reshape(*z.shape[:-1], len(self.names))

    @np.errstate(all="ignore")
    def to_free(self, x: Array) -> Array:
        """NaN outside the support, where the way back does not lead to x."""
        rows = x.reshape(-1, len(self.names))
        z = self.unconstrain(rows)
        # Files round to six digits or so, and a simplex's coordinates then do not quite sum to 1.
        inside = np.isclose(self.constrain(z), rows, rtol=1e-4, atol=1e-5).all(axis=1, keepdims=True)
        return np.where(inside, z, np.nan).reshape(*x.shape[:-1], self.free_dim)

    def natural_potential(self, x: Array) -> Array:
        z, potential = self.to_free(x), np.full(len(x), np.inf)
        inside = np.isfinite(z).all(axis=1)
        potential[inside] = self.plain_potential(z[inside])
        return potential


def by_row(function: Callable[[Array], Any], points: Array, *shape: int) -> Array:
    """Apply a function of one point, whose result has this shape."""
    values = np.empty((len(points), *shape))
    with LOCK:
        for k, point in enumerate(np.array(points, order="C")):
            values[k] = function(point)
    return values


def coordinate_names(shapes: Mapping[str, tuple[int, ...]]) -> tuple[str, ...]:
    """In C's order, and counted from 0, as NumPyro, PyMC and ArviZ count."""
    return tuple(
        f"{name}[{','.join(map(str, index))}]" if shape else name
        for name, shape in shapes.items()
        for index in itertools.product(*map(range, shape))
    )


def refuse_discrete(names: Iterable[str]) -> NoReturn:
    raise Unsupported(
        f"The model has discrete latent variables ({', '.join(names)}), and targets are continuous. "
        "Sum them out of the likelihood."
    )
