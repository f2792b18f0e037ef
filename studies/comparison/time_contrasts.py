"""Contrasts of the time for an evaluation, with the machine's own drift taken out."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import exprel

from samplerbench.core.arrays import Array
from samplerbench.studies.comparison.contrast import Contrast, StandardError
from samplerbench.studies.comparison.finding import ComparisonFinding
from samplerbench.studies.comparison.pairs import Details, Pair, Runs

_LEAST = math.log(1.25)
# A sampler's time grows as this power of the yardstick's. The power is 1 where the processor's clock slows,
# and from 0.4 to 0.9 where another thread shares the core.
_POWER_OF_YARDSTICK = 0.7
# Noise that all repeats of a run share, so that their spread cannot show it. Each is on the log scale.
_DRIFT = 0.05  # what the yardstick misses
_CROWDED_DRIFT = 0.1  # and misses besides, where other processes keep pushing the cell out of the caches
_UNMEASURED_DRIFT = 0.3  # where a folder's clock was too coarse for the yardstick
_DRIFT_SHARE = 0.2  # of what it sees, since a sampler's own power is unknown

_USUAL_SPREAD = StandardError(0.08, 4)  # between repeats; it steadies an estimate from only a few of them
_IDLE_CORES = 0.25
_LONG_JITTER = 4  # long chains are timed in many blocks, each of which begins with cold caches

# Each clock's name, and the seconds by which one interruption may put it out.
_CLOCKS = {"cpu_seconds": ("CPU seconds", 5e-4), "seconds": ("seconds", 2e-3)}


class _Times(NamedTuple):
    """An entry for each repeat."""

    seconds: Array
    evaluations: Array  # of all chains
    yardsticks: Array
    crowding: float  # the share of the time that was spent waiting for a core
    tick: float  # of the clock, in seconds

    @classmethod
    def of(cls, paces: list[Details], clock: str, chains: int) -> "_Times":
        # The first stretch pays for whatever is done once.
        repeats = [pace["stretches"][1:] or pace["stretches"] for pace in paces]

        def totals(key: str) -> Array:
            return np.array([sum(each[key] for each in stretches) for stretches in repeats])

        yardsticks = [np.median([each["yardstick"] for each in stretches]) for stretches in repeats]
        queued = totals("queued").sum()
        crowding = float(queued and queued / (queued + totals("seconds").sum()))
        tick = max(pace.get("tick", 0.0) for pace in paces) if clock == "cpu_seconds" else 0.0
        seconds = np.maximum(totals(clock), tick / 2)  # a cell may end before the clock moves
        return cls(seconds, chains * totals("evaluations"), np.array(yardsticks), crowding, tick)

    @property
    def log_costs(self) -> Array:
        """Of an evaluation, with the machine's speed taken out."""
        return np.log(self.seconds / self.evaluations / self.yardsticks**_POWER_OF_YARDSTICK)


def _noise_of_repeats(before: Array, after: Array) -> StandardError:
    squares = sum(len(side) * side.var() for side in (before, after))
    freedom = len(before) + len(after) - 2 + _USUAL_SPREAD.freedom
    variance = (squares + _USUAL_SPREAD.freedom * _USUAL_SPREAD.error**2) / freedom
    return StandardError(math.sqrt(variance * (1 / len(before) + 1 / len(after))), freedom)


def _contrast(quantity: str, jitter: float, was: _Times, now: _Times) -> ComparisonFinding | Contrast:
    missed = _DRIFT + _CROWDED_DRIFT * max(was.crowding, now.crowding)
    if not all((side.yardsticks > 0).all() for side in (was, now)):
        was, now = (side._replace(yardsticks=np.ones_like(side.yardsticks)) for side in (was, now))
        missed = _UNMEASURED_DRIFT
    if not all((column > 0).all() for column in (*was[:2], *now[:2])):
        return ComparisonFinding(
            "time", quantity, note="A cell made no evaluations, or was too short for the clock."
        )
    change = float(now.log_costs.mean() - was.log_costs.mean())
    drift = float(np.log(now.yardsticks).mean() - np.log(was.yardsticks).mean())
    # Jitter adds seconds. Dividing by the logarithmic mean of the two times puts it on the log scale.
    before, after = was.seconds.mean(), now.seconds.mean()
    between = before * float(exprel(math.log(after / before)))
    shared = math.hypot(missed, _DRIFT_SHARE * drift, max(jitter, was.tick, now.tick) / between)
    noise = _noise_of_repeats(was.log_costs, now.log_costs).plus(shared)
    old = math.exp(np.log(was.seconds / was.evaluations).mean())
    row = ComparisonFinding("time", quantity, old=old, new=old * math.exp(change))
    return Contrast(row, "time", change, [noise], _LEAST, logarithmic=True)


def _obstacle(old: Pair, new: Pair, paces: list[list[Details]]) -> str:
    if not all(paces):
        return "A folder has no record of the machine's speed."
    for column, what in (("machine", "different machines"), ("threads", "different numbers of threads")):
        if len({*old.rows[column], *new.rows[column]}) > 1:
            return f"The cells ran on {what}."
    if len({tuple(pace["yardstick"]) for side in paces for pace in side}) > 1:
        return "The machine's speed was measured with different versions of Python, NumPy or samplerbench."
    if any(old.study[key] != new.study[key] for key in ("chains", "evaluations")):
        return "The cost of an evaluation depends on the chains and the budget, which differ."
    return ""


def _undisturbed(pace: Details, threads: int) -> bool:
    """Waiting for a core is known for one thread at most. Any more need a machine that is otherwise idle."""
    return bool((pace["queue_known"] and threads == 1) or pace["others_cores"] < _IDLE_CORES)


def time_contrasts(old: Pair, new: Pair, runs: tuple[Runs, Runs]) -> Iterator[ComparisonFinding | Contrast]:
    """CPU time holds on a busy machine. Only the clock on the wall sees sleeping, or threads that idle."""
    paces = [each.each("pace") for each in runs]
    if obstacle := _obstacle(old, new, paces):
        yield ComparisonFinding("time", "seconds", note=obstacle)
        return
    undisturbed = all(_undisturbed(pace, new.rows["threads"].iloc[0]) for side in paces for pace in side)
    scale = _LONG_JITTER if new.study.get("regime") == "long" else 1
    for clock, (quantity, jitter) in _CLOCKS.items():
        if clock == "seconds" and not undisturbed:
            yield ComparisonFinding(
                "time", quantity, note="The machine was busy, so only CPU time is compared."
            )
        else:
            yield _contrast(
                quantity, scale * jitter, *(_Times.of(side, clock, new.study["chains"]) for side in paces)
            )
