import math
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from samplerbench.core.arrays import Array, Indices
from samplerbench.core.normal_law import GaussianForm
from samplerbench.core.target import Factor, NormalLaw, Target
from samplerbench.targets.bases.table import TabulatedLaw

_SHIFT = (math.sqrt(5) - 1) / 2  # between the coordinates' sequences of outcomes, as a share of the rounds


class ExponentialWeights(Target):
    """The law from which the exponential-weights strategy draws its action, after `rounds` rounds of a game.

    V(a) = ‖a‖²/2 + η Σₛ Σᵢ ℓ(aᵢ − yₛᵢ), where ℓ is the `loss`, |t| or t²/2, and η is `eta`, by default
    1/√rounds. In each coordinate the outcome was +1 in the `share` of the rounds, and −1 in the rest. The
    first term is a prior on the action. A minibatch is a sample of the rounds.
    """

    name = "exponential-weights"
    family = "strongly-convex"

    rounds: Annotated[int, Field(ge=1, le=10**9)] = 64
    share: Annotated[float, Field(ge=0, le=1)] = 0.75
    eta: Annotated[float, Field(gt=0, le=100)] | None = None
    loss: Literal["absolute", "squared"] = "absolute"

    @property
    def _weight(self) -> float:
        """η times the rounds."""
        return math.sqrt(self.rounds) if self.eta is None else self.eta * self.rounds

    @property
    def _whole_share(self) -> float:
        return round(self.share * self.rounds) / self.rounds

    @property
    def _pull(self) -> float:
        """η times the sum of a coordinate's outcomes."""
        return self._weight * (2 * self._whole_share - 1)

    def potential(self, x: Array) -> Array:
        up, down = (abs(miss) if self.loss == "absolute" else 0.5 * miss**2 for miss in (x - 1, x + 1))
        losses = self._whole_share * up + (1 - self._whole_share) * down
        return np.sum(0.5 * x**2 + self._weight * losses, axis=1)

    def _gradient(self, x: Array, share: float | Array) -> Array:
        """If the outcome was +1 in this share of the rounds."""
        up, down = (np.sign(miss) if self.loss == "absolute" else miss for miss in (x - 1, x + 1))
        return x + self._weight * (share * up + (1 - share) * down)

    def gradient(self, x: Array) -> Array:
        return self._gradient(x, self._whole_share)

    def minibatch_gradient(self, x: Array, indices: Indices) -> Array:
        place = indices[:, None] + np.floor(np.arange(self.dim) * _SHIFT % 1 * self.rounds)[:, None]
        place = np.where(place < self.rounds, place, place - self.rounds)
        return self._gradient(x, np.mean(place < round(self.share * self.rounds), axis=2))

    @property
    def data_size(self) -> int:
        return self.rounds

    @cached_property
    def _table(self) -> TabulatedLaw:
        line = self.factors[0].target
        return TabulatedLaw(lambda x: line.potential(x[:, None]), [*line.structure.kinks, self.minimiser[0]])

    def compute_draws(self, n: int, rng: np.random.Generator) -> Array:
        return self._table.draw((n, self.dim), rng)

    def quantiles(self, levels: Array) -> Array:
        return np.outer(self._table.quantiles(levels), np.ones(self.dim))

    @property
    def factors(self) -> tuple[Factor, ...]:
        return (Factor(self if self.dim == 1 else self.replace(dim=1), np.arange(self.dim)),)

    @property
    def kinks(self) -> tuple[float, ...]:
        return (-1.0, 1.0) if self.loss == "absolute" else ()

    @property
    def m(self) -> float:
        return self.L or 1.0

    @property
    def L(self) -> float | None:
        return 1 + self._weight if self.loss == "squared" else None

    @property
    def curvature(self) -> float:
        # Under the absolute loss, the mass lies within about 1/|pull| of a kink, beyond which V is steep.
        return self.L or 1 + self._weight * max(1.0, abs(self._pull))

    @property
    def gaussian_form(self) -> GaussianForm | None:
        return None if self.L is None else GaussianForm(self.minimiser, np.full(self.dim, self.L), None)

    @property
    def log_normaliser(self) -> float:
        return self.dim * self._table.log_normaliser

    @property
    def minimiser(self) -> Array:
        return np.full(self.dim, np.clip(self._pull / self.m, -1, 1))

    @property
    def mean(self) -> Array:
        return np.full(self.dim, self._table.mean)

    @property
    def variance(self) -> Array:
        return np.full(self.dim, self._table.variance)

    @property
    def start(self) -> NormalLaw:
        """The prior."""
        return NormalLaw(0.0, 1.0)
