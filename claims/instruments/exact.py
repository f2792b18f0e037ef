"""Errors from exact laws."""

import math
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from samplerbench.claims.case import Setting
from samplerbench.claims.instruments.instrument import Instrument, e_folds
from samplerbench.claims.reading import Diverges, NoLaw, Reading, Unmeasured, Unstable
from samplerbench.core.errors import Unsupported
from samplerbench.core.specs import format_value
from samplerbench.laws.chain_law import chain_law
from samplerbench.laws.diffusion_law import diffusion_law, gap_with_error
from samplerbench.laws.interface import ChainLaw, DiffusionLaw, NoStationaryLaw, RunsAway
from samplerbench.laws.tails import tail_slope

_FLOORS = 10  # a value within this many numerical errors of zero is noise
_KEPT_LAWS = 6  # one on a grid may hold many megabytes
_MOST_STEPS = 10**16
_NO_GAP = (
    "The gap is 0, since nothing brings it back from far out at a fixed rate: "
    "there the drift fades, proposals are rejected, or the step overshoots."
)
_HEAVY_TAILS = "Heavy tails add a power of the accuracy, which a sweep may not tell from the logarithm."
_LOOKAHEAD = np.geomspace(0.01, 1.5, 14)  # irregular, so that no period hides between the looks


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except NoStationaryLaw as reason:
        kind = Diverges if isinstance(reason, RunsAway) else Unstable
        raise kind(str(reason).removesuffix(" Try another step size.")) from None
    except Unsupported as reason:
        raise NoLaw(str(reason).partition(" Measure it ")[0]) from None


def _require_few_planes(setting: Setting) -> None:
    claim = setting.case.claim
    if "dim" in (*claim.swept, *claim.sweep):
        raise Unsupported("A grid in the plane cannot follow a sweep to higher dimensions.")
    if "accuracy" in setting.values:
        raise Unsupported("A grid in the plane takes too long for a search over steps.")


