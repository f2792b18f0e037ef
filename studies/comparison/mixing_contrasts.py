"""Contrasts of how fast the chains mix, for an evaluation."""

import math
from collections.abc import Iterator

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.studies.comparison.contrast import Contrast, StandardError, noise_between
from samplerbench.studies.comparison.finding import ComparisonFinding
from samplerbench.studies.comparison.mixing import ESS, JUMP, TRAVEL
from samplerbench.studies.comparison.pairs import Details, Pair, Runs

_LEAST = math.log(1.1)
_LEAST_RETUNED = math.log(4.0)  # steps that the tuner cannot tell apart differ in their ESS
_SATURATED = 10.0  # effective draws in a chain, under which its ESS hardly falls any more


def _logs(repeats: list[Details], name: str, interacting: bool) -> Array:
    """Independent values: one for each chain, or for each repeat if the chains interact."""
    logs = np.array([repeat["logs"][name] for repeat in repeats])
    return np.asarray(logs.mean(axis=1)) if interacting else logs.ravel()


def _is_saturated(repeats: list[Details]) -> bool:
    return bool(math.exp(_logs(repeats, ESS, False).mean()) * repeats[0]["evaluations"] < _SATURATED)


def _change_of_jump(
    was: list[Details], now: list[Details], interacting: bool
) -> tuple[float, StandardError] | None:
    """It is far less noisy than the ESS of a few chains, but alone it does not say that mixing is worse."""
    if len(spans := {repeat.get("jump_steps") for repeat in was + now}) > 1 or None in spans:
        return None
    before, after = (_logs(side, JUMP, interacting) for side in (was, now))
    noise = noise_between(before, after)
    return None if noise is None else (float(after.mean() - before.mean()), noise)


def mixing_contrasts(
    old: Pair, new: Pair, runs: tuple[Runs, Runs], *, retuned: bool = False
) -> Iterator[ComparisonFinding | Contrast]:
    was, now = (each.each("mixing") for each in runs)
    if not (was and now) or old.study["evaluations"] != new.study["evaluations"]:
        if (was or now) and not retuned:
            cause = "The budgets differ" if was and now else "Only one folder has a measure of it"
            yield ComparisonFinding("mixing", ESS, note=f"{cause}, so mixing is not compared.")
        return
    names = [ESS] if retuned else [name for name in was[0]["logs"] if name not in (TRAVEL, JUMP)]
    if _is_saturated(was) and _is_saturated(now):
        names.append(TRAVEL)
    interacting = old.interacting or new.interacting
    for name in names:
        before, after = (_logs(side, name, interacting) for side in (was, now))
        quantity, _, which = name.partition(": ")
        row = ComparisonFinding(
            "mixing", f"tuned {quantity}" if retuned else quantity, note=which and f"In {which}."
        )
        row = row._replace(old=math.exp(before.mean()), new=math.exp(after.mean()))
        if (noise := noise_between(before, after)) is not None:
            yield Contrast(
                row,
                "mixing of coordinates" if which else "mixing",
                float(after.mean() - before.mean()),
                [noise],
                _LEAST_RETUNED if retuned else _LEAST,
                logarithmic=True,
                higher_is_better=True,
                support=_change_of_jump(was, now, interacting) if name == ESS and not retuned else None,
            )
        elif old.seeds == new.seeds and row.old == row.new:
            yield row._replace(verdict="no change")
        elif not which:
            yield row._replace(note="Particles that interact, or a single chain, need two repeats or more.")
