"""The steps, or evaluations, after which the error stays below an accuracy."""

import math
from dataclasses import replace

from samplerbench.claims.case import Setting
from samplerbench.claims.instruments.couplings import Couplings
from samplerbench.claims.instruments.instrument import Instrument
from samplerbench.claims.quantity import Quantity
from samplerbench.claims.reading import Reading, Refuted, Unmeasured, Unstable
from samplerbench.claims.step_search import StepBias, StepSearch

_INTERPOLATION_ERROR = 0.004  # relative, where the best step lies between two that were tried
_UNBIASED = (
    "The bias is at the floor for every stable step, so that stability alone limits the step. "
    "Gaussians flatter some schemes in this way: try log-cosh."
)


class Steps(Quantity):
    """At the best step whose bias, like that of all smaller ones, is at most half the accuracy."""

    name = "steps"
    label = "steps, without the logarithm"
    variables = ("accuracy",)
    chooses_step = True
    up_to_logarithms = True
    instruments = ("law", "couplings")

    def __init__(self, instrument: Instrument, seed: int) -> None:
        super().__init__(instrument, seed)
        self._last_rung: float | None = None

    def price(self, reach: Reading) -> Reading:
        return reach

    def measure(self, setting: Setting) -> Reading:
        accuracy = setting.values["accuracy"]
        if not setting.is_step_free:
            return self._at_given_step(setting, accuracy)
        if isinstance(self.instrument, Couplings):
            return self.price(self.instrument.fewest_steps(setting, accuracy))
        search = StepSearch(self.instrument, setting, accuracy)
        within, beyond = search.bracket(self._last_rung)
        self._last_rung = within.level

        def cost(tried: StepBias, error: float) -> Reading:
            stepped = search.at(tried.level)
            reach = self.price(self.instrument.reach(stepped, error))
            return replace(reach, details={**reach.details, "step": stepped.symbol("step")})

        if beyond is not None:
            slow, fast = (cost(tried, 2 * tried.bias.value) for tried in (within, beyond))
            if fast.value < slow.value:
                return _between(within, slow, beyond, fast, accuracy / 2)
        # Near its stability limit a chain slows down again.
        best, level = cost(within, accuracy), math.ceil(2 * within.level) / 2 - 0.5
        while tried := search.if_within(level):
            if not (smaller := cost(tried, accuracy)).value < 0.99 * best.value:
                break
            best, level = smaller, level - 0.5
        is_exact_on_gaussians = within.bias.at_floor and setting.target.structure.gaussian_form is not None
        return replace(
            best,
            error=math.hypot(best.error, _INTERPOLATION_ERROR * best.value),
            notes=(*best.notes, _UNBIASED if is_exact_on_gaussians else ""),
        )

    def _at_given_step(self, setting: Setting, accuracy: float) -> Reading:
        try:
            bias = self.instrument.bias(setting)
        except Unstable as reason:
            raise Refuted(str(reason), self.instrument.name) from None
        if not bias.at_floor and bias.interval(3)[0] > accuracy:
            raise Refuted(
                f"{setting.algorithm.spec} on {setting.target.spec} never reaches the accuracy "
                f"{accuracy:.3g}: its bias is {bias.value:.3g}. Leave the step out to have it chosen.",
                bias.method,
            )
        if bias.value + bias.error + bias.method_error >= accuracy:
            raise Unmeasured("The bias cannot be told from the accuracy.")
        return self.price(self.instrument.reach(setting, accuracy))


class Evaluations(Steps):
    """The cost of those steps."""

    name = "evaluations"
    label = "evaluations, without the logarithm"

    def price(self, reach: Reading) -> Reading:
        each = reach.details["evaluations a step"]
        if not each > 0:
            raise Unmeasured("The sampler makes no evaluations.")
        return replace(
            reach, value=reach.value * each, error=reach.error * each, method_error=reach.method_error * each
        )


def _between(within: StepBias, slow: Reading, beyond: StepBias, fast: Reading, bias: float) -> Reading:
    """Between two steps, the cost and the step are powers of the bias."""
    rise = math.log(beyond.bias.value / within.bias.value)
    share = math.log(bias / within.bias.value) / rise

    def mix(a: float, b: float) -> float:
        return float(a ** (1 - share) * b**share)

    value, sensitivity = mix(slow.value, fast.value), math.log(slow.value / fast.value) / rise
    errors = [
        weight * math.hypot(cost.error / cost.value, sensitivity * tried.bias.error / tried.bias.value)
        for weight, tried, cost in ((1 - share, within, slow), (share, beyond, fast))
    ]
    details = {
        name: mix(slow.details[name], fast.details[name]) for name in slow.details if name in fast.details
    }
    return replace(slow, value=value, error=value * math.hypot(*errors, 1e-3), details=details)
