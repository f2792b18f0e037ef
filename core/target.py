"""The interface of a target π ∝ exp(−V)."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple
from weakref import WeakValueDictionary

import numba
import numpy as np
from numpy.typing import ArrayLike

from samplerbench.core.arrays import Array, Indices, as_count, as_floats, with_shape
from samplerbench.core.compiled import reentering
from samplerbench.core.component import Component, Dimension
from samplerbench.core.errors import Error, Unsupported
from samplerbench.core.oracle import (
    Oracle,
    Query,
    TargetKernel,
    evaluate_gradient,
    evaluate_potential,
    make_oracle,
)
from samplerbench.core.resources import require_memory

if TYPE_CHECKING:
    from samplerbench.core.function_target import FunctionTarget

Family = Literal["strongly-convex", "convex-outside-ball", "multimodal", "unknown"]


class NormalLaw(NamedTuple):
    """Independent normal coordinates."""

    mean: float | Array
    variance: float | Array


class GaussianForm(NamedTuple):
    """N(mean, Q diag(1/precisions) Qᵀ). Q is `rotation`, or the identity where that is None."""

    mean: Array
    precisions: Array
    rotation: Array | None


class Factor(NamedTuple):
    """Each of these coordinates of a product target follows this one-dimensional target."""

    target: "Target"
    coordinates: Indices


class Target(Component):
    """A distribution to sample. Points are rows, (n, dim).

    A subclass defines `compute_potential` and, where it has them, `compute_gradient`, `compute_draws` and
    the facts below. A fact that is unknown or untrue stays None.
    """

    role = "target"
    family: ClassVar[Family] = "unknown"
    # What can be offered, and the method that a subclass defines to offer it.
    _OFFERED_BY: ClassVar[dict[str, str]] = {
        "gradient": "compute_gradient",
        "exact draws": "compute_draws",
        "quantiles": "quantiles",
        "modes": "mode_of",
    }

    dim: Dimension = 1

    @staticmethod
    def from_functions(
        dim: int,
        potential: Callable[[Array], ArrayLike],
        gradient: Callable[[Array], ArrayLike] | None = None,
        **facts: Any,
    ) -> "FunctionTarget":
        """A target from NumPy functions of an (n, dim) array.

        Optional: `draw(n, rng)` for exact draws, `name`, `m`, `L`, `R` and `log_normaliser`.
        """
        from samplerbench.core.function_target import FunctionTarget

        return FunctionTarget.build(dim, potential, gradient, **facts)

    def potential(self, x: ArrayLike) -> Array:
        """V at each row of x."""
        points = self.as_points(x)
        return with_shape(self.compute_potential(points), points.shape[:1], f"The potential of {self.name}")

    def gradient(self, x: ArrayLike) -> Array:
        """∇V at each row of x."""
        points = self.as_points(x)
        return with_shape(self.compute_gradient(points), points.shape, f"The gradient of {self.name}")

    def draw(self, n: int, seed: int = 0) -> Array:
        """n independent exact draws."""
        n = as_count(n, "The number of draws")
        require_memory(3.0 * n * self.dim, f"Drawing {n:,} points in {self.dim:,} dimensions", "Draw fewer.")
        draws = self.compute_draws(n, np.random.default_rng(as_count(seed, "seed", least=0)))
        return with_shape(draws, (n, self.dim), f"The array of draws from {self.name}")

    def compute_potential(self, x: Array) -> ArrayLike:
        raise self.lacks("potential")

    def compute_gradient(self, x: Array) -> ArrayLike:
        raise self.lacks("gradient")

    def compute_draws(self, n: int, rng: np.random.Generator) -> ArrayLike:
        raise self.lacks("exact draws")

    def quantiles(self, levels: Array) -> Array:
        """The exact quantiles of each coordinate at these levels in (0, 1), as (levels, dim)."""
        raise self.lacks("quantiles")

    def mode_of(self, x: Array) -> Indices:
        """For each point, the mode whose region holds it, as an index into `mode_weights`."""
        raise self.lacks("modes")

    @property
    def offers(self) -> frozenset[str]:
        """What algorithms and metrics may ask of this target, in the words of their `needs`."""
        return frozenset(
            offer
            for offer, method in self._OFFERED_BY.items()
            if getattr(type(self), method, None) is not getattr(Target, method, None)
        )

    def require(self, needs: frozenset[str], user: str) -> None:
        """Raise `Unsupported` unless all that `user` needs is offered."""
        if missing := needs - self.offers:
            raise self.lacks(f"{' or '.join(sorted(missing))}, which {user} needs")

    def lacks(self, what: str) -> Unsupported:
        return Unsupported(f"The target {self.spec} has no {what}.")

    @property
    def m(self) -> float | None:
        """⟨∇V(x) − ∇V(y), x − y⟩ ≥ m‖x − y‖² whenever ‖x − y‖ ≥ R."""
        return None

    @property
    def R(self) -> float | None:
        """The distance from which m holds: 0 for a strongly convex target."""
        return 0.0 if self.family == "strongly-convex" else None

    @property
    def L(self) -> float | None:
        """−LI ≤ ∇²V ≤ LI everywhere."""
        return None

    @property
    def curvature(self) -> float | None:
        """The largest curvature that a chain meets in practice. It sets default steps and nothing else."""
        return self.L

    @property
    def log_normaliser(self) -> float | None:
        """log ∫exp(−V)."""
        return None

    @property
    def minimiser(self) -> Array | None:
        """A global minimiser of V."""
        return None

    @property
    def mean(self) -> Array | None:
        return None

    @property
    def variance(self) -> Array | None:
        """The variance of each coordinate."""
        return None

    @property
    def mode_weights(self) -> Array | None:
        """The mass of each region of `mode_of`."""
        return None

    @property
    def gaussian_form(self) -> GaussianForm | None:
        """Set if and only if the target is Gaussian."""
        return None

    @property
    def factors(self) -> tuple[Factor, ...] | None:
        """Set if the coordinates are independent. V is then the sum of the factors' potentials."""
        return (Factor(self, np.zeros(1, dtype=np.int64)),) if self.dim == 1 else None

    @property
    def kinks(self) -> tuple[float, ...]:
        """In one dimension, the points at which V is not infinitely differentiable."""
        return ()

    @property
    def start(self) -> NormalLaw:
        """Where chains start by default. A built-in target starts them away from itself."""
        return NormalLaw(0.0, 1.0)

    def oracle(self) -> Oracle:
        """This target for compiled samplers, which call back into Python for it."""
        _BRIDGED[id(self)] = self
        return make_oracle(_bridge, np.array([id(self)], dtype=np.int64).view(np.float64))

    def as_points(self, x: ArrayLike) -> Array:
        """x as float64 rows of this dimension."""
        points = as_floats(x, "x")
        if points.ndim != 2 or points.shape[1] != self.dim:
            raise Error(f"{self.spec} takes points as rows, (n, {self.dim}), not shape {points.shape}.")
        return points


