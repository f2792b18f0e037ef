"""Compares two folders of verdicts."""

import math

from samplerbench.claims.results import Finding, Result
from samplerbench.claims.verdict import TOLERANCE
from samplerbench.studies.comparison.finding import ComparisonFinding, Verdict

_UPHELD = ("tight", "holds")


def _by_subject(results: list[Result]) -> dict[tuple[str, ...], tuple[Result, Finding]]:
    """The first result is the newest, and so is the one kept."""
    found: dict[tuple[str, ...], tuple[Result, Finding]] = {}
    for result in results:
        for each in result.findings:
            key = result.claim, result.settings["algorithm"], each.target, each.variable, each.form
            found.setdefault(key, (result, each))
    return found


def _differences(old: tuple[Result, Finding], new: tuple[Result, Finding]) -> list[str]:
    before, after = ({**result.settings, "claimed": f"{each.claimed:.6g}"} for result, each in (old, new))
    return [
        key
        for key in before | after
        if key not in ("seed", "budget", "targets") and before.get(key) != after.get(key)
    ]


def _worse_side(finding: Finding) -> float:
    """+1 if a larger measurement is worse and −1 if a smaller one is; 0 if the verdict does not say."""
    if finding.form == "bound":
        return -1.0
    claimed = 0.0 if math.isnan(finding.claimed) else finding.claimed  # as where a quantity must vanish
    side = math.copysign(1.0, finding.low + finding.high - 2 * claimed)
    return {"violated": side, "holds": -side}.get(finding.verdict, 0.0)


def _shift(old: Finding, new: Finding) -> Verdict | None:
    """Of the measurement, if its two intervals lie apart and it moved by more than a verdict tolerates."""
    tolerance = TOLERANCE * (1.0 if old.form == "order" else abs(old.measured))
    change = new.measured - old.measured
    if not (abs(change) > tolerance and (new.low > old.high or new.high < old.low)):
        return None
    if not (side := _worse_side(old) or _worse_side(new)):
        return "changed"
    return "worse" if side * change > 0 else "better"


def _judge(old: tuple[Result, Finding] | None, new: tuple[Result, Finding] | None) -> tuple[Verdict, str]:
    if new is None:
        return "worse", "The new folder lacks this claim."
    now = new[1].verdict
    if old is None:
        return "worse" if now == "violated" else "new", f"A new claim: {now}."
    was = old[1].verdict
    note = f"Still {now}." if was == now else f"From {was} to {now}."
    if (now == "violated" and was != now) or (now == "not-applicable" and was in _UPHELD):
        return "worse", note
    differences = _differences(old, new)
    # What is claimed has no bearing on a measured exponent, so a loosened claim hides nothing.
    is_alike = set(differences) <= ({"claimed"} if new[1].form == "order" else set())
    if is_alike and was != "inconclusive" and (shift := _shift(old[1], new[1])):
        return shift, f"{note} The measurement moved beyond its intervals."
    if differences:
        return "cannot tell", f"{note} The claim itself differs, in: {', '.join(differences)}."
    if now in _UPHELD:
        return "no change" if was in _UPHELD else "better", note
    return "no change" if now == "violated" else "cannot tell", note


def compare_verdicts(old: list[Result], new: list[Result]) -> list[ComparisonFinding]:
    olds, news = _by_subject(old), _by_subject(new)
    findings = []
    for key in olds | news:
        claim, algorithm, target, variable, _ = key
        verdict, note = _judge(olds.get(key), news.get(key))
        before, after = (side[key][1].measured if key in side else float("nan") for side in (olds, news))
        row = ComparisonFinding("claim", f"{claim}: {variable}", verdict, before, after)
        findings.append(row._replace(note=note, algorithm=algorithm, target=target))
    return findings
