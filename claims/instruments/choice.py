"""Which instruments may measure a claim, from the sharpest down."""

from collections.abc import Iterator
from typing import NamedTuple

from samplerbench.claims.case import Case
from samplerbench.claims.instruments.couplings import Couplings
from samplerbench.claims.instruments.ensemble import Ensembles
from samplerbench.claims.instruments.exact import LawInstrument
from samplerbench.claims.instruments.instrument import Instrument
from samplerbench.claims.quantity import Quantity
from samplerbench.claims.worst_case.search import Watch, WorstCaseSearch
from samplerbench.core.errors import Error
from samplerbench.laws.metrics import is_of_laws_only

_BUDGETS = (0.1, 1000)


class Resources(NamedTuple):
    """What the claims of one call share."""

    seed: int
    couplings: Couplings
    watch: Watch = lambda *_: None

    @classmethod
    def of(cls, seed: int, budget: float = 1.0) -> "Resources":
        if (
            isinstance(budget, bool)
            or not isinstance(budget, int | float)
            or not _BUDGETS[0] <= budget <= _BUDGETS[1]
        ):
            raise Error(
                f"budget must be a number from {_BUDGETS[0]} to {_BUDGETS[1]}, not {budget!r}. "
                "It multiplies the usual work."
            )
        return cls(seed, Couplings(seed, budget))


def instruments_for(
    case: Case, names: tuple[str, ...], resources: Resources, laws: LawInstrument, share: float = 1.0
) -> Iterator[Instrument]:
    """Each is tried when the one before raises `NoLaw`. Only laws serve the diffusion, a class or chi2."""
    if case.is_class:
        yield WorstCaseSearch(resources.seed, resources.couplings.budget, resources.watch)
        return
    for name in ("law",) if case.algorithm is None or is_of_laws_only(case.claim.metric) else names:
        if name == "ensemble":
            yield Ensembles(resources.seed, share * resources.couplings.budget)
        else:
            yield resources.couplings if name == "couplings" else laws


def instrument_name(quantity: type[Quantity], instrument: Instrument) -> str:
    return instrument.name if quantity.uses_laws else "simulation"
