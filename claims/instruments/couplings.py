"""Measurements by couplings, for chains that have no exact law."""

import copy
import math
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Self

from samplerbench.claims.case import Setting
from samplerbench.claims.instruments.instrument import Instrument
from samplerbench.claims.observable import Observable
from samplerbench.claims.reading import NoLaw, Reading, Refuted, Unmeasured
from samplerbench.core.algorithm import Algorithm
from samplerbench.core.errors import Unsupported
from samplerbench.core.seeds import derive_seed
from samplerbench.core.target import FunctionTarget
from samplerbench.couplings.coupled_sampler import CoupledSampler, half_integer_near
from samplerbench.couplings.measurement import CannotCouple, LocalOrder, Measurement

EFFORTS = (1, 3, 9, 27, 81)  # times the chains, which are added while they are needed
_KEPT = 16  # samplers on targets, each of which holds some megabytes of points
_ANCHORS = range(1, 6)  # halvings of the pilot's step, from which a bias may be extrapolated
_DEEPEST = 8  # halvings, down to which a swept accuracy is measured
_STABILITY_ERROR = 0.005  # relative, of the step that the stiffest direction allows
_OWN_VARIABLES = ("step", "accuracy", "time")
_WARM = "The chain starts warm, in the bulk of the target."
_STAYS_OUT = "From far out the chain is not seen to come back: its drift fades, or proposals are rejected."
_TAILS = "Runs see the bulk only. The tails of this target are heavy or steep, and may be slower."


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except CannotCouple as reason:
        raise NoLaw(str(reason)) from None
    except Unsupported as reason:
        raise Unmeasured(str(reason)) from None


def _reading(found: Measurement) -> Reading:
    return Reading(
        float(found.value),
        float(found.error),
        f"couplings: {found.method}",
        at_floor=found.at_floor,
        notes=found.notes,
        is_lower_bound=found.kind == "lower bound",
        is_upper_bound=found.kind == "upper bound",
        method_error=float(found.method_error),
        local_slope=found.order,
    )


def _saturated(tv: Measurement) -> Measurement:
    """From first order, as where the logarithm of the ratio of the densities is normal."""
    z = math.sqrt(math.pi) / 2 * tv.value
    return replace(tv.scaled(math.exp(-z * z)), value=math.erf(z))


def _size(setting: Setting) -> float:
    return setting.symbol("step") if "step" in setting.case.algorithm_variables else math.nan


