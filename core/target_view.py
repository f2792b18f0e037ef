"""The `target` argument of a sampler."""

import inspect
from collections.abc import Callable
from types import MethodType
from typing import TYPE_CHECKING, Any

from samplerbench.core.arrays import Array, Indices
from samplerbench.core.bias_coordinate import BiasCoordinate
from samplerbench.core.facts import FactRecord
from samplerbench.core.mirror import MirrorMap
from samplerbench.core.nonsmooth import NonsmoothTerm
from samplerbench.core.target import Target

# Through these the target could be evaluated, or drawn from, and nothing would be counted.
_UNCOUNTED = frozenset({"compute_draws", "jax_log_density", "replace"})


def _holds_target(value: object) -> bool:
    if isinstance(value, tuple | list):
        return any(map(_holds_target, value))
    return isinstance(value, Target | FactRecord)


class TargetView:
    """The `target` argument of a sampler, which counts each evaluation. Points are rows, on the free scale.

    Attributes
    ----------
    dim, spec, offers, m, R, L, pl, curvature, data_size, mirror_map, nonsmooth_term, bias_coordinate
        Those of the `Target`. So are its parameters, and facts such as `variance`.
    draw
        `draw(n, seed)` gives exact draws, at one evaluation each.
    """

    dim: int
    spec: str
    offers: frozenset[str]
    m: float | None
    R: float | None
    L: float | None
    pl: float | None
    curvature: float | None
    data_size: int
    mirror_map: MirrorMap
    nonsmooth_term: NonsmoothTerm
    bias_coordinate: BiasCoordinate
    draw: Callable[[int, int], Array]

    def __init__(self, target: Target) -> None:
        self._target, self.dim = target, target.dim
        self.used_gradient = False

    def evaluate(self, name: str, *arguments: Any) -> Array:
        """One of the four functions below, by its name."""
        function: Callable[..., Array] = getattr(self._target, name)
        return function(*arguments)

    def potential(self, x: Array) -> Array:
        """V at `x`, as (chain,). It costs one evaluation, together with the gradient at the same points."""
        return self.evaluate("potential", x)

    def gradient(self, x: Array) -> Array:
        """∇V at `x`, as (chain, dim)."""
        self.used_gradient = True
        return self.evaluate("gradient", x)

    def hessian(self, x: Array) -> Array:
        """∇²V at `x`, as (chain, dim, dim). It costs `dim` evaluations."""
        return self.evaluate("hessian", x)

    def minibatch_gradient(self, x: Array, indices: Indices) -> Array:
        """An estimate of ∇V at `x` from the data in each row of `indices`, at their share of the cost."""
        return self.evaluate("minibatch_gradient", x, indices)

    def remember(self, x: Array, potential: Array, gradient: Array) -> None:
        """Say that V and ∇V were found at these points, so that asking again is free."""

    @property
    def free(self) -> "TargetView":
        return self

    if not TYPE_CHECKING:  # so that typed code keeps to the members above

        def __getattr__(self, name):
            if name == "_target":  # while it is being copied
                raise AttributeError(name)
            return self._member_of_target(name)

    def _member_of_target(self, name: str) -> Any:
        if name in _UNCOUNTED or _holds_target(value := getattr(self._target, name)):
            raise AttributeError(f"A sampler calls target.potential and target.gradient, not target.{name}.")
        if inspect.ismethod(value) and value.__self__ is self._target:
            return MethodType(value.__func__, self)  # so that the evaluations which it makes are counted
        return value
