from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from samplerbench.core.arrays import Array
from samplerbench.core.compiled import compiled
from samplerbench.core.component import AtLeastOne, Positive, Seed
from samplerbench.core.errors import Error
from samplerbench.core.oracle import HessianKernel, Query, TargetKernel
from samplerbench.core.resources import require_memory
from samplerbench.core.simd import each
from samplerbench.core.sums import add_up
from samplerbench.core.target import CompiledTarget, Factor, GaussianForm, NormalLaw


@compiled
def _diagonal(precisions: Array, query: Query) -> None:
    x, potential, gradient = query.x, query.potential, query.gradient
    if query.wants_gradient:
        for i in range(x.shape[0]):
            precision = precisions[i]
            for c in each(query.active):
                gradient[i, c] = precision * x[i, c]
    if query.wants_potential:
        potential[:] = 0.0
        add_up(potential[: query.active], len(x), lambda i, c: 0.5 * precisions[i] * x[i, c] * x[i, c])


@compiled
def _dense(precision: Array, query: Query) -> None:
    x, dim = query.x, query.x.shape[0]
    gradient = query.gradient if query.wants_gradient else np.empty_like(x)
    np.dot(precision.reshape(dim, dim), x, gradient)
    if query.wants_potential:
        query.potential[:] = 0.0
        add_up(query.potential[: query.active], dim, lambda i, c: 0.5 * x[i, c] * gradient[i, c])


@compiled
def _hessian(precision: Array, x: Array, hessian: Array) -> None:
    """`precision` is the whole matrix, or its diagonal."""
    dim = x.shape[0]
    hessian[:] = 0.0
    for c in range(x.shape[1]):
        for i in range(dim):
            if precision.size == dim:
                hessian[c, i, i] = precision[i]
            else:
                for j in range(dim):
                    hessian[c, i, j] = precision[i * dim + j]


class Gaussian(CompiledTarget):
    """A centred Gaussian whose precisions are log-spaced from `precision` up to `condition` times that.

    V(x) = ½ Σ λᵢ (Qᵀx)ᵢ². Q is the identity unless `rotated`, when it is a random rotation fixed by `seed`.
    """

    name = "gaussian"
    family = "strongly-convex"

    condition: AtLeastOne = 1.0
    precision: Positive = 1.0
    rotated: bool = False
    seed: Seed = 0

    def check(self) -> None:
        if self.dim == 1 and self.condition != 1:
            raise Error(
                "gaussian: a condition number above 1 needs dim of at least 2. Set dim, or precision."
            )
        if self.rotated:
            require_memory(5.0 * self.dim**2, f"A rotation in {self.dim:,} dimensions", "Use a smaller dim.")

    @cached_property
    def gaussian_form(self) -> GaussianForm:
        rotation = None
        if self.rotated and self.condition > 1:
            q, r = np.linalg.qr(np.random.default_rng(self.seed).standard_normal((self.dim, self.dim)))
            rotation = q * np.sign(np.diag(r))  # the signs make it uniformly distributed
        return GaussianForm(self.mean, self.precision * np.geomspace(1, self.condition, self.dim), rotation)

    def kernel(self) -> tuple[TargetKernel, ArrayLike]:
        _, precisions, rotation = self.gaussian_form
        return (_diagonal, precisions) if rotation is None else (_dense, rotation * precisions @ rotation.T)

    def hessian_kernel(self) -> tuple[HessianKernel, ArrayLike]:
        return _hessian, self.kernel()[1]

    def compute_draws(self, n: int, rng: np.random.Generator) -> Array:
        _, precisions, rotation = self.gaussian_form
        draws = rng.standard_normal((n, self.dim)) / np.sqrt(precisions)
        return draws if rotation is None else draws @ rotation.T

    def quantiles(self, levels: Array) -> Array:
        return np.outer(ndtri(levels), np.sqrt(self.variance))

    @property
    def m(self) -> float:
        return self.precision

    @property
    def L(self) -> float:
        return self.precision * self.condition

    @property
    def log_normaliser(self) -> float:
        return float(np.log(2 * np.pi / self.gaussian_form.precisions).sum() / 2)

    @property
    def minimiser(self) -> Array:
        return self.mean

    @property
    def mean(self) -> Array:
        return np.zeros(self.dim)

    @property
    def variance(self) -> Array:
        _, precisions, rotation = self.gaussian_form
        return 1 / precisions if rotation is None else rotation**2 @ (1 / precisions)

    @property
    def factors(self) -> tuple[Factor, ...] | None:
        _, precisions, rotation = self.gaussian_form
        if rotation is not None:
            return None
        groups = [np.arange(self.dim)] if self.condition == 1 else list(np.arange(self.dim)[:, None])
        return tuple(Factor(Gaussian(precision=precisions[group[0]]), group) for group in groups)

    @property
    def start(self) -> NormalLaw:
        return NormalLaw(3.0, 1.0)
