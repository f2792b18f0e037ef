"""Judges an asymptotic rate in one variable: a power, an exponential, or a limit of zero."""

import math
from collections.abc import Callable, Iterator
from functools import partial

from samplerbench.claims.case import Case
from samplerbench.claims.fit import LEAST_POINTS, Slope
from samplerbench.claims.forms.coupled_sweep import CoupledSweep
from samplerbench.claims.forms.long_run import doubt_about_start, long_run_sweeps, may_steepen
from samplerbench.claims.forms.sweep import AtFloor, MeasuredSweep
from samplerbench.claims.forms.trial import ClaimTrial
from samplerbench.claims.reading import (
    NoLaw,
    NotApplicable,
    Reading,
    Refuted,
    TooCoarse,
    Unmeasured,
    Unstable,
)
from samplerbench.claims.results import Finding, describe, joined
from samplerbench.claims.verdict import TOLERANCE, Verdict, judge, one_sided

_LEVEL = 0.01  # a slope this small is a curve that has stopped falling
# Widths of an interval: the aim, and the most that is left once the verdict is known.
_SHARP, _ROUGH = 0.15, 0.25
_AT_FLOOR = "The {} is at the floor of the measurement, so that it has no order here."
_TRY_LOG_COSH = "Some schemes are exact on Gaussians alone: try log-cosh."
_IDENTITY = (
    "Only product targets were measured, on which the exponent in dim is an identity: "
    "it follows from the one-dimensional law."
)


def _sweeps(trial: ClaimTrial, variable: str, is_clear: Callable[[Slope, bool], bool]) -> list[MeasuredSweep]:
    """One for each regime, up to the first that refutes the claim."""
    if (variable, trial.quantity.name) == ("steps", "error"):
        return [sweep for held in trial.plan.regimes(variable) for sweep in long_run_sweeps(trial, held)]
    kind = partial(CoupledSweep, is_clear=is_clear) if trial.instrument.name == "couplings" else MeasuredSweep
    sweeps: list[MeasuredSweep] = [kind(trial, variable, held) for held in trial.plan.regimes(variable)]
    for count, sweep in enumerate(sweeps, 1):
        sweep.run()
        if sweep.refutation is not None:
            del sweeps[count:]
            break
        if count == len(sweeps) and _needs_finer_accuracy(sweep):
            sweeps.append(
                MeasuredSweep(trial, variable, sweep.held | {"accuracy": sweep.held["accuracy"] / 16})
            )
    return sweeps


def judge_order(trial: ClaimTrial, variable: str) -> Finding:
    """Raises `NoLaw` if the next instrument should try instead."""
    claim = trial.case.claim
    is_exponential = claim.exponential is not None and claim.exponential.variable == variable
    claimed = (
        claim.exponential.rate if claim.exponential and is_exponential else claim.order.get(variable, 0.0)
    )
    worse = trial.against * trial.plan.limit(variable)
    tolerance = TOLERANCE * (abs(claimed) if is_exponential else 1)

    def verdict_on(fit: Slope) -> Verdict:
        if variable in claim.vanishes:
            return _vanishing(fit, worse)
        return judge(fit.low, fit.high, claimed, worse, tolerance)

    def is_clear(fit: Slope, roughly: bool) -> bool:
        may_be_tight = verdict_on(fit) == "holds" and fit.low - tolerance < claimed < fit.high + tolerance
        is_narrow = fit.width <= _ROUGH if roughly else fit.width <= _SHARP and not may_be_tight
        return verdict_on(fit) != "inconclusive" and is_narrow

    sweeps = _sweeps(trial, variable, is_clear)
    slopes = [slope for sweep in sweeps if (slope := sweep.slope()) is not None]
    readings = [reading for sweep in sweeps for reading in sweep.readings.values()]
    methods, evidence = [reading.method for reading in readings], trial.evidence(readings)
    slope = _worst(slopes, worse) if slopes else Slope(math.nan, math.nan, math.nan, 0)

    verdict: Verdict
    if (refutation := sweeps[-1].refutation) is not None:
        verdict, notes = trial.if_infinitely_bad, [str(refutation)]
        slope = Slope(math.nan, math.nan, math.nan, 0)
        methods.append(refutation.method)
        evidence = trial.evidence([Reading(math.inf, 0.0, refutation.method)])
    elif not slopes:
        verdict, notes = _without_slope(trial, sweeps)
        methods += [f.reading.method for sweep in sweeps for f in sweep.failures if isinstance(f, AtFloor)]
    else:
        verdict, notes = verdict_on(slope), list(_notes(trial, sweeps))
        if doubts := [doubt for sweep in sweeps if (doubt := doubt_about_start(sweep))]:
            # A slope that will not get steeper can still refute the claim.
            sound = [fit for sweep in sweeps if not may_steepen(sweep) and (fit := sweep.slope())]
            if sound and not claim.lower_bound and verdict_on(_worst(sound, worse)) == "violated":
                verdict, slope = "violated", _worst(sound, worse)
            else:
                verdict, notes = "inconclusive", [*doubts, *notes]
        elif verdict in ("tight", "holds") and (gap := _unseen(trial, sweeps)):
            verdict, notes = "inconclusive", [gap, *notes]
        elif verdict == "violated" and (drift := _changing_constants(trial, sweeps)):
            verdict, notes = "inconclusive", [drift, *notes]
        elif verdict == "inconclusive":
            notes.insert(0, _what_would_settle(trial, sweeps))
        verdict, side = one_sided(verdict, evidence, trial.against)
        notes.insert(0, side)
    against = claim.exponential.against if claim.exponential and is_exponential else None
    prefactor = claim.exponential.prefactor if claim.exponential and is_exponential else None
    label = sweeps[-1].trial.label
    return trial.finding(
        verdict,
        notes,
        variable=variable,
        form="exponential" if is_exponential else "order",
        claimed=math.nan if variable in claim.vanishes else claimed,
        measured=slope.value,
        low=slope.low,
        high=slope.high,
        method=joined(methods, "; ") or trial.instrument.name,
        evidence=evidence,
        x_label=str(against or variable),
        y_label=f"{label} / {prefactor}" if prefactor and prefactor.names else label,
        series=[sweep.series() for sweep in sweeps],
    )


