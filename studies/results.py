"""Reads stored results: the tidy frame, and what is kept beside it."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import stdtrit

from samplerbench.studies.cell_files import SCHEMA
from samplerbench.studies.crossings.record import KEPT, Refinement
from samplerbench.studies.store import PLOTS, REFINEMENTS, Store
from samplerbench.studies.tuning.record import Tuning


def intervals_from_repeats(frame: pd.DataFrame) -> None:
    """Interacting particles are not independent, so only the spread between repeats shows their error."""
    rows = frame[frame["interacting"] & (frame["status"] == "ok")]
    values = rows.groupby(["algorithm", "target", "checkpoint", "metric"])["value"]
    half_width = values.transform("std") * stdtrit(values.transform("size").to_numpy() - 1.0, 0.975)
    low = rows["value"] - half_width
    frame.loc[rows.index, "low"] = low.mask((low < 0) & (rows["value"] >= 0), 0.0)  # no error is negative
    # A lower bound has no upper end, whatever the spread.
    frame.loc[rows.index, "high"] = (rows["value"] + half_width).where(rows["high"] != np.inf, np.inf)


class Results:
    """All that a folder holds of its study's present plan. It is plain data: no code is run from it."""

    def __init__(self, folder: str | Path) -> None:
        self._store = Store(folder)
        self.folder = self._store.folder
        self.manifest = self._store.manifest()

    @cached_property
    def _cells(self) -> pa.Table:
        return self._store.read_cells(self.manifest["cells"])

    @cached_property
    def frame(self) -> pd.DataFrame:
        """A row for each algorithm, target, repeat, checkpoint and metric, in the study's order."""
        frame: pd.DataFrame = self._cells.select(SCHEMA.names).to_pandas()
        intervals_from_repeats(frame)
        return frame

    @cached_property
    def refinements(self) -> pd.DataFrame:
        """The further scores near each crossing of the accuracy, with some of the frame's columns."""
        records = self._store.read_records(REFINEMENTS, self.manifest.get("refinements", []))
        found = [
            Refinement.parse(record, f"The refinement {key} in {self.folder} is damaged")
            for key, record in records.items()
        ]
        rows = [
            {"algorithm": each.algorithm, "target": each.target, **row} for each in found for row in each.rows
        ]
        return pd.DataFrame(rows, columns=["algorithm", "target", *KEPT])

    @cached_property
    def missing(self) -> int:
        """How many of the planned cells are not stored."""
        return len(set(self.manifest["cells"]) - self._store.keys())

    @property
    def undone(self) -> str:
        """What an interrupted run left to do. Empty if the study is finished."""
        if self.missing:
            return f"cells missing: {self.missing}"
        if self.manifest["study"].get("claims") and not self._store.verdict_files():
            return "its claims are not verified"
        return ""

    @cached_property
    def details(self) -> dict[tuple[str, str, int], dict[str, Any]]:
        """What is kept of the final draws, by algorithm, target and repeat, for the cells that have any."""
        cells = self._cells.select(["algorithm", "target", "repeat", "details"]).drop_null().to_pylist()
        return {
            (cell["algorithm"], cell["target"], cell["repeat"]): details
            for cell in cells
            if (details := json.loads(cell["details"]))
        }

    @cached_property
    def tunings(self) -> list[Tuning]:
        records = self._store.read_records("tunings", self.manifest.get("tunings", []))
        tunings = (
            Tuning.parse(record, f"The tuning {key} in {self.folder} is damaged")
            for key, record in records.items()
        )
        return [each for each in tunings if each.trials or each.note]  # others had nothing to search

    @cached_property
    def target_plots(self) -> dict[str, dict[str, Any]]:
        """What is needed to draw each target, by its label."""
        keys = self.manifest.get("portraits", {})
        records = self._store.read_records(PLOTS, keys.values())
        return {label: records[key] for label, key in keys.items() if records.get(key)}


def load(folder: str | Path) -> pd.DataFrame:
    """Read the stored results of a study. No code is run from the folder.

    Parameters
    ----------
    folder
        A folder that `run` wrote, in this release or an earlier one.

    Returns
    -------
    DataFrame
        A row for each `algorithm`, `target`, `repeat`, `checkpoint` and `metric`, in the study's order. It
        has the score as `score` gives it, the cost in `evaluations` and `seconds`, and the cell's `status`.

    Examples
    --------
    >>> frame = sb.load("results")  # from the example of `run`
    >>> print(frame["checkpoint"].max(), set(frame["metric"]))
    8 {'w2'}
    """
    return Results(folder).frame
