"""Finds the largest step whose bias, like that of all smaller steps, is at most half an accuracy.

Steps are powers of two, so that the points of a sweep share their laws. The search comes from small steps:
a broken sampler may be exact at one large step, as ULA with half its noise is at h = 1 on N(0, I).
"""

import math
from contextlib import suppress
from typing import NamedTuple

from samplerbench.claims.case import Setting
from samplerbench.claims.instruments.instrument import Instrument
from samplerbench.claims.reading import NoLaw, Reading, Refuted, TooCoarse, Unmeasured, Unstable

_LOWEST, _HIGHEST = -50, 8  # levels: base-2 logarithms of the step
_GRID_DEPTH = 21  # levels below 1/curvature; further down, rounding keeps grids from agreeing
_FINEST = 1 / 64  # between levels
_SMALL_STEP = 1e-3  # over the curvature; from here on an exact bias that stays level has reached its limit
_BELOW_FLOOR = "The accuracy is too near the floor of the measurement."


class StepBias(NamedTuple):
    level: float
    bias: Reading


def largest_kinetic_level(curvature: float) -> int:
    """Where laws are costly, none is spent on steps above this, which are far from the asymptotic range."""
    return math.floor(math.log2(0.4 / math.sqrt(curvature)))


def _order(lower: StepBias, upper: StepBias) -> float:
    return math.log2(upper.bias.value / lower.bias.value) / (upper.level - lower.level)


def _is_resolved(tried: StepBias) -> bool:
    return not tried.bias.at_floor and math.isfinite(tried.bias.value)


