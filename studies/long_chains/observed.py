"""A long run with its summary and the curves of its b²."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace

import numpy as np

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.target import Target
from samplerbench.engine.driver import Run
from samplerbench.engine.long_run import LongRun, Timer
from samplerbench.metrics.long_chains.bias import SquaredBias, bias_on
from samplerbench.metrics.long_chains.summary import ChainSummary
from samplerbench.studies.study import BIASES

_SPACING = 0.03  # between the points of a curve, as a share of the steps so far
_LARGEST_SQUARE = 1e200


def known_biases(target: Target, statistics: Iterable[str]) -> dict[str, SquaredBias]:
    """Those among the statistics that this target has a truth for."""
    with suppress(Unsupported):
        return {name: bias_on(target, worst=name == "b2-max") for name in statistics if name in BIASES}
    return {}


class ObservedRun:
    """`summary` may be one for the first chains only."""

    def __init__(
        self,
        algorithm: Algorithm,
        target: Target,
        start: Array,
        seed: int,
        budgets: Sequence[int],
        statistics: Iterable[str] = (),
        summary: ChainSummary | None = None,
    ) -> None:
        self.summary, self._budgets = summary or ChainSummary(*start.shape), budgets
        self._biases = known_biases(target, statistics)
        # For each b², the evaluations, the value and the ends of its interval.
        self.curves: dict[str, list[tuple[float, ...]]] = {name: [] for name in self._biases}
        self._run, self._noted = LongRun(algorithm, target, start, seed, budgets[-1]), 0

    def _note_biases(self) -> None:
        if self._noted < self.summary.steps:
            self._noted, moments = self.summary.steps, self.summary.second_moments
            for name, bias in self._biases.items():
                self.curves[name].append((self._run.evaluations, *bias.of(moments)))

    @property
    def stored_curves(self) -> dict[str, list[list[float]]]:
        """Each as its four columns, to four digits."""
        return {
            name: [[float(f"{value:.4g}") for value in column] for column in zip(*points, strict=True)]
            for name, points in self.curves.items()
        }

    def checkpoints(self, timer: Timer = nullcontext) -> Iterator[tuple[int, Run]]:
        """A budget that buys no step is passed over, unless it is the last. A blow-up ends the run."""
        summary = self.summary
        for budget in self._budgets:
            before = summary.steps
            for block in self._run.blocks(budget, _SPACING if self._biases else 1.0, timer):
                summary.add(block[: summary.chains])
                if summary.steps + 1 > self._noted * (1 + _SPACING):
                    self._note_biases()
            if not summary.steps:
                raise Unsupported("It made no draw after its warm-up. Raise the budget.")
            if summary.steps == before and budget != self._budgets[-1]:
                continue
            self._note_biases()
            run, diverged = self._run.snapshot(), ~(summary.second_moments < _LARGEST_SQUARE).all(axis=1)
            diverged = run.diverged | np.pad(diverged, (0, len(run.diverged) - summary.chains))
            yield budget, replace(run, diverged=diverged)
            if diverged.any():
                return
