"""Measures one quantity at one setting, with no claim on it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from samplerbench.claims.case import Case, Setting
from samplerbench.claims.checking import check_case
from samplerbench.claims.claim import Claim
from samplerbench.claims.instruments.choice import Resources, instrument_name, instruments_for
from samplerbench.claims.instruments.couplings import EFFORTS, Couplings
from samplerbench.claims.instruments.exact import LawInstrument
from samplerbench.claims.instruments.instrument import Instrument
from samplerbench.claims.quantity import Quantity, quantity_named
from samplerbench.claims.reading import NoLaw, NotApplicable, Reading, Refuted, Unmeasured, evidence_of
from samplerbench.claims.results import joined
from samplerbench.claims.worst_case.search import WORST_FOUND, WorstCaseSearch
from samplerbench.core.errors import Error
from samplerbench.core.specs import normal_name
from samplerbench.core.target import Target

_AT_LEAST = "The interval is that of the member found. The worst of the class may be worse."
_T_95 = 2.13  # Student's t for the 16 groups of chains
_PRECISE = 0.015  # a relative error at which a budget of 1 adds no more chains


@dataclass(frozen=True)
class Measure:
    """What `measure` returns.

    Attributes
    ----------
    value, low, high
        The quantity and its 95% interval. All are NaN if chains blow up, do not mix or do not come together.
    method
        How it was measured.
    note
        What else to know, such as why there is no number.
    instrument
        "law", "couplings", "ensemble" or "simulation".
    evidence
        "exact", "estimate", "upper bound", "lower bound", "both bounds", "worst found" or "inconclusive".
    target
        The target that was measured. For a class, it is the worst member that was found.
    """

    value: float
    low: float
    high: float
    method: str
    note: str
    instrument: str
    evidence: str
    target: Target = field(repr=False)


def _narrowed(quantity: type[Quantity], instrument: Instrument, setting: Setting, seed: int) -> Reading:
    if isinstance(instrument, WorstCaseSearch):
        reading = instrument.worst(quantity(instrument, seed), setting)
        return replace(reading, notes=(*reading.notes, _AT_LEAST, *instrument.notes))
    reading = quantity(instrument, seed).measure(setting)
    if isinstance(instrument, Couplings):
        for effort in EFFORTS[1:]:
            if reading.error <= _PRECISE / math.sqrt(instrument.budget) * reading.value:
                break
            before, reading = reading, quantity(instrument.with_effort("", effort), seed).measure(setting)
            if reading == before:
                break
    return reading


def _result(reading: Reading, quantity: type[Quantity], instrument: Instrument, target: Target) -> Measure:
    low, high = reading.interval(1.0 if instrument.is_exact and quantity.uses_laws else _T_95)
    notes = [*reading.notes, "It cannot be told from zero." if reading.at_floor else ""]
    if quantity.up_to_logarithms:
        count = (
            f" With it, there are {reading.details['steps']:.4g} steps." if "steps" in reading.details else ""
        )
        notes.append(f"The logarithm of the accuracy is divided out.{count}")
    name = instrument_name(quantity, instrument)
    evidence = (
        WORST_FOUND if isinstance(instrument, WorstCaseSearch) else evidence_of([reading], name == "law")
    )
    return Measure(
        reading.value,
        max(low, min(reading.value, 0.0)),
        high,
        reading.method,
        joined(notes),
        name,
        evidence,
        target,
    )


def measure_quantity(
    name: str, fields: Mapping[str, Any], values: Mapping[str, float], resources: Resources
) -> Measure:
    """`fields` are those of a claim, and `values` the quantity's own variables."""
    quantity = quantity_named(normal_name(str(name)))
    if quantity.name == "bound":
        raise Error("A bound is a curve, not one number. Measure an error, or verify a claim.")
    defaults = {"metric": "w2"} if quantity.needs_metric else {}
    claim = Claim.parse(
        {"name": name, "quantity": name, "value": 0, "fixed": values} | defaults | dict(fields), ""
    )
    case = Case(claim, claim.target[0])
    check_case(case, quantity)
    for variable in values.keys() - quantity.variables:
        raise Error(f"{quantity.name} takes no {variable}. Leave it out.")
    held = ({"time": 1.0} if "time" in quantity.variables else {}) | {
        key: claim.fixed[key][0] for key in values
    }
    for variable in quantity.variables:
        if not held.get(variable, 0) > 0:
            raise Error(f"{quantity.name} needs {variable}, above 0. Give it as {variable}=VALUE.")
    setting, reasons = case.at(case.written | held), list[str]()
    for instrument in instruments_for(case, quantity.instruments, resources, LawInstrument()):
        try:
            reading = _narrowed(quantity, instrument, setting, resources.seed)
            return _result(reading, quantity, instrument, instrument.measured_on(setting).target)
        except (Unmeasured, NotApplicable, Refuted) as reason:
            reasons.insert(0, str(reason))
            if not isinstance(reason, NoLaw):
                # Why the sharper instruments refused matters only if the last one had to be tried.
                reasons = reasons if instrument.name == "ensemble" else reasons[:1]
                break
    name, target = instrument_name(quantity, instrument), instrument.measured_on(setting).target
    return Measure(math.nan, math.nan, math.nan, name, joined(reasons), name, "inconclusive", target)
