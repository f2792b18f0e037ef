"""The mean and covariance of a chain whose step is affine given its uniforms, on a Gaussian target.

The law is not Gaussian. The Gaussian with the same moments is the nearest of all such laws to the target,
so its distance is a lower bound.
"""

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.normal_law import GaussianForm
from samplerbench.laws.affine_law import BlockLayout
from samplerbench.laws.cascade import WrongTarget
from samplerbench.laws.facts.step_graph import Degree
from samplerbench.laws.grid.quadrature import product_rule
from samplerbench.laws.interface import EPSILON, Distance, Evolution, RunsAway
from samplerbench.laws.metrics import renyi_order
from samplerbench.laws.normal import NormalPair, dense_distance
from samplerbench.laws.step import ProbedStep, script
from samplerbench.laws.uniform_rules import UniformRules

MOST_COUPLED = 24  # variables; the map of their second moments has the fourth power of that many entries
_NODES = (12, 18, 27, 40, 64, 96)  # for each uniform
_MOST_JOINT = 20_000  # nodes of a product rule
_MOST_NUMBERS = 3 * 10**8  # that go into the step, for one rule
_CHUNK = 2**20  # numbers at a time
_TOLERANCE = 1e-11


class _Mismatch(Unsupported):
    """The step does not fall into these blocks."""


