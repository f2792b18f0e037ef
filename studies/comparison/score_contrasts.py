"""Contrasts of the stored scores at every checkpoint, and of the loss that tuning reached."""

import math
from collections.abc import Iterator
from statistics import fmean, pvariance

import numpy as np
import pandas as pd

from samplerbench.core.arrays import Array
from samplerbench.metrics.estimation.calibrated import Z95
from samplerbench.studies.comparison.contrast import Contrast, Noise, noise_between
from samplerbench.studies.comparison.finding import Finding
from samplerbench.studies.comparison.pairs import Pair, plain_spec
from samplerbench.studies.tuning.record import Tuning

# Relative changes that an estimator's own seed, or another number of chains, could bring about.
_LEAST, _LEAST_AT_OTHER_SIZE = 0.05, 0.25
_FEW_STEPS = 100  # below this, one step more or less moves a score
_LEAST_LOSS = math.log(1.5)
_SEARCH_NOISE = 0.1  # of the loss, from the luck of the search and from its floor

_COLUMNS = ("value", "low", "high", "floor", "steps")
_Scores = dict[str, Array]  # each column over the repeats


def _by_checkpoint(rows: pd.DataFrame, repeats: int) -> dict[int, _Scores]:
    """Those at which every repeat has a score."""
    table = rows[["checkpoint", *_COLUMNS]].to_numpy(float)
    table = table[np.isfinite(table[:, 1])]
    groups = {int(budget): table[table[:, 0] == budget, 1:] for budget in np.unique(table[:, 0])}
    return {
        budget: dict(zip(_COLUMNS, group.T, strict=True))
        for budget, group in groups.items()
        if len(group) == repeats
    }


def _interval_error(scores: _Scores, upwards: bool) -> float:
    """That of one repeat, since all of them share the estimator's seed. NaN if there is no interval."""
    below, above = scores["value"] - scores["low"], scores["high"] - scores["value"]
    return float(np.where(upwards & np.isfinite(above), above, below).mean()) / Z95


def _a_step_apart(before: Array, after: Array) -> bool:
    """Where steps vary in cost, chance decides whether a budget buys one more."""
    steps = np.concatenate([before, after])
    gap = max(before.min() - after.max(), after.min() - before.max())
    return bool(np.ptp(steps) and gap <= 1 and steps.min() < _FEW_STEPS)


def _contrast(row: Finding, was: _Scores, now: _Scores, old: Pair, new: Pair) -> Finding | Contrast:
    row = row._replace(old=float(was["value"].mean()), new=float(now["value"].mean()))
    change = max(row.new, 0) - max(row.old, 0)  # an estimate below 0 is no better for it
    floor = float(np.nan_to_num([was["floor"].mean(), now["floor"].mean()]).max())
    share = _LEAST if old.study["chains"] == new.study["chains"] else _LEAST_AT_OTHER_SIZE
    least = max(floor, share * min(abs(row.old), abs(row.new)))
    noise = noise_between(was["value"], now["value"])
    stated = math.hypot(_interval_error(was, change > 0), _interval_error(now, change < 0))
    if 0 < stated < math.inf and not (old.interacting or new.interacting):
        noise = Noise(max(stated, floor / math.sqrt(2), noise.error if noise else 0.0))
    if noise is not None:
        return Contrast(row, "scores", change, [noise], least)
    if old.seeds == new.seeds and row.old == row.new:
        return row._replace(verdict="no change")
    return row._replace(note="Scores without an interval of their own need two repeats or more.")


def _scored(pair: Pair) -> dict[str, pd.DataFrame]:
    rows = pair.rows[pair.rows["status"] == "ok"]
    return {plain_spec(str(metric)): group for metric, group in rows.groupby("metric", sort=False)}


def score_contrasts(old: Pair, new: Pair) -> Iterator[Finding | Contrast]:
    olds, news = _scored(old), _scored(new)
    for metric in olds | news:
        row = Finding("accuracy", metric)
        if metric not in olds or metric not in news:
            yield row._replace(note=f"Only the {'old' if metric in olds else 'new'} folder has this score.")
            continue
        if set(olds[metric]["method"]).isdisjoint(news[metric]["method"]):
            yield row._replace(note="The two folders used different estimators.")
            continue
        before = _by_checkpoint(olds[metric], len(old.seeds))
        after = _by_checkpoint(news[metric], len(new.seeds))
        shared = [
            budget
            for budget in before
            if budget in after and not _a_step_apart(before[budget]["steps"], after[budget]["steps"])
        ]
        for budget in shared:
            yield _contrast(row._replace(checkpoint=budget), before[budget], after[budget], old, new)
        if not shared:
            yield row._replace(note="The two folders share no checkpoint.")


def _chosen_losses(tuning: Tuning) -> list[float]:
    return [each.loss for each in tuning.trials if each.values == tuning.chosen and each.loss is not None]


def _aim(pair: Pair) -> object:
    """All that the loss depends on besides the sampler."""
    settings = [pair.study.get(key) for key in ("chains", "evaluations", "trials", "accuracy")]
    return pair.tuning and (pair.tuning.metric, settings)


def tuning_contrast(old: Pair, new: Pair) -> Finding | Contrast:
    """Other parameters trade early error for late, but the loss that they were chosen by stays the same."""
    if old.tuning is None or new.tuning is None or _aim(old) != _aim(new):
        return Finding("accuracy", "scores", note="The two folders were not tuned in the same way.")
    losses = _chosen_losses(old.tuning), _chosen_losses(new.tuning)
    before, after = map(fmean, losses)
    row = Finding("accuracy", f"tuned {new.tuning.metric}", old=math.exp(before), new=math.exp(after))
    noise = Noise(math.sqrt(sum(map(pvariance, losses)))).plus(_SEARCH_NOISE)
    # The loss counts an error below the floor as the floor, which is itself an estimate.
    floors = [
        pair.last_rows["floor"][pair.last_rows["metric"] == new.tuning.metric].min() for pair in (old, new)
    ]
    moved = abs(math.log(floors[1] / floors[0])) if all(floor > 0 for floor in floors) else 0.0
    return Contrast(row, "scores", after - before, [noise], _LEAST_LOSS + moved, logarithmic=True)