class CompiledTarget(Target):
    """A target whose V and ∇V are one compiled kernel, which serves samplers and Python alike."""

    def kernel(self) -> tuple[TargetKernel, ArrayLike]:
        """The kernel, and the numbers that it receives as a flat array."""
        raise self.lacks("kernel")

    @cached_property
    def _compiled(self) -> tuple[TargetKernel, Array]:
        kernel, parameters = self.kernel()
        return kernel, np.array(parameters, dtype=np.float64).ravel()

    def oracle(self) -> Oracle:
        return make_oracle(*self._compiled)

    def compute_potential(self, x: Array) -> Array:
        potential = np.empty(len(x))
        evaluate_potential(self.oracle(), _columns(x), potential)
        return potential

    def compute_gradient(self, x: Array) -> Array:
        gradient = np.empty(x.shape[::-1])
        evaluate_gradient(self.oracle(), _columns(x), gradient)
        return gradient.T


def _columns(x: Array) -> Array:
    # To Numba a read-only array is another type, which the kernel was not compiled for.
    return np.require(x.T, requirements=["C", "W", "A"])


_BRIDGED: WeakValueDictionary[int, Target] = WeakValueDictionary()


def _answer(handle: Array, query: Query) -> None:
    target, active = _BRIDGED[int(handle.view(np.int64)[0])], query.active
    # Each function gets its own copy, which it may change or keep.
    with np.errstate(all="ignore"):
        if query.wants_potential:
            query.potential[:active] = target.potential(query.x[:, :active].copy().T)
        if query.wants_gradient:
            query.gradient[:, :active] = target.gradient(query.x[:, :active].copy().T).T


@reentering
def _bridge(handle: Array, query: Query) -> None:
    with numba.objmode():
        _answer(handle, query)
