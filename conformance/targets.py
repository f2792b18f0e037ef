"""The conformance suite for targets: whatever a target declares is held against its own potential."""

import numpy as np

from samplerbench.conformance.finding import CheckResult, compilation_finding
from samplerbench.conformance.silent_faults import changed_arguments, is_users
from samplerbench.conformance.target_checks import constants, draws, evaluation, facts, structure
from samplerbench.conformance.target_checks.evidence import Check, Evidence, verdict
from samplerbench.conformance.target_checks.subject import TargetUnderTest
from samplerbench.core.arrays import as_count
from samplerbench.core.errors import Error
from samplerbench.core.registry import resolve
from samplerbench.core.target import Target
from samplerbench.engine.driver import TargetSpec
from samplerbench.engine.stand_ins import TargetFunctions

LARGEST_DIM = 10_000


def check_target(target: TargetSpec, seed: int = 0) -> list[CheckResult]:
    """Test all that a target declares, such as its gradient, its L and its draws, against its potential.

    Parameters
    ----------
    target
        A spec or a target, in up to 10,000 dimensions.
    seed
        Seeds the tests. Each statistical comparison fails a sound target once in a million seeds.

    Returns
    -------
    list[CheckResult]
        One for each declaration. What cannot be tested passes, with a detail that begins "cannot tell".

    Examples
    --------
    >>> wrong = sb.Target.from_functions(2, lambda x: (x**2).sum(axis=1), gradient=lambda x: x)
    >>> [found.check for found in sb.check_target(wrong) if not found.passed]
    ['gradient']
    """
    target, seed = resolve(Target, target), as_count(seed, "seed", least=0)
    if target.dim > LARGEST_DIM:
        raise Error(
            f"Targets are checked in up to {LARGEST_DIM:,} dimensions. Lower the dim of {target.spec}."
        )
    findings = _findings(TargetUnderTest(target, seed))
    if is_users(target) and findings[0].passed:
        findings.append(_compilation(target.free))
    if target.free is not target:
        on_free_scale = _findings(TargetUnderTest(target.free, seed))
        findings += [found._replace(check=f"{found.check}, on the free scale") for found in on_free_scale]
    return findings


def _compilation(target: Target) -> CheckResult:
    functions = TargetFunctions(target)
    names = ("potential", *(name for name in ("gradient", "hessian") if name in target.offers))
    if "minibatches" in target.offers:
        names += ("minibatch_gradient",)
    return compilation_finding(
        {name: why for name in names if (why := functions.why_not_traced(name))}, names
    )


def _findings(subject: TargetUnderTest) -> list[CheckResult]:
    findings = []
    for name, check in _CHECKS.items():
        if (finding := _run(name, check, subject)) is not None:
            findings.append(finding)
            # Every later check evaluates the potential.
            if not finding.passed and name == "potential":
                break
    return findings


def _run(name: str, check: Check, subject: TargetUnderTest) -> CheckResult | None:
    try:
        with np.errstate(all="ignore"):
            evidence = check(subject)
    except Exception as error:  # the target is a user's code
        return CheckResult(name, False, f"raised {type(error).__name__}: {error}")
    return None if evidence is None else CheckResult(name, *verdict(evidence))


def _check_side_effects(subject: TargetUnderTest) -> list[Evidence] | None:
    faults = changed_arguments(subject.target, subject.starts) if is_users(subject.target) else []
    return [Evidence(False, f"It {fault}") for fault in faults] or None


def _check_factors(subject: TargetUnderTest) -> list[Evidence] | None:
    """The factors must make up the target, and the first, middle and last must be sound targets."""
    if (factors := subject.factors) is None:
        return None
    evidence = structure.check_product(subject, factors)
    if all(item.holds for item in evidence):
        for index in sorted({0, len(factors) // 2, len(factors) - 1}):
            line = factors[index].target
            lone = TargetUnderTest(line, subject.seed)
            found = [_run(name, check, lone) for name, check in _CHECKS.items() if name != "factors"]
            faults = [f"{one.check} ({one.detail})" for one in found if one and not one.passed]
            outcome = f"fails {', '.join(faults)}" if faults else "passes"
            evidence.append(Evidence(not faults, f"the factor {line.spec} {outcome}"))
    return evidence


_CHECKS: dict[str, Check] = {
    "potential": evaluation.check_potential,
    "side effects": _check_side_effects,
    "gradient": evaluation.check_gradient,
    "hessian": evaluation.check_hessian,
    "m": constants.check_convexity,
    "L": constants.check_smoothness,
    "pl": constants.check_pl,
    "curvature": constants.check_curvature,
    "minimiser": constants.check_minimiser,
    "draws": draws.check_draws,
    "reference draws": draws.check_reference_draws,
    "normaliser": facts.check_normaliser,
    "mean": facts.check_mean,
    "variance": facts.check_variance,
    "quantiles": facts.check_quantiles,
    "modes": facts.check_modes,
    "gaussian form": structure.check_gaussian_form,
    "factors": _check_factors,
}
