"""Refuses a claim over a class that no search can measure, before anything is measured."""

from typing import cast

from samplerbench.claims.case import Case
from samplerbench.claims.instruments.exact import LawInstrument
from samplerbench.claims.quantity import Quantity
from samplerbench.claims.reading import NoLaw, NotApplicable, Unmeasured
from samplerbench.claims.worst_case.paths import BADNESS
from samplerbench.claims.worst_case.potential_class import PotentialClass
from samplerbench.core.errors import Error, Unsupported


def _require_law(case: Case, potentials: PotentialClass) -> None:
    fixed = {name: values[0] for name, values in (case.claim.sweep | case.claim.fixed).items()}
    setting = case.at(case.written | fixed).on(potentials.typical.line)
    try:
        if setting.is_step_free:
            setting = setting.with_values(step=0.06 / potentials.L)
        LawInstrument().check(setting)
    except (NoLaw, Unsupported) as reason:
        raise Error(
            f"target: a search over {case.label} needs the sampler's exact law in one dimension. {reason}"
        ) from None
    except (Unmeasured, NotApplicable):
        pass  # which is a verdict


def require_searchable(case: Case, quantity: type[Quantity]) -> None:
    potentials = cast(PotentialClass, case.target)
    if quantity.name in BADNESS:
        if potentials.R:
            raise Error("target: with R above 0 an optimiser may stop in any well. Leave R out.")
        if case.algorithm is not None and case.algorithm.promise not in (None, "minimises"):
            raise Error(f"quantity: {quantity.name} is for optimisers, and {case.algorithm.name} samples.")
        return
    if not quantity.uses_laws or "law" not in quantity.instruments:
        raise Error(
            f"quantity: no exact law gives {quantity.name}, so a class cannot be searched for its worst case."
        )
    if case.algorithm is not None and case.algorithm.promise == "minimises":
        raise Error(f"quantity: over a class, an optimiser has {', '.join(BADNESS)}, not {quantity.name}.")
    if not potentials.m:
        raise Error("target: with m=0 the members may be any width, so a sampler has no worst. Give m.")
    if case.claim.lower_bound and case.claim.bound is not None:
        raise Error("lower_bound: over a class it goes with an order or a value, not with a bound.")
    _require_law(case, potentials)
