"""Targets that say that they are products: their factors, and their form along their own axes."""

from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from samplerbench.core.arrays import Array, as_floats
from samplerbench.core.errors import Error, Unsupported
from samplerbench.core.normal_law import GaussianForm
from samplerbench.core.target import Factor, Target

MOST_SLICED = 2048  # coordinates, since each point of a factor takes the whole potential
_CHUNK = 2**20  # numbers


class _Section(Target):
    """y ↦ V(origin + y·axesᵀ) for some orthonormal columns `axes`. It keeps the constants of the whole."""

    if TYPE_CHECKING:  # set by `of`; an annotation would make it a parameter
        _whole: ClassVar[Target]
        _origin: ClassVar[Array]
        _axes: ClassVar[Array]

    @classmethod
    def of(cls, whole: Target, origin: Array, axes: Array, **facts: object) -> Self:
        section = cls(dim=axes.shape[1])
        vars(section).update(facts, _whole=whole, _origin=origin, _axes=axes, name=whole.name)
        return section

    def _whole_points(self, y: Array) -> Array:
        return self._origin + y @ self._axes.T

    def potential(self, x: Array) -> Array:
        rows = max(1, _CHUNK // self._whole.dim)
        parts = (x[first : first + rows] for first in range(0, len(x), rows)) if len(x) > rows else (x,)
        values = [self._whole.potential(self._whole_points(part)) for part in parts]
        return np.concatenate(values) if len(values) > 1 else values[0]

    def gradient(self, x: Array) -> Array:
        return self._whole.gradient(self._whole_points(x)) @ self._axes

    def hessian(self, x: Array) -> Array:
        return self._axes.T @ self._whole.hessian(self._whole_points(x)) @ self._axes

    @property
    def offers(self) -> frozenset[str]:
        return self._whole.offers & {"gradient", "hessian"}

    @property
    def spec(self) -> str:
        return self._whole.spec

    m = property(lambda self: self._whole.m)
    R = property(lambda self: self._whole.R)
    L = property(lambda self: self._whole.L)

    @cached_property
    def curvature(self) -> float | None:
        return self._whole.curvature


def _declared_axes(target: Target) -> Array | None:
    if (declared := target.structure.product) is False:
        return None
    if target.dim > MOST_SLICED:
        raise Unsupported(f"`product` serves up to {MOST_SLICED:,} dimensions; declare `factors` instead")
    axes = np.eye(target.dim) if declared is True else as_floats(declared, "product")
    if axes.shape != (target.dim,) * 2 or not np.allclose(axes.T @ axes, np.eye(target.dim), 0, 1e-12):
        raise Error(f"`product` of {target.spec} must be True, or an orthogonal matrix of size {target.dim}.")
    return axes


def _sliced(target: Target, axes: Array) -> tuple[Factor, ...]:
    """Coordinates along which V is the same function share a factor."""
    rng, minimiser = np.random.default_rng(7), target.truth.minimiser
    centre, width = (
        np.zeros(target.dim) if minimiser is None else minimiser @ axes,
        (target.curvature or 1) ** -0.5,
    )
    first, second = centre + width * np.geomspace(0.1, 30, 64)[:, None] * rng.standard_normal(
        (2, 64, target.dim)
    )
    swapped = rng.random(first.shape) < 0.5
    pairs = first, second, np.where(swapped, second, first), np.where(swapped, first, second)
    a, b, c, d = (target.potential(y @ axes.T) for y in pairs)
    if (np.abs(a + b - c - d) > 1e-9 * (1 + np.abs([a, b, c, d]).sum(axis=0))).any():
        raise Error(
            f"{target.spec} is declared a product, but its potential is no sum over the coordinates. "
            "Leave `product` out, or give the matrix whose columns are the independent directions."
        )
    t = width * np.geomspace(0.01, 100, 64) * np.resize([1, -1], 64)
    slopes = rng.random((64, target.dim))  # without a gradient, all differ
    if "gradient" in target.offers:
        slopes = target.gradient(np.outer(t, axes.sum(axis=1))) @ axes
    left, factors = np.arange(target.dim), []
    while len(left):
        differs = np.abs(slopes[:, left] - slopes[:, left[:1]]) > 1e-12 * np.abs(slopes).max(axis=1)[:, None]
        origin = np.where(np.arange(target.dim) == left[0], 0, centre) @ axes.T
        factors.append(Factor(_Section.of(target, origin, axes[:, left[:1]]), left[~differs.any(axis=0)]))
        left = left[differs.any(axis=0)]
    return tuple(factors)


def factors_of(target: Target) -> tuple[Factor, ...] | None:
    """Of a target whose coordinates are independent."""
    if (factors := target.structure.factors) is None and target.structure.product is True:
        return _sliced(target, _declared_axes(target))  # type: ignore[arg-type]
    return factors


def unrotated(target: Target) -> tuple[Target, Array] | None:
    """The law of x·Q and that rotation Q, for a target that is a product along Q's columns."""
    origin = np.zeros(target.dim)
    if (form := target.structure.gaussian_form) is not None and form.rotation is not None:
        plain = GaussianForm(form.mean @ form.rotation, form.precisions, None)
        return _Section.of(target, origin, form.rotation, gaussian_form=plain, product=True), form.rotation
    if isinstance(target.structure.product, bool) or (axes := _declared_axes(target)) is None:
        return None
    return _Section.of(target, origin, axes, factors=_sliced(target, axes)), axes
