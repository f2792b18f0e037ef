"""Which differences between two commits' readings are real."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean
from typing import NamedTuple

RERUNS = 3
SLOWER, SUSPECT = 1.25, 1.1  # one disturbed run of the old commit can hide part of a slowdown
LARGER, FEWEST_BYTES = 1.25, 2**18
LESS_ACCURATE = 1.05


class Reading(NamedTuple):
    value: float | None  # as in asv: None if it failed, NaN if it was skipped
    unit: str
    output: str = ""

    @property
    def ran(self) -> bool:
        return self.value is not None and math.isfinite(self.value)


Measure = Callable[[Sequence[str], int], dict[str, Reading]]  # from patterns of names, and a seed


@dataclass
class Case:
    """A benchmark at one choice of its parameters, with its values in each round."""

    name: str
    unit: str
    old: list[float] = field(default_factory=list)
    new: list[float] = field(default_factory=list)

    @property
    def values(self) -> tuple[float, float]:
        if self.unit in ("seconds", "bytes"):
            return min(self.old), min(self.new)
        # Reruns have fresh seeds. The first round is left out, since it was picked for looking bad.
        return geometric_mean(self.old[1:] or self.old), geometric_mean(self.new[1:] or self.new)

    def _exceeds(self, high: float, low: float) -> bool:
        if self.unit == "bytes":
            return high > max(LARGER * low, low + FEWEST_BYTES)
        return high > low * (SLOWER if self.unit == "seconds" else LESS_ACCURATE)

    @property
    def worse(self) -> bool:
        return self._exceeds(*reversed(self.values))

    @property
    def better(self) -> bool:
        return self._exceeds(*self.values)

    @property
    def suspect(self) -> bool:
        old, new = self.values
        return new > SUSPECT * old if self.unit == "seconds" else self.worse


@dataclass
class Outcome:
    cases: dict[str, Case] = field(default_factory=dict)  # those that ran on both commits
    failing: dict[str, str] = field(default_factory=dict)  # what each printed, or why it did not run
    uncompared: dict[str, str] = field(default_factory=dict)  # with the reason

    @property
    def regressions(self) -> list[Case]:
        return [case for case in self.cases.values() if case.worse]

    def add(self, old: dict[str, Reading], new: dict[str, Reading]) -> None:
        for name in old | new:
            before, after = old.get(name), new.get(name)
            if before and before.ran and after and after.ran:
                case = self.cases.setdefault(name, Case(name, after.unit))
                case.old.append(before.value)
                case.new.append(after.value)
                continue
            self.cases.pop(name, None)
            if after and after.value is None:
                if before and before.value is None:
                    self.uncompared[name] = "failing on both commits"
                else:
                    self.failing[name] = after.output
            elif before and before.ran:
                self.failing[name] = "It ran on the old commit, and is now skipped or gone."
            else:
                self.uncompared[name] = "new or mended" if after and after.ran else "skipped"


def compare(old: Measure, new: Measure, patterns: Sequence[str], seeds: Sequence[int] = (0, 0)) -> Outcome:
    """Measure both commits, and then each suspect case again until it is cleared or the reruns are spent."""
    outcome = Outcome()
    for round_ in range(1 + RERUNS):
        old_seed, new_seed = (seed + (round_ << 32) for seed in seeds)
        outcome.add(old(patterns, old_seed), new(patterns, new_seed))
        patterns = [f"^{re.escape(name)}$" for name, case in outcome.cases.items() if case.suspect]
        if not patterns:
            break
    return outcome
