"""A step that commutes with rotations has, on a rotated product, the law that it has on the product."""

import math
from collections.abc import Callable

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Error, Unsupported
from samplerbench.laws.cascade import WrongTarget
from samplerbench.laws.declared_product import unrotated
from samplerbench.laws.facts.step_graph import Degree
from samplerbench.laws.interface import Distance, Evolution
from samplerbench.laws.step import INFLATIONS, ProbedStep, probe_rows, require_reachable, script
from samplerbench.laws.tails import GapEstimate

_TURNS = "its step does not commute with the target's rotation"


class RotatedLaw(Evolution):
    """Each metric is the same in rotated coordinates. `law_of` gives the law of a step on the product."""

    is_product = True

    def __init__(self, step: ProbedStep, law_of: Callable[[ProbedStep], Evolution]) -> None:
        if (found := unrotated(step.target)) is None:
            raise WrongTarget("the target is no rotated product")
        (self._product, self._rotation), self._step, self._law_of = found, step, law_of
        if step.normals % step.dim:
            raise Unsupported(_TURNS)
        # The stationary law forgets the start, so all its coordinates get the same one, and can share a grid.
        self._plain = self._step_from(np.zeros(step.dim), np.ones(step.dim))
        self._tested = 0
        self._require_commuting(1)
        self._laws = {False: law_of(self._plain)}
        self.method = f"{self._laws[False].method}, rotated"

    def _step_from(self, mean: Array, variance: Array) -> ProbedStep:
        try:
            return ProbedStep(self._step.algorithm, self._product, mean, variance, self._step.held)
        except (Error, AttributeError):  # it reads something of the target that has no rotated form
            raise Unsupported(_TURNS) from None

    def _commutes(self, index: int, interleaved: bool) -> bool:
        step, rotation, rng = self._step, self._rotation, np.random.default_rng(8)
        rows = probe_rows(step.dim, 7)
        states = (
            rng.standard_normal((rows, step.variables, step.dim)) * np.resize(INFLATIONS, rows)[:, None, None]
        )
        states[::2, 0] += step.start[0]
        normals = rng.standard_normal((rows, step.normals // step.dim, step.dim))
        uniforms = rng.random((rows, step.uniforms))
        turned = step(states, script(normals, interleaved), uniforms, index) @ rotation
        plain = self._plain(states @ rotation, script(normals @ rotation, interleaved), uniforms, index)
        sizes = np.abs(np.concatenate([states, plain], axis=1)).max(axis=(1, 2), keepdims=True)
        return not (np.abs(turned - plain) > 1e-11 * sizes).any() and bool(np.isfinite(plain).any())

    def _require_commuting(self, time: float) -> None:
        step = self._step
        for index in range(self._tested, require_reachable(time) if step.timed else 1):
            # What acts on each coordinate alone and is not linear does not commute, however rarely it acts.
            graph = step.graph(index)
            is_rational = graph is None or graph.form(step.wide_box).degree <= Degree.RATIONAL
            if not (is_rational and (self._commutes(index, False) or self._commutes(index, True))):
                raise Unsupported(_TURNS)
            self._tested = index + 1

    def _law(self, time: float) -> Evolution:
        self._require_commuting(time)
        mean, variance = self._step.start
        if time < math.inf and True not in self._laws:
            if np.ptp(variance):
                raise Unsupported("on a rotated target, the start needs the same variance in each coordinate")
            self._laws[True] = self._law_of(self._step_from(mean @ self._rotation, variance))
        return self._laws[time < math.inf]

    def distance(self, metric: str, time: float) -> Distance:
        distance = (law := self._law(time)).distance(metric, time)
        self.method = f"{law.method}, rotated"
        return distance

    def density(self, x: Array, time: float) -> Array:
        raise Unsupported("a density is offered in one dimension")

    def relaxation(self) -> float:
        return self._law(math.inf).relaxation()

    def gap(self) -> GapEstimate:
        return self._law(math.inf).gap()
