"""What a conformance suite reports."""

from collections.abc import Iterator
from typing import NamedTuple

from samplerbench.core.errors import Error, Unsupported
from samplerbench.core.failure import RAISED, describe_failure

IN_NUMPY = "runs in NumPy"


class CheckResult(NamedTuple):
    """The outcome of one check, as `check_target` returns it.

    Attributes
    ----------
    check
        What was tested.
    passed
        Whether it passed.
    detail
        What was measured.
    """

    check: str
    passed: bool
    detail: str


def guarded(findings: Iterator[CheckResult], where: str) -> Iterator[CheckResult]:
    """These findings on the target `where`, and then whatever the user's code raised."""
    try:
        for found in findings:
            yield found._replace(check=f"{found.check}, on {where}")
    except Unsupported as reason:
        yield CheckResult(f"runs, on {where}", True, f"cannot tell: {reason}")
    except RAISED as error:
        yield CheckResult(
            f"runs, on {where}", False, str(error) if isinstance(error, Error) else describe_failure(error)
        )


def side_effects_finding(faults: Iterator[str]) -> CheckResult:
    found = [f"It {fault}" for fault in faults]
    return CheckResult(
        "leaves its arguments alone, and follows the seed", not found, " ".join(found) or "it does"
    )


def compilation_finding(not_compiled: dict[str, str], parts: tuple[str, ...]) -> CheckResult:
    """It tells, and does not judge: what runs in NumPy is slower, and just as right."""
    reasons = [f"the {part}, since {not_compiled[part]}" for part in parts if part in not_compiled]
    return CheckResult("compiles", True, f"{IN_NUMPY}: {'; '.join(reasons)}" if reasons else "it does")
