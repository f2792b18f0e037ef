"""Compare two commits on the asv suite of the working tree.

Exit status: 0 no regression, 1 regression, 2 no comparison was made, 3 broken build, 4 failing benchmark.
"""

import argparse
import sys
import traceback
from collections import Counter

from asv.console import log
from asv.util import UserError, human_value

from .build import BrokenBuild, Build, commit_of
from .judge import Case, Outcome, compare

CLEAN, REGRESSION, NOT_COMPARED, BROKEN_BUILD, FAILING = range(5)


def _line(case: Case) -> str:
    old, new = case.values
    has_prefixes = case.unit in ("seconds", "bytes")
    before, after = (human_value(each, case.unit) if has_prefixes else f"{each:#.4g}" for each in (old, new))
    return f"  {new / old:5.2f}×  {before:>8} → {after:<8}  {case.name}"


def report(outcome: Outcome) -> int:
    """Print the outcome, and return its exit status."""
    for output in dict.fromkeys(outcome.failing.values()):
        print(output)
    sections = {
        "Better, in one round": [_line(case) for case in outcome.cases.values() if case.better],
        "Not compared": [f"  {count} {why}" for why, count in Counter(outcome.uncompared.values()).items()],
        "REGRESSION, confirmed by reruns": [_line(case) for case in outcome.regressions],
        "FAILING BENCHMARK": [f"  {name}" for name in outcome.failing],
    }
    for title, lines in sections.items():
        if lines:
            print(f"\n{title}:", *lines, sep="\n")
    if outcome.failing:
        return FAILING
    if outcome.regressions:
        return REGRESSION
    if not outcome.cases:
        print("\nNOT COMPARED: no benchmark that was asked for ran on both commits.")
        return NOT_COMPARED
    print(f"\nNo regression in {len(outcome.cases)} benchmarks.")
    return CLEAN


def main() -> int:
    parser = argparse.ArgumentParser(prog="nox -s compare --", description=__doc__)
    parser.add_argument("old", nargs="?", default="HEAD^")
    parser.add_argument("new", nargs="?", default="HEAD")
    parser.add_argument("-b", "--bench", action="append", default=[], help="a pattern of names; may repeat")
    parser.add_argument("--seeds", nargs=2, type=int, default=(0, 0), metavar=("OLD", "NEW"))
    arguments = parser.parse_args()
    log.enable()
    try:
        old_commit, new_commit = commit_of(arguments.old), commit_of(arguments.new)
        old = Build(old_commit, "old")
        new = old if new_commit == old_commit else Build(new_commit, "new")
        return report(compare(old.measure, new.measure, arguments.bench, arguments.seeds))
    except BrokenBuild as error:
        print(f"\nBROKEN BUILD: {error}")
        return BROKEN_BUILD
    except UserError as error:
        print(f"\nNOT COMPARED: {error}")
    except Exception:  # Python's own status would be that of a regression
        print(f"\n{traceback.format_exc()}NOT COMPARED: the comparison itself failed.")
    return NOT_COMPARED


if __name__ == "__main__":
    sys.exit(main())
