"""A sampler's real step on given noise, and what it costs."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.arrays import Array, Indices
from samplerbench.core.start import start_points
from samplerbench.core.target import Target
from samplerbench.couplings.measurement import GROUPS, BlowsUp, CannotCouple
from samplerbench.engine.transition import ScriptedStep, Transition, changes_with_time

Scheme = Callable[[float], Algorithm]  # a sampler at any step size, prepared for its target

# Work is predicted and not timed, so that a result does not depend on the machine.
_CALL_SECONDS, _NUMBER_SECONDS = 6e-5, 6e-9
_OUT_OF_RANGE = 1e12


class CoupledState(NamedTuple):
    x: Array  # (chain, dim)
    v: Array | None

    def rows(self, chosen: Indices | slice) -> Self:
        x, v = (None if part is None else np.asfortranarray(part[chosen]) for part in self)
        return type(self)(x, v)  # type: ignore[arg-type]

    @classmethod
    def joined(cls, states: "list[CoupledState]") -> Self:
        velocities = [state.v for state in states if state.v is not None]
        return cls(np.concatenate([s.x for s in states]), np.concatenate(velocities) if velocities else None)

    @property
    def stacked(self) -> Array:
        return self.x if self.v is None else np.hstack([self.x, self.v])


def chain_count(target: Target, numbers: float, least: int, most: int = 2**14) -> int:
    """A multiple of twice the groups, whose step touches about so many numbers."""
    count = min(max(numbers / target.numbers_per_point, least), most)
    return 2 * GROUPS * max(1, round(count / (2 * GROUPS)))


def require_bounded(x: Array, algorithm: Algorithm, target: Target) -> None:
    if not np.abs(x).max() < _OUT_OF_RANGE:
        raise BlowsUp(f"{algorithm.spec} blows up on {target.spec}. Take a smaller step.")


class CoupledStep:
    """Positions are on the target's free scale. Each row of noise is one chain's, in the order of asking."""

    def __init__(self, algorithm: Algorithm, target: Target) -> None:
        self.algorithm, self.target = algorithm, target.free
        if algorithm.kind == "external":
            raise CannotCouple(f"{algorithm.name} runs its own loop, so it has no single step to couple.")
        self._scripted = ScriptedStep(algorithm, self.target)
        x = start_points(None, self.target, 5 + 2 * (target.dim == 5), seed=0)
        self._probes = self.with_velocities(x, np.random.default_rng(0))
        first = self._transition(self._probes, None, None)
        self.usage, self.evaluations = first.usage, first.evaluations
        self.normals, self.uniforms = first.usage.normals, first.usage.uniforms

    def _transition(self, state: CoupledState, normals: Array | None, uniforms: Array | None) -> Transition:
        with np.errstate(all="ignore"):
            return self._scripted(state.x, state.v, normals, uniforms)

    def __call__(self, state: CoupledState, normals: Array, uniforms: Array) -> CoupledState:
        moved = self._transition(state, normals, uniforms)
        if moved.usage.normals > self.normals or moved.usage.uniforms > self.uniforms:
            raise CannotCouple(f"The amount of noise that {self.algorithm.name} draws in a step varies.")
        return CoupledState(moved.x, moved.v)

    @property
    def is_metropolis(self) -> bool:
        return self.usage.potential and self.uniforms > 0

    def with_velocities(self, x: Array, rng: np.random.Generator) -> CoupledState:
        variance = self.algorithm.velocity_variance
        return CoupledState(x, None if variance is None else variance**0.5 * rng.standard_normal(x.shape))

    def noise(self, chains: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Fresh normals and uniforms for one step."""
        return rng.standard_normal((self.normals, chains)).T, rng.random((self.uniforms, chains)).T

    def seconds(self, chains: int, steps: float) -> float:
        numbers = max(self.evaluations, 1) * self.target.numbers_per_point + self.normals
        return steps * (_CALL_SECONDS + _NUMBER_SECONDS * chains * numbers)

    def require_fixed(self) -> None:
        if changes_with_time(self.algorithm, self.target):
            name = self.algorithm.name
            raise CannotCouple(f"The step of {name} may change with time, so it has no known limit.")

    def require_markov(self) -> None:
        """Raise `CannotCouple` unless a chain's next state follows from its own state and noise alone."""
        name = self.algorithm.name
        if self.usage.memory:
            raise CannotCouple(f"{name} keeps memory or weights beyond the position and a velocity.")
        if self.usage.shared_noise:
            raise CannotCouple(f"{name} draws noise whose first axis is not the chains.")
        self.require_fixed()
        normals, uniforms = self.noise(len(self._probes.x), np.random.default_rng(1))
        moved = self(self._probes, normals, uniforms).stacked
        rows = np.r_[2, 1, np.zeros(len(moved) - 2, dtype=np.int64)]  # in other company
        again = self(self._probes.rows(rows), normals[rows], uniforms[rows]).stacked
        if not np.allclose(again, moved[rows], rtol=1e-9, atol=1e-12, equal_nan=True):
            raise CannotCouple(
                f"The step of {name} depends on the other chains, or on random numbers that are not `noise`."
            )