def _needs_finer_accuracy(sweep: MeasuredSweep) -> bool:
    """A scheme of high order meets the usual accuracies with steps too large to show its order."""
    is_open = "accuracy" in sweep.held and "accuracy" not in sweep.trial.case.claim.fixed
    coarse = sum(isinstance(failure, TooCoarse) for failure in sweep.failures)
    return is_open and coarse >= LEAST_POINTS and sweep.held["accuracy"] > 1e-6


def _worst(slopes: list[Slope], worse: int) -> Slope:
    """The worst of several slopes lies between the worst of their lower ends and of their upper ends."""
    pick = max if worse > 0 else min
    return Slope(*(pick(ends) for ends in zip(*(slope[:3] for slope in slopes), strict=True)), first=0)  # type: ignore[misc]


def _vanishing(slope: Slope, worse: int) -> Verdict:
    least, most = sorted((worse * slope.low, worse * slope.high))
    return "holds" if most < -TOLERANCE else "violated" if least > -_LEVEL else "inconclusive"


def _without_slope(trial: ClaimTrial, sweeps: list[MeasuredSweep]) -> tuple[Verdict, list[str]]:
    failures = [failure for sweep in sweeps for failure in sweep.failures]
    was_measured = any(sweep.readings for sweep in sweeps)
    if not failures:
        return "inconclusive", [f"A slope needs {LEAST_POINTS} distinct values. Widen the sweep."]
    if not was_measured and all(isinstance(failure, NotApplicable) for failure in failures):
        return "not-applicable", [str(failures[0])]
    if not was_measured and all(isinstance(failure, Unstable) for failure in failures):
        # Without steps of the user's choice, the sweep has gone down to very small ones.
        is_final = (
            sweeps[0].variable == "step"
            and "step" not in trial.case.claim.sweep
            and trial.instrument.is_exact
        )
        return trial.if_infinitely_bad if is_final else "inconclusive", [str(failures[-1])]
    if not was_measured and all(isinstance(failure, AtFloor) for failure in failures):
        is_gaussian = trial.case.target.structure.gaussian_form is not None and trial.instrument.is_exact
        causes = [
            note for failure in failures if isinstance(failure, AtFloor) for note in failure.reading.notes
        ]
        advice = _TRY_LOG_COSH if is_gaussian else ""
        return "inconclusive", [_AT_FLOOR.format(trial.quantity.name), advice, *causes]
    # No other instrument would see what is already at a law's floor.
    if not any(isinstance(failure, AtFloor) for failure in failures):
        for failure in failures:
            if isinstance(failure, NoLaw):
                raise failure
    return "inconclusive", [f"Fewer than {LEAST_POINTS} points could be measured.", *_causes(sweeps[-1])]


def _causes(sweep: MeasuredSweep) -> Iterator[str]:
    """Each kind of failure once, with the values at which it struck."""
    failed = {x: outcome for x, outcome in sweep.outcomes.items() if isinstance(outcome, Exception)}
    for kind in dict.fromkeys(map(type, failed.values())):
        values = [x for x, failure in failed.items() if type(failure) is kind]
        yield f"At {sweep.variable} = {', '.join(f'{x:.4g}' for x in values)}: {failed[values[-1]]}"


def _unseen(trial: ClaimTrial, sweeps: list[MeasuredSweep]) -> str:
    """Why a good slope may not be the truth."""
    for sweep in sweeps:
        # Where a law fails on harder targets, the step behaves otherwise.
        x, last = list(sweep.outcomes.items())[-1]
        if isinstance(last, NoLaw | Unstable) and sweep.variable in trial.case.target_variables:
            return f"The sweep does not get as far as {sweep.variable} = {x:g}. {last}"
        if trial.instrument.name == "couplings" and sweep.slope() is None:
            return f"One regime could not be measured: {describe(sweep.held)}."
    return ""


