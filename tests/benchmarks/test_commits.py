import math
import re

import pytest

from benchmarks.commits.__main__ import report
from benchmarks.commits.judge import RERUNS, Reading, compare

NAME = "sampling.Algorithms.time_call('ula', 'large')"


def commit(values, unit="seconds"):
    """Gives one value a round for NAME, beside a steady benchmark. `asked` has each round's names."""
    rounds = iter(values or [])

    def measure(patterns, _):
        readings = {"steady": Reading(1.0, "seconds")}
        if values:
            readings[NAME] = Reading(next(rounds), unit, "what it printed")
        chosen = {name: each for name, each in readings.items() if any(re.search(p, name) for p in patterns)}
        measure.asked.append(list(chosen))
        return chosen

    measure.asked = []
    return measure


@pytest.mark.parametrize(
    ("old", "new", "unit", "status", "words"),
    [
        ([1], [1.05], "seconds", 0, "No regression"),
        ([1] * 4, [1.5] * 4, "seconds", 1, "REGRESSION"),
        ([1] * 4, [1.5, 3, 1.5, 1.02], "seconds", 0, "No regression"),
        ([1.3, 1, 1.6, 1], [1.5] * 4, "seconds", 1, "1.50×"),
        ([1] * 4, [1.2] * 4, "seconds", 0, "No regression"),
        ([2], [1], "seconds", 0, "Better"),
        ([1e6] * 4, [2e6] * 4, "bytes", 1, "REGRESSION"),
        ([1e4], [2e4], "bytes", 0, "No regression"),
        ([1] * 4, [1.1] * 4, "factor", 1, "REGRESSION"),
        ([1] * 2, [1.2, 1.01], "factor", 0, "No regression"),
        ([1], [None], "seconds", 4, "what it printed"),
        ([1, 1], [2, None], "seconds", 4, "FAILING"),
        ([1], [math.nan], "factor", 4, "skipped or gone"),
        ([1], None, "seconds", 4, "skipped or gone"),
        (None, [None], "seconds", 4, "FAILING"),
        (None, [1], "seconds", 0, "1 new or mended"),
        ([None], [None], "seconds", 0, "1 failing on both"),
        ([math.nan], [math.nan], "seconds", 0, "1 skipped"),
    ],
)
def test_each_outcome_has_its_status_and_words(old, new, unit, status, words, capsys):
    assert report(compare(commit(old, unit), commit(new, unit), [""])) == status
    assert words in capsys.readouterr().out


def test_only_suspects_are_rerun_and_on_both_commits():
    old, new = commit([1] * 4), commit([1.5] * 4)
    compare(old, new, [""])
    assert old.asked == new.asked == [["steady", NAME]] + [[NAME]] * RERUNS


def test_a_pattern_that_matches_nothing_does_not_pass():
    assert report(compare(commit([1]), commit([1]), ["misspelt"])) == 2
