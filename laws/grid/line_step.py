"""A step in one dimension, and what a grid needs to know of its shape."""

import math
from functools import cached_property

import numpy as np

from samplerbench.core.arrays import Array, Indices
from samplerbench.core.errors import Unsupported
from samplerbench.laws.grid.extent import Extent, is_users
from samplerbench.laws.grid.roughness import VIEWS, roughness
from samplerbench.laws.step import UNIFORM_ENDS, ProbedStep

_MOST_NOISES = 5


class LineStep:
    """States are (n, variable), with the velocity in units of its first spread.

    Its shape is read at index 0, since a later one may lie past the end of a schedule.
    """

    def __init__(self, step: ProbedStep, extent: Extent) -> None:
        self.step, self.extent = step, extent
        self.noises = step.normals + step.uniforms
        if not 0 < self.noises <= _MOST_NOISES:
            raise Unsupported(
                f"its step draws {self.noises} random numbers, and a grid integrates over 1 to {_MOST_NOISES}"
            )
        self.units = np.array([1.0, math.sqrt(step.velocity_variance or 1.0)])[: step.variables]
        if step.is_probed and not step.reads_potential:
            for column in range(step.normals, self.noises):
                self._require_effect(column)

    def _require_effect(self, column: int) -> None:
        """A uniform that seems to do nothing may open a branch too rare for any quadrature to meet."""
        states, noise = self.probes(self.extent.typical)
        moved = self(states, noise)
        for end in UNIFORM_ENDS:
            if (self(states, np.where(np.arange(self.noises) == column, end, noise)) != moved).any():
                return
        raise Unsupported(
            "a uniform that its step draws has no effect on probes, so it may guard a rare branch"
        )

    def __call__(self, states: Array, noise: Array, index: int = 0) -> Array:
        """Noise is (n, normals and then uniforms)."""
        normals = self.step.normals
        moved = self.step((states * self.units)[:, :, None], noise[:, :normals], noise[:, normals:], index)
        scaled: Array = moved[:, :, 0] / self.units
        return scaled

    def probes(self, x: Array) -> tuple[Array, Array]:
        """States at these positions, and noise, with all else random."""
        rng = np.random.default_rng(2)
        states = np.column_stack([x, rng.standard_normal((len(x), self.step.variables - 1))])
        noise = rng.standard_normal((len(x), self.step.normals)), rng.random((len(x), self.step.uniforms))
        return states, np.hstack(noise)

    def quiet(self, x: Array) -> tuple[Array, Array]:
        """States at rest at these positions, and the median noise."""
        states, noise = np.zeros((len(x), self.step.variables)), np.zeros((len(x), self.noises))
        states[:, 0], noise[:, self.step.normals :] = x, 0.5
        return states, noise

    def kinks(self, low: float, high: float, uniform: float | None = None) -> Array:
        """The positions at which the drift is not smooth, or the move that this uniform accepts."""

        def displacement(_: Indices, x: Array) -> Array:
            states, noise = self.quiet(x)
            if uniform is not None:
                noise[:, -1] = uniform
                noise[:, :-1] = 0.5
            moves = (self(states, noise) - states) / [self.extent.scale, 1.0][: self.step.variables]
            # Where rejection sets in, the step jumps and its law does not.
            return moves if uniform is None else np.where(moves == 0, np.nan, moves)

        edges = np.linspace(low, high, min(512, math.ceil((high - low) / self.extent.scale)) + 1)
        # A trace shows the step's own branches, and a built-in target declares its kinks.
        views = VIEWS if self.step.is_probed or is_users(self.step.target) else 0
        return roughness(displacement, 1, edges, max(-low, high) / self.extent.scale, views).kinks

    def drift(self, x: Array) -> Array:
        """The size of each variable's change from rest, without noise."""
        states, noise = self.quiet(x)
        return np.abs(self(states, noise) - states)

    @cached_property
    def _responses(self) -> Array:
        """(input, probe, variable): the change for a unit of each variable, and then of each normal."""
        inputs, variables = np.hstack(self.quiet(self.extent.typical)), self.step.variables
        sizes = [1e-3 * self.extent.scale] + [1.0] * (variables - 1 + self.step.normals)
        nudges = np.eye(len(sizes) + 1, inputs.shape[1]) * np.array([*sizes, 0.0])[:, None]
        moved = np.array([self(z[:, :variables], z[:, variables:]) for z in inputs + nudges[:, None]])
        responses: Array = (moved[:-1] - moved[-1]) / np.array(sizes)[:, None, None]
        return responses

    @property
    def position_per_velocity(self) -> float:
        """How far a unit of velocity moves the position in one step."""
        return float(np.abs(self._responses[1, :, 0]).max()) if self.step.variables == 2 else 0.0

    @cached_property
    def settled_speed(self) -> float:
        """About the velocity's standard deviation once friction and noise balance; 1 if it is near that."""
        if self.step.variables == 1:
            return 1.0
        kept = np.linalg.det(self._responses[:2].transpose(1, 0, 2))
        speed = float(np.sqrt(np.median((self._responses[2:, :, 1] ** 2).sum(axis=0) / (1 - kept**2))))
        return speed if 1e-4 < speed < 0.85 or 1.15 < speed < 1e4 else 1.0

    @cached_property
    def explodes(self) -> bool:
        """Whether the step throws far points further out, as ULA does on a quartic."""
        # No further, where an implicit step's solver may never meet its tolerance.
        x = (self.extent.high - self.extent.low) * np.array([-100, 100]) + self.extent.typical.mean()
        states, noise = self.quiet(x)
        growth, kinetic = np.ones(2), self.step.variables == 2
        for _ in range(16 if kinetic else 2):
            states = self(states, noise)
            growth = np.fmax(growth, np.abs(states[:, 0] / x))
            if not growth.max() < 4:
                break
        return bool(growth.max() >= (4 if kinetic else 1.01))