def _changing_constants(trial: ClaimTrial, sweeps: list[MeasuredSweep]) -> str:
    """Why a bad slope in the dimension may be no fault of the claim."""
    if sweeps[0].variable != "dim" or trial.instrument.name != "couplings":
        return ""
    first, last = (sweeps[0].setting(x).target for x in [*sweeps[0].outcomes][:: len(sweeps[0].outcomes) - 1])
    for name in "Lm":
        a, b = getattr(first, name), getattr(last, name)
        if a and b and not 0.8 < b / a < 1.25:
            return (
                f"{name} goes from {a:.3g} to {b:.3g} along the sweep, and a constant may depend on it. "
                "Hold it, by `parameters`."
            )
    return ""


def _what_would_settle(trial: ClaimTrial, sweeps: list[MeasuredSweep]) -> str:
    if trial.instrument.name != "couplings":
        return "The interval is too wide to tell. A `sweep` that goes further may narrow it."
    if any(isinstance(sweep, CoupledSweep) and sweep.is_noisy for sweep in sweeps):
        return "The interval is too wide to tell, mostly from noise. Four times the budget would halve that."
    return "The slope is still bending. A `sweep` that goes further, with a larger budget, may settle it."


def _notes(trial: ClaimTrial, sweeps: list[MeasuredSweep]) -> Iterator[str]:
    variable, fitted = sweeps[0].variable, [(sweep, sweep.slope()) for sweep in sweeps]
    values = [(sweep, slope.value) for sweep, slope in fitted if slope is not None]
    has_regimes = any(sweep.held != sweeps[0].held for sweep in sweeps)
    if has_regimes and max(value for _, value in values) - min(value for _, value in values) > TOLERANCE:
        each = "; ".join(f"{value:.2f} at {describe(sweep.held)}" for sweep, value in values)
        yield f"The exponent depends on the regime, and the worse is judged: {each}."
    for sweep, slope in fitted:
        if slope is None:
            yield joined([f"Not measured at {describe(sweep.held)}.", *map(str, sweep.failures[-1:])])
    readings = [reading for sweep in sweeps for reading in sweep.readings.values()]
    if variable == "dim" and all(reading.is_product for reading in readings[1:]):
        yield _IDENTITY
    elif variable == "dim" and values[0][0].setting(2).target.structure.factors is not None:
        yield "Only product targets were measured."
    if variable == "condition":
        yield _what_is_held(values[0][0])
    if any(reading.slack < 0.99 for reading in readings):
        yield f"Here {trial.case.claim.metric} is known between two bounds, and the interval covers both."
    if "acceptance" in readings[-1].details:
        yield f"The acceptance is {readings[-1].details['acceptance']:.2f} at the end of the sweep."
    for reading in readings:
        yield from reading.notes
    is_cheap = trial.instrument.is_exact and not (trial.case.has_kinetic_grid or trial.case.is_class)
    if trial.case.claim.rival is not None and is_cheap:
        yield _against_rival(trial, [sweep for sweep, _ in values])


def _what_is_held(sweep: MeasuredSweep) -> str:
    values = list(sweep.readings)
    first, last = sweep.setting(values[0]).target, sweep.setting(values[-1]).target
    for name, other in ("mL", "Lm"):
        a, b = getattr(first, name), getattr(last, name)
        if a is not None and math.isclose(a, b):
            return f"{name} is held at {a:g} while {other} changes."
    return "Neither m nor L is held."


def _against_rival(trial: ClaimTrial, sweeps: list[MeasuredSweep]) -> str:
    """Compare plain counts, logarithm and all, at the end of each sweep."""
    case = trial.case
    rival = Case(case.claim.model_copy(update={"algorithm": case.claim.rival, "parameters": {}}), case.family)
    ratios = []
    for sweep in sweeps:
        x, own = list(sweep.readings.items())[-1]
        shared = {
            name: value
            for name, value in sweep.setting(x).values.items()
            if name not in case.algorithm_variables
        }
        try:
            theirs = trial.measurer().measure(rival.at(shared))
        except (Unmeasured, Refuted):
            continue
        ratio = theirs.value / own.value
        if "steps" in own.details:
            ratio = theirs.details["steps"] / own.details["steps"]
            if trial.quantity.name == "evaluations":
                ratio *= theirs.details["evaluations a step"] / own.details["evaluations a step"]
        ratios.append(ratio)
    if not ratios or rival.algorithm is None:
        return ""
    span = joined((f"{min(ratios):.2f}", f"{max(ratios):.2f}"), " to ")
    return f"{rival.algorithm.spec} has {span} times the {trial.quantity.name} at the end of the sweep."
