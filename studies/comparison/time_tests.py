"""Contrasts of the time for an evaluation, with the machine's own drift taken out."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.studies.comparison.contrast import Contrast, Noise
from samplerbench.studies.comparison.finding import Finding
from samplerbench.studies.comparison.pairs import Details, Pair, Runs

_LEAST = math.log(1.25)
# Noise that all repeats of a run share, so that their spread cannot show it. Each is on the log scale.
_DRIFT = 0.05  # what the yardstick misses
_DRIFT_SHARE = 0.3  # of what it sees, since no sampler slows down quite as it does
_JITTER_SECONDS = 5e-4  # for a cell

_USUAL_SPREAD = Noise(0.08, 4)  # between repeats; it steadies an estimate from only a few of them
_BUSY_CORES = 0.25  # taken by others from those that the cell could use

_CLOCKS = {"cpu_seconds": "CPU seconds", "seconds": "seconds"}


class _Times(NamedTuple):
    """An entry for each repeat."""

    seconds: Array
    evaluations: Array  # of all chains
    yardsticks: Array

    @classmethod
    def of(cls, paces: list[Details], clock: str, chains: int) -> "_Times":
        # The first stretch pays for whatever is done once.
        repeats = [pace["stretches"][1:] or pace["stretches"] for pace in paces]
        return cls(
            np.array([sum(each[clock] for each in stretches) for stretches in repeats]),
            np.array([chains * sum(each["evaluations"] for each in stretches) for stretches in repeats]),
            np.array([np.median([each["yardstick"] for each in stretches]) for stretches in repeats]),
        )

    @property
    def log_costs(self) -> Array:
        """Of an evaluation, in yardsticks."""
        return np.log(self.seconds / self.evaluations / self.yardsticks)


def _noise_of_repeats(before: Array, after: Array) -> Noise:
    squares = sum(len(side) * side.var() for side in (before, after))
    freedom = len(before) + len(after) - 2 + _USUAL_SPREAD.freedom
    variance = (squares + _USUAL_SPREAD.freedom * _USUAL_SPREAD.error**2) / freedom
    return Noise(math.sqrt(variance * (1 / len(before) + 1 / len(after))), freedom)


def _contrast(quantity: str, was: _Times, now: _Times) -> Finding | Contrast:
    if not all((column > 0).all() for column in (*was, *now)):
        return Finding("time", quantity, note="A cell made no evaluations, or was too short for the clock.")
    change = float(now.log_costs.mean() - was.log_costs.mean())
    drift = float(np.log(now.yardsticks).mean() - np.log(was.yardsticks).mean())
    shortest = min(was.seconds.mean(), now.seconds.mean())
    shared = math.hypot(_DRIFT, _DRIFT_SHARE * drift, _JITTER_SECONDS / shortest)
    noise = _noise_of_repeats(was.log_costs, now.log_costs).plus(shared)
    old = math.exp(np.log(was.seconds / was.evaluations).mean())
    row = Finding("time", quantity, old=old, new=old * math.exp(change))
    return Contrast(row, "time", change, [noise], _LEAST, logarithmic=True)


def _obstacle(old: Pair, new: Pair) -> str:
    for column, what in (
        ("machine", "on different machines"),
        ("threads", "on different numbers of threads"),
    ):
        if len({*old.rows[column], *new.rows[column]}) > 1:
            return f"The cells ran {what}."
    if any(old.study[key] != new.study[key] for key in ("chains", "evaluations")):
        return "The cost of an evaluation depends on the chains and the budget, which differ."
    return ""


def time_contrasts(old: Pair, new: Pair, runs: tuple[Runs, Runs]) -> Iterator[Finding | Contrast]:
    """CPU time holds on a busy machine. Only the clock on the wall sees waiting, or threads that idle."""
    paces = [each.each("pace") for each in runs]
    if obstacle := _obstacle(old, new) if all(paces) else "A folder has no record of the machine's speed.":
        yield Finding("time", "seconds", note=obstacle)
        return
    free = min(pace["free_cores"] for side in paces for pace in side)
    for clock, quantity in _CLOCKS.items():
        if clock == "seconds" and free < new.rows["threads"].iloc[0] - _BUSY_CORES:
            yield Finding("time", quantity, note="The machine was busy, so only CPU time is compared.")
        else:
            yield _contrast(quantity, *(_Times.of(side, clock, new.study["chains"]) for side in paces))
