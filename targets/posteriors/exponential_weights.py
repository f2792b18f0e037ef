import math
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from samplerbench.core.arrays import Array
from samplerbench.core.compiled import compiled, inlined
from samplerbench.core.oracle import MinibatchKernel, Query, TargetKernel
from samplerbench.core.target import CompiledTarget, Factor, GaussianForm, NormalLaw
from samplerbench.targets.bases.table import Table

_SHIFT = (math.sqrt(5) - 1) / 2  # between the coordinates' sequences of outcomes, as a share of the rounds


@inlined
def _loss(miss: float, is_squared: float) -> tuple[float, float]:
    """The loss and its slope."""
    sign = (1.0 if miss > 0 else 0.0) - (1.0 if miss < 0 else 0.0)
    return (0.5 * miss * miss, miss) if is_squared else (abs(miss), sign)


@compiled
def _kernel(parameters: Array, query: Query) -> None:
    x, weight, share, is_squared = query.x, parameters[0], parameters[1], parameters[2]
    if query.wants_potential:
        query.potential[:] = 0.0
    for i in range(x.shape[0]):
        for c in range(query.active):
            a = x[i, c]
            (up, up_slope), (down, down_slope) = _loss(a - 1.0, is_squared), _loss(a + 1.0, is_squared)
            if query.wants_potential:
                query.potential[c] += 0.5 * a * a + weight * (share * up + (1.0 - share) * down)
            if query.wants_gradient:
                query.gradient[i, c] = a + weight * (share * up_slope + (1.0 - share) * down_slope)


@compiled
def _minibatch(parameters: Array, x: Array, picks: Array, gradient: Array) -> None:
    weight, share, is_squared, rounds = parameters[0], parameters[1], parameters[2], parameters[3]
    for i in range(x.shape[0]):
        shift = np.floor(i * _SHIFT % 1.0 * rounds)
        for c in range(x.shape[1]):
            gradient[i, c] = x[i, c]
        for j in range(len(picks)):
            for c in range(x.shape[1]):
                place = np.floor(picks[j, c] * rounds) + shift
                outcome = (
                    1.0 if (place if place < rounds else place - rounds) + 0.5 < share * rounds else -1.0
                )
                gradient[i, c] += weight / len(picks) * _loss(x[i, c] - outcome, is_squared)[1]


class ExponentialWeights(CompiledTarget):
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

    def kernel(self) -> tuple[TargetKernel, ArrayLike]:
        return _kernel, [self._weight, self._whole_share, self.loss == "squared", self.rounds]

    def minibatch_kernel(self) -> tuple[MinibatchKernel, ArrayLike]:
        return _minibatch, self.kernel()[1]

    @property
    def data_size(self) -> int:
        return self.rounds

    @cached_property
    def _table(self) -> Table:
        line = self.factors[0].target
        return Table(lambda x: line.potential(x[:, None]), [*line.kinks, self.minimiser[0]])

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
