"""Squared discrepancies that are the mean of a symmetric kernel over all pairs of distinct points."""

import math
from collections.abc import Callable, Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.metric import Estimate, Metric, Sample
from samplerbench.core.seeds import derive_seed
from samplerbench.core.target import Target
from samplerbench.metrics.estimation.floors import kept_for
from samplerbench.metrics.estimation.reference import exact_samples, has_draws
from samplerbench.metrics.estimation.squares import root_interval

# The kernel between two ranges of the points. Under the target, its mean in either argument is 0.
PairKernel = Callable[[slice, slice], Array]

_TILE = 256
_BOOTSTRAPS = 400
_FLOOR_PAIRS = 2**24  # small samples pool the bootstraps of several exact samples, up to this work


class UStatistic(Metric):
    """Time grows with the square of `points`, and memory in proportion to it."""

    points: Annotated[int, Field(ge=32, le=100_000)] = 4096

    def most_points(self, dim: int) -> int:
        return self.points

    def kernel(self, x: Array, target: Target, seed: int) -> PairKernel:
        raise NotImplementedError

    def method(self, target: Target) -> str:
        raise NotImplementedError

    def estimate(self, sample: Sample, target: Target, seed: int) -> Estimate:
        n = len(sample.points)
        sums, squares, pairs = np.zeros(n), 0.0, n * (n - 1)
        with np.errstate(over="ignore", invalid="ignore"):
            for rows, columns, tile in _upper_tiles(self.kernel(sample.points, target, seed), n):
                sums[rows] += tile.sum(axis=1)
                sums[columns] += tile.sum(axis=0)
                squares += 2 * float(np.vdot(tile, tile))
        if not math.isfinite(squares * n):
            raise Unsupported(f"{self.spec} overflows on these draws: the sampler has probably diverged.")
        square, row_variance = float(sums.sum()) / pairs, float(np.var(sums / (n - 1), ddof=1))
        # Hoeffding's decomposition: a part that is linear in the points, and one that is left at the target.
        noise = math.sqrt(2 * max(squares / pairs - square**2, 0.0) / pairs)
        error = 2 * math.sqrt(row_variance / n)
        return Estimate(*root_interval(square, error, noise), self.method(target))

    def floor_values(self, sample: Sample, target: Target, size: int, seed: int) -> Array:
        if not has_draws(target):
            return self._wild_bootstrap(sample.points, target, _BOOTSTRAPS, seed, 0)

        def measure() -> Array:
            count = min(max(_FLOOR_PAIRS // size**2, 1), 16)
            cases = enumerate(exact_samples(target, size, count, seed))
            return np.concatenate([self._wild_bootstrap(*case, _BOOTSTRAPS, seed, k) for k, case in cases])

        return kept_for(target, (self.spec, size, seed), measure)

    def _wild_bootstrap(self, x: Array, target: Target, count: int, seed: int, stream: int) -> Array:
        """Random signs on the points remove any discrepancy, and leave the noise as it is."""
        n = len(x)
        rng = np.random.default_rng(derive_seed(seed, "signs", stream))
        signs, totals = 2 * rng.integers(2, size=(n, count), dtype=np.int8) - 1, np.zeros(count)
        for rows, columns, tile in _upper_tiles(self.kernel(x, target, seed), n):
            totals += (signs[rows] * (tile @ signs[columns].astype(np.float64))).sum(axis=0)
        return np.asarray(np.sqrt(totals.clip(0) * (2 / (n * (n - 1)))))


def _upper_tiles(kernel: PairKernel, n: int) -> Iterator[tuple[slice, slice, Array]]:
    """Each pair of distinct points, once."""
    ranges = [slice(start, start + _TILE) for start in range(0, n, _TILE)]
    for k, rows in enumerate(ranges):
        yield rows, rows, np.triu(kernel(rows, rows), 1)
        for columns in ranges[k + 1 :]:
            yield rows, columns, kernel(rows, columns)


def pair_products(a: Array, b: Array) -> tuple[Array, Array]:
    """Matrices L and R with ⟨Lᵢ, Rⱼ⟩ = ⟨aᵢ − aⱼ, bᵢ − bⱼ⟩, for a and b that are centred."""
    own, ones = np.einsum("ij,ij->i", a, b), np.ones(len(a))
    if a is b:
        return np.column_stack([a, own, ones]), np.column_stack([-2 * a, ones, own])
    return np.column_stack([a, b, own, ones]), np.column_stack([-b, -a, ones, own])
