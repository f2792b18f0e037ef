"""A report in the terminal, for the commands that end in one."""

import shutil
import sys
from itertools import groupby
from pathlib import Path

from samplerbench.claims.results import rows
from samplerbench.cli.common import print_json, print_table
from samplerbench.reports import overview
from samplerbench.reports.cost_summary import summary_of_costs
from samplerbench.reports.leaderboard import judges_optimisers
from samplerbench.reports.long_table import LEGEND
from samplerbench.reports.report import Report
from samplerbench.reports.target_tables import by_evaluations
from samplerbench.reports.verdict_tables import verdicts
from samplerbench.reports.words import printable

_LEGENDS = {
    False: "Scores are means over repeats, with 95% intervals. 'at floor' cannot be told from exact draws. "
    "≥ and 'no error seen' mark a lower bound: the true errors may be larger, and in another order.",
    True: "Scores are means over starts and repeats, with 95% intervals. 'converged' is within tolerance.",
}
_RANKS = "Ranks (#) go by all metrics, and a range is a tie. Brackets after a cost hold its interval."


def _print_lines(*lines: str) -> None:
    for line in filter(None, lines):
        print(printable(line))


def _print_details(report: Report) -> None:
    if long := report.summaries.get("long-chains"):
        for label, group in groupby(long.text, key=lambda row: row[0]):
            print_table(long.headers[1:], (row[1:] for row in group), title=label)
        _print_lines(LEGEND)
    for standings in report.ensemble_targets:
        table = by_evaluations(standings)
        print_table(table.headers, table.text, title=standings.label)
        for clock in standings.clocks:
            headers, lines = summary_of_costs(standings, clock)
            if lines:
                title = f"on {clock}" if len(standings.clocks) > 1 else ""
                goal = f"The accuracy is {standings.goal}." if standings.goal else ""
                print_table(headers, lines, title=title, caption=goal)
    for table in [*map(verdicts, report.claims), *filter(None, [report.summaries.get("problems")])]:
        print_table(table.headers, table.text, title=table.caption)
    kinds = {judges_optimisers(name) for each in report.ensemble_targets for name in each.metrics}
    _print_lines(*(_LEGENDS[kind] for kind in sorted(kinds)), _RANKS if kinds else "")
    _print_lines(*map(overview.tuning_facts, report.studies), *overview.on_seconds(report.targets))


def print_report(report: Report, page: Path, as_json: bool = False, details: bool = False) -> None:
    for warning in filter(None, map(overview.unfinished, report.studies)):
        print(printable(warning), file=sys.stderr)
    if as_json:
        print_json([*report.leaderboard.to_dict("records"), *rows(claim.result for claim in report.claims)])
        return
    print(*report.answer_lines(shutil.get_terminal_size().columns), "", sep="\n")
    if details:
        _print_details(report)
    _print_lines(f"Report: {page}" if details else f"Report: {page} (--details prints its main tables)")
