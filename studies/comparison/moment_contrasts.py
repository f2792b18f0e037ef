"""Contrasts of the moments at the last checkpoint."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.studies.comparison.contrast import Contrast, StandardError, noise_between
from samplerbench.studies.comparison.finding import ComparisonFinding, Verdict
from samplerbench.studies.comparison.moments import MOST_APART, NAMES, OF_ONE
from samplerbench.studies.comparison.pairs import Details, Pair, Runs

_ROUNDING = 1e-9
_LEAST_PAIRED = 0.5  # unpaired standard errors. Paired runs would show even a default's sixth digit
_SURE_SIDE = 0.05  # the chance of taking a change towards the truth for one away from it


class _Statistic(NamedTuple):
    batches: Array  # (repeat, batch)
    truth: float  # NaN if unknown
    truth_error: float
    least_error: float  # of the mean of all batches


def _statistics(moments: list[Details]) -> dict[str, _Statistic]:
    """Those that every repeat has."""
    repeats = [each["statistics"] for each in moments]
    return {
        name: _Statistic(
            np.array([repeat[name]["batches"] for repeat in repeats]),
            math.nan if first["truth"] is None else first["truth"],
            first["truth_error"] or 0.0,
            math.hypot(*(repeat[name].get("least_error", 0.0) for repeat in repeats)) / len(repeats),
        )
        for name, first in repeats[0].items()
        if all(name in repeat for repeat in repeats)
    }


def _direction(change: float, errors: float, noise: StandardError, chance: float) -> Verdict:
    """`errors` is the sum of both sides' errors. Its product with the change is the rise of the square."""
    if not abs(errors) > noise.margin(chance):
        return "changed"
    return "worse" if change * errors > 0 else "better"


def _contrast(
    name: str, was: _Statistic, now: _Statistic, old: Pair, new: Pair
) -> ComparisonFinding | Contrast:
    before, after = was.batches, now.batches
    if old.interacting or new.interacting or before.shape[1] != after.shape[1]:
        before, after = before.mean(axis=1), after.mean(axis=1)
    # A truth moves with V's constant, or with the draws that it was measured on, whose noise then counts.
    moved = 0.0 if math.isnan(now.truth) else now.truth - was.truth
    rounding = _ROUNDING * (1 + abs(float(before.mean())))
    truth_noise = math.hypot(was.truth_error, now.truth_error) * (abs(moved) > rounding)
    before, after = before.ravel() + moved, after.ravel()
    quantity, _, which = name.partition(": ")
    row = ComparisonFinding(
        "accuracy", quantity, old=float(before.mean()), new=float(after.mean()), truth=now.truth
    )
    row = row._replace(checkpoint=new.study["evaluations"], note=which and f"In {which}.")
    paired = old.seeds == new.seeds and old.study["chains"] == new.study["chains"]
    noise = noise_between(before, after, old.study["chains"], new.study["chains"])
    if noise is None:
        if paired and abs(row.new - row.old) <= rounding:
            return row._replace(verdict="no change", detectable=rounding)
        return row._replace(note="Particles that interact or have weights need two repeats or more.")
    noise = noise._replace(error=max(noise.error, math.hypot(was.least_error, now.least_error)))
    noises = [noise.plus(truth_noise)]
    sum_noise = noise.plus(2 * now.truth_error)
    if paired:
        spread = float(np.std(after - before, ddof=1)) / math.sqrt(len(after))
        noises.append(StandardError(spread, len(after) - 1).plus(truth_noise))
        sum_noise = sum_noise.plus(noise.error)  # the two sides err together
    change = row.new - row.old
    chance = _SURE_SIDE / (2 * MOST_APART if which else 1)
    direction = _direction(change, row.old + row.new - 2 * row.truth, sum_noise, chance)
    least = max(rounding, _LEAST_PAIRED * noise.error)
    return Contrast(row, "coordinates" if which else "moments", change, noises, least, direction)


def moment_contrasts(old: Pair, new: Pair, runs: tuple[Runs, Runs]) -> Iterator[ComparisonFinding | Contrast]:
    before, after = (_statistics(each.each("moments")) for each in runs)
    for name, was in before.items():
        # Where only one side has a truth, the two are standardised differently.
        if name in after and math.isnan(was.truth) == math.isnan(after[name].truth):
            yield _contrast(name, was, after[name], old, new)


def without_echoes(findings: list[ComparisonFinding]) -> list[ComparisonFinding]:
    """A gain in a pooled moment shows in each coordinate too, maybe too faintly to have a direction."""
    improved = {
        (each.algorithm, each.target)
        for each in findings
        if each.verdict == "better" and each.quantity in NAMES and each.quantity not in OF_ONE
    }
    return [
        each
        for each in findings
        if not (
            each.verdict == "changed"
            and each.quantity in OF_ONE
            and (each.algorithm, each.target) in improved
        )
    ]
