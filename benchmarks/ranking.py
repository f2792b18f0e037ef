"""How often a study tells a sampler from itself, names the cheaper of two, and covers the exact cost.

python benchmarks/ranking.py [--seeds 3] [--copies 6] [--chains 512] [CASE ...]

Each case enters one sampler several times, with independent seeds. Every two copies then meet in a contest,
which is refined and repeated as in a study. Contests that share a copy are not independent. To set a known
ratio of costs, one copy is charged that many times its evaluations. "Uncorrected" is a plain 5% test of each
pair at each look, with no allowance for shared draws or for the luck of tuning.
"""

import argparse
import math
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from itertools import combinations
from unittest.mock import patch

import numpy as np
import pandas as pd

from samplerbench.studies.cell_runner import CellRunner
from samplerbench.studies.crossings import curve, refinement
from samplerbench.studies.crossings.crossing import Accuracy, Crossing, default_accuracy, luck_of
from samplerbench.studies.crossings.curve import ErrorCurve, tables_by_metric
from samplerbench.studies.crossings.refinement import (
    Contender,
    ScoreRequest,
    Standing,
    may_oscillate,
    next_requests,
    repeats_at_looks,
)
from samplerbench.studies.exact_laws import LawScorer, why_no_law
from samplerbench.studies.plan import make_plan

# An algorithm, a target, and whether it is tuned. A study tunes all its methods on the same seeds. "apart"
# gives each copy its own, as if their code drew its noise in another order.
CASES = {
    "ula": ("ula:step=0.02", "gaussian:dim=5,condition=4", False),
    "baoab": ("baoab:step=0.2", "log-cosh:dim=1", False),
    "mala": ("mala:step=0.1", "double-well:beta=2", False),
    "nuts": ("nuts", "two-well:dim=2", False),
    "ula-at-the-accuracy": ("ula:step=0.5", "gaussian:dim=2,condition=1", False),
    "birth-death": ("birth-death", "two-gaussians", False),
    "mala-tuned": ("mala", "gaussian:dim=10,condition=10", True),
    "ula-tuned": ("ula", "log-cosh:dim=2", True),
    "baoab-tuned": ("baoab", "two-well:dim=2", True),
    "hmc-tuned": ("hmc", "double-well:beta=2", True),
    "ula-tuned-apart": ("ula", "log-cosh:dim=2", "apart"),
    "hmc-tuned-apart": ("hmc", "double-well:beta=2", "apart"),
}
RATIOS = (1.3, 1.5, 2.0)
FAR_BEHIND = 8.0


class Copy:
    """One entry of the study. Each of its scores is worked out once, whatever the contest."""

    def __init__(self, cell, runner, tuning):
        self.cell, self._runner, self._rows = cell, runner, {}
        self.tuning = tuning

    def scores(self, request, charge=1.0):
        """Empty if a run went wrong."""
        rows = []
        for repeat in request.repeats:
            missing = {
                metric: [budget for budget in budgets if (repeat, metric, budget) not in self._rows]
                for metric, budgets in request.budgets.items()
            }
            if any(missing.values()):
                found = self._runner.refine(
                    self.cell, self.tuning, ScoreRequest(range(repeat, repeat + 1), missing)
                )
                if found.note:
                    return {}
                self._rows |= {(repeat, row["metric"], row["checkpoint"]): row for row in found.rows}
            rows += [
                self._rows[repeat, name, budget] for name, each in request.budgets.items() for budget in each
            ]
        return tables_by_metric(row | {"evaluations": charge * row["evaluations"]} for row in rows)

    def planned(self, charge=1.0):
        study = self.cell.study
        return self.scores(
            ScoreRequest(range(study.repeats), dict.fromkeys(study.metrics, study.budgets)), charge
        )

    def contender(self, charge):
        oscillates = may_oscillate(self.cell.algorithm.item)
        return Contender(self.planned(charge), self.cell.study.repeats, oscillates, luck_of(self.tuning))


def contest(entries, accuracies):
    """The `Cost` of each entry, which is a copy with its charge."""
    study = entries[0][0].cell.study
    contenders = {k: copy.contender(charge) for k, (copy, charge) in enumerate(entries)}
    looks = repeats_at_looks(study.repeats, study.most_repeats)
    while requests := next_requests(contenders, accuracies, looks):
        for k, request in requests.items():
            contenders[k].add(request, scores := entries[k][0].scores(request, entries[k][1]))
            contenders[k].has_failed = not scores
    return [Standing(each, accuracies, len(entries)).cost for each in contenders.values()]


