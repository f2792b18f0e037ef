"""What a cell stores for later comparisons, besides its scores."""

from contextlib import suppress
from typing import Any

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.driver import Chains, Run
from samplerbench.studies.cell import Cell
from samplerbench.studies.comparison.moments import moments_of
from samplerbench.studies.comparison.pace import Pace
from samplerbench.studies.failure import RAISED
from samplerbench.studies.tuning.space import untuned


def _control(cell: Cell, default: Algorithm) -> dict[str, Any]:
    """The cell again at its default parameters, which unlike tuned ones no seed changes. It is not scored."""
    target, pace = cell.target.item, Pace()
    chains = Chains(default, target, cell.start_points(), cell.seed)
    for _, run in pace.watch(chains.checkpoints(cell.budgets_for(cell.study.budgets))):
        if run.diverged.any():
            return {"diverged": True}
    return {"moments": moments_of(run, target), "pace": pace.record}


def evidence_of(cell: Cell, run: Run, pace: Pace) -> dict[str, Any]:
    """Where a user's code raises, the cell keeps its scores, and a comparison says what is missing."""
    target = cell.target.item
    evidence: dict[str, Any] = {"pace": pace.record}
    with suppress(*RAISED):
        evidence["moments"] = moments_of(run, target)
        default = untuned(cell.algorithm.item, target, cell.searched).prepared(target)
        if default.spec != run.algorithm.spec:
            evidence["control"] = {"settings": default.spec}
            evidence["control"] |= _control(cell, default)
    return evidence
