"""One coordinate of a step that treats each in its own way, as a diagonal preconditioner does."""

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.engine.transition import Transition
from samplerbench.laws.facts.enclosure import Interval
from samplerbench.laws.facts.step_graph import Box
from samplerbench.laws.facts.traced_step import TracedStep
from samplerbench.laws.product import Group
from samplerbench.laws.step import ProbedStep, script

MOST_UNLIKE = 8  # coordinates; each needs a grid of its own, on which the whole step runs


class CoordinateStep(ProbedStep):
    """The whole step, with the other coordinates at rest at `others`. The caller tests that they are idle."""

    def __init__(self, whole: ProbedStep, group: Group, others: Array, interleaved: bool) -> None:
        self._whole, self._others, self._interleaved = whole, others, interleaved
        self.place = int(group.coordinates[0])
        super().__init__(
            whole.algorithm,
            group.target,
            np.array(group.start.mean),
            np.array(group.start.variance),
            whole.held,
        )

    def _read(self, index: int) -> TracedStep:
        return TracedStep(self._whole.graph(index), follows_index=self._whole.timed)

    @property
    def is_probed(self) -> bool:
        return self._whole.is_probed

    def box(self, states: Interval, index: int, noise: Interval | None = None) -> Box:
        def widened(end: Array) -> Array:
            return np.hstack([self._widened(part) for part in np.hsplit(end, [self.normals])])

        return self._whole.box(states.map(self._among_others), index, noise and noise.map(widened))

    def _among_others(self, states: Array) -> Array:
        wide = np.zeros((len(states), self.variables, self._whole.dim))
        wide[:, 0] = self._others
        wide[:, :, self.place] = states[:, :, 0]
        return wide

    def _widened(self, noise: Array) -> Array:
        return script(np.repeat(noise[:, :, None], self._whole.dim, axis=2), self._interleaved)

    def _run(self, states: Array, normals: Array | None, uniforms: Array | None, index: int) -> Transition:
        dim, place = self._whole.dim, [self.place]
        normals, uniforms = (
            noise if noise is None else self._widened(noise) for noise in (normals, uniforms)
        )
        x, v, usage, evaluations = self._whole._run(self._among_others(states), normals, uniforms, index)
        usage = usage._replace(normals=usage.normals // dim, uniforms=usage.uniforms // dim)
        return Transition(x[:, place], None if v is None else v[:, place], usage, evaluations)
