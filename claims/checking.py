"""Checks that the fields of a claim go together, before anything is measured."""

from collections.abc import Iterable

from samplerbench.claims.case import CONSTANTS, FACTS, SHORT_NAMES, Case
from samplerbench.claims.claim import DIFFUSION, Claim
from samplerbench.claims.formula import Formula
from samplerbench.claims.quantity import Quantity, quantity_named
from samplerbench.claims.reading import NotApplicable, Unmeasured
from samplerbench.claims.sweep_plan import SweepPlan
from samplerbench.claims.worst_case.premises import require_searchable
from samplerbench.core.algorithm import Algorithm
from samplerbench.core.errors import Error, unknown
from samplerbench.core.registry import resolve
from samplerbench.laws.metrics import METRICS


def _require_known(field: str, what: str, names: Iterable[str], valid: Iterable[str]) -> None:
    for name in names:
        if name not in valid:
            raise Error(f"{field}: {unknown(what, name, valid)}")


def _check_quantity(claim: Claim) -> type[Quantity]:
    try:
        quantity = quantity_named(claim.quantity)
    except Error as error:
        raise Error(f"quantity: {error}") from None
    if claim.metric is None and (quantity.needs_metric or claim.bound is not None):
        raise Error('metric: is missing. Add one such as metric = "w2".')
    if quantity.name == "bound" and (claim.swept or claim.value is not None):
        raise Error("quantity: a bound has no order or value. Claim those of another quantity, such as bias.")
    if claim.value is not None and "accuracy" in quantity.variables:
        raise Error(
            f"value: {quantity.name} are measured up to a constant. Give an order, or a bound on the error."
        )
    if quantity.chooses_step and "step" in claim.swept:
        raise Error(
            f"order: the step is chosen to suit {quantity.name}, so it is no variable. Did you mean bias?"
        )
    return quantity


def check_case(case: Case, quantity: type[Quantity]) -> None:
    """That the algorithm has the quantity, and the target the observable."""
    claim = case.claim
    if case.algorithm is None and not quantity.of_diffusion:
        raise Error(
            f"quantity: the {DIFFUSION} has no {quantity.name}. Claim its decay-rate, its gap or a bound."
        )
    if claim.observable is None and quantity.needs_observable:
        raise Error('observable: is missing. Add one such as observable = "x1^2".')
    if claim.observable is not None and not quantity.needs_observable:
        raise Error(f"observable: {quantity.name} takes none. Did you mean weak-error?")
    if case.is_class:
        require_searchable(case, quantity)


def _check_names(case: Case, quantity: type[Quantity]) -> None:
    claim, parameters = case.claim, [*case.target_variables, *case.algorithm_variables]
    variables = [*parameters, *quantity.variables]
    _require_known("target: variables", "swept variable", case.family.variables or (), claim.swept)
    _require_known("order", "variable", case.swept, variables)
    _require_known("fixed", "variable", claim.fixed, variables)
    _require_known("sweep", "variable", (name for name in claim.sweep if name not in claim.swept), variables)
    _require_known("parameters", "parameter", claim.parameters, parameters)
    for name in (
        {*claim.fixed, *claim.parameters, *case.swept}
        & {*case.target_variables}
        & {*case.algorithm_variables}
    ):
        raise Error(f"{name} is a parameter of both the target and the algorithm. Rename the algorithm's.")
    for name in claim.fixed.keys() & claim.swept if len(claim.swept) == 1 else ():
        raise Error(
            f"fixed: {name} is the only variable of the order, so it cannot be held. Did you mean sweep?"
        )
    for name in claim.fixed.keys() & quantity.variables:
        if min(claim.fixed[name]) <= 0:
            raise Error(f"fixed: {name} must be above 0.")
    if quantity.name == "best-step" and "step" not in case.algorithm_variables:
        raise Error("algorithm: it has no parameter called step.")

    names = {*variables, *CONSTANTS}
    exponential = (
        claim.exponential if claim.exponential and claim.exponential.variable in case.swept else None
    )
    formulas: dict[str, Iterable[object]] = {
        "assumes": claim.assumes,
        "parameters": claim.parameters.values(),
        "exponential": (exponential.against, exponential.prefactor) if exponential else (),
        "value": [claim.value],
        "bound": [claim.bound],
        "start": [claim.start.mean, claim.start.variance],
    }
    distances = {"initial", *(f"initial_{metric}" for metric in METRICS)}
    extras = {"bound": {*distances, "time" if case.algorithm is None else "steps"}, "start": {*FACTS}}
    for field, written in formulas.items():
        extra = extras.get(field, set())
        valid = {*names, *extra, *(short for short, name in SHORT_NAMES.items() if name in names | extra)}
        for formula in written:
            _require_known(
                field, "name", sorted(formula.names) if isinstance(formula, Formula) else (), valid
            )


def _check_settings(case: Case, quantity: type[Quantity]) -> None:
    """Build the target and the algorithm at the ends of each sweep, which checks their parameters."""
    plan = SweepPlan(case, quantity, is_exact=True)
    variables: list[str | None] = [*case.swept] or [None]
    for variable in variables:
        for held in plan.regimes(variable):
            ends = [] if variable is None else plan.sweep(variable, held).values
            for end in [{str(variable): value} for value in (*ends[:1], *ends[-1:])] or [{}]:
                setting = case.at(held | end)
                setting.require_assumptions(of_target_only=True)
                if quantity.chooses_step and "step" in case.algorithm_variables and "step" not in held:
                    setting = setting.with_values(step=0.01)
                if not setting.is_diffusion:
                    _ = setting.algorithm


def cases_of(claim: Claim) -> tuple[type[Quantity], list[Case]]:
    """Raises `Error`, naming the field, for a claim that cannot be measured as written."""
    quantity = _check_quantity(claim)
    cases = [Case(claim, family) for family in claim.target]
    if claim.rival is not None:
        try:
            resolve(Algorithm, claim.rival)
        except Error as error:
            raise Error(f"rival: {error}") from None
    for case in cases:
        check_case(case, quantity)
        try:
            case.at({}).require_assumptions(of_target_only=True)
            _check_names(case, quantity)
            _check_settings(case, quantity)
        except (NotApplicable, Unmeasured):
            continue  # a verdict, not a fault of the file
    return quantity, cases
