"""Contrasts of the stored scores at every checkpoint, and of the loss that tuning reached."""

import math
from collections.abc import Iterator
from statistics import fmean, pvariance

import numpy as np
import pandas as pd

from samplerbench.core.arrays import Array
from samplerbench.core.specs import plain_spec
from samplerbench.metrics.estimation.calibrated import Z95
from samplerbench.studies.comparison.contrast import Contrast, StandardError, noise_between
from samplerbench.studies.comparison.finding import ComparisonFinding
from samplerbench.studies.comparison.pairs import Pair
from samplerbench.studies.study import EFFICIENCIES, FLOORS_IN_ACCURACY
from samplerbench.studies.tuning.record import Tuning

# Relative changes that an estimator's own seed, or another number of chains, could bring about.
_LEAST, _LEAST_AT_OTHER_SIZE = 0.05, 0.25
_LEAST_COARSE = 1.0
_FEW_STEPS = 100  # below this, one step more or less moves a score
_LEAST_LOSS = math.log(1.5)
_SEARCH_NOISE = 0.1  # of the loss, from the luck of the search and from its floor

_COLUMNS = ("value", "low", "high", "floor", "steps")
_Scores = dict[str, Array]  # each column over the repeats


def _columns(rows: pd.DataFrame) -> _Scores:
    return dict(zip(_COLUMNS, rows[list(_COLUMNS)].to_numpy(float).T, strict=True))


