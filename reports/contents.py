"""What a report on any number of folders holds: its sentences, tables and drawings."""

import math
import sys
import textwrap
from collections.abc import Sequence
from functools import cached_property
from itertools import filterfalse
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from samplerbench.core.errors import Error
from samplerbench.reports import overview, verdict_tables
from samplerbench.reports.answer import (
    accuracies_in_words,
    legend,
    metrics_in_full,
    short_names,
    winners,
    without_arrivals,
)
from samplerbench.reports.caveats import Names, caveats
from samplerbench.reports.costs import CAPTION, Costs
from samplerbench.reports.leaderboard import is_baseline
from samplerbench.reports.long_table import long_board, long_table
from samplerbench.reports.merging import merge
from samplerbench.reports.sources import StudyFolder, VerdictFolder
from samplerbench.reports.standings import Comparison, Standings
from samplerbench.reports.table import Table
from samplerbench.reports.text_table import text_table
from samplerbench.reports.words import Stems, printable

if TYPE_CHECKING:  # drawing is slow to import, and the numbers need none
    from samplerbench.reports.rendering import Drawing
    from samplerbench.reports.sections import Part
    from samplerbench.reports.style import Styles


class ReportContents:
    def __init__(self, folders: Sequence[StudyFolder | VerdictFolder], accuracy: float | None = None) -> None:
        if accuracy is not None and not (isinstance(accuracy, int | float) and 0 < accuracy < math.inf):
            raise Error(f"accuracy must be a positive number, but is {accuracy!r}.")
        self.folders, self.accuracy = folders, accuracy
        self.studies = [folder for folder in folders if isinstance(folder, StudyFolder)]
        self.verdict_folders = [folder for folder in folders if isinstance(folder, VerdictFolder)]
        self._stems = Stems()
        self.claims = verdict_tables.judged_claims(self.verdict_folders, self._stems)

    @property
    def paths(self) -> list[Path]:
        return list(dict.fromkeys(folder.path for folder in self.folders))

    @cached_property
    def comparison(self) -> Comparison | None:
        """None without any stored cell."""
        filled = [folder for folder in self.studies if len(folder.frame)]
        return Comparison(*merge(filled), self.accuracy) if filled else None

    @property
    def results(self) -> pd.DataFrame:
        """The studies' rows, each cell once, with the `folder` that it came from."""
        return self.comparison.results.drop(columns="clock") if self.comparison else pd.DataFrame()

    @property
    def leaderboard(self) -> pd.DataFrame:
        """A row for each target, metric and algorithm at the end of the budget."""
        if self.comparison is None:
            return pd.DataFrame()
        board = self.comparison.board
        if self.long_targets:
            others = board[~board["target"].isin([standings.label for standings in self.long_targets])]
            parts = [others, *map(long_board, self.long_targets)]
            board = pd.concat([part for part in parts if len(part)], ignore_index=True)
        return board.drop(columns=["least", "most"])

    @cached_property
    def targets(self) -> list[Standings]:
        if self.comparison is None:
            return []
        return self.comparison.standings([self._stems(contest.label) for contest in self.comparison.contests])

    @property
    def long_targets(self) -> list[Standings]:
        return [standings for standings in self.targets if standings.is_long]

    @property
    def ensemble_targets(self) -> list[Standings]:
        return [standings for standings in self.targets if not standings.is_long]

    @cached_property
    def costs(self) -> Costs:
        return Costs(self.targets)

    @cached_property
    def short_names(self) -> Names:
        return short_names([standings.label for standings in self.targets])

    @property
    def measured(self) -> list[str]:
        """The sentences above the table of costs."""
        return [*accuracies_in_words(self.targets, self.short_names), *metrics_in_full(self.targets)]

    @property
    def legend(self) -> dict[str, str]:
        return legend(self.costs)

    @property
    def findings(self) -> list[str]:
        return [*winners(self.costs, self.short_names), *without_arrivals(self.costs, self.short_names)]

    @property
    def verdicts(self) -> list[str]:
        return verdict_tables.sentences(self.claims) if self.claims else []

    @property
    def caveats(self) -> list[str]:
        tuning = overview.tuning_of_each(self.studies)
        causes = overview.causes(self.comparison.problems, self.short_names) if self.comparison else []
        return [*causes, *tuning, *caveats(self.targets, self.short_names)]

    @property
    def answer(self) -> str:
        """What the page opens with, as text."""
        return "\n".join([*filter(None, map(overview.unfinished, self.studies)), *self.answer_lines()])

    def answer_lines(self, width: int | None = None) -> list[str]:
        """Without a `width`, the table takes 100 columns at most and each sentence one line."""

        def wrapped(*sentences: str) -> list[str]:
            wrapper = textwrap.TextWrapper(
                width or sys.maxsize, subsequent_indent="  ", break_on_hyphens=False
            )
            return [line for sentence in sentences for line in wrapper.wrap(printable(sentence))]

        blocks = []
        if self.costs.cells:
            table = text_table(self.costs, self.short_names, width or 100)
            marks = [
                f"{table.abbreviations[mark]} {mark}."
                if mark in table.abbreviations
                else f"{mark}: {meaning}."
                for mark, meaning in self.legend.items()
            ]
            blocks = [wrapped(f"{CAPTION}:"), table.lines, wrapped(" ".join(marks))]
        blocks.append(wrapped(*self.verdicts, *without_arrivals(self.costs, self.short_names)))
        blocks.append(wrapped(*accuracies_in_words(self.targets, self.short_names), *self.caveats))
        return [line for block in blocks if block for line in ("", *block)][1:]

    @cached_property
    def styles(self) -> "Styles":
        from samplerbench.reports.style import method_styles

        scores = [row for standings in self.targets for row in standings.scores]
        scored = {row["algorithm"] for row in scores if row["status"] == "ok"}
        planned = [name for folder in self.studies for name in folder.study["algorithms"]]
        names = dict.fromkeys([*planned, *(row["algorithm"] for row in scores)])
        # Those without a score come last, so that the others share few colours.
        compared = sorted(filterfalse(is_baseline, names), key=lambda name: name not in scored)
        return method_styles(compared, list(filter(is_baseline, names)))

    @cached_property
    def summaries(self) -> dict[str, Table]:
        """The tables of all targets or claims, by name."""
        found = [self.costs.table(), verdict_tables.all_verdicts(self.claims), long_table(self.long_targets)]
        found += [overview.at_the_end(self.ensemble_targets, optimisers) for optimisers in (False, True)]
        found += [overview.trouble(self.comparison.problems)] if self.comparison else []
        return {table.name: table for table in found if table.rows}

    @cached_property
    def profile(self) -> "list[Drawing]":
        from samplerbench.reports.sections import profile_drawings

        return profile_drawings(self.costs, self.styles)

    @cached_property
    def parts(self) -> "dict[str, list[Part]]":
        """Of each section, by its stem."""
        from samplerbench.reports.sections import claim_parts, target_parts

        found = {standings.stem: target_parts(standings, self.styles) for standings in self.targets}
        return found | {claim.stem: claim_parts(claim) for claim in self.claims}

    @property
    def all_tables(self) -> list[Table]:
        return [
            *self.summaries.values(),
            *(table for parts in self.parts.values() for part in parts for table in part.tables),
        ]

    @property
    def drawings(self) -> "list[Drawing]":
        parts = (part for parts in self.parts.values() for part in parts)
        return [*self.profile, *(drawing for part in parts for drawing in part.drawings)]
