"""Errors that only a plain ensemble can see: after a few steps, or of chains that cannot be coupled.

The budget counts work, and so does not depend on the machine.
"""

import math
from collections.abc import Iterator

import numpy as np

from samplerbench.claims.case import Setting
from samplerbench.claims.instruments.instrument import Instrument
from samplerbench.claims.reading import Diverges, Reading, Unmeasured
from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.metric import Estimate, Metric, Sample
from samplerbench.core.registry import resolve
from samplerbench.core.seeds import derive_seed
from samplerbench.core.start import Start, start_points
from samplerbench.engine.driver import Chains, Run
from samplerbench.engine.transition import changes_with_time

_BUDGET = 2e8  # coordinate updates in NumPy, for one claim on one family
_COMPILED_SHARE = 1 / 6  # of that, for an update by a compiled sampler
_SCORING_PRICE = 15  # updates that scoring costs for each number, in one dimension
_NUMBERS = 2**18  # in one ensemble
_FEWER_NUMBERS = 2**15  # where scoring is costly
_LEAST_CHAINS = 2**11
_STUCK = 0.85  # the share of chains that a step leaves where they are
_FORGOTTEN = 0.03  # a correlation with the start
_SPENT = "The chains need more steps than the budget for ensembles allows."


def _correlation(a: Array, b: Array) -> float:
    """The largest over the coordinates."""
    a, b = a - a.mean(axis=0), b - b.mean(axis=0)
    scale = np.sqrt((a * a).sum(axis=0) * (b * b).sum(axis=0))
    return float(np.max(np.abs((a * b).sum(axis=0)) / np.maximum(scale, 1e-300)))


def _require_draws(setting: Setting) -> None:
    if "exact draws" not in setting.target.offers:
        raise Unmeasured(f"Ensembles are judged against exact draws, and {setting.target.spec} has none.")


class Ensembles(Instrument):
    name = "ensemble"
    is_exact = False

    def __init__(self, seed: int, share: float = 1.0) -> None:
        self._seed, self._left = seed, share * _BUDGET
        self._floors: dict[tuple[str, int], float] = {}

    def _runs(self, setting: Setting, start: Start, last: float = math.inf) -> Iterator[Run]:
        """The start, and then the ensemble after ever more steps up to `last`, until the budget is spent."""
        algorithm, target = setting.algorithm, setting.target
        if algorithm.kind == "external":
            raise Unmeasured(f"{algorithm.name} runs its own loop, so its steps cannot be followed.")
        numbers = _NUMBERS if target.dim == 1 else _FEWER_NUMBERS
        chains = max(_LEAST_CHAINS, numbers // target.dim)
        seed = derive_seed(self._seed, algorithm.spec, target.spec, start)
        running = Chains(algorithm, target, start_points(start, target, chains, seed), seed)
        price = chains * target.dim * (_COMPILED_SHARE if running.ensemble.compiled else 1)
        most_steps = self._left / (3 * price)  # one stuck run must not starve the others
        if most_steps < 8:
            raise Unmeasured(_SPENT)
        while True:
            if (run := running.snapshot()).diverged.any():
                raise Diverges(f"{algorithm.spec} on {target.spec} has no stationary law: chains diverge.")
            yield run
            steps = int(min(1 + run.steps // 4, last - run.steps))
            if run.steps + steps > most_steps:
                raise Unmeasured(_SPENT)
            self._left -= steps * price
            running.ensemble.advance(steps)

    def _estimate(self, setting: Setting, points: Array) -> Estimate:
        self._left -= points.size * _SCORING_PRICE * (1 if points.shape[1] == 1 else 5)
        try:
            metric = resolve(Metric, setting.metric)
            return metric.estimate(
                Sample(points[: metric.most_points(points.shape[1]), None]), setting.target, self._seed
            )
        except Unsupported as reason:
            raise Unmeasured(str(reason)) from None

    def _read(self, setting: Setting, run: Run) -> Reading:
        if run.log_weights is not None:
            raise Unmeasured(f"{run.algorithm.name} weights its points, which claims do not support.")
        target, chains = setting.target, len(run.positions)
        if (key := (target.spec, chains)) not in self._floors:
            exact = [
                self._estimate(setting, target.draw(chains, derive_seed(self._seed, k))) for k in range(2)
            ]
            self._floors[key] = max(abs(estimate.high) for estimate in exact)
        estimate, floor = self._estimate(setting, run.positions), self._floors[key]
        # Noise adds to a distance in squares, so that it lifts a small one by about this much.
        lift = floor**2 / (4 * max(estimate.value, floor, 1e-300))
        return Reading(
            estimate.value,
            math.hypot((estimate.high - estimate.low) / 4, lift),
            "ensemble",
            at_floor=not estimate.value > 1.5 * floor,
            notes=(f"Ensembles were scored by {estimate.method}.",),
            is_lower_bound=estimate.lower_bound,
        )

    def _limit(self, setting: Setting) -> Reading:
        """Chains start at exact draws, so that one that is stuck in a mode is not taken for stationary."""
        _require_draws(setting)
        if changes_with_time(setting.algorithm, setting.target.free):
            raise Unmeasured(
                f"The step of {setting.algorithm.name} changes with time, so it has no known limit."
            )
        runs = self._runs(setting, "target")
        first = next(runs).positions
        centre = first.mean(axis=0)
        noise = math.sqrt((9 + 2 * math.log(first.shape[1])) / len(first))
        forgotten = 0
        while forgotten < 3:  # an oscillating correlation passes through zero
            x = (run := next(runs)).positions
            if run.steps == 1 and (x == first).all(axis=1).mean() > _STUCK:
                raise Unmeasured(f"{run.algorithm.spec} rejects nearly every proposal.")
            memory = max(_correlation(first, x), _correlation((first - centre) ** 2, (x - centre) ** 2))
            forgotten = forgotten + 1 if memory < _FORGOTTEN + noise else 0
        return self._read(setting, run)

    def error(self, setting: Setting, time: float) -> Reading:
        if time == math.inf:
            return self._limit(setting)
        _require_draws(setting)
        run = next(run for run in self._runs(setting, setting.start, time) if run.steps == time)
        return self._read(setting, run)

    def relaxation(self, setting: Setting) -> float:
        raise Unmeasured("Ensembles cannot tell a relaxation time.")
