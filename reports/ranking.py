"""Places that claim no more than intervals allow."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from samplerbench.core.arrays import Array, Mask


def beats(least: Array, most: Array, at_floor: Mask) -> Mask:
    """Entry (i, j): whether i's interval lies wholly below j's. Two scores at their floor always tie."""
    return (most[:, None] < least) & ~(at_floor[:, None] & at_floor)


def places(table: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """`rank` and `worst_rank`: the best and the worst place that each row may hold in its group.

    It reads `least`, `most`, `at_floor` and `status`. What diverged is last; any other trouble has no rank.
    """
    least, most = table["least"].to_numpy(float), table["most"].to_numpy(float)
    at_floor = table["at_floor"].to_numpy(bool)
    ok, diverged = (table["status"] == "ok").to_numpy(), (table["status"] == "diverged").to_numpy()
    found = np.full((len(table), 2), np.nan)
    for group in table.groupby(list(by), sort=False).indices.values():
        rows = np.asarray(group)[(ok | diverged)[group]]
        wins = ok[rows, None] & (beats(least[rows], most[rows], at_floor[rows]) | diverged[rows])
        found[rows] = np.column_stack([1 + wins.sum(axis=0), len(rows) - wins.sum(axis=1)])
    return pd.DataFrame(found, index=table.index, columns=["rank", "worst_rank"])
