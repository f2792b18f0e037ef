"""Compares two studies pair by pair, and decides what in them can be compared."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from samplerbench.core.specs import plain_spec
from samplerbench.studies.comparison.contrast import Contrast, judge
from samplerbench.studies.comparison.finding import REGRESSIONS, ComparisonFinding, Verdict
from samplerbench.studies.comparison.mixing_contrasts import mixing_contrasts
from samplerbench.studies.comparison.moment_contrasts import moment_contrasts, without_echoes
from samplerbench.studies.comparison.moments import NAMES
from samplerbench.studies.comparison.pairs import Pair, Runs, pairs_of
from samplerbench.studies.comparison.score_contrasts import score_contrasts, tuning_contrast
from samplerbench.studies.comparison.statuses import status_changes, trouble_in, tuned_to_the_brink
from samplerbench.studies.comparison.time_contrasts import time_contrasts
from samplerbench.studies.results import Results

Row = ComparisonFinding | Contrast

_STAYS = 0.5  # the share of a change that is left at the small step, if it is no change of the bias
_GRAVEST_FIRST: tuple[Verdict, ...] = ("worse", "changed", "better", "no change", "cannot tell", "new")


def _same_numbers(old: Any, new: Any) -> bool:
    """For plain data, up to the rounding of another processor."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_same_numbers(old[key], new[key]) for key in old)
    try:
        before, after = np.array(old, dtype=float), np.array(new, dtype=float)
        return bool(np.allclose(before, after, rtol=1e-6, atol=1e-9, equal_nan=True))
    except (TypeError, ValueError):
        return bool(old == new)


def _obstacle(old: Pair, new: Pair) -> str:
    """Why the two were not set the same task; empty if they were."""
    before, after = old.runs.each("moments"), new.runs.each("moments")
    if old.study.get("regime", "ensemble") != new.study.get("regime", "ensemble"):
        return "One study is of an ensemble, and the other of long chains."
    if old.rows["dim"].iloc[0] != new.rows["dim"].iloc[0]:
        return "The target's dimension differs."
    if before and after and before[0]["data"] != after[0]["data"]:
        return "The target's data differ."
    if before and after and not _same_numbers(before[0]["signature"], after[0]["signature"]):
        return "The target's potential, or its default start, differs."
    if old.instrument != new.instrument:
        return "One study scored its draws, and the other its exact law."
    if not _same_numbers(old.start, new.start):
        return "The starts differ."
    if (old.interacting or new.interacting) and old.study["chains"] != new.study["chains"]:
        return "The law of interacting particles depends on their number, which differs."
    return ""


def _moments(old: Pair, new: Pair, runs: tuple[Runs, Runs]) -> Iterable[Row]:
    if old.study["evaluations"] != new.study["evaluations"]:
        note = f"The budgets differ: {old.study['evaluations']} and {new.study['evaluations']} evaluations."
    elif not all(each.each("moments") for each in runs):
        note = "A folder has no moments for this pair, so only large faults can show."
    else:
        return moment_contrasts(old, new, runs)
    return [ComparisonFinding("accuracy", "moments", note=note)]


def _noted(rows: Iterable[Row], note: str) -> Iterator[Row]:
    for row in rows:
        if isinstance(row, Contrast):
            row = replace(row, finding=row.finding._replace(note=f"{row.finding.note} {note}".lstrip()))
        yield row


def _new_bias(old: Pair, new: Pair) -> Iterator[Contrast]:
    """Tuning hides a new bias behind a shorter step. But a shorter step never adds to an old one."""
    before, after = old.tuned_step, new.tuned_step
    if not (before and after and old.tuning and new.tuning and old.control.settings == new.control.settings):
        return
    if new.tuning.chosen["step"] <= old.tuning.chosen["step"]:
        note = f"From exact draws, at {before.settings} and then {after.settings}."
        for row in _noted(moment_contrasts(old, new, (before, after)), note):
            if isinstance(row, Contrast):
                name = f"{row.finding.quantity} at the tuned step"
                finding = row.finding._replace(quantity=name, checkpoint=math.nan)
                yield replace(
                    row, finding=finding, if_real="worse" if row.if_real == "worse" else "no change"
                )


def _retuned(old: Pair, new: Pair) -> Iterator[Row]:
    """Biases differ with the tuned parameters, so the sharp tests are made at the default ones."""
    rows = [*score_contrasts(old, new, retuned=True), tuning_contrast(old, new)]
    rows += mixing_contrasts(old, new, (old.runs, new.runs), retuned=True)
    yield from _noted(rows, f"Tuned to {old.runs.settings}, then {new.runs.settings}.")
    yield from _new_bias(old, new)
    runs = before, after = old.control, new.control
    if before.settings == after.settings and before.each("pace"):
        if after.each("pace"):
            rows = [
                *_moments(old, new, runs),
                *mixing_contrasts(old, new, runs),
                *time_contrasts(old, new, runs),
            ]
            yield from _noted(rows, f"At the default settings, {after.settings}.")
            return
        if all(details.get("diverged") for details in after.details):
            note = f"Every repeat now blows up at the default settings, {after.settings}."
            yield ComparisonFinding("cells", "defaults", "worse", note=note)
            return
    note = "The tuned settings differ, and the default ones differ or blow up. Fix them in the spec."
    yield ComparisonFinding("accuracy", "moments", note=note)
    yield ComparisonFinding("time", "seconds", note=note)


