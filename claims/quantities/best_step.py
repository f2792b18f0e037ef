"""The step at which a stationary chain moves furthest for its cost."""

import math

import numpy as np

from samplerbench.claims.case import Setting
from samplerbench.claims.instruments.instrument import Instrument
from samplerbench.claims.quantity import Quantity
from samplerbench.claims.reading import Reading, Unmeasured
from samplerbench.core.arrays import Array
from samplerbench.core.driver import Chains
from samplerbench.core.seeds import derive_seed

_GROUPS = 16  # of chains, for the jackknife
_CHAINS = 512  # in a group
_NUMBERS = 2**19  # held at once
_WINDOW = np.linspace(-0.3, 0.3, 5)  # in the logarithm of the step, about the peak


class BestStep(Quantity):
    """Maximises the mean squared jump for an evaluation, in one real step from exact draws.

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

    def _trial(self, setting: Setting, steps: list[float], groups: int, chains: int) -> tuple[Array, Array]:
        """The efficiency, (step, group), and the acceptance at each step."""
        target, seed = setting.target, derive_seed(self.seed, setting.target.spec, groups)
        algorithms = [setting.with_values(step=step).algorithm for step in steps]
        efficiency, acceptance = np.zeros((len(steps), groups)), np.zeros(len(steps))
        batches = math.ceil(chains * target.dim / _NUMBERS)
        for group, batch in np.ndindex(groups, batches):
            own_seed = derive_seed(seed, group, batch)
            x = np.asfortranarray(target.draw(chains // batches + 1, own_seed))
            for row, algorithm in enumerate(algorithms):
                ensemble = Chains(algorithm, target, x, own_seed, threads=1).ensemble
                before = ensemble.evaluations
                ensemble.advance(1)
                if ensemble.acceptance is None and algorithm.promise != "keeps-target":
                    self._require_rejections(
                        algorithm.name, ensemble.usage is not None and ensemble.usage.uniforms > 0
                    )
                jump = ensemble.positions() - x
                squares = np.einsum("ij,ij->i", jump, jump)
                efficiency[row, group] += squares.mean() / max(ensemble.evaluations - before, 1.0)
                acceptance[row] += np.mean(squares > 0) / (groups * batches)
        return efficiency, acceptance

    @staticmethod
    def _require_rejections(name: str, draws_uniforms: bool) -> None:
        if not draws_uniforms:
            raise Unmeasured(f"{name} has no accept step, so that its jump grows with the step for ever.")

    def _actual(self, setting: Setting, steps: Array) -> list[float]:
        """The claim may round the step, as when it must divide a duration."""
        return sorted({setting.with_values(step=float(step)).symbol("step") for step in steps})

    def _near_peak(self, setting: Setting) -> float:
        centre = self._last or 0.5 / setting.curvature
        for _ in range(20):
            steps = self._actual(setting, centre * 1.4 ** np.arange(-3.0, 2.0))
            efficiency = np.nan_to_num(self._trial(setting, steps, 1, _CHAINS)[0][:, 0], posinf=0.0)
            best = int(efficiency.argmax())
            if 0 < best < len(steps) - 1:
                return steps[best]
            centre = steps[best] * (1.4**2 if best else 1.0)
        raise Unmeasured("The mean squared jump has no peak.")

    def measure(self, setting: Setting) -> Reading:
        if "exact draws" not in setting.target.offers:
            raise Unmeasured(f"A stationary start needs exact draws, and {setting.target.spec} has none.")
        centre = self._near_peak(setting)
        for _ in range(3):
            steps = self._actual(setting, centre * np.exp(_WINDOW))
            if len(steps) < len(_WINDOW) - 1:
                raise Unmeasured("The claim's rounding leaves too few steps about the peak.")
            efficiency, acceptance = self._trial(setting, steps, _GROUPS, _CHAINS)
            logs, total = np.log(steps), efficiency.sum(axis=1)
            peak = _peak(logs, total)
            self._last = centre = math.exp(peak)
            if abs(peak - logs.mean()) < 0.2:
                others = [_peak(logs, total - efficiency[:, group]) for group in range(_GROUPS)]
                error = math.hypot(float(np.std(others)) * math.sqrt(_GROUPS - 1), 0.005)
                details = {"acceptance": float(np.interp(peak, logs, acceptance))}
                return Reading(centre, centre * error, "one step of an ensemble", details=details)
        raise Unmeasured("The peak of the mean squared jump cannot be located.")


def _peak(logs: Array, efficiency: Array) -> float:
    """Where a cubic through the efficiencies is highest."""
    grid = np.linspace(logs[0], logs[-1], 2001)
    return float(grid[np.polynomial.Polynomial.fit(logs, efficiency, 3)(grid).argmax()])
