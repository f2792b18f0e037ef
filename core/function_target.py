"""A target made from a user's NumPy functions."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from samplerbench.core.arrays import Array
from samplerbench.core.component import DEFINED, Component, Finite, NonNegative, Positive
from samplerbench.core.curvature import estimate_curvature
from samplerbench.core.errors import Error
from samplerbench.core.specs import normal_name
from samplerbench.core.target import Target


class _Definition(Component):
    """The arguments of `Target.from_functions`, checked as any parameters are."""

    potential: Callable[[Array], Any]
    gradient: Callable[[Array], Any] | None
    hessian: Callable[[Array], Any] | None = None
    draw: Callable[[int, np.random.Generator], Any] | None = None
    m: Positive | None = None
    L: Positive | None = None
    R: NonNegative | None = None
    log_normaliser: Finite | None = None


_Definition.name = "Target.from_functions"  # set afterwards, so that it is not registered


class FunctionTarget(Target):
    """What `Target.from_functions` returns."""

    @classmethod
    def build(cls, dim: int, potential: Any, gradient: Any, name: str | None = None, **facts: Any) -> Self:
        target = cls(dim=dim)
        vars(target)["_given"] = given = _Definition(potential=potential, gradient=gradient, **facts)
        if given.m is not None:
            if given.L is not None and given.m > given.L:
                raise Error(
                    f"m={given.m} exceeds L={given.L}: they are the least and the greatest curvature."
                )
            vars(target)["family"] = "convex-outside-ball" if given.R else "strongly-convex"
        if name is not None:
            target.register(normal_name(name))
        return target

    def register(self, name: str) -> None:
        """Make this target known to specs."""
        vars(self)["name"] = name
        DEFINED[self.role, name, False] = self

    @property
    def _definition(self) -> _Definition:
        definition: _Definition = vars(self)["_given"]
        return definition

    @property
    def spec(self) -> str:
        return self.name

    def replace(self, **changes: object) -> Self:
        raise Error(f"The target {self.name} is made from functions and takes no parameters: leave them out.")

    @property
    def offers(self) -> frozenset[str]:
        given = {
            "gradient": self._definition.gradient,
            "hessian": self._definition.hessian,
            "exact draws": self._definition.draw,
        }
        return frozenset(offer for offer, function in given.items() if function is not None)

    def compute_potential(self, x: Array) -> Any:
        return self._definition.potential(x)

    def compute_gradient(self, x: Array) -> ArrayLike:
        gradient = self._definition.gradient
        return super().compute_gradient(x) if gradient is None else gradient(x)

    def compute_hessian(self, x: Array) -> ArrayLike:
        hessian = self._definition.hessian
        return super().compute_hessian(x) if hessian is None else hessian(x)

    def compute_draws(self, n: int, rng: np.random.Generator) -> ArrayLike:
        draw = self._definition.draw
        return super().compute_draws(n, rng) if draw is None else draw(n, rng)

    @property
    def m(self) -> float | None:
        return self._definition.m

    @property
    def L(self) -> float | None:
        return self._definition.L

    @cached_property
    def curvature(self) -> float | None:
        return estimate_curvature(self) if self.L is None and "gradient" in self.offers else self.L

    @property
    def R(self) -> float | None:
        return self._definition.R or super().R

    @property
    def log_normaliser(self) -> float | None:
        return self._definition.log_normaliser
