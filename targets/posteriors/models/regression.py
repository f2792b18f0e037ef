"""Linear regression with unknown noise, which three of the models are.

y ~ N(Xβ, σ²). With R from the QR decomposition of [X y], ‖y − Xβ‖² = ‖R·(β, −1)‖², so that the cost of an
evaluation does not depend on the number of data.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.targets.posteriors.model import PosteriorModel
from samplerbench.targets.posteriors.transforms import POSITIVE, REAL


class Regression(PosteriorModel):
    """Each coefficient is N(0, coefficient_scale²), which is flat at ∞. The prior of σ is cut at zero."""

    def __init__(
        self,
        names: Sequence[str],
        design: Array,
        y: Array,
        *,
        coefficient_scale: float,
        noise_prior: Literal["normal", "cauchy"],
        noise_scale: float,
    ) -> None:
        self._triangle = np.asarray(np.linalg.qr(np.column_stack([design, y]), mode="r"))
        self._size, self._precision = len(y), coefficient_scale**-2
        self._is_cauchy, self._noise_precision = noise_prior == "cauchy", noise_scale**-2
        super().__init__(dict.fromkeys(names, REAL) | {"sigma": POSITIVE}, np.append(len(y), self._triangle))

    def _scores(self, x: Array) -> Array:
        """R·(β, −1)/σ."""
        return (x[:, :-1] @ self._triangle[:, :-1].T - self._triangle[:, -1]) * (1 / x[:, -1:])

    def potential(self, x: Array) -> Array:
        beta, sigma = x[:, :-1], x[:, -1]
        ratio = self._noise_precision * sigma**2
        of_beta = 0.5 * self._precision * np.sum(beta**2, axis=1)
        of_sigma = np.log1p(ratio) if self._is_cauchy else 0.5 * ratio
        return self._size * np.log(sigma) + 0.5 * np.sum(self._scores(x) ** 2, axis=1) + of_beta + of_sigma

    def gradient(self, x: Array) -> Array:
        beta, sigma, scores = x[:, :-1], x[:, -1], self._scores(x)
        ratio = self._noise_precision * sigma**2
        of_sigma = 2 * ratio / (1 + ratio) if self._is_cauchy else ratio
        by_beta = self._precision * beta + scores @ self._triangle[:, :-1] * (1 / x[:, -1:])
        return np.column_stack([by_beta, (self._size - np.sum(scores**2, axis=1) + of_sigma) / sigma])


def betas(count: int) -> list[str]:
    return [f"beta[{k + 1}]" for k in range(count)]
