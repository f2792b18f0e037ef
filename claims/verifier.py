"""Verifies claims: each by the sharpest instrument that applies."""

import math
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

from samplerbench.claims.case import Case
from samplerbench.claims.checking import cases_of
from samplerbench.claims.claim import DIFFUSION, Claim
from samplerbench.claims.claim_file import Source, distinct, read_claims
from samplerbench.claims.forms.bound import judge_bound, with_bound
from samplerbench.claims.forms.order import judge_order
from samplerbench.claims.forms.trial import ClaimTrial
from samplerbench.claims.forms.value import judge_value
from samplerbench.claims.instruments.choice import Resources, instrument_name, instruments_for
from samplerbench.claims.instruments.couplings import Couplings
from samplerbench.claims.instruments.ensemble import Ensembles
from samplerbench.claims.instruments.exact import LawInstrument
from samplerbench.claims.quantity import Quantity
from samplerbench.claims.reading import NoLaw, NotApplicable, Unmeasured, Unstable
from samplerbench.claims.results import Finding, Result, joined
from samplerbench.claims.sweep_plan import SweepPlan
from samplerbench.claims.verdict import Verdict
from samplerbench.core.errors import Error
from samplerbench.core.files import paths_from

_MOST_COUPLED_ORDER = 2.5  # a bias that falls faster with the step is lost in the couplings' noise


class CheckedClaim(NamedTuple):
    """A claim that has been checked, with its targets and its algorithm found."""

    claim: Claim
    origin: str
    folder: Path
    quantity: type[Quantity]
    cases: list[Case]


class _Question(NamedTuple):
    variable: str
    form: str
    claimed: float
    answer: Callable[[ClaimTrial], Finding]


