from functools import cached_property

import numpy as np
from scipy.special import ndtri

from samplerbench.core.arrays import Array
from samplerbench.core.component import AtLeastOne, Positive, Seed
from samplerbench.core.errors import Error
from samplerbench.core.normal_law import GaussianForm
from samplerbench.core.resources import require_memory
from samplerbench.core.target import Factor, NormalLaw, Target


class Gaussian(Target):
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

    @cached_property
    def _precision(self) -> Array:
        """The matrix, or its diagonal."""
        _, precisions, rotation = self.gaussian_form
        return precisions if rotation is None else rotation * precisions @ rotation.T

    def potential(self, x: Array) -> Array:
        return 0.5 * np.sum(x * self.gradient(x), axis=1)

    def gradient(self, x: Array) -> Array:
        return x * self._precision if self._precision.ndim == 1 else x @ self._precision

    def hessian(self, x: Array) -> Array:
        matrix = np.diag(self._precision) if self._precision.ndim == 1 else self._precision
        return np.tile(matrix, (len(x), 1, 1))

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
