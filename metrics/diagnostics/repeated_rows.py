"""Finds repeated rows."""

import numpy as np

from samplerbench.core.arrays import Array, Indices


def distinct_rows(rows: Array) -> tuple[Indices, Indices]:
    """Where each distinct row first occurs, and for each row, which of those it equals bit for bit."""
    if np.diff(np.sort(rows[:, -1])).all():
        return np.arange(len(rows)), np.arange(len(rows))
    whole_rows = np.ascontiguousarray(rows).view(f"V{rows[0].nbytes}").ravel()
    _, first, which = np.unique(whole_rows, return_index=True, return_inverse=True)
    return first, which
