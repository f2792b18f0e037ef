"""Algorithms that own their loop and their random numbers, such as another library's."""

import time
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.arrays import Array, as_floats
from samplerbench.core.engine.ensemble import Ensemble, Setup
from samplerbench.core.engine.meter import MeteredTarget
from samplerbench.core.errors import Error
from samplerbench.core.target import Target


class ExternalAlgorithm(Algorithm):
    kind = "external"

    def run(self, target: Target, start: Array, evaluations: int, seed: int) -> ArrayLike:
        """Draws as (chain, draw, dim), for about this many evaluations a chain."""
        raise NotImplementedError(
            f"The algorithm {self.name} must define run(target, start, evaluations, seed)."
        )

    def ensemble(self, setup: Setup) -> Ensemble:
        return ExternalEnsemble(self, setup)


class ExternalEnsemble(Ensemble):
    """Such a run cannot be paused, so each budget is a new run from the same start and seed."""

    def __init__(self, algorithm: ExternalAlgorithm, setup: Setup) -> None:
        super().__init__(setup, fixed_cost=False)
        self._algorithm = algorithm
        self._evaluations = 0.0
        self.draws = setup.x[:, None]

    def step(self, steps: int, record: Array | None) -> None:
        raise Error(
            f"{self._algorithm.name} is external and has no single step. Give it a budget of evaluations."
        )

    def spend(self, budget: float) -> None:
        setup, target = self.setup, MeteredTarget(self.setup.target, self.chains)
        began = time.perf_counter()
        # 31 bits of seed, which every library takes.
        returned = self._algorithm.run(cast(Target, target), setup.x.copy(), int(budget), setup.seed % 2**31)
        self.seconds = time.perf_counter() - began
        draws = as_floats(returned, f"What {self._algorithm.name} returns")
        if draws.ndim != 3 or (len(draws), draws.shape[2]) != (self.chains, self.dim):
            raise Error(
                f"{self._algorithm.name} returned shape {draws.shape}, but must return "
                f"(chain, draw, dim) = ({self.chains}, any, {self.dim})."
            )
        # A budget too small for one draw leaves the chains at their start.
        self.draws = draws if draws.shape[1] else setup.x[:, None]
        self.steps, self._evaluations = draws.shape[1], target.evaluations / self.chains

    def positions(self) -> Array:
        return np.array(self.draws[:, -1])

    @property
    def evaluations(self) -> float:
        return self._evaluations