def stays_below_from(is_above: Callable[[int], bool], guess: float) -> int:
    """The step, within 1%, from which an error that may oscillate stays below a level."""
    above, below = -1, max(1, round(guess))
    while True:
        while is_above(below):
            above, below = below, 2 * below
            if below > _MOST_STEPS:
                raise Unmeasured(f"The accuracy is not reached within {_MOST_STEPS:.0e} steps.")
        while below - above > max(1, below // 100):
            middle = (above + below) // 2
            above, below = (middle, below) if is_above(middle) else (above, middle)
        later = {below + math.ceil(share * max(below, guess / 4)) for share in _LOOKAHEAD}
        if (rebound := next((step for step in sorted(later, reverse=True) if is_above(step)), None)) is None:
            return below
        above, below = rebound, rebound + math.ceil(rebound / 8)


class LawInstrument(Instrument):
    name = "law"
    is_exact = True

    def __init__(self, held: int | None = None) -> None:
        self._held = held
        self._laws: OrderedDict[tuple[str, str], ChainLaw | DiffusionLaw] = OrderedDict()
        self._biases: dict[tuple[str, str], Reading] = {}
        self._logarithmic: set[tuple[tuple[str, ...], int]] = set()

    @staticmethod
    def _key(setting: Setting) -> tuple[str, str]:
        if setting.case.is_class and setting.member is None:
            raise Unmeasured("Only the members of a class have laws.")
        start = ",".join(map(format_value, setting.start))
        return "" if setting.is_diffusion else setting.algorithm.spec, f"{setting.target.spec} from {start}"

    def _law(self, setting: Setting) -> ChainLaw | DiffusionLaw:
        if (key := self._key(setting)) not in self._laws:
            target, start = setting.target, setting.start
            self._laws[key] = (
                diffusion_law(target, start)
                if setting.is_diffusion
                else chain_law(setting.algorithm, target, start, self._held)
            )
            if len(self._laws) > _KEPT_LAWS:
                self._laws.popitem(last=False)
        self._laws.move_to_end(key)
        if self._laws[key].method.startswith("plane"):
            _require_few_planes(setting)
        return self._laws[key]

    def check(self, setting: Setting) -> None:
        with _refusals():
            self._law(setting)

    def error(self, setting: Setting, time: float) -> Reading:
        with _refusals():
            law = self._law(setting)
            distance = law.distance(setting.metric, time)
        at_floor = distance.value <= _FLOORS * distance.floor
        if distance.is_lower_bound and (at_floor or math.isnan(distance.value)):
            raise NoLaw(f"Only the law's moments are known, and they show no error in {setting.metric}.")
        if math.isnan(distance.value):
            raise Unmeasured(f"The law gives no {setting.metric} here.")
        return Reading(
            distance.value,
            distance.floor,
            law.method,
            at_floor=at_floor,
            slack=distance.low / distance.high if 0 < distance.high < math.inf else 1.0,
            is_product=law.is_product,
            is_lower_bound=distance.is_lower_bound,
        )

    def bias(self, setting: Setting) -> Reading:
        if (key := self._key(setting)) not in self._biases:
            self._biases[key] = super().bias(setting)
        return self._biases[key]

    def relaxation(self, setting: Setting) -> float:
        with _refusals():
            return self._law(setting).relaxation

    def gap(self, setting: Setting) -> Reading:
        with _refusals():
            if setting.is_diffusion:
                gap, method = gap_with_error(setting.target), "generator's spectrum"
            else:
                law = self._law(setting)
                gap, method = law.gap_with_error, law.method
        return Reading(gap.value, gap.error, method, notes=() if gap.value else (_NO_GAP,))

    def held(self, index: int) -> "LawInstrument":
        return LawInstrument(index)

    def reach(self, setting: Setting, accuracy: float) -> Reading:
        bias, logarithm = self.bias(setting), e_folds(setting, accuracy)
        if bias.is_lower_bound:
            raise NoLaw("Only the law's moments are known, which cannot show that an accuracy is reached.")
        law = self._law(setting)
        details = {"evaluations a step": law.evaluations if isinstance(law, ChainLaw) else 0.0}
        reading = Reading(0.0, 0.0, law.method, slack=bias.slack, is_product=law.is_product, details=details)
        e_fold = self._steps_for_e_fold(setting)
        if has_heavy_tails := tail_slope(setting.target) == 0:
            reading = replace(reading, is_lower_bound=True, notes=(_HEAVY_TAILS,))

        # The transient of a product is that of its factors, so on grids it is followed once for each
        # range of relaxation times, or only once where they are costly.
        factors = None
        if e_fold is not None and "grid" in law.method and not has_heavy_tails:
            scale = 0 if setting.case.has_kinetic_grid else round(math.log(e_fold, 100))
            factors = tuple(factor.target.spec for factor in setting.target.structure.factors or ()), scale
            if factors in self._logarithmic or (
                setting.case.has_kinetic_grid
                and self.error(setting, math.ceil(3 * logarithm * e_fold)).value <= accuracy
            ):
                self._logarithmic.add(factors)
                return replace(reading, value=e_fold, error=1e-4 * e_fold)

        def is_above(step: int) -> bool:
            return not self.error(setting, step).value <= accuracy

        steps = max(1, stays_below_from(is_above, (e_fold or 10) * logarithm))
        reading = replace(reading, details={"steps": steps, **details})
        # Oscillation makes the count a staircase in log ε. The relaxation time is smooth, and stands for the
        # count wherever the two differ by no more than the logarithm.
        if e_fold is None:
            return replace(reading, value=steps / logarithm, error=0.05 * steps / logarithm)
        if (smooth := min(max(e_fold, steps / (3 * logarithm)), steps)) != e_fold:
            return replace(reading, value=smooth, error=smooth * (0.01 + 0.3 / steps))
        if factors is not None:
            self._logarithmic.add(factors)
        return replace(reading, value=e_fold, error=1e-4 * e_fold)

    def _steps_for_e_fold(self, setting: Setting) -> float | None:
        """−1/log|λ|, but at least one step. None where a grid cannot resolve λ."""
        try:
            relaxation = self.relaxation(setting)
        except NoLaw:
            return None
        return -1 / math.log1p(-min(1 / relaxation, 1 - 1 / math.e))