def _compare_pair(old: Pair, new: Pair) -> Iterator[Row]:
    troubled = [pair for pair in (old, new) if trouble_in(pair.last_rows)]
    unlucky = (
        bool(troubled) and old.study["seed"] != new.study["seed"] and all(map(tuned_to_the_brink, troubled))
    )
    if unlucky:
        note = f"{trouble_in(troubled[-1].last_rows)} Tuning under another seed can do that. Fix the step."
        yield ComparisonFinding("cells", "status", note=note)
    else:
        yield from status_changes(old, new)
        if any(pair.diverged or not pair.runs.each("moments") for pair in troubled):
            return
    if obstacle := _obstacle(old, new):
        yield ComparisonFinding("cells", "setting", note=obstacle)
        return
    runs = before, after = old.runs, new.runs
    if unlucky or (before.settings != after.settings and (old.tuning or new.tuning)):
        yield from _retuned(old, new)
        return
    rows = [*_moments(old, new, runs), *score_contrasts(old, new), *mixing_contrasts(old, new, runs)]
    rows += time_contrasts(old, new, runs)
    moved = f"The defaults changed from {before.settings} to {after.settings}."
    yield from rows if before.settings == after.settings else _noted(rows, moved)


def _about(pair: Pair, rows: Iterable[Row]) -> Iterator[Row]:
    for row in rows:
        finding = row.finding if isinstance(row, Contrast) else row
        finding = finding._replace(algorithm=pair.algorithm, target=pair.target)
        yield replace(row, finding=finding) if isinstance(row, Contrast) else finding


def _one_for_each_quantity(findings: Iterable[ComparisonFinding]) -> list[ComparisonFinding]:
    """Of a score's checkpoints or a moment's coordinates, the last of those with the gravest verdict."""
    kept: dict[tuple[str, ...], ComparisonFinding] = {}
    for finding in findings:
        key = finding.algorithm, finding.target, finding.aspect, finding.quantity
        kept[key] = min(finding, kept.get(key, finding), key=lambda each: _GRAVEST_FIRST.index(each.verdict))
    return list(kept.values())


def _false_gains(old: Pair, new: Pair, gains: list[ComparisonFinding]) -> Iterator[ComparisonFinding]:
    """A fault can cancel a bias, and so look like a gain. But it does not shrink with the step."""
    before, after = old.small_step, new.small_step
    if not (before and after and before.settings == after.settings):
        return
    gained = {each.quantity: each.new - each.old for each in gains}
    note = f"At {after.settings}. The gain at the full step may be a fault that cancels a bias."
    for each in judge(list(_about(new, _noted(moment_contrasts(old, new, (before, after)), note)))):
        has_stayed = (each.new - each.old) / gained.get(each.quantity, math.inf) > _STAYS
        if has_stayed and each.verdict in REGRESSIONS:
            yield each._replace(quantity=f"{each.quantity} at a small step", checkpoint=math.nan)


def _tolerated(finding: ComparisonFinding, tolerance: float) -> ComparisonFinding:
    """A moment with a truth is in the target's own units, and may lie near 0. All else changes by a share."""
    scale = abs(finding.old) if math.isnan(finding.truth) else 1.0
    if not tolerance or math.isnan(finding.detectable):
        return finding
    finding = finding._replace(detectable=max(finding.detectable, tolerance * scale))
    if finding.verdict == "no change" or abs(finding.new - finding.old) > tolerance * scale:
        return finding
    return finding._replace(verdict="no change", note=f"Within the tolerance. {finding.note}".rstrip())


def compare_studies(old: Results, new: Results, tolerance: float = 0.0) -> list[ComparisonFinding]:
    rows: list[Row] = []
    sides: tuple[tuple[str, Results, Verdict], ...] = (("old", old, "cannot tell"), ("new", new, "worse"))
    for name, results, verdict in sides:
        if results.undone:
            note = f"The {name} study is unfinished; {results.undone}. Run it again."
            rows.append(ComparisonFinding("cells", f"{name} folder", verdict, note=note))
    olds, news = pairs_of(old), pairs_of(new)
    for key, pair in (olds | news).items():
        if key not in news:
            rows += _about(
                pair, [ComparisonFinding("cells", "status", "worse", note="The new folder lacks this pair.")]
            )
        elif key not in olds:
            rows += _about(
                pair, [ComparisonFinding("cells", "status", "new", note=trouble_in(pair.last_rows))]
            )
        else:
            rows += _about(pair, _compare_pair(olds[key], pair))
    findings = without_echoes([_tolerated(finding, tolerance) for finding in judge(rows)])
    gains: dict[tuple[str, str], list[ComparisonFinding]] = {}
    for finding in findings:
        if finding.verdict == "better" and finding.quantity in NAMES:
            gains.setdefault((plain_spec(finding.algorithm), plain_spec(finding.target)), []).append(finding)
    false_gains = (each for key, found in gains.items() for each in _false_gains(olds[key], news[key], found))
    findings += [_tolerated(each, tolerance) for each in false_gains]
    return _one_for_each_quantity(findings)
