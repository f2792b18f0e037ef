"""What a cell stores for later comparisons, besides its scores."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.arrays import Array
from samplerbench.core.failure import RAISED
from samplerbench.engine.checkpoints import checkpoints
from samplerbench.engine.driver import Chains, Run
from samplerbench.metrics.long_chains.summary import ChainSummary
from samplerbench.studies.cell import Cell
from samplerbench.studies.comparison.mixing import MOST_CHAINS, mixing_of, mixing_onwards
from samplerbench.studies.comparison.moments import moments_of
from samplerbench.studies.comparison.pace import Pace
from samplerbench.studies.long_chains.observed import ObservedRun
from samplerbench.studies.tuning.space import untuned

_STEP_DIVISOR = 8
_SHORT_BUDGET = 256
_DRAWS_FOR_MOMENTS = 4096
_STRETCHES = 4


def _control(cell: Cell, default: Algorithm, interacting: bool) -> dict[str, Any]:
    """The cell again at its default parameters, which unlike tuned ones no seed changes. It is not scored."""
    target, pace = cell.target.item, Pace()
    chains = Chains(default, target, cell.start_points(), cell.seed)
    for _, run in pace.watch(checkpoints(chains, cell.study.budgets)):
        if run.diverged.any():
            return {"diverged": True}
    mixing = mixing_onwards(cell, run, interacting)
    return {"moments": moments_of(run, target), "pace": pace.record, "mixing": mixing}


def _from_target(cell: Cell, algorithm: Algorithm, last: Array) -> dict[str, Any]:
    """A short run from exact draws, or else from the cell's last ones. Its errors are bias alone."""
    target = cell.target.item
    start = target.draw(len(last), cell.seed) if "exact draws" in target.offers else last
    budget = min(cell.study.evaluations, _SHORT_BUDGET)
    ((_, run),) = Chains(algorithm, target, start, cell.seed).checkpoints([budget])
    return {"settings": algorithm.spec, "moments": moments_of(run, target, each_coordinate=False)}


def evidence_of(cell: Cell, run: Run, pace: Pace, interacting: bool) -> dict[str, Any]:
    """Where a user's code raises, the cell keeps its scores, and a comparison says what is missing."""
    target = cell.target.item
    evidence: dict[str, Any] = {"pace": pace.record}
    with suppress(*RAISED):
        evidence["moments"] = moments_of(run, target)
        evidence["mixing"] = mixing_onwards(cell, run, interacting)
        default = untuned(cell.algorithm.item, target, cell.searched).prepared(target)
        if default.spec != run.algorithm.spec:
            evidence["control"] = {"settings": default.spec}
            evidence["control"] |= _control(cell, default, interacting)
        if default.promise in (None, "bias-vanishes") and default.parameters.get("step"):
            small = default.replace(step=default.parameters["step"] / _STEP_DIVISOR)
            evidence["small_step"] = _from_target(cell, small, run.positions)
        if cell.searched == ("step",) and "exact draws" in target.offers and default.promise != "minimises":
            evidence["tuned_step"] = _from_target(cell, run.algorithm, run.positions)
    return evidence


def _moments_of_chains(cell: Cell, run: Run, draws: Array) -> dict[str, Any]:
    """Of the late draws, with a batch for each chain.

    A few chains may agree by luck, so the spread between their stretches gives a `least_error`.
    """
    late = draws[:, draws.shape[1] // 4 :: max(1, draws[..., 0].size // _DRAWS_FOR_MOMENTS)]
    stretches = min(_STRETCHES, late.shape[1])
    points = late[:, late.shape[1] % stretches :].reshape(-1, late.shape[2])
    moments = moments_of(replace(run, positions=points), cell.target.item, batches=stretches * len(draws))
    for statistic in moments["statistics"].values():
        means = np.reshape(statistic["batches"], (len(draws), stretches))
        groups = np.array_split(means, min(len(draws), MOST_CHAINS))
        statistic["batches"] = [float(group.mean()) for group in groups]
        statistic["least_error"] = float(means.std()) / math.sqrt(max(means.size - 1, 1))
    return moments


def _of_long_run(cell: Cell, run: Run, pace: Pace, summary: ChainSummary) -> dict[str, Any]:
    moments = _moments_of_chains(cell, run, summary.draws)
    return {"pace": pace.record, "moments": moments, "mixing": mixing_of(summary, run)}


def long_evidence_of(cell: Cell, run: Run, pace: Pace, summary: ChainSummary) -> dict[str, Any]:
    """As `evidence_of`, for long chains."""
    target = cell.target.item
    evidence: dict[str, Any] = {"pace": pace.record}
    with suppress(*RAISED):
        evidence |= _of_long_run(cell, run, pace, summary)
        default = untuned(cell.algorithm.item, target, cell.searched).prepared(target)
        if default.spec != run.algorithm.spec:
            evidence["control"], pace = {"settings": default.spec}, Pace("long")
            observed = ObservedRun(default, target, cell.start_points(), cell.seed, cell.study.budgets)
            *_, (_, run) = pace.watch(observed.checkpoints(pace.stepping))
            evidence["control"] |= (
                {"diverged": True} if run.diverged.any() else _of_long_run(cell, run, pace, observed.summary)
            )
    return evidence
