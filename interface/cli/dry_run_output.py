"""The cells of a study in the terminal, with the time that they are expected to take."""

import math

import pandas as pd

from samplerbench.cli.common import print_json, print_table


def _duration(seconds: float) -> str:
    if math.isnan(seconds):
        return "cannot tell"
    if seconds >= 5400:
        return f"{seconds / 3600:.1f} h"
    return f"{seconds / 60:.1f} min" if seconds >= 100 else f"{float(f'{seconds:.2g}'):g} s"


def print_dry_run(cells: pd.DataFrame, as_json: bool) -> None:
    if as_json:
        print_json(cells.to_dict("records"))
        return
    rows = [
        [algorithm, target, str(repeat), state, *(_duration(time) if time else "" for time in times)]
        for algorithm, target, repeat, state, *times in cells.itertuples(index=False)
    ]
    print_table(["algorithm", "target", "repeat", "state", "time", "tuning first"], rows)
    waiting, total = (cells["state"] == "to run").sum(), cells[["seconds", "tuning_seconds"]].sum().sum()
    summary = f"{waiting} of {len(cells)} cells to run. Estimated time: {_duration(total)} on one worker"
    if (workers := min(cells.attrs["workers"] or 1, waiting)) > 1:
        summary += f", {_duration(total / workers)} on {workers}"
    if unknown := cells["seconds"].isna().sum():
        summary += f", without {unknown} cells whose short run hung or failed"
    print(f"{summary}.")
