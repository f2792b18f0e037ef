"""How fast each chain of a cell mixes, for later comparisons. The spread between chains gives the noise."""

from contextlib import suppress
from typing import Any

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.failure import RAISED
from samplerbench.core.seeds import derive_seed
from samplerbench.engine.driver import Run
from samplerbench.metrics.long_chains.mixing import FEWEST_FOR_ONE_CHAIN, ess_of_each_chain
from samplerbench.metrics.long_chains.summary import ChainSummary
from samplerbench.studies.cell import Cell
from samplerbench.studies.comparison.moments import neighbours
from samplerbench.studies.long_chains.observed import ObservedRun

ESS, ESS_OF_SQUARES, ESS_OF_ONE = "ESS", "ESS of squares", "ESS of a coordinate"
TRAVEL, JUMP = "squared distance travelled", "squared jump"
MOST_CHAINS = 32

_BATCHES = 256
_LEAST_BUDGET, _BUDGET_OF_ALL_CHAINS = 256, 512
_LEGS = 32  # into which a run is cut, to see how far it travels in one
_MARKOV = (None, "keeps-target", "bias-vanishes")


def _travel(summary: ChainSummary, legs: int) -> Array:
    """The mean squared move over a short leg of the run, for one of its steps, (chain, dim).

    A chain that has not crossed its target has an ESS of about 2, however slow it is. This still tells.
    """
    draws = summary.draws
    lag = max(1, draws.shape[1] // legs)
    late = draws[:, draws.shape[1] // 4 :]
    return np.asarray(np.mean((late[:, lag:] - late[:, :-lag]) ** 2, axis=1) / (lag * summary.batch_size))


def mixing_of(summary: ChainSummary, run: Run) -> dict[str, Any]:
    """For an evaluation and each chain, mean logarithms over the coordinates. Empty for a short run."""
    if summary.steps < FEWEST_FOR_ONE_CHAIN or not run.evaluations > 0:
        return {}
    rate = summary.steps / run.evaluations
    of_x, of_squares, travel, jump = (
        np.log(np.maximum(rate * values[:MOST_CHAINS], 1e-300))
        for values in (*ess_of_each_chain(summary), _travel(summary, _LEGS), _travel(summary, summary.steps))
    )
    logs = {ESS: of_x, ESS_OF_SQUARES: of_squares, TRAVEL: travel, JUMP: jump}
    if of_x.shape[1] > 1:
        logs |= {f"{ESS_OF_ONE}: {which}": part for which, part in neighbours(of_x)}
    if not all(np.isfinite(values).all() for values in logs.values()):
        return {}
    return {
        "evaluations": run.evaluations,
        "jump_steps": summary.batch_size,
        "logs": {name: values.mean(axis=1).round(4).tolist() for name, values in logs.items()},
    }


def mixing_onwards(cell: Cell, run: Run, interacting: bool) -> dict[str, Any]:
    """From a further run of some of an ensemble's chains, since its positions alone do not show it."""
    algorithm, budget = run.algorithm, max(cell.study.evaluations, _LEAST_BUDGET)
    if algorithm.promise not in _MARKOV or run.diverged.any() or run.log_weights is not None:
        return {}
    start = run.positions[:MOST_CHAINS]
    summary = ChainSummary(len(start), start.shape[1], _BATCHES)
    if interacting or algorithm.kind == "external":  # whose law or compiled loop follows the number of chains
        start, budget = run.positions, min(budget, _BUDGET_OF_ALL_CHAINS)
    with suppress(*RAISED), np.errstate(all="ignore"):
        seed = derive_seed(cell.seed, "mixing")
        observed = ObservedRun(algorithm, cell.target.item, start, seed, [budget], summary=summary)
        ((_, later),) = observed.checkpoints()
        return {} if later.diverged.any() else mixing_of(summary, later)
    return {}
