"""A first run of an unadjusted scheme. It finds a moderate step, stationary points and a time scale."""

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.seeds import derive_seed
from samplerbench.core.start import start_points
from samplerbench.core.target import Target
from samplerbench.couplings.autocorrelation import StationaryRun
from samplerbench.couplings.levels import Levels, division_of
from samplerbench.couplings.measurement import BlowsUp
from samplerbench.couplings.reference_step import reference_step
from samplerbench.couplings.step import CoupledState, CoupledStep, Scheme, chain_count

_ATTEMPTS = 4


def first_step(target: Target) -> float:
    return 0.25 / (target.free.curvature or 1.0)


def first_points(target: Target, seed: int) -> Array:
    """On the free scale. Exact draws are not needed, but they show modes that a run may never find."""
    start = "target" if "exact draws" in target.offers else None
    chains = chain_count(target, 2**13, least=64 if target.dim <= 2048 else 32, most=256)
    return target.to_free(start_points(start, target, chains, derive_seed(seed, "start")))


class Pilot:
    def __init__(self, scheme: Scheme, target: Target, seed: int, budget: float) -> None:
        self.scheme, self.target, self.seed, self.budget = scheme, target, seed, budget
        guess = first_step(target)
        CoupledStep(scheme(guess), target).require_markov()
        x = first_points(target, seed)
        self.size = reference_step(scheme, target, x, guess)
        self.division = division_of(scheme, target, self.size / 16, x)
        self.run = self._settled(x)
        # The curvature at the start need not be that of the target's bulk.
        self.moderate_size = reference_step(scheme, target, self.run.sample.x, self.size)
        if not 0.7 < self.moderate_size / self.size < 1.5:
            self.size = self.moderate_size
            self.run = self._settled(self.run.sample.x[-len(x) :])
        self.sample = self.run.sample

    def _settled(self, x: Array) -> StationaryRun:
        attempt = 1
        while True:
            try:
                return StationaryRun(self.scheme(self.size), self.target, x, self.seed, self.budget)
            except BlowsUp:
                if attempt == _ATTEMPTS:
                    raise
                self.size, attempt = self.size / 4, attempt + 1

    def steps_for(self, steps: float, size: float) -> float:
        """The steps of this size that cover the time of so many of the pilot's."""
        return float(steps * (self.size / size) ** self.division.time_power)

    def starts(self, chains: int, rng: np.random.Generator) -> CoupledState:
        return self.sample.rows(np.resize(rng.permutation(len(self.sample.x)), chains))

    def levels(self, size: float, depth: int) -> Levels:
        return Levels(self.scheme, self.target, self.division, size, depth, self.sample.x)
