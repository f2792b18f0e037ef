from typing import NamedTuple, Self

import numpy as np

from samplerbench.algorithms.stepped import Stepped
from samplerbench.core.arrays import Array, Mask
from samplerbench.core.errors import Unsupported
from samplerbench.core.noise import Noise
from samplerbench.core.state import State
from samplerbench.core.target import Target
from samplerbench.core.target_view import TargetView
from samplerbench.tracing.loops import repeat
from samplerbench.tracing.split_mix import split_uniform

_MOST_ROUNDS = 1000  # of the descent, and of the rejection


class _Point(NamedTuple):
    x: Array
    potential: Array
    gradient: Array


def _least_curvature(target: Target | TargetView) -> float:
    return (target.m or 0.0) if target.R == 0 else -(target.L or 0.0)


def _near_minimiser(target: TargetView, y: Array, h: float) -> _Point:
    """Descend on V + |· − y|²/2h, until going further would spare fewer than half the rejections."""
    least, most = 1 / h + _least_curvature(target), 1 / h + (target.L or 0.0)

    def is_far(z: _Point) -> Mask:
        return (most - least) * np.sum((z.gradient + (z.x - y) / h) ** 2, axis=1) > least**2

    def descend(_: int, z: _Point) -> _Point:
        far = is_far(z)
        x = np.where(far[:, None], z.x - 2 / (least + most) * (z.gradient + (z.x - y) / h), z.x)
        potential = np.where(far, target.potential(x), z.potential)
        return _Point(x, potential, np.where(far[:, None], target.gradient(x), z.gradient))

    return repeat(_MOST_ROUNDS, descend, _Point(y, target.potential(y), target.gradient(y)), going=is_far)


class ProximalSampler(Stepped):
    """Gibbs sampling from exp(−V(x) − |x − y|²/2h), which keeps the target at any step.

    y = x + √h·ξ. Then x′ is drawn given y by rejection, from the normal law that V's tangent near the mode
    and its least curvature μ give. μ is m on a convex target and −L elsewhere, where h must be below 1/L.
    A step costs about ((1 + hL)/(1 + hμ))^(d/2) trials and one or two more evaluations. A chain that fails
    1,000 trials stays where it is, which keeps the target too.
    """

    name = "proximal-sampler"
    kind = "independent"
    promise = "keeps-target"
    source = "Chen, Chewi, Salim and Wibisono (2022)"

    def default_step(self, curvature: float, dim: int) -> float:
        return 1 / (curvature * (dim + 1))

    def curvature_of(self, target: Target) -> float:
        return target.L or 0.0

    def with_defaults(self, target: Target) -> Self:
        if not target.L:
            raise target.lacks(f"bound L on its curvature, which {self.name} needs")
        filled = super().with_defaults(target)
        if 1 / filled.h + _least_curvature(target) <= 0:
            raise Unsupported(
                f"{self.name} needs a step below 1/L = {1 / target.L:g}, "
                f"since {target.spec} is not known to be convex."
            )
        return filled

    def update(self, state: State, target: TargetView, noise: Noise, index: int) -> None:
        x, h, curvature = state.x, self.h, _least_curvature(target)
        y = x + np.sqrt(h) * noise.normal(x.shape)
        z, precision = _near_minimiser(target, y, h), 1 / h + curvature
        centre = z.x - (z.gradient + (z.x - y) / h) / precision
        first, seeds, seed = noise.normal(x.shape), noise.uniform(x.shape), noise.uniform(len(x))

        def attempt(k: int, last: tuple[Array, Mask]) -> tuple[Array, Mask]:
            # A loop cannot draw noise, so later normals come from each chain's seeds by Box–Muller.
            radius = np.sqrt(-2 * np.log1p(-split_uniform(seeds, 2 * k + 1)))
            xi = np.where(k == 0, first, radius * np.cos(2 * np.pi * split_uniform(seeds, 2 * k + 2)))
            trial = np.where(last[1][:, None], centre + xi / np.sqrt(precision), last[0])
            tangent = z.potential + np.sum(
                (z.gradient + curvature / 2 * (trial - z.x)) * (trial - z.x), axis=1
            )
            accepted = np.log(split_uniform(seed, k + 1)) < tangent - target.potential(trial)
            return trial, last[1] & ~accepted

        trial, failed = repeat(
            _MOST_ROUNDS, attempt, (x, np.ones_like(seed, dtype=bool)), going=lambda last: last[1]
        )
        state.x = np.where(failed[:, None], x, trial)
