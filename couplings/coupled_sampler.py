"""All that couplings measure of one sampler on one target. Runs are kept, so asking again costs nothing."""

import math
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from numpy.random import default_rng

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.registry import resolve
from samplerbench.core.seeds import derive_seed
from samplerbench.core.target import Target
from samplerbench.couplings.asymptotic_variance import asymptotic_variance
from samplerbench.couplings.autocorrelation import StationaryRun
from samplerbench.couplings.basis import Basis
from samplerbench.couplings.contraction import contraction
from samplerbench.couplings.halving import Halving, Observable
from samplerbench.couplings.measurement import Measurement, OverBudget
from samplerbench.couplings.metropolis import fastest_step, stein_bias
from samplerbench.couplings.pilot import Pilot, first_points, first_step
from samplerbench.couplings.step import CoupledStep, Scheme
from samplerbench.couplings.strong_error import strong_error
from samplerbench.couplings.tails import Tails, remote_gap, tails_of
from samplerbench.engine.ensemble import one_blas_thread

Result = TypeVar("Result")

# The pilot's steps that stand for a relaxation time, where only an order is wanted.
_WINDOW, _KINETIC_WINDOW = 1.5, 6.0
_QUICK = 16.0  # a relaxation time that is short enough to wait for in any case
_DEEPEST_ANCHOR = 4  # halvings of the pilot's step
_WINDOWED = (
    "The chains were followed for a fixed time from stationarity. That keeps the order, "
    "but the plotted values leave out the slowest modes."
)


def half_integer_near(order: float) -> float:
    return max(round(2 * order), 1) / 2


