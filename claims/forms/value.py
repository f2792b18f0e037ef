"""Judges the claim that a quantity is no worse than a formula."""

import math
from dataclasses import replace

from samplerbench.claims.case import Setting
from samplerbench.claims.forms.trial import ClaimTrial
from samplerbench.claims.formula import Formula
from samplerbench.claims.instruments.couplings import EFFORTS, Couplings
from samplerbench.claims.reading import Diverges, NoLaw, NotApplicable, Reading, Refuted, Unmeasured
from samplerbench.claims.results import Finding, Point, Series, describe, joined
from samplerbench.claims.verdict import TOLERANCE, Verdict, gravest, judge, one_sided

_SIGMAS = 2.5
_MORE_BUDGET = " A larger budget would lower its noise."
_NEGLIGIBLE = 1e-3  # a floor above this is too high to show that something is zero


def _verdict(trial: ClaimTrial, reading: Reading, claimed: float) -> Verdict:
    low, high = reading.interval(_SIGMAS)
    worse, tolerance = trial.against, TOLERANCE * abs(claimed)
    if reading.at_floor and high > claimed and not trial.case.claim.lower_bound:
        return (
            "holds" if trial.instrument.is_exact and claimed == 0 and high < _NEGLIGIBLE else "inconclusive"
        )
    if not trial.quantity.is_rate and judge(low, high, claimed, worse, 0.0) == "violated":
        return "violated"
    return judge(low, high, claimed, worse, tolerance)


def _refined(trial: ClaimTrial, setting: Setting, formula: Formula) -> tuple[Reading, float]:
    """With the claimed value. Couplings add chains until the verdict is clear."""
    claimed = formula.value(setting.symbol)
    reading = trial.measurer().measure(setting)
    if trial.case.is_class:
        claimed = formula.value(trial.instrument.measured_on(setting).symbol)
    if not isinstance(couplings := trial.instrument, Couplings):
        return reading, claimed
    for effort in EFFORTS[1:]:
        if _verdict(trial, reading, claimed) != "inconclusive":
            break
        reading = replace(trial, instrument=couplings.with_effort("", effort)).measurer().measure(setting)
    return reading, claimed


def judge_value(trial: ClaimTrial, formula: Formula) -> Finding:
    """The finding shows the worst setting. Raises `NoLaw` if the next instrument should try instead."""
    judged: list[tuple[Verdict, Reading, float]] = []
    verdicts: list[Verdict] = []
    series: list[Series] = []
    notes = []
    for held in trial.plan.regimes(None):
        setting = trial.case.at(held)
        try:
            setting.require_assumptions()
            reading, claimed = _refined(trial, setting, formula)
        except (Unmeasured, NotApplicable, Refuted) as reason:
            if isinstance(reason, NoLaw) and not judged:
                raise
            outside = isinstance(reason, NotApplicable)
            verdicts.append(
                "not-applicable"
                if outside
                else trial.if_infinitely_bad
                if isinstance(reason, Refuted | Diverges)
                else "inconclusive"
            )
            notes.append(f"At {describe(held)}: {reason}" if held else str(reason))
            continue
        judged.append((_verdict(trial, reading, claimed), reading, claimed))
        point = Point(x=len(series), value=reading.value, error=reading.error, claimed=claimed, fitted=True)
        series.append(Series(held=held, points=[point]))
        notes += reading.notes
        side = one_sided("holds", trial.evidence([reading]), trial.against)[1]
        if side or reading.at_floor:
            notes.append(side or "The value is zero as far as the measurement can tell.")
    verdict = gravest([*verdicts, *(entry[0] for entry in judged)])
    numbers = {}
    if judged:
        worst = gravest(entry[0] for entry in judged)
        _, reading, claimed = max(
            (entry for entry in judged if entry[0] == worst),
            key=lambda entry: trial.against * entry[1].value / (abs(entry[2]) or 1.0),
        )
        low, high = reading.interval(_SIGMAS)
        numbers = {"claimed": claimed, "measured": reading.value, "low": low, "high": high}
        if verdict == "inconclusive" and math.isfinite(high) and worst == verdict:
            advice = "" if trial.instrument.is_exact else _MORE_BUDGET
            notes.insert(0, f"The measurement is too coarse to tell.{advice}")
    return trial.finding(
        verdict,
        notes,
        variable=trial.quantity.name,
        form="value",
        method=joined((reading.method for _, reading, _ in judged), "; "),
        evidence=trial.evidence([reading for _, reading, _ in judged]),
        y_label=trial.label,
        series=series,
        **numbers,
    )
