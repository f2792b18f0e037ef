"""Stored results as one tidy frame."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import stdtrit

from samplerbench.studies.store import SCHEMA, Store


def _intervals_from_repeats(frame: pd.DataFrame) -> None:
    """Interacting particles are not independent, so only the spread between repeats shows their error."""
    rows = frame[frame["interacting"] & (frame["status"] == "ok")]
    values = rows.groupby(["algorithm", "target", "checkpoint", "metric"])["value"]
    half_width = values.transform("std") * stdtrit(values.transform("size").to_numpy() - 1.0, 0.975)
    low = rows["value"] - half_width
    frame.loc[rows.index, "low"] = low.mask((low < 0) & (rows["value"] >= 0), 0.0)  # no error is negative
    # A lower bound has no upper end, whatever the spread.
    frame.loc[rows.index, "high"] = (rows["value"] + half_width).where(rows["high"] != np.inf, np.inf)


def load(folder: str | Path) -> pd.DataFrame:
    """A row for each algorithm, target, repeat, checkpoint and metric, in the study's order."""
    store = Store(folder)
    planned, stored = store.manifest()["cells"], store.keys()
    tables = [store.read_cell(key) for key in planned if key in stored]
    frame: pd.DataFrame = pa.concat_tables([SCHEMA.empty_table(), *tables]).to_pandas()
    _intervals_from_repeats(frame)
    return frame
