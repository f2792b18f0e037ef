"""The draws from the target that a two-sample statistic sets against a sample."""

from samplerbench.core.arrays import Array
from samplerbench.core.seeds import derive_seed
from samplerbench.core.target import Target
from samplerbench.metrics.estimation.reference import comparison_draws


def paired_draws(points: Array, target: Target, seed: int) -> Array:
    """As many draws as there are points, which must be in random order.

    With one set for each seed, an unlucky set would raise false alarms for every sample. So the draws also
    depend on the order of the first points, which says nothing about their law and survives rounding.
    """
    order = points[:16, 0].argsort(kind="stable").tolist()
    return comparison_draws(target, len(points), derive_seed(seed, *order))
