"""The five verdicts, and how an interval earns one."""

from collections.abc import Iterable
from typing import Literal

Verdict = Literal["tight", "holds", "violated", "inconclusive", "not-applicable"]

TOLERANCE = 0.05  # on an exponent; on a rate, relative to the claimed one
_GRAVITY: tuple[Verdict, ...] = ("not-applicable", "holds", "tight", "inconclusive", "violated")


def judge(low: float, high: float, claimed: float, worse: int, tolerance: float = TOLERANCE) -> Verdict:
    """`worse` is +1 if a value above the claimed one is worse, and −1 if one below it is."""
    least, most = sorted((worse * (low - claimed), worse * (high - claimed)))
    if least > tolerance:
        return "violated"
    if not most <= tolerance:
        return "inconclusive"
    return "tight" if least >= -tolerance else "holds"


def gravest(verdicts: Iterable[Verdict]) -> Verdict:
    """The verdict of a claim that must be true in each of several settings."""
    return max(verdicts, key=_GRAVITY.index)


def one_sided(verdict: Verdict, evidence: str, worse: int) -> tuple[Verdict, str]:
    """What is left of a verdict that rests on a bound, with a note that says so."""
    if evidence not in ("lower bound", "upper bound"):
        return verdict, ""
    article = "an" if evidence == "upper bound" else "a"
    told = f"The measurement is {article} {evidence}, which can"
    if (evidence == "lower bound") == (worse > 0):
        note = f"{told} refute a claim but never show that it holds."
        return "violated" if verdict == "violated" else "inconclusive", note
    note = f"{told} show that a claim holds but never refute it."
    return "holds" if verdict in ("tight", "holds") else "inconclusive", note
