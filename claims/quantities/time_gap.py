"""The spectral gap of the diffusion that a sampler discretises, read from the sampler's own step."""

from samplerbench.claims.case import Setting
from samplerbench.claims.quantity import Quantity
from samplerbench.claims.reading import Reading


class TimeGap(Quantity):
    """The gap of one step over the step, extrapolated to a step of zero. Give it a small step."""

    name = "time-gap"
    label = "spectral gap in unit time"
    worse = -1
    needs_metric = False
    is_rate = True

    def measure(self, setting: Setting) -> Reading:
        step = setting.symbol("step")
        coarse, fine = (
            1 / (h * self.instrument.relaxation(setting.with_values(step=h))) for h in (step, step / 2)
        )
        gap = 2 * fine - coarse  # their error is of first order
        return Reading(gap, abs(fine - coarse) + 1e-4 * abs(gap), self.instrument.bias(setting).method)
