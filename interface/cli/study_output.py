"""The leaderboard in the terminal, for the commands that end in one."""

import sys
from pathlib import Path

import pandas as pd

from samplerbench.cli.common import print_json, print_table
from samplerbench.reports.leaderboard import judges_optimisers, leaderboard, problems
from samplerbench.reports.standings import standings
from samplerbench.studies.store import REPORT, Store

_LEGEND = (
    "Scores are means over repeats, with 95% intervals. 'at floor' cannot be told from exact draws. "
    "A range of ranks is a tie. ≥ marks a lower bound. Steps are not tuned."
)
_OPTIMISERS_LEGEND = (
    "Scores are means over starts and repeats, with 95% intervals. 'converged' is within the tolerance. "
    "A range of ranks is a tie. Steps are not tuned."
)


def print_study(results: pd.DataFrame, folder: Path, as_json: bool) -> None:
    board, trouble = leaderboard(results), problems(results)
    store = Store(folder)
    if missing := len(set(store.manifest()["cells"]) - store.keys()):
        print(f"This study is unfinished; cells missing: {missing}. Run it again.", file=sys.stderr)
    if as_json:
        print_json(board.to_dict("records"))
        return
    for target in results["target"].unique():
        table = standings(board, target).drop(columns=["accepted", "settings"])  # the page has room for them
        print_table(list(table.columns), table.to_numpy().tolist(), title=target)
    if len(trouble):
        print_table(list(trouble.columns), trouble.to_numpy().tolist(), title="Diverged, skipped or failed")
    for of_optimisers in sorted(set(map(judges_optimisers, results["metric"].unique()))):
        print(_OPTIMISERS_LEGEND if of_optimisers else _LEGEND)
    print(f"Report: {folder / REPORT}")