class Couplings(Instrument):
    """One instance serves many claims, which then share their runs. No result depends on that."""

    name = "couplings"
    is_exact = False

    def __init__(self, seed: int, budget: float = 1.0) -> None:
        self._seed, self.budget = seed, budget
        self._kept: OrderedDict[tuple[object, ...], CoupledSampler] = OrderedDict()
        self.effort, self._variable, self._bounds = math.ceil(budget), "", False

    def with_effort(self, variable: str, effort: int) -> Self:
        """With so many times the chains, at the exponent in this variable."""
        changed = copy.copy(self)
        changed.effort, changed._variable = effort * math.ceil(self.budget), variable
        return changed

    def bounding(self) -> Self:
        """Gives the distance between coupled chains in place of the bias, which it bounds from above."""
        bounding = copy.copy(self)
        bounding._bounds = True
        return bounding

    def _coupled(self, setting: Setting) -> CoupledSampler:
        if setting.is_diffusion:
            raise NoLaw("The diffusion has no step to couple.")
        case, target = setting.case, setting.target
        formulas = {name: formula.text for name, formula in case.claim.parameters.items()}
        follows_step = "step" in formulas and bool(case.claim.parameters["step"].names & {"step", "h"})
        values = {
            name: value
            for name, value in setting.values.items()
            if name not in _OWN_VARIABLES or (name != "step" and name in "".join(formulas.values()))
        }
        identity = (
            id(target) if isinstance(target, FunctionTarget) else (case.family.spec, target.fingerprint)
        )
        key = type(case.algorithm), case.claim.algorithm, type(target), identity, str((formulas, values))

        def scheme(size: float) -> Algorithm:
            if "step" not in case.algorithm_variables:
                return setting.algorithm
            algorithm = setting.with_values(step=size).algorithm
            return algorithm if follows_step else algorithm.replace(step=size).prepared(target)

        if key not in self._kept:
            self._kept[key] = CoupledSampler(
                scheme, target, derive_seed(self._seed, target.spec), self.budget
            )
            if len(self._kept) > _KEPT:
                self._kept.popitem(last=False)
        self._kept.move_to_end(key)
        return self._kept[key]

    def _stepped(self, setting: Setting) -> CoupledSampler:
        coupled = self._coupled(setting)
        if "step" not in setting.case.algorithm_variables and not coupled.is_metropolis:
            raise NoLaw(
                f"{setting.algorithm.name} has no parameter called step, which couplings would halve."
            )
        return coupled

    def check(self, setting: Setting) -> None:
        with _refusals():
            self._coupled(setting).require_step()

    def is_metropolis(self, setting: Setting) -> bool:
        with _refusals():
            return self._coupled(setting).is_metropolis

    def moderate_step(self, setting: Setting) -> float:
        """The largest that a sweep takes."""
        with _refusals():
            coupled = self._stepped(setting)
            return coupled.fastest_step / 2 if coupled.is_metropolis else coupled.halved_step(0)

    def accuracies(self, setting: Setting, count: int) -> list[float]:
        """Those for which `fewest_steps` takes the moderate step, half of it, and so on."""
        with _refusals():
            coupled = self._stepped(setting)
            if coupled.is_metropolis or not setting.is_step_free:
                return [0.1 / 4**k for k in range(count)]
            first = coupled.bias(coupled.halved_step(0), setting.metric, self.effort, for_order=True)
        order = half_integer_near(first.order.value if first.order else 2.0)
        return [float(f"{2 * first.value / 2 ** (order * k):.3g}") for k in range(count)]

    def error(self, setting: Setting, time: float) -> Reading:
        if time < math.inf:
            raise NoLaw("Couplings measure a chain at stationarity only.")
        with _refusals():
            coupled, size = self._stepped(setting), _size(setting)
            if self._bounds:
                return _reading(coupled.coupled_distance(size, self.effort))
            found = coupled.bias(size, setting.metric, self.effort, self._variable == "step")
        return _reading(_saturated(found) if setting.metric == "tv" else found)

    def weak_error(self, setting: Setting, observable: Observable) -> Reading:
        with _refusals():
            coupled, for_order = self._stepped(setting), self._variable == "step"
            return _reading(coupled.weak_error(_size(setting), observable, self.effort, for_order))

    def strong_error(self, setting: Setting, time: float) -> Reading:
        with _refusals():
            return _reading(self._stepped(setting).strong_error(_size(setting), time, self.effort))

    def asymptotic_variance(self, setting: Setting, observable: Observable) -> Reading:
        with _refusals():
            return _reading(
                self._coupled(setting).asymptotic_variance(_size(setting), observable, self.effort)
            )

    def contraction(self, setting: Setting) -> Reading:
        with _refusals():
            return _reading(self._coupled(setting).contraction(_size(setting), self.effort))

    def gap(self, setting: Setting) -> Reading:
        with _refusals():
            coupled = self._coupled(setting)
            if coupled.is_metropolis and setting.is_step_free and self._variable:
                reading = _reading(coupled.gap(size := coupled.fastest_step, self.effort))
                note = "The step is the fastest at each point."
                reading = replace(reading, details={"step": size}, notes=(*reading.notes, note))
            else:
                reading = _reading(coupled.gap(_size(setting), self.effort))
        if not any(coupled.tails):
            return reading
        # Along a sweep this bound would be flat, and pass for an order of 0.
        if not self._variable and (most := coupled.remote_gap(_size(setting))) < reading.value:
            return Reading(most, 0.0, "couplings: steps far out", notes=(_STAYS_OUT,), is_upper_bound=True)
        if reading.is_lower_bound:
            raise Unmeasured(_TAILS)
        return replace(reading, is_upper_bound=True, notes=(*reading.notes, _TAILS))

    def relaxation(self, setting: Setting) -> float:
        raise NoLaw("Couplings do not give a relaxation time precisely enough for this quantity.")

    def _relaxation(self, coupled: CoupledSampler, size: float) -> Reading:
        """The steps in which a distance falls by e: from the contraction, where there must be one."""
        if coupled.target.m and coupled.target.R == 0 and not coupled.is_metropolis:
            rate = coupled.contraction(size, self.effort)
        else:
            rate = coupled.gap(size, self.effort)
        steps = 1 / min(rate.value, 1.0)
        return Reading(
            steps,
            steps * rate.error / rate.value,
            f"couplings: {rate.method}",
            method_error=steps * rate.method_error / rate.value,
            is_lower_bound=rate.kind == "upper bound",
            is_upper_bound=rate.kind == "lower bound",
            notes=(_WARM,) if coupled.is_metropolis else (),
            details={"step": size, "evaluations a step": coupled.evaluations(size)},
        )

    def _with_tails(self, steps: Reading, setting: Setting) -> Reading:
        """Heavy tails add a power of the accuracy to the steps."""
        if not self._coupled(setting).tails.are_heavy:
            return steps
        return replace(steps, is_lower_bound=True, notes=(*steps.notes, _TAILS))

    def reach(self, setting: Setting, accuracy: float) -> Reading:
        with _refusals():
            coupled, size = self._coupled(setting), _size(setting)
            if coupled.is_metropolis or not size < coupled.halved_step(0):
                return self._with_tails(self._relaxation(coupled, size), setting)
            return self._with_tails(self._relaxation_by_pilot(coupled, size), setting)

    def _relaxation_by_pilot(self, coupled: CoupledSampler, size: float) -> Reading:
        """A smaller step than the pilot's needs the same time."""
        base, factor = self._relaxation(coupled, coupled.halved_step(0)), coupled.pilot.steps_for(1.0, size)
        details = {"step": size, "evaluations a step": coupled.evaluations(size)}
        scaled = {name: factor * getattr(base, name) for name in ("value", "error", "method_error")}
        return replace(base, details=details, **scaled)

    def fewest_steps(self, setting: Setting, accuracy: float) -> Reading:
        """As `reach`, at the largest step whose bias is half the accuracy."""
        return self._with_tails(self._fewest_steps(setting, accuracy), setting)

    def _fewest_steps(self, setting: Setting, accuracy: float) -> Reading:
        with _refusals():
            coupled = self._stepped(setting)
            if coupled.is_metropolis:
                bias = coupled.bias(size := coupled.fastest_step, "kl")
                if not bias.at_floor:
                    raise Unmeasured(f"{bias.notes[0]} Such chains cannot be coupled. Claim their bias.")
                steps = self._relaxation(coupled, size)
                slope = LocalOrder(0.0, 0.0) if self._variable == "accuracy" else None
                return replace(steps, notes=(*steps.notes, *bias.notes), local_slope=slope)
            if self._variable == "accuracy":
                return self._near_step(coupled, setting.metric, accuracy)
            return self._from_power_law(coupled, setting.metric, accuracy)

    def _require_right_limit(self, bias: Measurement, accuracy: float) -> None:
        if bias.has_wrong_limit and (self._variable == "accuracy" or bias.limit > 2 * accuracy):
            raise Refuted(
                f"{bias.notes[0]} Small steps never reach a fine accuracy.", f"couplings: {bias.method}"
            )
        if bias.has_wrong_limit or bias.at_floor or bias.order is None:
            raise Unmeasured(bias.notes[0] if bias.notes else "The order of the bias is lost in noise.")

    def _steps_from(
        self,
        coupled: CoupledSampler,
        bias: Measurement,
        anchor: float,
        power: float,
        accuracy: float,
        base: Reading,
    ) -> Reading:
        """`base` is the relaxation at the pilot's step, and the bias goes as this power of the step."""
        pilot = coupled.pilot
        size = anchor * (accuracy / 2 / bias.value) ** (1 / power)
        if self._variable != "accuracy":
            size = min(size, pilot.moderate_size)
        steps = pilot.steps_for(base.value, size)
        sensitivity = pilot.division.time_power / power / bias.value
        return replace(
            base,
            value=steps,
            error=steps * math.hypot(base.error / base.value, sensitivity * bias.error),
            method_error=steps * (base.method_error / base.value + sensitivity * bias.method_error),
            method=f"couplings: {bias.method}",
            is_lower_bound=base.is_lower_bound or bias.kind == "lower bound",
            notes=bias.notes,
            details={"step": size, "evaluations a step": coupled.evaluations(size)},
        )

    def _near_step(self, coupled: CoupledSampler, metric: str, accuracy: float) -> Reading:
        """From the bias at the halved step that is nearest to the one for this accuracy."""
        first = self.with_effort("accuracy", 1).effort
        for halvings in range(_DEEPEST):
            bias = coupled.bias(coupled.halved_step(halvings), metric, first, for_order=True)
            order = bias.order.value if bias.order and not bias.at_floor else 1.0
            if bias.has_wrong_limit or bias.value / 2 ** (order / 2) <= accuracy / 2:
                break
        else:
            raise Unmeasured("The step that this accuracy needs is out of reach. Sweep coarser accuracies.")
        bias = coupled.bias(anchor := coupled.halved_step(halvings), metric, self.effort, for_order=True)
        self._require_right_limit(bias, accuracy)
        assert bias.order is not None
        base = Reading(coupled.pilot.run.relaxation, 0.0, "")  # one factor for the whole sweep
        slope = -coupled.pilot.division.time_power / bias.order.value
        reading = self._steps_from(coupled, bias, anchor, bias.order.value, accuracy, base)
        return replace(
            reading, local_slope=LocalOrder(slope, abs(slope) * bias.order.error / bias.order.value)
        )

    def _from_power_law(self, coupled: CoupledSampler, metric: str, accuracy: float) -> Reading:
        """The step for a fine accuracy is too small to run, so the bias is extrapolated at its order."""
        if accuracy == math.inf:
            steps = self._relaxation_by_pilot(coupled, coupled.pilot.moderate_size)
            return replace(steps, error=math.hypot(steps.error, _STABILITY_ERROR * steps.value))
        base = self._relaxation(coupled, coupled.halved_step(0))
        for anchor in map(coupled.halved_step, _ANCHORS):
            bias = coupled.bias(anchor, metric, self.effort)
            self._require_right_limit(bias, accuracy)
            assert bias.order is not None
            scale = 2 if metric == "kl" else 1
            order, error = bias.order.value / scale, bias.order.error / scale
            if abs(order - (likely := half_integer_near(order))) < min(0.08 + 2 * error, 0.25 - error):
                reading = self._steps_from(coupled, bias, anchor, scale * likely, accuracy, base)
                note = f"The step is extrapolated from the bias, whose order is {scale * likely:g}."
                return replace(reading, notes=(*reading.notes, note))
            if error > 0.08:
                break
        raise Unmeasured("The order of the bias is not clear enough to find the step for this accuracy.")
