"""A target under test, with the draws and points that its checks share."""

from functools import cached_property

import numpy as np

from samplerbench.conformance.target_checks.grid import Grid, density_grid
from samplerbench.core.arrays import Array
from samplerbench.core.seeds import derive_seed
from samplerbench.core.start import start_points
from samplerbench.core.target import Factor, Target

SPECIAL_PROBES = 5  # at most: three centres, the mean and the minimiser


class TargetUnderTest:
    def __init__(self, target: Target, seed: int) -> None:
        self.target, self.seed = target, seed
        self.has_draws = "exact draws" in target.offers
        self.has_gradient = "gradient" in target.offers
        self.n = int(np.clip(1_000_000 // target.dim, 1_000, 50_000))

    def rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng(derive_seed(self.seed, purpose))

    @cached_property
    def factors(self) -> tuple[Factor, ...] | None:
        """The declared factors, unless they are just the target itself."""
        if (factors := self.target.structure.factors) is None:
            return None
        first = factors[0].target
        alone = type(first) is type(self.target) and first.spec == self.target.spec and first.dim == 1
        return None if alone else factors

    @cached_property
    def draws(self) -> Array:
        """The draws that are judged."""
        return self.target.draw(self.n, derive_seed(self.seed, "draws"))

    @cached_property
    def starts(self) -> Array:
        return start_points(None, self.target, 256, derive_seed(self.seed, "start"))

    @cached_property
    def pilot(self) -> Array:
        """Typical points, independent of `draws`, that tell a test where to look; or else the starts."""
        if self.has_draws:
            return self.target.draw(max(self.n // 4, 1_000), derive_seed(self.seed, "pilot"))
        return self.starts

    @cached_property
    def centre(self) -> Array:
        centre: Array = np.median(self.pilot, axis=0)
        return centre

    @cached_property
    def scale(self) -> Array:
        """A width for each coordinate, which heavy tails do not inflate."""
        width = np.ptp(np.quantile(self.pilot, [0.16, 0.84], axis=0), axis=0) / 2
        return np.where(width > 0, width, 1.0)

    @cached_property
    def _candidates(self) -> Array:
        rng, count = self.rng("probes"), min(256, self.n // 8)
        first, second = self.pilot[:count], self.pilot[-count:]
        distances = np.geomspace(1e-2, 30, count)[:, None]
        special = [self.centre, np.zeros(self.target.dim), (first.min(axis=0) + first.max(axis=0)) / 2]
        special += [
            fact
            for fact in (self.target.truth.mean, self.target.truth.minimiser)
            if fact is not None and np.shape(fact) == self.centre.shape
        ]
        points = np.vstack(
            [
                first,
                self.starts[:count],
                first + rng.random((count, 1)) * (second - first),
                self.centre + self.scale * distances * rng.standard_normal(first.shape),
            ]
        )
        return np.vstack([*special, rng.permutation(points)])

    @cached_property
    def probes(self) -> Array:
        """Points of the support: special ones, then a shuffle of the bulk, start, ridges and tails."""
        return self._candidates[np.isfinite(self.target.potential(self._candidates.copy()))]

    @property
    def has_full_support(self) -> bool:
        return len(self.probes) == len(self._candidates)

    @cached_property
    def grid(self) -> Grid | None:
        points, target = [self.pilot, self.centre - self.scale, self.centre + self.scale], self.target
        if target.dim <= 2 and "quantiles" in target.offers:
            points.append(target.truth.quantiles(np.array([1e-9, 1 - 1e-9])))
        return density_grid(target, np.vstack(points))