class CoupledSampler:
    """`effort` multiplies the chains of a measurement, as far as the `budget` for one number allows."""

    def __init__(self, scheme: Scheme, target: Target, seed: int, budget: float = 1.0) -> None:
        self.scheme, self.target, self._seed, self._budget = scheme, target, seed, budget
        self._kept: dict[Hashable, Any] = {}

    def _once(self, key: Hashable, make: Callable[[], Result]) -> Result:
        if key not in self._kept:
            try:
                with one_blas_thread():
                    self._kept[key] = make()
            except Unsupported as refusal:
                self._kept[key] = refusal
        if isinstance(kept := self._kept[key], Unsupported):
            raise kept
        return kept  # type: ignore[no-any-return]

    @property
    def is_metropolis(self) -> bool:
        return self._once(
            "metropolis", lambda: CoupledStep(self.scheme(first_step(self.target)), self.target).is_metropolis
        )

    def require_step(self) -> None:
        """Raise `CannotCouple` unless the sampler has a step that this class can measure."""
        step = CoupledStep(self.scheme(first_step(self.target)), self.target)
        if step.is_metropolis:
            step.require_fixed()
        else:
            step.require_markov()

    def evaluations(self, size: float) -> float:
        """The cost of a step."""

        def counted() -> float:
            if not self.is_metropolis:
                return CoupledStep(self.scheme(size), self.target).evaluations
            ensemble = self._run(size).ensemble  # it may vary, as that of NUTS does
            return ensemble.evaluations / ensemble.steps

        return self._once(("evaluations", size), counted)

    @property
    def pilot(self) -> Pilot:
        return self._once("pilot", lambda: Pilot(self.scheme, self.target, self._seed, self._budget))

    @property
    def tails(self) -> Tails:
        def found() -> Tails:
            return tails_of(self.target.free, self._once("first points", self._first_points))

        return self._once("tails", found)

    def remote_gap(self, size: float) -> float:
        """The most that the tails allow the gap to be, which is inf unless they hold a chain."""
        with suppress(Unsupported):
            step, rng = CoupledStep(self.scheme(size), self.target), default_rng(self._seed)
            return remote_gap(step, self._once("first points", self._first_points), rng)
        return math.inf

    def halved_step(self, halvings: int) -> float:
        """The pilot's, halved so many times."""
        return self.pilot.size / 2.0**halvings

    def _halving(self, size: float, metric: str, for_order: bool, observable: Observable | None) -> Halving:
        pilot, is_transport = self.pilot, metric in ("w2", "w1")
        basis = self._once("basis", lambda: Basis(self.target.free, pilot.sample.x))
        horizon = pilot.run.relaxation
        if size > 1.5 * pilot.size:  # near instability a chain slows down again
            horizon = max(horizon, self._run(size).relaxation / pilot.steps_for(1.0, size))
        elif for_order and horizon > _QUICK:
            horizon = _WINDOW if pilot.sample.v is None else _KINETIC_WINDOW
        key = size, horizon, is_transport, observable
        return self._once(key, lambda: Halving(pilot, basis, size, horizon, is_transport, observable))

    def _halved(
        self,
        read: Callable[[Halving], Measurement],
        size: float,
        metric: str,
        for_order: bool,
        observable: Observable | None = None,
    ) -> Measurement:
        halving = self._halving(size, metric, for_order, observable)
        with one_blas_thread():
            found = read(halving)
        if halving.needs_whole_run:
            return self._halved(read, size, metric, False, observable)
        return found if halving.is_whole else replace(found, notes=(*found.notes, _WINDOWED))

    def _extrapolated(self, size: float, at: Callable[[float], Measurement]) -> Measurement:
        """At this step or, where that takes too long, from the power law at the smallest that does not."""
        try:
            return at(size)
        except OverBudget as refusal:
            for anchor in map(self.halved_step, range(_DEEPEST_ANCHOR, 0, -1)):
                try:
                    found = at(anchor) if anchor > size else None
                except OverBudget:
                    continue
                if found is None or found.order is None or found.at_floor:
                    break
                order, span = found.order, math.log(anchor / size)
                likely = 0.0 if found.has_wrong_limit else half_integer_near(order.value)
                if abs(order.value - likely) > 0.1 + 2 * order.error:
                    break
                factor = math.exp(-likely * span)
                method_error = found.method_error + found.value * 1.5 * (
                    abs(order.value - likely) + order.error
                )
                note = f"It is extrapolated at order {likely:g} from the step {anchor:.3g}. {refusal}"
                return replace(
                    found.scaled(factor),
                    method_error=method_error * factor,
                    order=None,
                    notes=(*found.notes, note),
                )
            raise

    def bias(self, size: float, metric: str, effort: int = 1, for_order: bool = False) -> Measurement:
        """TV is to first order, and may pass 1. With `for_order`, only the order need be right."""
        if self.target.free is not self.target and metric in ("w2", "w1"):
            raise Unsupported(f"{self.target.spec} is constrained, and couplings give only kl and tv there.")
        if self.is_metropolis:
            return self._once(
                ("stein", size, metric), lambda: stein_bias(self._run(size), metric, self._seed)
            )

        def at(size: float) -> Measurement:
            return self._halved(lambda halving: halving.bias(metric, effort), size, metric, for_order)

        return at(size) if for_order else self._extrapolated(size, at)

    def coupled_distance(self, size: float, effort: int = 1) -> Measurement:
        """An upper bound on the bias in W2 and W1."""
        if self.is_metropolis:
            raise Unsupported("Chains with an accept step part by jumps.")
        return self._halved(lambda halving: halving.coupled_distance(effort), size, "w2", False)

    def weak_error(
        self, size: float, observable: Observable, effort: int = 1, for_order: bool = False
    ) -> Measurement:
        if self.is_metropolis:
            if not (bias := self.bias(size, "kl")).at_floor:
                raise Unsupported(f"{bias.notes[0]} Its chains cannot be coupled, to tell by how much.")
            return bias

        def at(size: float) -> Measurement:
            return self._halved(lambda halving: halving.weak_error(effort), size, "w2", for_order, observable)

        return at(size) if for_order else self._extrapolated(size, at)

    def strong_error(self, size: float, time: float, effort: int = 1) -> Measurement:
        if self.is_metropolis:
            raise Unsupported("Chains with an accept step part by jumps, so halving gives no strong error.")
        key = "strong", size, time
        at_effort = self._once(key, lambda: strong_error(self.pilot, size, time))
        return self._once((*key, effort), lambda: at_effort(effort))

    def _first_points(self) -> Array:
        """A Metropolis chain may stick far from its target, so ULA leads it there."""
        x, target = first_points(self.target, self._seed), self.target
        if self.is_metropolis and "exact draws" not in target.offers and "gradient" in target.free.offers:
            ula = resolve(Algorithm, "ula")
            guide = Pilot(
                lambda size: ula.replace(step=size).prepared(target), target, self._seed, self._budget
            )
            return guide.sample.x[-len(x) :]
        return x

    def _run(self, size: float) -> StationaryRun:
        """A new one each time, so that no result depends on what was measured before."""
        self._once("step", self.require_step)
        x = self._once("first points", self._first_points)
        with one_blas_thread():
            return StationaryRun(self.scheme(size), self.target, x, self._seed, self._budget)

    def contraction(self, size: float, effort: int = 1) -> Measurement:
        seed = derive_seed(self._seed, "pairs")
        return self._once(
            ("pairs", size, effort), lambda: contraction(self._run(size), seed, self._budget, effort)
        )

    def asymptotic_variance(self, size: float, observable: Observable, effort: int = 1) -> Measurement:
        return self._once(
            ("variance", size, observable, effort),
            lambda: asymptotic_variance(self._run(size), self.target, observable, self._budget, effort),
        )

    def gap(self, size: float, effort: int = 1) -> Measurement:
        if self.scheme(size).velocity_variance is not None:  # not reversible, so that no quotient bounds it
            found = self.contraction(size, effort)
            note = "The gap of a chain with a velocity is at least its rate of contraction."
            return replace(found, value=-math.expm1(-found.value), kind="lower bound", notes=(note,))
        return self._once(("gap", size, effort), lambda: self._run(size).gap(effort))

    @property
    def fastest_step(self) -> float:
        """Of a Metropolis chain."""
        x = self._once("first points", self._first_points)
        return self._once("fastest", lambda: fastest_step(self.scheme, self.target, x, self._seed))