class MomentLaw(Evolution):
    """z is a block's state less the target's mean, and then a 1. Then z′ = Az + Bξ, with A and B random."""

    method = "moments, lower bound"

    def __init__(
        self, step: ProbedStep, form: GaussianForm, rules: UniformRules, layout: BlockLayout
    ) -> None:
        self._step, self._form, self._rules, self._layout = step, form, rules, layout
        self._width = step.dim // layout.blocks
        self._size, self._draws = step.variables * self._width, step.normals // layout.blocks
        self._centre = np.zeros((step.variables, step.dim))
        self._centre[0] = form.mean
        self._rng = np.random.default_rng(6)
        self._rounding = self._require_affine()
        self._map, error = self._moment_map(_NODES[0]), 0.0 if rules.are_exact else math.inf
        for nodes in _NODES[1:]:
            if error < 8 * EPSILON:
                break
            finer = self._moment_map(nodes)
            change = float(np.abs(finer - self._map).max() / np.abs(finer).max())
            if error < _TOLERANCE and not change < error:
                break  # rounding has taken over
            self._map, error = finer, change
        if not error < 1e-7:
            raise Unsupported("the mean over its uniforms does not settle")
        self._rounding += error
        # Without the last moment, which is 1.
        self._gaps = 1 - np.abs(np.linalg.eigvals(self._map[:, :-1, :-1])).max(axis=1)

    def _take(self, inputs: Array, uniforms: Array) -> Array:
        """The real step on (chain, size + draws, blocks)."""
        states = inputs[:, : self._size].reshape(len(inputs), *self._centre.shape) + self._centre
        moved = self._step(states, script(inputs[:, self._size :], self._layout.interleaved), uniforms)
        centred: Array = (moved - self._centre).reshape(len(inputs), self._size, -1)
        return centred

    def _responses(self, uniforms: Array) -> Array:
        """(node, block, size + 1, size + 1 + draws): A beside B."""
        inputs, size, blocks = self._size + self._draws, self._size, self._layout.blocks
        units = np.tile(np.eye(inputs + 1, inputs)[:, :, None], (len(uniforms), 1, blocks))
        moved = self._take(units, np.repeat(uniforms, inputs + 1, axis=0))
        moved = moved.reshape(len(uniforms), inputs + 1, size, blocks).transpose(0, 3, 2, 1)
        responses = np.zeros((len(uniforms), blocks, size + 1, inputs + 1))
        responses[:, :, :-1] = np.insert(moved[..., :-1] - moved[..., -1:], size, moved[..., -1], axis=-1)
        responses[:, :, size, size] = 1
        return responses

    def _require_affine(self) -> float:
        """The trace leaves open the blocks, and the target's minibatches. Returns the relative rounding."""
        uniforms = self._rng.random((4, self._step.uniforms))
        inputs = 3 * self._rng.standard_normal((4, self._size + self._draws, self._layout.blocks))
        terms = self._responses(uniforms)[:, :, :-1] * np.insert(inputs, self._size, 1, axis=1).mT[:, :, None]
        miss = np.abs(terms.sum(axis=-1).mT - self._take(inputs, uniforms))
        residual = float((miss / (np.abs(terms).sum(axis=-1).mT + np.abs(self._centre).max() + 1e-300)).max())
        if not residual < _TOLERANCE:
            raise _Mismatch("its step is not affine given its uniforms")
        return max(residual, EPSILON) * float(
            1 + np.abs(self._centre).max() * math.sqrt(self._form.precisions.max())
        )

    def _in_chunks(self, uniforms: Array, weights: Array) -> Iterator[tuple[Array, Array]]:
        step = self._step
        rows = max(1, _CHUNK // ((self._size + self._draws + 1) * (step.dim + step.normals + step.uniforms)))
        for first in range(0, len(weights), rows):
            yield self._responses(uniforms[first : first + rows]), weights[first : first + rows]

    def _second_moments(self, responses: Array, weights: Array) -> Array:
        """(block, moment, moment): from E zzᵀ to the weighted sum of A zzᵀ Aᵀ + BBᵀ."""
        size, blocks = self._size + 1, self._layout.blocks
        matrices = responses[..., :size].reshape(len(weights), blocks, -1).transpose(1, 2, 0)
        pairs = (matrices * weights @ matrices.mT).reshape(blocks, size, size, size, size)
        total: Array = pairs.transpose(0, 1, 3, 2, 4).reshape(blocks, size * size, -1)
        loadings = responses[..., size:]
        total[:, :, -1] += np.tensordot(weights, loadings @ loadings.mT, 1).reshape(blocks, -1)
        return total

    def _moment_map(self, nodes: int) -> Array:
        step = self._step
        rules = [self._rules.rule(column, nodes) for column in range(step.uniforms)]
        counts = [len(weights) for _, weights in rules]
        is_joint = math.prod(counts) <= max(_MOST_JOINT, *counts)
        numbers = (self._size + self._draws + 1) * (step.dim + step.normals + step.uniforms)
        if (math.prod(counts) if is_joint else sum(counts)) * numbers > _MOST_NUMBERS:
            raise Unsupported("the mean over its uniforms would take too long")
        base = self._responses(middle := np.full((1, step.uniforms), 0.5))
        mean, spread = base.copy(), self._second_moments(base, np.zeros(1))
        # Changes from the base keep their digits. With many uniforms, each must add its own change.
        for column in [None] if is_joint else range(step.uniforms):
            if column is None:
                uniforms, weights = product_rule(rules)
            else:
                uniforms, weights = np.repeat(middle, counts[column], axis=0), rules[column][1]
                uniforms[:, column] = rules[column][0]
            shift = np.zeros_like(base)
            for responses, own in self._in_chunks(uniforms, weights):
                shift += np.tensordot(own, responses - base, 1)
                spread += self._second_moments(responses - base, own)
            mean, spread = mean + shift, spread - self._second_moments(shift, np.ones(1))
        if not is_joint:
            self._require_additive(middle, base)
        return self._second_moments(mean, np.ones(1)) + spread

    def _require_additive(self, middle: Array, base: Array) -> None:
        for _ in range(8):
            uniforms, chosen = self._rng.random(middle.shape), self._rng.random(middle.shape) < 0.5
            parts = np.vstack(
                [uniforms, np.where(chosen, uniforms, middle), np.where(chosen, middle, uniforms)]
            )
            both, first, second = self._responses(parts)
            if not np.abs(both - first - second + base).max() < 1e-13 * np.abs(both).max():
                raise Unsupported("its uniforms are too many to integrate over, and their effects do not add")

    def _moments(self, time: float) -> Array:
        """(block, size + 1, size + 1)."""
        size, blocks = self._size + 1, self._layout.blocks
        if time * self._gaps.min() > 200 or time == math.inf:
            if not self._gaps.min() > 8 * EPSILON:
                refusal = RunsAway if self._gaps.min() < -1e-6 else Unsupported
                raise refusal(f"its variance grows by a factor of {1 - self._gaps.min():.6g} in each step")
            found = np.linalg.solve(np.eye(size * size - 1) - self._map[:, :-1, :-1], self._map[:, :-1, -1:])
            return np.concatenate([found, np.ones((blocks, 1, 1))], axis=1, dtype=np.float64).reshape(
                blocks, size, size
            )
        means, variances = np.zeros((2, *self._centre.shape))
        means[0], variances[0] = self._step.start[0] - self._form.mean, self._step.start[1]
        variances[1:] = self._step.velocity_variance or 0.0
        mean = np.insert(means.reshape(-1, blocks).T, self._size, 1, axis=1)[:, :, None]
        variance = np.insert(variances.reshape(-1, blocks).T, self._size, 0, axis=1)[:, :, None]
        first = (mean * mean.mT + variance * np.eye(size)).reshape(blocks, -1, 1)
        moments: Array = np.linalg.matrix_power(self._map, int(time)) @ first
        return moments.reshape(blocks, size, size)

    def distance(self, metric: str, time: float) -> Distance:
        if metric in ("tv", "w1"):
            return Distance.at_least(math.nan, 0.0)
        moments, width, form = self._moments(time), self._width, self._form
        shift = moments[:, :width, -1]
        covariance = moments[:, :width, :width] - shift[:, :, None] * shift[:, None]
        rounding = 4 * self._rounding * (1 + np.minimum(float(time), 1 / np.maximum(self._gaps, 1e-300)))
        # No Rényi divergence is less than KL.
        bounded = metric if renyi_order(metric) is None else "kl"
        if width > 1:
            found = dense_distance(bounded, form.mean + shift[0], covariance[0], form, float(rounding[0]))
        else:
            found = NormalPair(shift[:, 0], covariance[:, 0, 0], 1 / form.precisions, rounding).distance(
                bounded
            )
        return Distance.at_least(found.value, found.floor)

    def density(self, x: Array, time: float) -> Array:
        raise Unsupported("only its moments are known, and not its density")

    def relaxation(self) -> float:
        raise Unsupported("only its moments are known, and not its slowest mode")


def moment_law(step: ProbedStep) -> MomentLaw:
    form, graph = step.target.structure.gaussian_form, step.graph()
    if form is None or not step.uniforms or step.reads_potential or graph is None:
        raise WrongTarget(
            "moments need a Gaussian target, and a traced step with uniforms but no accept step"
        )
    if graph.form(step.wide_box, is_gaussian=True).degree > Degree.RATIONAL:
        raise Unsupported("its step is not affine given its uniforms")
    if step.timed:
        raise Unsupported("its step changes with time, and moments are followed for a fixed step")
    rules = UniformRules(step, graph)
    if form.rotation is None and step.normals % step.dim == 0:
        for interleaved in (False, True):
            with suppress(_Mismatch):
                return MomentLaw(step, form, rules, BlockLayout(step.dim, interleaved))
    if step.variables * step.dim > MOST_COUPLED:
        raise Unsupported(f"moments of coupled coordinates are followed for at most {MOST_COUPLED} variables")
    return MomentLaw(step, form, rules, BlockLayout(1))