@contextmanager
def _errors_naming(origin: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise Error(f"{origin}: {error}") from error.__cause__
    except Exception as error:
        frames = [frame for frame in traceback.walk_tb(error.__traceback__) if _is_plug_in(frame[0])]
        if not frames:
            raise
        place = f"{frames[-1][0].f_code.co_filename}, line {frames[-1][1]}"
        raise Error(f"{origin}: {type(error).__name__} in {place}: {error}. Correct the plug-in.") from error


def _is_plug_in(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith("plugin_")


def prepare(sources: Iterable[Source], changes: Mapping[str, Any]) -> list[CheckedClaim]:
    """Read and check every claim. Each is bound to its own file's plug-ins before the next file is read."""
    checked = []
    for source in distinct(sources):
        for claim, origin, folder in read_claims(source, changes):
            with _errors_naming(origin), paths_from(folder):
                checked.append(CheckedClaim(claim, origin, folder, *cases_of(claim)))
    return checked


def _questions(case: Case) -> Iterator[_Question]:
    claim = case.claim
    for variable in case.swept:
        answer = partial(judge_order, variable=variable)
        if claim.exponential is not None and claim.exponential.variable == variable:
            yield _Question(variable, "exponential", claim.exponential.rate, answer)
        else:
            yield _Question(variable, "order", claim.order.get(variable, math.nan), answer)
    value, bound = claim.value, claim.bound
    if value is not None and bound is not None:
        yield _Question(
            claim.quantity,
            "value",
            math.nan,
            lambda trial: with_bound(judge_value(trial, value), judge_bound(trial, bound)),
        )
    elif value is not None:
        yield _Question(claim.quantity, "value", math.nan, partial(judge_value, formula=value))
    elif bound is not None:
        yield _Question("bound", "bound", 1.0, partial(judge_bound, formula=bound))


def _instrument_names(case: Case, quantity: type[Quantity]) -> tuple[str, ...]:
    """Couplings do not follow a chain from its start, as a bound does."""
    return tuple(name for name in quantity.instruments if name != "couplings" or case.claim.bound is None)


def _answer(question: _Question, trial: ClaimTrial) -> Finding:
    finding, couplings = question.answer(trial), trial.instrument
    is_order_of_bias = (trial.quantity.name, question.variable) == ("bias", "step")
    if isinstance(couplings, Couplings) and is_order_of_bias and trial.case.claim.metric in ("w2", "w1"):
        # A bias that is lost in noise still lies below the distance between the coupled chains.
        with suppress(Unmeasured):
            if finding.verdict == "inconclusive":
                bounded = question.answer(replace(trial, instrument=couplings.bounding()))
                return bounded if bounded.verdict == "holds" else finding
    return finding


def _finding(question: _Question, trials: Iterable[ClaimTrial]) -> Finding:
    refusals: list[str] = []
    verdict: Verdict = "inconclusive"
    bounded: list[
        Finding
    ] = []  # by a law that gives only a lower bound, which stands unless another can tell
    for trial in trials:
        try:
            trial.case.at({}).require_assumptions(of_target_only=True)
            finding = _answer(question, trial)
        except NoLaw as reason:
            refusals.append(str(reason))
            continue
        except (NotApplicable, Unmeasured) as reason:
            verdict, refusals = (
                "inconclusive" if isinstance(reason, Unmeasured) else "not-applicable",
                [str(reason)],
            )
            break
        if finding.verdict == "inconclusive" and (
            bounded or (trial.instrument.is_exact and "moments" in finding.method)
        ):
            bounded.append(finding)
            if question.variable == "step" and question.claimed > _MOST_COUPLED_ORDER:
                break
            continue
        if isinstance(trial.instrument, Ensembles):  # say why nothing sharper would do
            return finding.model_copy(
                update={"note": joined([finding.note, *refusals]), "method": "ensemble"}
            )
        return finding
    if bounded:
        return bounded[0]
    return trial.finding(
        verdict, refusals, variable=question.variable, form=question.form, claimed=question.claimed
    )


def _findings(case: Case, quantity: type[Quantity], resources: Resources) -> Iterator[Finding]:
    laws, questions, names = LawInstrument(), list(_questions(case)), _instrument_names(case, quantity)
    for question in questions:
        instruments = instruments_for(case, names, resources, laws, share=1 / len(questions))
        yield _finding(question, (ClaimTrial(case, quantity, each, resources.seed) for each in instruments))


def _forecast(case: Case, quantity: type[Quantity], variable: str | None) -> tuple[str, str]:
    """The first instrument that applies in the middle of the sweep, and why no sharper one does."""
    plan, refusals = SweepPlan(case, quantity, is_exact=True), list[str]()
    try:
        case.at({}).require_assumptions(of_target_only=True)
        held = plan.regimes(variable)[0]
        if variable is not None:
            values = plan.sweep(variable, held).values
            held |= {variable: values[min(2, len(values) - 1)]}
        if (setting := case.at(held)).is_step_free:
            setting = setting.with_values(step=0.06 / setting.curvature)
        for instrument in instruments_for(
            case, _instrument_names(case, quantity), Resources.of(0), LawInstrument()
        ):
            try:
                if quantity.uses_laws and (quantity.name, setting.is_diffusion) != ("gap", True):
                    instrument.check(setting)
            except NoLaw as reason:
                refusals.append(str(reason))
                continue
            except Unstable:
                pass  # which is a finding of that instrument
            return instrument_name(quantity, instrument), joined(refusals)
    except (NotApplicable, Unmeasured) as reason:
        refusals.append(str(reason))
    return "none", joined(refusals)


def forecast(checked: CheckedClaim) -> Iterator[dict[str, str]]:
    """For each verdict, the instrument that it will get."""
    with _errors_naming(checked.origin), paths_from(checked.folder):
        for case in checked.cases:
            for variable, *_ in _questions(case):
                name, note = _forecast(case, checked.quantity, variable if variable in case.swept else None)
                place = {"claim": checked.claim.name, "target": case.label, "variable": variable}
                yield place | {"instrument": name, "note": note}


def _statement(claim: Claim, algorithm: str, symbol: str) -> str:
    parts = []
    if claim.order:
        parts.append(f"{symbol}({' '.join(f'{name}^{power:.4g}' for name, power in claim.order.items())})")
    if (exponential := claim.exponential) is not None:
        parts.append(f"{symbol}(exp({exponential.rate:.4g}·{exponential.against or exponential.variable}))")
    parts += [f"tends to zero with {variable}" for variable in claim.vanishes]
    if claim.value is not None:
        parts.append(f"no {'better' if claim.lower_bound else 'worse'} than {claim.value}")
    if claim.bound is not None:
        parts.append(f"the error is at {'least' if claim.lower_bound else 'most'} {claim.bound} throughout")
    subject = f"{claim.quantity} of {algorithm}" + (f" in {claim.metric}" if claim.metric else "")
    return f"{subject}: {'; '.join(parts)}."


def _settings(claim: Claim, cases: list[Case], algorithm: str, resources: Resources) -> dict[str, str]:
    def listing(values: Mapping[str, list[float]]) -> str:
        return "; ".join(f"{name}: {', '.join(f'{x:g}' for x in listed)}" for name, listed in values.items())

    settings = {
        "algorithm": algorithm,
        "parameters": ", ".join(f"{name} = {formula}" for name, formula in claim.parameters.items()),
        "targets": "; ".join(case.label for case in cases),
        "assumes": ", ".join(map(str, claim.assumes)),
        "quantity": claim.quantity,
        "metric": claim.metric or "",
        "observable": getattr(claim.observable, "__name__", None) or str(claim.observable or ""),
        "value": str(claim.value or ""),
        "bound": str(claim.bound or ""),
        "start": f"mean {claim.start.mean}, variance {claim.start.variance}" if claim.metric else "",
        "lower bound": "yes" if claim.lower_bound else "",
        "fixed": listing(claim.fixed),
        "sweep": listing(claim.sweep),
        "seed": str(resources.seed),
        "budget": "" if resources.couplings.budget == 1 else f"{resources.couplings.budget:g}",
    }
    return {name: text for name, text in settings.items() if text}


def verify_claim(checked: CheckedClaim, resources: Resources) -> Result:
    claim, origin, folder, quantity, cases = checked
    with _errors_naming(origin), paths_from(folder):
        findings = [finding for case in cases for finding in _findings(case, quantity, resources)]
    algorithm = DIFFUSION if cases[0].algorithm is None else cases[0].algorithm.spec
    return Result(
        claim=claim.name,
        statement=claim.statement or _statement(claim, algorithm, quantity.order_symbol(claim.lower_bound)),
        source=claim.source,
        settings=_settings(claim, cases, algorithm, resources),
        findings=findings,
    )
