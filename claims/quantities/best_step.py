"""The step at which a stationary chain moves furthest for its cost."""

import math

import numpy as np

from samplerbench.claims.case import Setting
from samplerbench.claims.instruments.instrument import Instrument
from samplerbench.claims.quantity import Quantity
from samplerbench.claims.reading import Reading, Unmeasured
from samplerbench.core.arrays import Array
from samplerbench.core.seeds import derive_seed
from samplerbench.engine.driver import Chains

_GROUPS = 16  # of chains, for the jackknife
_PILOT_JUMPS, _MOST_JUMPS = 2500, 150_000
_JUMPS = 1.1e6  # in one dimension; fewer where they are costly, which gives the least error for the work
_NUMBERS = 2**17  # in an ensemble
_WINDOW = np.linspace(-0.4, 0.4, 5)  # in the logarithm of the step, about the peak


class BestStep(Quantity):
    """Maximises the mean squared jump for an evaluation, along chains that start at exact draws.

    All steps see the same draws and noise, so that the curve is smooth and its peak well defined.
    """

    name = "best-step"
    label = "best step"
    worse = -1
    needs_metric = False
    chooses_step = True
    is_rate = True
    uses_laws = False

    def __init__(self, instrument: Instrument, seed: int) -> None:
        super().__init__(instrument, seed)
        self._last: float | None = None
        self._cost = 1.0  # of a step, in evaluations

    def _trial(self, setting: Setting, steps: list[float], jumps: float) -> tuple[Array, Array]:
        """From about so many jumps: the efficiency, (step, group), and the acceptance at each step."""
        target, seed = setting.target, derive_seed(self.seed, setting.target.spec, jumps)
        chains = _GROUPS * max(2, round(min(_NUMBERS / target.dim, jumps / 4) / _GROUPS))
        start, length = target.draw(chains, seed), math.ceil(jumps / chains)
        efficiency, acceptance = np.zeros((len(steps), _GROUPS)), np.zeros(len(steps))
        for row, step in enumerate(steps):
            algorithm = setting.with_values(step=step).algorithm
            ensemble = Chains(algorithm, target, start, seed, threads=1).ensemble
            x, before = ensemble.positions(), ensemble.evaluations
            for _ in range(length):
                ensemble.advance(1)
                jump, x = x, ensemble.positions()
                jump -= x
                squares = np.einsum("ij,ij->i", jump, jump)
                efficiency[row] += squares.reshape(_GROUPS, -1).mean(axis=1)
                acceptance[row] += np.mean(squares > 0) / length
            if ensemble.usage is None or not ensemble.usage.uniforms:
                raise Unmeasured(
                    f"{algorithm.name} has no accept step, so that no step is best for its jump."
                )
            self._cost = max((ensemble.evaluations - before) / length, 1.0)
            efficiency[row] /= self._cost
        return efficiency, acceptance

    def _actual(self, setting: Setting, steps: Array) -> list[float]:
        """The claim may round the step, as when it must divide a duration."""
        return sorted({setting.with_values(step=float(step)).symbol("step") for step in steps})

    def _near_peak(self, setting: Setting) -> float:
        centre = self._last or 0.5 / setting.curvature
        for _ in range(20):
            steps = self._actual(setting, centre * 1.4 ** np.arange(-3.0, 2.0))
            efficiency = np.nan_to_num(self._trial(setting, steps, _PILOT_JUMPS)[0].sum(axis=1), posinf=0.0)
            best = int(efficiency.argmax())
            if 0 < best < len(steps) - 1:
                near = slice(best - 1, best + 2)
                return math.exp(_peak(np.log(steps[near]), efficiency[near]))
            centre = steps[best] * (1.4**2 if best else 1.0)
        raise Unmeasured("The mean squared jump has no peak.")

    def measure(self, setting: Setting) -> Reading:
        if "exact draws" not in setting.target.offers:
            raise Unmeasured(f"A stationary start needs exact draws, and {setting.target.spec} has none.")
        centre = self._near_peak(setting)
        jumps = min(_MOST_JUMPS, _JUMPS / math.sqrt(setting.target.dim * math.sqrt(self._cost)))
        for _ in range(3):
            steps = self._actual(setting, centre * np.exp(_WINDOW))
            if len(steps) < len(_WINDOW) - 1:
                raise Unmeasured("The claim's rounding leaves too few steps about the peak.")
            efficiency, acceptance = self._trial(setting, steps, jumps)
            logs, total = np.log(steps), efficiency.sum(axis=1)
            peak = _peak(logs, total)
            self._last = centre = math.exp(peak)
            if abs(peak - logs.mean()) < 0.2:
                others = [_peak(logs, total - efficiency[:, group]) for group in range(_GROUPS)]
                error = math.hypot(float(np.std(others)) * math.sqrt(_GROUPS - 1), 0.002)
                details = {"acceptance": float(np.interp(peak, logs, acceptance))}
                return Reading(centre, centre * error, "stationary ensemble", details=details)
        raise Unmeasured("The peak of the mean squared jump cannot be located.")


def _peak(logs: Array, efficiency: Array) -> float:
    """The logarithm of the best step, if the efficiency goes as hᵖ·exp(−ch²) near it.

    A free skew would triple the noise. A wrong one shifts the peak by 1 or 2%, alike in all dimensions.
    """
    x, grid = logs - logs.mean(), np.linspace(logs[0], logs[-1], 4001) - logs.mean()
    terms = np.column_stack([np.ones_like(x), x, np.exp(2 * x)])
    _, power, decay = np.linalg.lstsq(terms, np.log(np.maximum(efficiency, 1e-300)))[0]
    return float(logs.mean() + grid[np.argmax(power * grid + decay * np.exp(2 * grid))])
