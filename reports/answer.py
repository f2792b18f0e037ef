"""Who wins on each target and by how much, in sentences that claim no more than the intervals allow."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from samplerbench.reports import entries
from samplerbench.reports.caveats import caveats
from samplerbench.reports.common_time import NO_SCORE_YET
from samplerbench.reports.leaderboard import is_baseline, judges_optimisers
from samplerbench.reports.ranking import beats
from samplerbench.reports.standings import Row, Standings, records
from samplerbench.reports.words import counted, listing, number

_WORTH_SAYING = 1.1  # the least factor between two methods that a sentence names


class Outcome(NamedTuple):
    """Of one race on one target."""

    winner: str | None  # it beats every other method beyond noise
    sentence: str


class Answer(NamedTuple):
    error: Outcome
    evaluations: Outcome
    seconds: Outcome
    caveats: list[str]


def _names(rows: Sequence[Row]) -> str:
    return listing([row["algorithm"] for row in rows])


def _behind(rows: Sequence[Row]) -> str:
    return f"{_names(rows)} {'are' if rows[1:] else 'is'} behind"


def _contenders(rows: Sequence[Row], metric: str, unfair: set[str]) -> list[Row]:
    """Those with a score, the best first."""
    kept = [row for row in rows if row["metric"] == metric and row["status"] == "ok"]
    kept = [row for row in kept if not is_baseline(row["algorithm"]) and row["algorithm"] not in unfair]
    return sorted(
        kept, key=lambda row: -math.inf if row["at_floor"] else np.nan_to_num(row["value"], nan=math.inf)
    )


def _leaders(rows: list[Row]) -> list[Row]:
    """Those that none beats. If that is one, then also those that it does not beat."""
    wins = beats(*(np.array([row[column] for row in rows]) for column in ("least", "most", "at_floor")))
    unbeaten = ~wins.any(axis=0)
    kept = ~wins[unbeaten.argmax()] if unbeaten.sum() == 1 else unbeaten
    return [row for row, leads in zip(rows, np.asarray(kept), strict=True) if leads]


def _factor(best: Row, rest: Sequence[Row]) -> str:
    """The least ratio that the intervals allow, rounded down. Empty if it is slight."""
    most = max(best["most"], best["floor"]) if best["at_floor"] else best["most"]
    ratio = min(row["least"] for row in rest) / most if most > 0 else math.nan
    if not _WORTH_SAYING <= ratio < math.inf:
        return ""
    unit = 10.0 ** (math.floor(math.log10(ratio)) - 1)
    return number(math.floor(ratio / unit + 1e-9) * unit, 2)


def _error(rows: list[Row], metric: str) -> Outcome:
    if not rows:
        return Outcome(None, "No method has a score.")
    leaders, best = _leaders(rows), rows[0]
    what = f"lower bound on {metric}" if any(row["bound"] for row in rows) else metric
    floor = f"within the tolerance of {metric}" if judges_optimisers(metric) else f"at the floor of {metric}"
    shown = floor if best["at_floor"] else entries.score(best).text
    if len(rows) == 1:
        state = f"is {floor}" if best["at_floor"] else f"has {metric} {shown}"
        return Outcome(None, f"{best['algorithm']} {state}, with no other method to compare.")
    if len(leaders) == 1:
        best, rest = leaders[0], [row for row in rows if row is not leaders[0]]
        factor = _factor(best, rest)
        margin = f", at least {factor} times as much" if factor else ""
        won = f"it alone is {floor}" if best["at_floor"] else entries.score(best).text
        return Outcome(
            best["algorithm"],
            f"{best['algorithm']} has the smallest {what}: {won}. "
            f"Next is {rest[0]['algorithm']} with {entries.score(rest[0]).text}{margin}.",
        )
    floored, near = ([row for row in leaders if row["at_floor"] == side] for side in (True, False))
    if floored:
        text = f"{_names(floored)} {'tie' if floored[1:] else 'is'} {floor}"
        text += f"; {_names(near)} cannot be told from {'them' if floored[1:] else 'it'}" * bool(near)
    else:
        text = f"{_names(leaders)} cannot be told apart; the smallest {what} is {shown.lstrip('≥')}"
    behind = [row for row in rows if all(row is not leader for leader in leaders)]
    if not behind:
        return Outcome(None, f"{text}.")
    is_clear = max(row["most"] for row in leaders) < min(row["least"] for row in behind)
    return Outcome(None, f"{text}. {_behind(behind)}{'' if is_clear else ' at least one of them'}.")


def _reach(rows: list[Row], unit: str) -> Outcome:
    if not rows:
        return Outcome(None, "")
    goal = f"{rows[0]['metric']} ≤ {number(rows[0]['accuracy'])}"
    goal += " (by its lower bound)" * any(row["bound"] for row in rows)
    if not (arrived := [row for row in rows if row["reached"] == "yes"]):
        if doubtful := [row for row in rows if row["reached"] != "no"]:
            return Outcome(
                None, f"No method surely reaches {goal}; for {_names(doubtful)} the scores cannot tell."
            )
        return Outcome(None, f"No method reaches {goal} within the budget.")
    leaders, best = _leaders(rows), arrived[0]
    spent = f"{entries.cost(best).text} {unit}"
    if len(rows) == 1:
        return Outcome(None, f"{best['algorithm']} reaches {goal} in {spent}.")
    if len(leaders) == 1 and leaders[0] is best:
        factor = _factor(best, [row for row in rows if row is not best])
        margin = f" Every other needs at least {factor} times as many." if factor else ""
        return Outcome(best["algorithm"], f"{best['algorithm']} reaches {goal} first, in {spent}.{margin}")
    text = f"{best['algorithm']} reaches {goal} in {spent}"
    if tied := [row for row in leaders if row is not best and row["reached"] != "no"]:
        text += f", but cannot be told from {_names(tied)}"
    if stopped := [row for row in leaders if row["reached"] == "no"]:
        text += f"; {_names(stopped)} did not reach it, but ran out of budget too soon to compare"
    return Outcome(None, f"{text}.")


def _seconds(standings: Standings, unfair: set[str]) -> Outcome:
    """Who reaches the accuracy first or, if none does, who is ahead at the common time."""
    outcomes, lead = [], standings.lead
    for clock in standings.clocks:
        costs, scores = (
            _contenders([row for row in records(frame) if row["clock"] == clock], lead, unfair)
            for frame in (standings.reach_seconds, standings.by_seconds)
        )
        where = f"On {clock}: " if len(standings.clocks) > 1 else ""
        if any(row["reached"] == "yes" for row in costs):
            outcome = _reach(costs, "seconds")
        elif scores:
            outcome = _error(scores, lead)
            timed = standings.by_seconds
            late = timed["algorithm"][(timed["clock"] == clock) & (timed["status"] == NO_SCORE_YET)]
            if len(late):  # one of them may be ahead all the same
                outcome = Outcome(
                    None, f"{outcome.sentence} No score by then: {listing(list(late.unique()))}."
                )
            where += f"After {number(scores[0]['time'], 2)} s, "
        else:
            continue
        outcomes.append(outcome._replace(sentence=where + outcome.sentence))
    winner = outcomes[0].winner if len(standings.clocks) == len(outcomes) == 1 else None
    return Outcome(winner, " ".join(outcome.sentence for outcome in outcomes))


def _dissent(standings: Standings, unfair: set[str]) -> list[str]:
    """Where another metric finds fault with a leader of the first."""
    rows = _contenders(standings.scores, standings.lead, unfair)
    leaders = {row["algorithm"] for row in _leaders(rows)} if rows else set()
    found: dict[str, list[str]] = {}
    for metric in standings.metrics:
        if metric != standings.lead and (rows := _contenders(standings.scores, metric, unfair)):
            ahead = {row["algorithm"] for row in _leaders(rows)}
            if beaten := [row for row in rows if row["algorithm"] in leaders - ahead]:
                found.setdefault(_behind(beaten), []).append(metric)
    return [f"In {listing(metrics)}, however, {text}." for text, metrics in found.items()]


def answer(standings: Standings) -> Answer:
    lead, unfair = standings.lead, {row["algorithm"] for row in standings.scores if row["off_budget"]}
    error = _error(_contenders(standings.scores, lead, unfair), lead)
    return Answer(
        error._replace(sentence=" ".join([error.sentence, *_dissent(standings, unfair)])),
        _reach(_contenders(records(standings.reach_evaluations), lead, unfair), "evaluations"),
        _seconds(standings, unfair),
        caveats(standings, unfair),
    )


def overall(answers: Sequence[Answer]) -> list[str]:
    """The winners over all targets."""
    races = {
        "Smallest error at the end of the budget": [each.error for each in answers],
        "Fewest evaluations to the accuracy": [each.evaluations for each in answers],
        "Ahead by seconds": [each.seconds for each in answers],
    }
    if not any(outcome.winner for outcomes in races.values() for outcome in outcomes):
        return [
            f"No method wins clearly on any of the {len(answers)} targets, by its final error, evaluations "
            "or seconds. More chains and checkpoints part more ties."
        ]
    sentences = []
    for title, outcomes in races.items():
        wins = Counter(outcome.winner for outcome in outcomes if outcome.winner)
        told = listing([f"{name} on {counted(count, 'target')}" for name, count in wins.most_common()])
        undecided = len(outcomes) - wins.total()
        rest = f"no clear winner on {'the other' if wins else 'any of the'} {undecided}" * bool(undecided)
        sentences.append(f"{title}: {'; '.join(filter(None, (told, rest)))}{' targets' * (not wins)}.")
    return sentences
