import math
from typing import Self

import numpy as np
from scipy.linalg import solveh_banded
from scipy.special import ndtri

from samplerbench.algorithms.particles.base import Diverged, ParticleAlgorithm, finite
from samplerbench.core.algorithm import ConformanceCase
from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.noise import Noise
from samplerbench.core.state import State
from samplerbench.core.target import Target
from samplerbench.core.target_view import TargetView

_ITERATIONS = 100
_HALVINGS = 60
_TOLERANCE = 1e-8  # on the energy still to gain, as a share of that at first
_ROUNDING = 1e-13  # of the energy


class Jko(ParticleAlgorithm):
    """Minimising movements of the KL divergence in W2 (the JKO scheme), in one dimension.

    The sorted particles y are the law's quantiles. The next are the x that minimise
    Σ (xᵢ − yᵢ)²/(2h) + Σ V(xᵢ) − Σ log(xᵢ₊₁ − xᵢ). Newton's method finds them, with V″ from the gradients
    of neighbours. Each of its iterations costs one evaluation and O(1) arithmetic a particle.
    """

    name = "jko"
    source = "Jordan, Kinderlehrer and Otto (1998)"
    fixed_cost = False
    conformance = ConformanceCase(targets=("gaussian", "log-cosh"), approach=20)

    def default_step(self, curvature: float, dim: int) -> float:
        return 0.5 / curvature

    def with_defaults(self, target: Target) -> Self:
        if target.dim != 1:
            raise Unsupported(f"jko works in one dimension only, and {target.spec} has {target.dim}.")
        return super().with_defaults(target)

    def init(self, state: State, target: TargetView) -> None:
        super().init(state, target)
        state.memory["order"] = np.argsort(state.x[:, 0], kind="stable")  # particles never cross

    def move(self, state: State, target: TargetView, noise: Noise) -> Array:
        order = state.memory["order"]
        y = guess = state.x[order, 0]
        if not state.memory.get("is smooth"):
            # A start has tiny or empty gaps, which this opens. It is the exact step from a free point mass.
            guess = y + math.sqrt(self.h) * ndtri((np.arange(len(y)) + 0.5) / len(y))
            state.memory["is smooth"] = True
        x = np.empty_like(state.x)
        x[order, 0] = _Movement(y, self.h, target).minimiser(guess)
        return x


class _Movement:
    """The problem that one step solves."""

    def __init__(self, y: Array, h: float, target: TargetView) -> None:
        self.y, self.h, self.target = y, h, target

    def energy(self, x: Array) -> float:
        if not ((gaps := np.diff(x)) > 0).all():
            return math.inf
        transport = ((x - self.y) ** 2).sum() / (2 * self.h)
        return float(transport + self.target.potential(x[:, None]).sum() - np.log(gaps).sum())

    def newton_step(self, x: Array) -> tuple[Array, float]:
        """The step, and twice the fall in energy that it promises."""
        force, pressure = self.target.gradient(x[:, None])[:, 0], np.zeros(len(x) + 1)
        pressure[1:-1] = 1 / np.diff(x)
        slope = (x - self.y) / self.h + force + np.diff(pressure)
        # Where V is concave the diagonal is held positive, so that the step descends.
        own = np.maximum(1 / self.h + np.gradient(force) / np.gradient(x), 0.1 / self.h)
        coupling = pressure**2
        bands = np.array([-coupling[:-1], own + (coupling[:-1] + coupling[1:]) * (1 + 1e-15)])
        step: Array = solveh_banded(finite(bands), -finite(slope), check_finite=False)
        return step, float(-slope @ step)

    def minimiser(self, guess: Array) -> Array:
        x, energy = guess, self.energy(guess)
        for _ in range(_HALVINGS):
            if math.isfinite(energy):
                break
            x = (x + self.y) / 2  # the guess left the support
            energy = self.energy(x)
        else:
            raise Diverged

        enough = 0.0
        for _ in range(_ITERATIONS):
            step, gain = self.newton_step(x)
            rounding = _ROUNDING * (abs(energy) + len(x))
            if gain <= enough:
                break
            enough = enough or max(_TOLERANCE * min(gain, len(x)), rounding)
            for share in 0.5 ** np.arange(_HALVINGS):
                if (lower := self.energy(x + share * step)) <= energy - 0.1 * share * gain + rounding:
                    x, energy = x + share * step, lower
                    break
            else:
                break
        return x