def _by_checkpoint(rows: pd.DataFrame, repeats: int) -> dict[int, _Scores]:
    """Those at which every repeat has a finite score."""
    scores, budgets = _columns(rows), rows["checkpoint"].to_numpy()
    places = {
        int(budget): (budgets == budget) & np.isfinite(scores["value"]) for budget in np.unique(budgets)
    }
    return {
        budget: {name: column[place] for name, column in scores.items()}
        for budget, place in places.items()
        if place.sum() == repeats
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


def _contrast(
    row: ComparisonFinding, was: _Scores, now: _Scores, old: Pair, new: Pair, *, coarse: bool = False
) -> ComparisonFinding | Contrast:
    """It is `coarse` where the two runs may differ by luck in their steps, or in how many they took."""
    row = row._replace(old=float(was["value"].mean()), new=float(now["value"].mean()))
    if math.inf in (row.old, row.new):
        return row._replace(
            verdict="no change" if row.old == row.new else "worse" if row.old < row.new else "better"
        )
    change = max(row.new, 0) - max(row.old, 0)  # an estimate below 0 is no better for it
    floor = float(np.nan_to_num([was["floor"].mean(), now["floor"].mean()]).max())
    share = _LEAST if old.study["chains"] == new.study["chains"] else _LEAST_AT_OTHER_SIZE
    floors, share = (FLOORS_IN_ACCURACY, _LEAST_COARSE) if coarse else (1, share)
    least = max(floors * floor, share * min(abs(row.old), abs(row.new)))
    noise = noise_between(was["value"], now["value"])
    stated = math.hypot(_interval_error(was, change > 0), _interval_error(now, change < 0))
    if 0 < stated < math.inf and not (old.interacting or new.interacting):
        noise = StandardError(max(stated, floor / math.sqrt(2), noise.error if noise else 0.0))
    if noise is not None:
        return Contrast(row, "scores", change, [noise], least)
    if old.seeds == new.seeds and row.old == row.new:
        return row._replace(verdict="no change")
    return row._replace(note="Scores without an interval of their own need two repeats or more.")


def _scored(pair: Pair) -> dict[str, pd.DataFrame]:
    """An ESS has a sharper test of its own."""
    rows = pair.rows[(pair.rows["status"] == "ok") & pair.rows["value"].notna()]
    rows = rows[~rows["metric"].isin(EFFICIENCIES)]
    return {plain_spec(str(metric)): group for metric, group in rows.groupby("metric", sort=False)}


def _last(rows: pd.DataFrame, pair: Pair) -> _Scores:
    """Of the repeats that ended with a score."""
    return _columns(rows[rows.index.isin(pair.last_rows.index)])


def _of_one_metric(
    row: ComparisonFinding, olds: pd.DataFrame, news: pd.DataFrame, old: Pair, new: Pair, retuned: bool
) -> Iterator[ComparisonFinding | Contrast]:
    ends, end = (_last(olds, old), _last(news, new)), new.study["evaluations"]
    has_end = old.study["evaluations"] == end and all(len(scores["value"]) for scores in ends)
    if not retuned:  # other steps trade early error for late
        before, after = _by_checkpoint(olds, len(old.seeds)), _by_checkpoint(news, len(new.seeds))
        for budget in sorted(before.keys() & after.keys() - {end if has_end else None}):
            if not _a_step_apart(before[budget]["steps"], after[budget]["steps"]):
                yield _contrast(row._replace(checkpoint=budget), before[budget], after[budget], old, new)
    if has_end:
        coarse = retuned or _a_step_apart(ends[0]["steps"], ends[1]["steps"])
        yield _contrast(row._replace(checkpoint=end), *ends, old, new, coarse=coarse)


def score_contrasts(old: Pair, new: Pair, *, retuned: bool = False) -> Iterator[ComparisonFinding | Contrast]:
    """The final scores, and unless the pair was `retuned`, those at every checkpoint."""
    olds, news = _scored(old), _scored(new)
    # Under one source, only the draws can have led to another estimator.
    same_source = old.manifest["versions"]["source"] == new.manifest["versions"]["source"]
    for metric in olds | news:
        row = ComparisonFinding("accuracy", metric)
        if metric not in olds or metric not in news:
            yield row._replace(note=f"Only the {'old' if metric in olds else 'new'} folder has this score.")
        elif not same_source and set(olds[metric]["method"]).isdisjoint(news[metric]["method"]):
            yield row._replace(note="The two folders used different estimators.")
        else:
            if olds[metric]["lower_bound"].any() or news[metric]["lower_bound"].any():
                row = row._replace(note="Lower bounds.")
            found = list(_of_one_metric(row, olds[metric], news[metric], old, new, retuned))
            yield from found or [row._replace(note="The two folders share no checkpoint.")]


def _chosen_losses(tuning: Tuning) -> list[float]:
    return [each.loss for each in tuning.trials if each.values == tuning.chosen and each.loss is not None]


def _aim(pair: Pair) -> object:
    """All that the loss depends on besides the sampler."""
    settings = [pair.study.get(key) for key in ("chains", "evaluations", "trials", "accuracy")]
    return pair.tuning and (pair.tuning.metric, settings, pair.manifest["format"])


def tuning_contrast(old: Pair, new: Pair) -> ComparisonFinding | Contrast:
    """Other parameters trade early error for late, but the loss that they were chosen by stays the same."""
    if old.tuning is None or new.tuning is None or _aim(old) != _aim(new):
        return ComparisonFinding("accuracy", "tuning", note="The two folders were not tuned in the same way.")
    losses = _chosen_losses(old.tuning), _chosen_losses(new.tuning)
    before, after = map(fmean, losses)
    row = ComparisonFinding(
        "accuracy", f"tuned {new.tuning.metric}", old=math.exp(before), new=math.exp(after)
    )
    noise = StandardError(math.sqrt(sum(map(pvariance, losses)))).plus(_SEARCH_NOISE)
    # The loss counts an error below the floor as the floor, which is itself an estimate.
    floors = [pair.last_rows.query("floor > 0").groupby("metric")["floor"].min() for pair in (old, new)]
    moved = float(np.nanmax([0.0, *np.abs(np.log(floors[1] / floors[0]))]))
    return Contrast(row, "scores", after - before, [noise], _LEAST_LOSS + moved, logarithmic=True)