class StepSearch:
    def __init__(self, instrument: Instrument, setting: Setting, accuracy: float) -> None:
        self._instrument, self._setting, self._accuracy = instrument, setting, accuracy
        self._tried: dict[float, StepBias | Unmeasured] = {}
        self._unit = math.floor(-math.log2(setting.curvature))
        self._lowest = _LOWEST if setting.target.structure.gaussian_form else self._unit - _GRID_DEPTH
        self._is_kinetic = setting.case.has_kinetic_grid
        self._highest = largest_kinetic_level(setting.curvature) if self._is_kinetic else _HIGHEST

    def at(self, level: float) -> Setting:
        return self._setting.with_values(step=2.0**level)

    def _outcome(self, level: float) -> StepBias | Unmeasured:
        if level not in self._tried:
            try:
                self._tried[level] = StepBias(level, self._instrument.bias(self.at(level)))
            except Unmeasured as reason:
                self._tried[level] = reason
        return self._tried[level]

    def if_within(self, level: float) -> StepBias | None:
        """The step at this level, if its bias is small enough."""
        outcome = self._outcome(level)
        if isinstance(outcome, StepBias) and (
            outcome.bias.value <= self._accuracy / 2 or self._is_noise(outcome)
        ):
            return outcome
        return None

    def _is_noise(self, tried: StepBias) -> bool:
        return tried.bias.at_floor and tried.bias.value <= self._accuracy

    def bracket(self, near: float | None) -> tuple[StepBias, StepBias | None]:
        """The last step within the accuracy, and the next if the bias between them is a power of the step."""
        first = self._highest - 1 if self._is_kinetic else self._unit - 4
        within = self._descend(first if near is None else min(math.floor(near), self._highest))
        if self._keeps_target(within):
            return self._fastest(within), None
        within = self._ascend(within)
        if within.level >= self._highest:
            if self._is_kinetic:
                raise TooCoarse("The accuracy allows a step too large for the asymptotic range.")
            return within, None
        beyond = self._outcome(within.level + 1)
        if within.bias.at_floor and within.bias.error > self._accuracy / 200:
            raise Unmeasured(_BELOW_FLOOR)
        if not self._is_kinetic:
            return self._narrowed(within)
        if isinstance(beyond, StepBias) and _is_resolved(beyond) and _is_resolved(within):
            return within, beyond
        if not isinstance(beyond, Unstable):
            raise TooCoarse("The law at the next larger step is not known.")
        return within, None

    def _narrowed(self, within: StepBias) -> tuple[StepBias, StepBias | None]:
        """Halve the gap to the next step while the bias bends in it, as it does near instability."""
        below, gap = self._outcome(within.level - 1), 1.0
        while gap >= _FINEST:
            beyond = self._outcome(within.level + gap)
            if isinstance(beyond, StepBias) and _is_resolved(beyond) and _is_resolved(within):
                if gap < 0.2:
                    return within, beyond
                if isinstance(below, StepBias) and _is_resolved(below):
                    slopes = _order(below, within), _order(within, beyond)
                    if abs(slopes[1] - slopes[0]) * gap < 0.02 * slopes[1]:
                        return within, beyond
            elif isinstance(beyond, Unmeasured) and not isinstance(beyond, Unstable) and gap < 1:
                # A law may fail just short of instability, but at a small step its failure says nothing.
                if within.level < self._unit - 3:
                    raise Unmeasured(f"Larger steps are out of reach. {beyond}")
                break
            gap /= 2
            if middle := self.if_within(within.level + gap):
                below, within = within, middle
        return within, None

    def _descend(self, level: float) -> StepBias:
        """A step that is within the accuracy, and not only in a dip of the bias."""
        previous: StepBias | None = None
        refusals = 0
        while level >= self._lowest:
            outcome, jump = self._outcome(level), 2
            if isinstance(outcome, Unstable):
                if 2.0**level * self._setting.curvature < 1e-6:
                    raise Refuted(f"{outcome} No smaller step was stable either.", self._instrument.name)
            elif isinstance(outcome, Unmeasured):
                # A grid may refuse a step for being too large, so a first refusal is not final.
                refusals += 1
                if previous is not None:
                    raise Unmeasured(f"The step that this accuracy needs is out of reach. {outcome}")
                if refusals > 1 or not isinstance(outcome, NoLaw):
                    raise outcome
            elif self.if_within(level):
                lower = None if self._is_kinetic else self._outcome(level - 1)
                if not isinstance(lower, StepBias) or lower.bias.at_floor or self.if_within(level - 1):
                    return outcome
            elif outcome.bias.at_floor:
                raise Unmeasured(_BELOW_FLOOR)
            else:
                if previous is not None and _is_resolved(previous) and _is_resolved(outcome):
                    self._refuse_plateau(outcome, previous)
                    needed = math.log2(2 * outcome.bias.value / self._accuracy)
                    jump = min(4, math.ceil(needed / max(_order(outcome, previous), 0.1)))
                previous = outcome
            level = max(level - jump, self._lowest) if level > self._lowest else level - 1
        raise Unmeasured(f"No step down to {2.0**self._lowest:.0e} has a bias within the accuracy.")

    def _refuse_plateau(self, lower: StepBias, upper: StepBias) -> None:
        """Stop if the bias has a limit above zero. What is left of the rest fades at least as √step."""
        bias = lower.bias
        fading = 2 ** ((lower.level - upper.level) / 2)
        fall = abs(upper.bias.value - bias.value) + 2 * math.hypot(bias.error, upper.bias.error)
        limit = bias.value - fall * fading / (1 - fading)
        size = 2.0**lower.level * self._setting.curvature
        is_saturated = self._setting.metric == "tv" and bias.value > 0.8 and size > 1e-8
        if is_saturated or size > _SMALL_STEP or limit < 0.97 * bias.value:
            return
        reason = (
            f"On {self._setting.target.spec} the bias levels off at {bias.value:.3g} as the step shrinks "
            f"to {2.0**lower.level:.2g}"
        )
        if limit * bias.slack <= self._accuracy:
            raise Unmeasured(f"{reason}, which is too near the accuracy.")
        raise Refuted(
            f"{reason}, so that small steps never reach the accuracy {self._accuracy:.3g}.", bias.method
        )

    def _keeps_target(self, tried: StepBias) -> bool:
        bias = tried.bias
        return bias.value == 0 and bias.error <= self._accuracy / 200 and "Metropolis" in bias.method

    def _fastest(self, within: StepBias) -> StepBias:
        """No bias limits the step of such a chain, so it grows until rejections slow the chain down."""
        with suppress(Unmeasured):
            relaxation = self._instrument.relaxation(self.at(within.level))
            while within.level < self._highest and (higher := self.if_within(within.level + 1)):
                if (shorter := self._instrument.relaxation(self.at(higher.level))) >= relaxation:
                    break
                within, relaxation = higher, shorter
        return within

    def _ascend(self, within: StepBias) -> StepBias:
        while within.level < self._highest and (higher := self.if_within(within.level + 1)):
            within = higher
        return within
