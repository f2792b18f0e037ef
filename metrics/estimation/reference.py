"""Draws to compare a sample with: exact ones, or a user's reference sample standing in for the target."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Self

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.seeds import derive_seed
from samplerbench.core.target import Target

_COMPARISON_RATIO = 8  # the target's side then adds an eighth to the variance
COMPARISON_NUMBERS = 2**22


class ReferenceTarget(Target):
    """A target known only through independent draws.

    A floor needs draws that the comparison has not seen, so `split` holds some of them out.
    """

    @classmethod
    def of(cls, pool: Array, held_out: int = 0) -> Self:
        target = cls(dim=pool.shape[1])
        vars(target).update(_pool=pool, _held_out=held_out)
        return target

    @property
    def pool(self) -> Array:
        """All the draws, in random order."""
        pool: Array = vars(self)["_pool"]
        return pool

    @property
    def points(self) -> Array:
        """The draws that are not held out."""
        return self.pool[vars(self)["_held_out"] :]

    def split(self, size: int, seed: int) -> tuple[Array, Self]:
        """`size` of the draws, and the target that the rest stand for."""
        pool = np.random.default_rng(seed).permutation(self.pool)
        return pool[:size], self.of(pool, size)

    @property
    def spec(self) -> str:
        return "given by reference draws"

    @property
    def offers(self) -> frozenset[str]:
        return frozenset({"reference draws"})


@cache
def standard_normal(dim: int) -> Target:
    """Stands in for a target that has no draws."""
    return Target.from_functions(
        dim,
        potential=lambda x: np.sum(x**2, axis=1) / 2 + dim * math.log(2 * math.pi) / 2,
        gradient=lambda x: x,
        draw=lambda n, rng: rng.standard_normal((n, dim)),
    )


def has_draws(target: Target) -> bool:
    return "exact draws" in target.offers or isinstance(target, ReferenceTarget)


def comparison_size(size: int, dim: int) -> int:
    """How many of the target's draws a sample of this size is compared with."""
    return max(2 * size, min(_COMPARISON_RATIO * size, COMPARISON_NUMBERS // dim))


def comparison_draws(target: Target, n: int, seed: int) -> Array:
    """n independent draws from the target, or all that a reference sample has, if that is fewer."""
    if isinstance(target, ReferenceTarget):
        return target.points[:n]
    return target.draw(n, derive_seed(seed, "comparison"))


def exact_samples(target: Target, size: int, count: int, seed: int) -> Iterator[tuple[Array, Target]]:
    """Samples that a perfect sampler could have given, each with the target to score it against."""
    for k in range(count):
        own_seed = derive_seed(seed, "floor", size, k)
        if isinstance(target, ReferenceTarget):
            yield target.split(size, own_seed)
        else:
            yield target.draw(size, own_seed), target
