"""The rate at which two chains on shared noise come together: −lim log E‖Z − Z′‖² / 2k."""

import math

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.resampling import systematic_resample
from samplerbench.couplings.autocorrelation import StationaryRun
from samplerbench.couplings.measurement import Measurement, is_affordable, require_affordable
from samplerbench.couplings.step import CoupledState, chain_count, require_bounded

METHOD = "pairs on shared noise"
_BLOCKS = 48  # each is half a relaxation time
_MOST_BLOCKS = 8 * _BLOCKS
_NEAR = 1e-5  # of the target's width: pairs this near move linearly, and may be rescaled


class _Pairs:
    """Rare pairs that stay apart dominate the mean square, so pairs are resampled by their growth."""

    def __init__(self, run: StationaryRun, pairs: int, rng: np.random.Generator) -> None:
        self._step, self._pairs, self._rng, self._dim = run.step, pairs, rng, run.sample.x.shape[1]
        self._state = run.sample.rows(np.resize(rng.permutation(len(run.sample.x)), 2 * pairs))
        self._width = math.sqrt(self._squares().mean())

    def _squares(self) -> Array:
        both = self._state.stacked
        return np.asarray(((both[: self._pairs] - both[self._pairs :]) ** 2).sum(axis=1))

    def log_growth(self, steps: int) -> float:
        """Of the mean squared distance, over so many steps."""
        before, step, pairs = self._squares(), self._step, self._pairs
        for _ in range(steps):
            self._state = step(self._state, *(np.tile(part.T, 2).T for part in step.noise(pairs, self._rng)))
        require_bounded(self._state.x, step.algorithm, step.target)
        squares = self._squares()
        growth = squares / np.maximum(before, 1e-300)
        if not growth.mean() > 1e-20:
            return -math.inf
        chosen = systematic_resample(growth, pairs, self._rng.random())
        both = self._state.stacked
        first, apart = both[chosen], both[pairs + chosen] - both[chosen]
        if (lengths := np.sqrt(squares[chosen, None])).max() < _NEAR * self._width:
            apart *= _NEAR * self._width / lengths
        both = np.asfortranarray(np.vstack([first, first + apart]))
        self._state = CoupledState(
            both[:, : self._dim], None if self._state.v is None else both[:, self._dim :]
        )
        return math.log(growth.mean())


def _rate(growths: list[float]) -> float:
    """For a block. A fitted line averages out the beats of an underdamped chain."""
    return -float(np.polyfit(np.arange(len(growths) + 1), np.cumsum([0.0, *growths]), 1)[0]) / 2


def contraction(run: StationaryRun, seed: int, budget: float, effort: int) -> Measurement:
    step, name = run.step, run.step.algorithm.spec
    if step.is_metropolis:
        raise Unsupported(
            f"One of two near chains of {name} may reject, so they part by jumps. Measure its gap."
        )
    step.require_markov()
    pairs, steps = effort * chain_count(step.target, 2**12, least=16, most=512), math.ceil(run.relaxation / 2)
    seconds = step.seconds(2 * pairs, steps)
    require_affordable(_BLOCKS * seconds, budget, f"Following pairs of {name}")
    population, growths = _Pairs(run, pairs, np.random.default_rng(seed)), list[float]()
    while True:
        for _ in range(len(growths) or _BLOCKS):
            growths.append(population.log_growth(steps))
            if growths[-1] == -math.inf:
                return Measurement(math.inf, 0.0, METHOD, notes=("The chains meet exactly.",))
        late, early = growths[len(growths) // 2 :], growths[len(growths) // 4 : len(growths) // 2]
        rate = _rate(late)
        error = float(np.std([_rate(list(part)) for part in np.array_split(late, 8)], ddof=1)) / 8**0.5
        method_error = abs(
            _rate(early) - rate
        )  # near modes, or a double one, leave an error that falls as 1/k
        is_settled = math.hypot(method_error, error) < 0.01 * abs(rate)
        if (
            is_settled
            or len(growths) >= _MOST_BLOCKS
            or not is_affordable(2 * len(growths) * seconds, budget)
        ):
            break
    if not rate > 5 * error:
        raise Unsupported(f"Chains of {name} on shared noise do not come together on {step.target.spec}.")
    if rate / steps * run.relaxation > 3 and run.relaxation > 3:
        raise Unsupported(
            f"Chains of {name} on shared noise come together faster than they mix on {step.target.spec}, "
            "so the rare pairs that stay apart were not seen."
        )
    return Measurement(rate / steps, error / steps, METHOD, method_error=method_error / steps)
