"""Records of what is known about a target. A target declares a fact by defining a member of its name."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np

from samplerbench.core.arrays import Array, Indices
from samplerbench.core.moments import Moments

Value = TypeVar("Value")


def declares(target: object, name: str) -> bool:
    """It computes nothing."""
    return name in vars(target) or hasattr(type(target), name)


class Fact(Generic[Value]):
    """A field of a record. It is read from the target on demand, since many take a quadrature or a search.

    If the target does not declare it, it is what `otherwise` gives for the target. One that algorithms and
    metrics can list in their `needs`, under the word `offer`, raises `Unsupported` instead.
    """

    def __init__(self, offer: str | None = None, otherwise: Callable[[Any], Any] = lambda _: None) -> None:
        self.offer, self._otherwise = offer, otherwise

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, record: "FactRecord", owner: type | None = None) -> Value:
        if record is None:
            return self
        target = record._target
        if declares(target, self.name):
            value: Value = getattr(target, self.name)
        elif self.offer is None:
            value = self._otherwise(target)
        else:
            raise target.lacks(self.offer)
        return value


class FactRecord:
    def __init__(self, target: Any) -> None:
        self._target = target

    @classmethod
    def facts(cls) -> list[Fact[Any]]:
        return [member for member in vars(cls).values() if isinstance(member, Fact)]


def _towards_only_minimiser(target: Any) -> Callable[[Array], Array]:
    if (minimiser := target.truth.minimiser) is None:
        raise target.lacks("known minimiser")
    return lambda x: np.broadcast_to(minimiser, x.shape)


class Truth(FactRecord):
    """`target.truth`: the ground truth that scores are held against, on the natural scale.

    Each fact is computed when it is first read. An unknown one is None. For the functions and for
    `reference_draws`, reading an unknown one raises `Error`.

    Attributes
    ----------
    compute_draws
        `compute_draws(n, rng)` gives n independent exact draws. `Target.draw` calls it with a seed.
    reference_draws
        A trusted run, (chain, draw, dim), for a target that has no exact draws.
    log_normaliser
        log ∫exp(−V).
    mean, variance
        Of each coordinate.
    moments
        The `Moments` of x and x². Unlike `mean` and `variance`, they may be estimates.
    quantiles
        `quantiles(levels)` gives those of each coordinate, as (levels, dim).
    mode_of
        `mode_of(x)` gives the mode whose region holds each point, as an index into `mode_weights`.
    mode_weights
        The mass of each mode's region.
    minimiser
        A global minimiser of V.
    nearest_minimiser
        `nearest_minimiser(x)` gives the one nearest to each point. A target that has several declares it.
    """

    compute_draws = Fact[Callable[[int, np.random.Generator], Any]](offer="exact draws")
    reference_draws = Fact[Array](offer="reference draws")

    log_normaliser = Fact[float | None]()
    mean = Fact[Array | None]()
    variance = Fact[Array | None]()
    moments = Fact[Moments | None]()
    quantiles = Fact[Callable[[Array], Array]](offer="quantiles")

    mode_of = Fact[Callable[[Array], Indices]](offer="modes")
    mode_weights = Fact[Array | None]()

    minimiser = Fact[Array | None]()
    nearest_minimiser = Fact[Callable[[Array], Array]](otherwise=_towards_only_minimiser)
