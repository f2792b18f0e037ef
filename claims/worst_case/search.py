"""Measures a quantity on the worst member of a class that a search finds."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import cast

import numpy as np

from samplerbench.claims.case import Setting
from samplerbench.claims.formula import Formula
from samplerbench.claims.instruments.exact import LawInstrument
from samplerbench.claims.instruments.instrument import Instrument
from samplerbench.claims.quantities.errors import Bias, ErrorAfterSteps
from samplerbench.claims.quantity import Quantity
from samplerbench.claims.reading import NoLaw, Reading, Refuted, Unmeasured, Unstable
from samplerbench.claims.results import Potential, describe
from samplerbench.claims.worst_case import objectives
from samplerbench.claims.worst_case.maximise import maximise
from samplerbench.claims.worst_case.objectives import Badness, in_all_coordinates, logarithm
from samplerbench.claims.worst_case.paths import GENERATIONS, worst_for_optimiser
from samplerbench.claims.worst_case.potential_class import Parametrisation, PotentialClass
from samplerbench.claims.worst_case.surrogate import LatticeSettings, OnLattice
from samplerbench.core.arrays import Array
from samplerbench.engine.ensemble import one_blas_thread
from samplerbench.targets.convex_outside_ball.piecewise import Piecewise

Watch = Callable[[int, int, str], None]  # is told the members tried, their planned number, and the setting

WORST_FOUND = "worst found"  # as the evidence for a verdict
CAVEAT = "A search can refute a claim or show that it is sharp. It cannot prove it for the whole class."
_FEW = "Each law of this sampler is costly, so only {} potentials were tried. A larger budget tries more."
_COARSE = "At the smallest steps, the finest features that were tried are wider than one step."
# Members tried at the first setting and at later ones, which begin from what the last found.
_ON_LATTICE, _ON_COSTLY_LATTICE, _ON_GRIDS = (900, 300), (320, 60), (24, 0)
_SHORTFALL = 1.5e-3  # relative: about how much a search's success varies from one setting to the next
_WORTH_A_CHANGE = 0.01
_AGREEMENT = 0.03  # of two methods, or of two lattices
_SLOWNESS = ("gap", "time-gap", "decay-rate")


class WorstCaseSearch(LawInstrument):
    """Exact laws, and a search that chooses the member of the class to take them on."""

    def __init__(self, seed: int, budget: float, watch: Watch) -> None:
        super().__init__()
        self._seed, self._budget, self._watch = seed, budget, watch
        self._earlier: dict[str, list[Array]] = {}
        self._counted_on: dict[str, Piecewise] = {}
        self.notes = [CAVEAT]
        self.found: list[Potential] = []
        self._latest: Setting | None = None

    def measured_on(self, setting: Setting) -> Setting:
        return self._latest or setting

    def check(self, setting: Setting) -> None:
        super().check(setting.on(_class_of(setting).typical))

    def _ticker(self, setting: Setting, total: int) -> Callable[[], None]:
        counts = iter(range(1, 10**9))
        return lambda: self._watch(min(next(counts), total), total, describe(dict(setting.values)))

    def _members(
        self, setting: Setting, badness: Badness, kind: str
    ) -> tuple[list[Piecewise], LatticeSettings | None]:
        """The finalists, the worst first. `kind` is "limit", "start" or, if no lattice will do, "grid"."""
        potentials = _class_of(setting)
        lattice = (
            None if kind == "grid" else LatticeSettings.for_setting(setting, potentials, kind == "start")
        )
        surrogate: Instrument = LawInstrument() if lattice is None else OnLattice(lattice)
        family = Parametrisation(
            potentials, 0.3 / math.sqrt(potentials.L) if lattice is None else lattice.spacing
        )
        earlier = self._earlier.get(kind, [])
        planned = _ON_GRIDS
        if lattice is not None:
            planned = _ON_COSTLY_LATTICE if lattice.is_costly else _ON_LATTICE
        evaluations = math.ceil(self._budget * planned[bool(earlier)])
        if lattice is None:
            self.notes.append(_FEW.format(math.ceil(self._budget * planned[0])))
        elif kind == "limit" and not (lattice.resolves_step or setting.is_diffusion):
            self.notes.append(_COARSE)
        tick = self._ticker(setting, evaluations)

        def value(point: Array, laws: Instrument = surrogate) -> float:
            tick()
            try:
                return badness(laws, setting.on(family.member(point).line))
            except Unmeasured:
                return -math.inf

        points = maximise(value, evaluations, earlier, self._seed) if evaluations else earlier
        if lattice is not None:  # what only the lattice's error made bad falls behind here
            finer = OnLattice(lattice, 2)
            points.sort(key=lambda point: -value(point, finer))
        if not points:
            raise Unmeasured("No member of the class that was tried has an exact law here.")
        self._earlier[kind] = points
        return [family.member(point) for point in points], lattice

    def _for_steps(self, setting: Setting) -> tuple[list[Piecewise], LatticeSettings | None]:
        """A count takes several laws, which the points of a sweep share as long as the member stays."""
        potentials, badness = _class_of(setting), cast(Badness, objectives.slowness)
        if setting.is_step_free:
            first = setting.with_values(step=objectives.largest_step(setting) / 4)
            lattice = LatticeSettings.for_setting(first, potentials, from_start=False)
            surrogate = self if lattice is None else OnLattice(lattice)
            step, order = objectives.step_and_order(surrogate, setting.on(potentials.typical.line))
            setting, badness = setting.with_values(step=step), objectives.steps_at_order(order)
        members, lattice = self._members(setting, badness, "limit")
        if (held := self._counted_on.get(potentials.spec)) is not None and lattice is not None:
            with suppress(Unmeasured):
                new, old = (
                    badness(OnLattice(lattice, 2), setting.on(each.line)) for each in (members[0], held)
                )
                members = members if new - old > _WORTH_A_CHANGE else [held]
        self._counted_on[potentials.spec] = members[0]
        return members, lattice

    def _finalists(
        self, quantity: Quantity, setting: Setting
    ) -> tuple[list[Piecewise], LatticeSettings | None]:
        if not quantity.uses_laws:
            generations = math.ceil(self._budget * GENERATIONS)
            tick = self._ticker(setting, generations)
            arguments = quantity.name, self._seed, generations, tick
            return [worst_for_optimiser(setting, _class_of(setting), *arguments)], None
        kind = "limit"
        badness: Badness
        if type(quantity) is Bias:
            badness = objectives.bias
        elif type(quantity) is ErrorAfterSteps:
            badness, kind = objectives.error, "start"
        elif quantity.name in _SLOWNESS:
            badness = objectives.slowness
        elif quantity.name in ("steps", "evaluations"):
            return self._for_steps(setting)
        else:
            kind = "grid"

            def badness(surrogate: Instrument, at: Setting) -> float:
                return quantity.worse * logarithm(type(quantity)(surrogate, self._seed).measure(at).value)

        return self._members(
            setting, lambda surrogate, at: badness(surrogate, at) - _allowance(quantity, at), kind
        )

    def _rechecked_bias(self, setting: Setting, lattice: LatticeSettings) -> Reading:
        """By the usual grids and a finer lattice, which share no numerics, or else by two finer lattices."""
        finer = in_all_coordinates(setting, OnLattice(lattice, 2).bias(setting).value)
        is_comparable = setting.target.dim == 1 or (setting.metric in ("w2", "kl") and not setting.target.R)
        try:
            reading = self.bias(setting)
        except NoLaw:
            finest = in_all_coordinates(setting, OnLattice(lattice, 4).bias(setting).value)
            if not is_comparable or abs(finest - finer) > _AGREEMENT * finest:
                raise
            return Reading(finest, abs(finest - finer), "lattice", is_product=setting.target.dim > 1)
        if is_comparable and not reading.at_floor and finer > (1 + 3 * _AGREEMENT) * reading.value + 1e-8:
            return replace(reading, error=(finer - reading.value) / 3)
        return reading

    def _readings(self, quantity: Quantity, setting: Setting) -> Iterator[tuple[Setting, Reading]]:
        potentials = _class_of(setting)
        # The quadratics come first: their laws are cheap, and they are where a step is unstable.
        for curvature in dict.fromkeys((potentials.L, potentials.m or potentials.L)):
            self._latest = setting.on(potentials.quadratic(curvature))
            try:
                yield self._latest, quantity.measure(self._latest)
            except Unmeasured as reason:
                if isinstance(reason, Unstable) or potentials.m == potentials.L:
                    raise
        if potentials.least_curvature == potentials.L:
            return
        with np.errstate(all="ignore"), one_blas_thread():
            (member, *_), lattice = self._finalists(quantity, setting)
        potentials.require_member(member)
        self._latest = setting.on(member)
        if type(quantity) is Bias and lattice is not None:
            yield self._latest, self._rechecked_bias(self._latest, lattice)
        else:
            yield self._latest, quantity.measure(self._latest)

    def worst(self, quantity: Quantity, setting: Setting) -> Reading:
        def badness(pair: tuple[Setting, Reading]) -> tuple[bool, float]:
            at, reading = pair
            return not reading.at_floor, quantity.worse * logarithm(reading.value) - _allowance(quantity, at)

        try:
            self._latest, reading = max(self._readings(quantity, setting), key=badness)
        except (Refuted, Unstable):
            self.keep(self.measured_on(setting), math.nan)
            raise
        self.keep(self._latest, reading.value)
        if setting.case.claim.swept and self._latest.target.structure.gaussian_form is None:
            return replace(reading, error=math.hypot(reading.error, _SHORTFALL * reading.value))
        return reading

    def for_bound(self, setting: Setting, bound: Formula) -> list[Setting]:
        """The members on which a bound is checked: the quadratics, and the worst in the limit and before."""
        potentials = _class_of(setting)
        members = [potentials.quadratic(potentials.m), potentials.quadratic(potentials.L)]
        if potentials.least_curvature < potentials.L:
            searches = [(objectives.ratio_to(bound), "start"), (objectives.bias, "limit")]
            with np.errstate(all="ignore"), one_blas_thread():
                for badness, kind in searches[: 1 if setting.is_diffusion else 2]:
                    with suppress(Unmeasured):
                        members.append(self._members(setting, badness, kind)[0][0])
            if len(members) == 2:
                raise Unmeasured("No member of the class that was tried has an exact law here.")
        for member in members:
            potentials.require_member(member)
        return [setting.on(member) for member in {each.spec: each for each in members}.values()]

    def keep(self, setting: Setting, value: float, **more: float) -> None:
        self.found.append(Potential(target=setting.target.spec, at={**setting.values, **more}, value=value))


def _class_of(setting: Setting) -> PotentialClass:
    return cast(PotentialClass, setting.declared)


def _allowance(quantity: Quantity, setting: Setting) -> float:
    """A claimed value that depends on the member is divided out."""
    value = setting.case.claim.value
    if value is None or not value.names & {"gap", "lsi"}:
        return 0.0
    return quantity.worse * logarithm(value.value(setting.symbol))


class OverClass(Quantity):
    """Another quantity, on the worst member that is found at each setting."""

    def __init__(self, quantity: type[Quantity], search: WorstCaseSearch, seed: int) -> None:
        super().__init__(search, seed)
        self._quantity, self._search = quantity(search, seed), search

    def measure(self, setting: Setting) -> Reading:
        return self._search.worst(self._quantity, setting)