def exact_cost(copy, accuracies):
    """The evaluations from which the exact law stays within every accuracy."""
    cell = copy.cell
    law = LawScorer(cell.algorithm.item.prepared(cell.target.item), cell.target.item, cell.start)

    def is_within(step):
        return all(
            law.at_step(each.item, step).value <= accuracies[each.label].level for each in cell.metrics
        )

    step = law.steps_within(cell.study.evaluations)
    if not is_within(step):
        return math.inf
    for stride in (0.96, 1.0):  # in strides of 4%, and then step by step
        while step > 1 and is_within(earlier := min(math.ceil(stride * step), step - 1)):
            step = earlier
    run = ErrorCurve.of(copy.planned()[cell.metrics[0].label])
    return run.cost[0] + (step - run.steps[0]) * law.step_cost  # a chain may also pay for its start


def copies_of(case, seed, count, chains):
    """Those that do not blow up, and the accuracies that a report would choose."""
    spec, target, tune = case
    algorithms = [{"spec": spec, "label": f"copy {k}"} for k in range(count)]
    settings = {"chains": chains, "evaluations": 512, "checkpoints": 9, "seed": seed, "tune": bool(tune)}
    cells = make_plan({"algorithms": algorithms, "targets": [target], **settings}).cells
    runner = CellRunner(cells[0])
    copies = []
    for k, cell in enumerate(cells[:: cells[0].study.repeats]):
        study = cell.study.model_copy(update={"seed": seed + 1000 * k}) if tune == "apart" else cell.study
        tuning = runner.tune(replace(cell, study=study)) if tune else None
        if (copy := Copy(cell, runner, tuning)).planned():
            copies.append(copy)
    floors = {
        metric: np.median([ErrorCurve.of(copy.planned()[metric]).floor[-1] for copy in copies])
        for metric in cells[0].study.metrics
    }
    return copies, {
        metric: Accuracy(default_accuracy(floor, False), False) for metric, floor in floors.items()
    }


def are_apart(costs):
    return min(cost.high for cost in costs) < max(cost.least for cost in costs)


@contextmanager
def uncorrected():
    """Two intervals of 1.96/√2 standard errors are apart when a plain 5% test says so."""
    with (
        patch.object(refinement, "widening", lambda methods: math.sqrt(0.5)),
        patch.object(curve, "_SHARED_VARIANCE", 0.0),
        patch.object(Crossing, "cost_with", lambda crossing, luck: crossing.cost),
    ):
        yield


def trials(case, seed, count, chains):
    """The name and the outcome of each."""
    copies, accuracies = copies_of(case, seed, count, chains)
    equals = [(copy, 1.0) for copy in copies]
    for pair in combinations(equals, 2):
        yield "two copies parted", are_apart(contest(pair, accuracies))
        with uncorrected():
            is_parted = are_apart(contest(pair, accuracies))
        yield "parted, uncorrected", is_parted
    yield "any of all parted", are_apart(contest(equals, accuracies))
    neighbours = list(zip(copies, np.roll(copies, 1), strict=True))
    for ratio in RATIOS:
        for cheap, dear in neighbours:  # in a field of six, whose other four are far behind
            first, second, *_ = contest([(cheap, 1.0), (dear, ratio), *[(dear, FAR_BEHIND)] * 4], accuracies)
            yield f"named at {ratio}", first.high < second.least
    if not copies[0].tuning and not why_no_law([copies[0].cell]):
        truth = exact_cost(copies[0], accuracies)
        for copy, other in neighbours:
            cost = contest([(copy, 1.0), (other, 1.0)], accuracies)[0]
            yield "covered", cost.low <= truth <= cost.high


def measure(case, seeds, count, chains):
    """By the name of a trial, how often it came true, and how often it was made."""
    outcomes = Counter(trial for seed in seeds for trial in trials(case, seed, count, chains))
    return {
        name: (outcomes[name, True], outcomes[name, True] + outcomes[name, False]) for name, _ in outcomes
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    for option, default in {"seeds": 3, "copies": 6, "chains": 512}.items():
        parser.add_argument(f"--{option}", type=int, default=default)
    options = parser.parse_args()
    table = {}
    for name in options.cases:
        counts = measure(CASES[name], range(options.seeds), options.copies, options.chains)
        table[name] = {trial: f"{hits} of {made}" for trial, (hits, made) in counts.items()}
        print(name, table[name], flush=True)
    print(pd.DataFrame(table).T.fillna("").to_string())


if __name__ == "__main__":
    main()
