import math
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field

from samplerbench.algorithms.overdamped.mala import mala_step
from samplerbench.algorithms.stepped import Stepped
from samplerbench.core.algorithm import ConformanceCase
from samplerbench.core.arrays import Array, Mask
from samplerbench.core.component import AtLeastOne
from samplerbench.core.noise import Noise
from samplerbench.core.state import State
from samplerbench.core.target import Target
from samplerbench.core.target_view import TargetView
from samplerbench.tracing.indexing import put, take
from samplerbench.tracing.loops import repeat


def _at_each_replica(target: TargetView, ladder: Array) -> tuple[Array, Array]:
    """V and ∇V. A Python loop would be compiled once for each replica."""

    def evaluate(k: int, values: tuple[Array, Array]) -> tuple[Array, Array]:
        x = take(ladder, k, axis=1)
        return put(values[0], k, target.potential(x)), put(values[1], k, target.gradient(x))

    return repeat(ladder.shape[1], evaluate, (np.empty_like(ladder[..., 0]), np.empty_like(ladder)))


def _swapped(values: Array, swaps: Mask) -> Array:
    """Replicas k and k + 1 change places where `swaps[:, k]`."""
    swapped = np.copy(values)
    swapped[:, :-1] = np.where(swaps, values[:, 1:], values[:, :-1])
    swapped[:, 1:] = np.where(swaps, values[:, :-1], swapped[:, 1:])
    return swapped


class ParallelTempering(Stepped):
    """Parallel tempering: each chain is a ladder of MALA replicas that swap places.

    Replica k samples exp(−βₖV), with temperatures 1/βₖ spaced geometrically from 1 up to `hottest`. After
    each sweep, the even or the odd pairs of neighbours offer to swap, in turn. All replicas begin at the
    chain's start, and only the cold one is returned. A step costs `replicas` evaluations.
    """

    name = "parallel-tempering"
    kind = "independent"
    promise = "keeps-target"
    fixed_cost = True
    source = "Geyer (1991); even and odd swaps after Okabe, Kawata, Okamoto and Mikami (2001)"
    tune: ClassVar = {"hottest": (3.0, 1e4)}
    conformance = ConformanceCase(chains=1024, steps=100, approach=50)  # the hot replicas must settle first

    hottest: AtLeastOne = 1000.0
    replicas: Annotated[int, Field(ge=2, le=10_000)] | None = None

    def default_step(self, curvature: float, dim: int) -> float:
        return mala_step(curvature, dim)

    def with_defaults(self, target: Target) -> Self:
        if self.replicas is not None:
            return super().with_defaults(target)
        # On a Gaussian, neighbours this far apart in log temperature swap at least 40% of the time.
        rungs = math.ceil(math.log(self.hottest) / min(1.2, 1.6 / math.sqrt(target.dim)))
        return self.replace(replicas=1 + max(1, rungs)).with_defaults(target)

    def arrays_per_chain(self, target: Target) -> float:
        return 8 + 8 * (self.replicas or 2)

    def init(self, state: State, target: TargetView) -> None:
        x, ones = state.x, np.ones((self.replicas or 2, 1))
        state.memory["ladder"] = x[:, None] * ones  # (chain, replica, dim)
        state.memory["potential"] = target.potential(x)[:, None] * ones[:, 0]  # untempered
        state.memory["gradient"] = target.gradient(x)[:, None] * ones

    def update(self, state: State, target: TargetView, noise: Noise, index: int) -> None:
        x, potential, gradient = (state.memory[key] for key in ("ladder", "potential", "gradient"))
        beta = np.geomspace(1, 1 / self.hottest, x.shape[1])

        # A MALA move on βV. Its step should grow as 1/β on a Gaussian, but as 1/√β between quartic walls.
        h = self.h * np.exp(-(1 + noise.uniform(potential.shape)) / 2 * np.log(beta))
        xi = noise.normal(x.shape)
        y = x - (h * beta)[..., None] * gradient + np.sqrt(2 * h)[..., None] * xi
        potential_y, gradient_y = _at_each_replica(target, y)
        back = xi - (np.sqrt(h / 2) * beta)[..., None] * (gradient + gradient_y)
        accepted = noise.accept(beta * (potential - potential_y) + np.sum(xi**2 - back**2, axis=2) / 2)
        x, gradient = np.where(accepted[..., None], y, x), np.where(accepted[..., None], gradient_y, gradient)
        potential = np.where(accepted, potential_y, potential)

        offered = np.arange(len(beta) - 1) % 2 == index % 2
        swaps = offered & noise.accept(np.diff(beta) * np.diff(potential, axis=1))
        state.memory["ladder"] = x = _swapped(x, swaps[..., None])
        state.memory["potential"] = _swapped(potential, swaps)
        state.memory["gradient"] = _swapped(gradient, swaps[..., None])
        state.x, state.acceptance = x[:, 0], accepted[:, 0].astype(float)
