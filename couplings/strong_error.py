"""The root mean square distance of a chain from its limit on the same Brownian path, from stationarity."""

import math
from collections.abc import Callable

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.seeds import derive_seed
from samplerbench.couplings.measurement import (
    GROUPS,
    LocalOrder,
    Measurement,
    by_group,
    is_affordable,
    jackknife,
    require_affordable,
)
from samplerbench.couplings.pilot import Pilot
from samplerbench.couplings.step import chain_count

METHOD = "step halving"
_BATCH_SECONDS = 0.2
_DEPTH = 5  # the finest step is a sixteenth, and what is left of its error is extrapolated


def strong_error(pilot: Pilot, size: float, time: float) -> Callable[[int], Measurement]:
    """For each effort. A greater one adds batches of chains to those that were run."""
    levels, division = pilot.levels(size, _DEPTH), pilot.division
    name = levels.steps[0].algorithm.spec
    if not math.isclose(division.time_power, 1):
        raise Unsupported(f"The step of {name} is not the time that it covers, so it has no strong error.")
    steps = max(1, round(time / size))
    note = f"The time is {steps * size:.4g}, a whole number of steps."
    notes = (note,) if abs(steps * size - time) > 0.01 * time else ()
    least = GROUPS * levels.members
    most = chain_count(pilot.target, 2**17, least, most=2**14)
    chains = least
    while (
        2 * chains <= most and levels.seconds(2 * chains, steps) < levels.seconds(0, steps) + _BATCH_SECONDS
    ):
        chains *= 2
    seconds = levels.seconds(chains, steps)
    require_affordable(seconds, pilot.budget, f"Following {name} and its halves for the time {time:g}")
    rng, squares = np.random.default_rng(derive_seed(pilot.seed, "strong", size)), list[Array]()

    def measured(effort: int) -> Measurement:
        while len(squares) < effort and is_affordable((len(squares) + 1) * seconds, pilot.budget):
            states = levels.advance(levels.start(pilot.starts(chains // levels.members, rng)), steps, rng)
            x = [pilot.target.to_natural(state.x) for state in states]
            apart = [((x[a] - x[b]) ** 2).sum(axis=1) for a, b in ((0, 1), (1, 2), (0, 2), (0, 3), (0, 4))]
            squares.append(by_group(np.reshape(apart, (len(apart), levels.members, -1)).mean(axis=1), axis=1))
        return _from_squares(np.mean(squares[:effort], axis=0), pilot, name, notes)

    return measured


def _from_squares(pooled: Array, pilot: Pilot, name: str, notes: tuple[str, ...]) -> Measurement:
    def statistics(means: Array) -> list[float]:
        first, second, *distances = np.sqrt(means)
        earlier, last = np.diff(distances)
        ratio = min(max(np.nan_to_num(last / earlier), 0.0), 0.55)
        return [distances[-1] + last * ratio / (1 - ratio), last, math.log2(first / second)]

    if not pooled.mean(axis=0).min() > 1e-26 * pilot.sample.x.var(axis=0).sum():
        return Measurement(0.0, 1e-13, METHOD, at_floor=True, notes=("The error is that of rounding.",))
    (value, last, order), (error, _, order_error) = jackknife(statistics, pooled)
    if order + 3 * order_error < 0.2:
        raise Unsupported(f"Chains of {name} on one path do not come together as the step is halved.")
    return Measurement(
        value, error, METHOD, method_error=0.2 * abs(last), order=LocalOrder(order, order_error), notes=notes
    )
