"""Checks an explicit bound on the error at every step, or at all times for the diffusion."""

import math
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from samplerbench.claims.case import Setting
from samplerbench.claims.forms.trial import ClaimTrial
from samplerbench.claims.formula import Formula
from samplerbench.claims.reading import NoLaw, NotApplicable, Reading, Unmeasured, Unstable
from samplerbench.claims.results import Finding, Point, Series, describe, joined
from samplerbench.claims.verdict import TOLERANCE, Verdict, gravest
from samplerbench.claims.worst_case.search import WorstCaseSearch
from samplerbench.core.arrays import Array
from samplerbench.core.errors import Error
from samplerbench.engine.transition import changes_with_time

_RELAXATIONS = 40  # after which the law is its limit, to rounding
_WITHOUT_LIMIT = 256  # steps of a chain that has no limit, or of an ensemble
_EXCURSION = 1.1  # allowed for between two computed steps, over the larger error
_MOST_IN_GAP = 2**16  # steps at which the bound is evaluated between two computed ones
_MOST_COMPUTED = 3000
_ROUNDING = 1e-9


class _Check:
    """The bound at one setting. The law is computed at many steps, and at all that the bound comes near."""

    def __init__(self, trial: ClaimTrial, setting: Setting, formula: Formula) -> None:
        self._instrument, self._setting, self._formula = trial.instrument, setting, formula
        self.errors: dict[float, Reading] = {}
        self.note = ""
        self.relaxation = 0.0  # where it is known
        self.has_limit = self.covers_all_times = self._instrument.is_exact
        self._is_lower = trial.case.claim.lower_bound
        self._error(0.0)
        starts = setting.initial_distances(formula)
        self._initial = {name: self._instrument.error(each, 0.0).value for name, each in starts.items()}
        times = self._times()
        if np.isposinf(self.bounds(np.array(times))).all():
            infinite = (starts[name].metric for name, value in self._initial.items() if math.isinf(value))
            cause = "".join(f", as the start's {metric} is" for metric in infinite)
            raise NotApplicable(f"The bound is infinite throughout{cause}, so it says nothing.")
        for time in times:
            try:
                self._error(time)
            except NoLaw as reason:
                # Early on, the χ² of a narrow start rests on tails that no grid resolves.
                if not setting.is_diffusion or time > times[-1] / _RELAXATIONS:
                    raise
                self.note = f"Some times up to {time:.3g} were not checked. {reason}"
        if self.has_limit and not setting.is_diffusion:
            limit = self._instrument.bias(setting)
            self.errors |= {times[-1] * 10.0**power: limit for power in (1, 2, 4, 8)}
        if self._instrument.is_exact and not setting.is_diffusion:
            self._refine(list(pairwise(times)))

    def _error(self, time: float) -> Reading:
        if time not in self.errors:
            self.errors[time] = self._instrument.error(self._setting, time)
        return self.errors[time]

    def _times(self) -> list[float]:
        if not self._instrument.is_exact:
            self.note = "Ensembles check a bound at a few early steps only."
            return [0.0, 1.0, 4.0, 16.0, 64.0, _WITHOUT_LIMIT]
        try:
            relaxation = self.relaxation = self._instrument.relaxation(self._setting)
        except Unmeasured as reason:
            self.has_limit = self.covers_all_times = False
            self.note = f"{reason} The bound was checked up to step {_WITHOUT_LIMIT}."
            if not isinstance(reason, Unstable) and not changes_with_time(
                self._setting.algorithm, self._setting.target.free
            ):
                raise
            return [float(step) for step in range(_WITHOUT_LIMIT + 1)]
        with suppress(NoLaw):
            if self._instrument.gap(self._setting).value == 0:
                self.covers_all_times = False
                self.note = (
                    "The spectral gap is 0, so the tails may break the bound later than it was checked."
                )
        times = (
            relaxation
            * np.r_[0, np.geomspace(1e-3, 1, 24), np.arange(1.25, 12, 0.25), 12 : _RELAXATIONS + 1 : 2]
        )
        return list(np.unique(times if self._setting.is_diffusion else np.r_[0:16, np.ceil(times)]))

    def bounds(self, times: Array) -> Array:
        name = "time" if self._setting.is_diffusion else "steps"
        lookup = self._setting.lookup(**self._initial, **{name: times})
        values = np.broadcast_to(self._formula.values(lookup), times.shape)
        if any(map(math.isinf, self._initial.values())):
            return np.where(np.isnan(values), math.inf, values)
        if np.isnan(values).any():
            raise Error(f"bound: {self._formula} is not a number at {name} = {times[np.isnan(values)][0]:g}.")
        return values

    def _refine(self, gaps: list[tuple[float, float]]) -> None:
        """Split every gap in which the bound may fall below the error, until single steps are left."""
        while gaps and len(self.errors) < _MOST_COMPUTED:
            first, last = gaps.pop()
            ends = self.errors[first], self.errors[last]
            if last - first < 2 or all(end.at_floor for end in ends):
                continue
            inside = np.unique(
                np.round(np.linspace(first + 1, last - 1, int(min(last - first - 1, _MOST_IN_GAP))))
            )
            bounds = self.bounds(inside)
            if self._is_lower:
                if _EXCURSION * bounds.max() > min(end.value for end in ends):
                    self._error(middle := float(inside[len(inside) // 2]))
                    gaps = [(first, middle), (middle, last), *gaps]
                continue
            if bounds.min() >= _EXCURSION * max(end.value for end in ends):
                continue
            # A dip of the bound is looked at directly; one that merely falls is halved.
            lowest = int(bounds.argmin())
            middle = float(inside[lowest if 0 < lowest < len(inside) - 1 else len(inside) // 2])
            if (
                self._error(middle).value > 2 * self.bounds(np.array([middle]))[0]
                and not self.errors[middle].at_floor
            ):
                return
            gaps = [(first, middle), (middle, last), *gaps]
        if gaps:
            self.note = (
                f"The bound is so near the error that it was checked at {_MOST_COMPUTED:,} steps, not all."
            )

    def points(self) -> list[Point]:
        times = sorted(self.errors)
        return [
            Point(
                x=time,
                value=(error := self.errors[time]).value,
                error=error.error,
                claimed=bound,
                # An error at the floor can still be too small for a lower bound.
                fitted=(is_seen := not error.at_floor or (self._is_lower and bound > 20 * error.error))
                and math.isfinite(error.value),
                left_out="" if is_seen else "It is at the floor of the measurement.",
                details={"slack": error.slack} if error.slack < 1 else {},
            )
            for time, bound in zip(times, self.bounds(np.array(times)).tolist(), strict=True)
        ]


def _ratios(point: Point, is_lower: bool) -> tuple[float, float, float]:
    """Of bound to truth, or the reverse if it is a lower one: the value, its least and its greatest."""
    margin = 4 * point.error + _ROUNDING * point.value
    truths = point.value, point.value + margin, point.value * point.details.get("slack", 1.0) - margin
    if is_lower:
        value, high, low = (truth / point.claimed if point.claimed > 0 else math.inf for truth in truths)
        return value, low, high
    value, low, high = (point.claimed / truth if truth > 0 else math.inf for truth in truths)
    return value, low, high


def _closes_in(points: list[Point], is_lower: bool) -> bool:
    """Whether the bound falls faster than the error where that is last seen, and has no level above it."""
    seen = [point for point in points if point.fitted and 0 < point.claimed < math.inf]
    if len(seen) < 2 or points[-1].claimed >= (1 - TOLERANCE) * points[-2].claimed > seen[-1].value:
        return False
    earlier, last = min(seen[:-1], key=lambda point: abs(point.x - 0.8 * seen[-1].x)), seen[-1]
    return _ratios(last, is_lower)[2] < (1 - TOLERANCE) * _ratios(earlier, is_lower)[1]


def _verdict(points: list[Point], covers_all_times: bool, is_lower: bool) -> tuple[Verdict, str]:
    if not is_lower and any(point.value == math.inf > point.claimed for point in points):
        return "violated", "The error is infinite where the bound is not."
    if not (ratios := [(point, *_ratios(point, is_lower)) for point in points if point.fitted]):
        return "inconclusive", "The error is infinite or at the floor throughout."
    if broken := [(point, value) for point, value, _, high in ratios if high < 1]:
        share = (
            f"the error is {broken[0][1]:.4g} of it" if is_lower else f"it is {broken[0][1]:.4g} of the error"
        )
        return "violated", f"The bound first fails at {broken[0][0].x:.6g}, where {share}."
    if not covers_all_times or any(value < 1 - 1e-3 for _, value, _, _ in ratios):
        return (
            "inconclusive",
            "No step was seen to break the bound, but the measurement cannot show that none does.",
        )
    if _closes_in(points, is_lower):
        pace = "more slowly" if is_lower else "faster"
        return (
            "inconclusive",
            f"The bound falls {pace} than the error, and may cross it later than can be seen.",
        )
    return "tight" if ratios[-1][1] <= 1 + TOLERANCE else "holds", ""


def with_bound(value: Finding, bound: Finding) -> Finding:
    """One verdict on a rate and on the bound that states it: the rate's, if the bound is met."""
    is_met = bound.verdict in ("tight", "holds")
    summary = f"The bound holds throughout, in the end by a factor of {bound.measured:.3g} or more."
    changes = {
        "verdict": value.verdict if is_met else gravest([value.verdict, bound.verdict]),
        "note": joined([value.note, summary if is_met else "", bound.note]),
        **{name: getattr(bound, name) for name in ("curves", "x_label", "y_label", "potentials")},
    }
    return value.model_copy(update=changes)


class _Judged(NamedTuple):
    verdict: Verdict
    reason: str
    check: _Check
    series: Series
    over_bias: float  # the bound's limit over the error's, or inf if that is not known


def _judged(trial: ClaimTrial, setting: Setting, formula: Formula) -> _Judged:
    check, is_lower = _Check(trial, setting, formula), trial.case.claim.lower_bound
    points = check.points()
    verdict, reason = _verdict(points, check.covers_all_times, is_lower)
    # At first a bound is near the start's error whatever the sampler, which says nothing of either.
    seen = [point for point in points if point.fitted and (point.x > 0 or verdict == "violated")]
    late = [point for point in seen if point.x >= check.relaxation and verdict in ("tight", "holds")]
    least = min((_ratios(point, is_lower) for point in late or seen), default=(math.nan,) * 3)
    series = Series(held=dict(setting.values), points=points, measured=least[0], low=least[1], high=least[2])
    has_bias = check.has_limit and not setting.is_diffusion and points[-1].fitted
    return _Judged(verdict, reason, check, series, _ratios(points[-1], False)[0] if has_bias else math.inf)


def _judged_over_class(
    trial: ClaimTrial, search: WorstCaseSearch, setting: Setting, formula: Formula
) -> _Judged:
    """On the member that comes nearest to the bound. One whose law fails leaves the question open."""
    judged, doubts = [], []
    for member in search.for_bound(setting, formula):
        try:
            judged.append((member, _judged(trial, member, formula)))
        except (Unmeasured, NotApplicable) as reason:
            doubts.append(reason)
    if doubts and not any(each.verdict == "violated" for _, each in judged):
        raise Unmeasured(str(doubts[0])) if judged else doubts[0]
    verdict = gravest(each.verdict for _, each in judged)
    among = [pair for pair in judged if pair[1].verdict == verdict or verdict == "tight"]
    member, worst = min(among, key=lambda pair: np.nan_to_num(pair[1].series.measured, nan=math.inf))
    search.keep(member, worst.series.measured)
    member, over_bias = min(((member, each.over_bias) for member, each in judged), key=lambda pair: pair[1])
    if over_bias < math.inf:
        search.keep(member, over_bias, steps=math.inf)
    return worst._replace(verdict=verdict, over_bias=over_bias)


def judge_bound(trial: ClaimTrial, formula: Formula) -> Finding:
    """`measured` is the least ratio of bound to truth. Raises `NoLaw` if ensembles should try instead."""
    verdicts: list[Verdict] = []
    series: list[Series] = []
    notes, limits = [], []
    readings: list[Reading] = []
    for held in trial.plan.regimes(None):
        setting = trial.case.at(held)
        place = f"At {describe(held)}: " if held else ""
        try:
            setting.require_assumptions()
            verdict, reason_text, check, curve, over_bias = (
                _judged_over_class(trial, trial.instrument, setting, formula)
                if isinstance(trial.instrument, WorstCaseSearch)
                else _judged(trial, setting, formula)
            )
        except (Unmeasured, NotApplicable) as reason:
            if isinstance(reason, NoLaw) and not series:
                raise
            verdicts.append("not-applicable" if isinstance(reason, NotApplicable) else "inconclusive")
            notes.append(f"{place}{reason}")
            continue
        verdicts.append(verdict)
        notes += [reason_text and place + reason_text, check.note]
        readings += check.errors.values()
        series.append(curve)
        if over_bias < math.inf:
            step = (
                f" at step = {setting.symbol('step'):.3g}" if "step" in trial.case.algorithm_variables else ""
            )
            limits.append(f"{over_bias:.3g} times{step}")
    if limits:
        notes.insert(0, f"The bound over the true bias: {', '.join(limits)}.")
    worst = min(
        (entry for entry in series if not math.isnan(entry.measured)),
        key=lambda entry: entry.measured,
        default=None,
    )
    numbers = {} if worst is None else {"measured": worst.measured, "low": worst.low, "high": worst.high}
    return trial.finding(
        gravest(verdicts),
        notes,
        variable="bound",
        form="bound",
        claimed=1.0,
        method=joined((reading.method for reading in readings), "; "),
        evidence=trial.evidence(readings),
        x_label="time" if trial.case.algorithm is None else "steps",
        y_label=str(trial.case.claim.metric),
        curves=series,
        **numbers,
    )
