"""What measuring a claim on one family with one instrument needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from samplerbench.claims.case import Case
from samplerbench.claims.coupled_sweep_plan import CoupledSweepPlan
from samplerbench.claims.instruments.choice import instrument_name
from samplerbench.claims.instruments.couplings import Couplings
from samplerbench.claims.instruments.instrument import Instrument
from samplerbench.claims.quantity import Quantity
from samplerbench.claims.reading import Reading, evidence_of
from samplerbench.claims.results import Finding, joined
from samplerbench.claims.sweep_plan import SweepPlan
from samplerbench.claims.verdict import Verdict
from samplerbench.claims.worst_case.search import WORST_FOUND, OverClass, WorstCaseSearch

_UNCHECKED = "This refutes the claim as stated here: its constants were not checked against its source."
_NOT_FOUND = "No member was found that is as bad as the lower bound says, but a search may miss one."


@dataclass(frozen=True)
class ClaimTrial:
    case: Case
    quantity: type[Quantity]
    instrument: Instrument
    seed: int

    @property
    def plan(self) -> SweepPlan:
        if isinstance(self.instrument, Couplings):
            return CoupledSweepPlan(self.case, self.quantity, self.instrument)
        return SweepPlan(self.case, self.quantity, self.instrument.is_exact)

    @property
    def label(self) -> str:
        """Of the quantity, for an axis."""
        label = self.quantity.label or self.quantity.name
        return f"{label} ({self.case.claim.metric})" if self.quantity.needs_metric else label

    @property
    def against(self) -> int:
        """+1 if more of the quantity counts against the claim, and −1 if less does."""
        return -self.quantity.worse if self.case.claim.lower_bound else self.quantity.worse

    @property
    def if_infinitely_bad(self) -> Verdict:
        return "holds" if self.case.claim.lower_bound else "violated"

    def measurer(self) -> Quantity:
        if isinstance(self.instrument, WorstCaseSearch):
            return OverClass(self.quantity, self.instrument, self.seed)
        return self.quantity(self.instrument, self.seed)

    def evidence(self, readings: Sequence[Reading]) -> str:
        if isinstance(self.instrument, WorstCaseSearch) and not any(each.is_lower_bound for each in readings):
            return WORST_FOUND
        return evidence_of(readings, instrument_name(self.quantity, self.instrument) == "law")

    def finding(self, verdict: Verdict, notes: list[str], **fields: Any) -> Finding:
        if verdict == "violated" and self.case.claim.unchecked_constants and fields["form"] != "order":
            notes = [*notes, _UNCHECKED]
        if isinstance(self.instrument, WorstCaseSearch) and self.instrument.found:
            notes, fields["potentials"] = [*notes, *self.instrument.notes], self.instrument.found
            if verdict == "violated" and self.case.claim.lower_bound:
                verdict, notes = "inconclusive", [_NOT_FOUND, *notes[: -len(self.instrument.notes)]]
        instrument = instrument_name(self.quantity, self.instrument)
        return Finding(
            target=self.case.label, instrument=instrument, verdict=verdict, note=joined(notes), **fields
        )
