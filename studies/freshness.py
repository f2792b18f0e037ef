"""Gives new keys to the stored results that read something which has changed since."""

from dataclasses import replace
from functools import cache

from samplerbench.core.seeds import derive_seed
from samplerbench.studies.execution.reads import digest_now
from samplerbench.studies.plan import StudyPlan
from samplerbench.studies.store import READS, Store


def with_current_keys(plan: StudyPlan, store: Store) -> StudyPlan:
    """A stale result keeps its key, so it is not lost, and it serves again if the change is undone."""
    successors: dict[str, str] = {}
    now, unchecked = cache(digest_now), store.keys(READS)
    while unchecked:
        # A cell's key follows from its tuning's, so a new key can lead to more stored results.
        keys = unchecked & {key for cell in plan.cells for key in (cell.key, cell.tuning_key, cell.plot_key)}
        unchecked -= keys
        stale = {
            key: f"{derive_seed(0, key, changes):016x}"
            for key, reads in store.read_records(READS, keys).items()
            if (changes := sorted((source, now(source)) for source in reads if now(source) != reads[source]))
        }
        if not stale:
            break
        successors |= stale
        plan = plan._replace(cells=[replace(cell, successors=successors) for cell in plan.cells])
    return plan
