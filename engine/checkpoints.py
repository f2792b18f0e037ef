"""Takes every kind of algorithm through the same checkpoints."""

from collections.abc import Iterator, Sequence

from samplerbench.core.failure import RAISED
from samplerbench.engine.driver import Chains, Run

AMPLE_BUDGET = 100  # with less, an external sampler may not get through its warm-up


def checkpoints(
    chains: Chains, budgets: Sequence[int], *, to_the_end: bool = True
) -> Iterator[tuple[int, Run]]:
    """Each budget with the run at it, but for small ones that an external sampler cannot work with."""
    if chains.algorithm.kind != "external":
        yield from chains.checkpoints(budgets)
        return
    for budget in budgets:
        is_required = budget >= AMPLE_BUDGET or (to_the_end and budget == budgets[-1])
        try:
            ((_, run),) = chains.checkpoints([budget])
        except RAISED:
            if is_required:
                raise
            continue
        if is_required or not run.diverged.any():
            yield budget, run
