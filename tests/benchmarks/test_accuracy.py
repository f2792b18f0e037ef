import re

import numpy as np
import pytest

import samplerbench as sb
from benchmarks.commits.judge import Reading, compare
from benchmarks.suite.accuracy import Samplers

COSTS = ["track_too_wide", "track_too_narrow", "track_off_centre"]


@pytest.fixture
def measuring(monkeypatch):
    """What a commit whose samplers are these specs would give the comparison."""

    def measure_of(**specs):
        def measure(patterns, seed):
            monkeypatch.setenv("SAMPLERBENCH_ASV_SEED", str(seed))
            readings, benchmarks = {}, Samplers()
            for name, spec in specs.items():
                for cost in COSTS:
                    if any(re.search(pattern, f"{cost}({name})") for pattern in patterns):
                        benchmarks.setup(spec)
                        readings[f"{cost}({name})"] = Reading(getattr(benchmarks, cost)(spec), Samplers.unit)
            return readings

        return measure

    return measure_of


@sb.sampler(independent=True)
def faulty(x, target, noise, step=0.1, scale=1.0, push=0.0, power=1.0):
    return x - step * (target.gradient(x) - push) + scale * np.sqrt(2 * step * power) * noise.normal(x.shape)


@pytest.mark.parametrize(
    ("fault", "costs"),
    [
        ({}, []),
        ({"scale": 1.1}, ["track_too_wide"]),
        ({"scale": 0.9}, ["track_too_narrow"]),
        ({"push": 0.15}, ["track_off_centre"]),
    ],
)
def test_a_fault_raises_its_own_cost_and_a_new_seed_none(fault, costs, measuring):
    outcome = compare(measuring(own=faulty), measuring(own=faulty(**fault)), [""], seeds=(1, 2))
    assert [case.name for case in outcome.regressions] == [f"{cost}(own)" for cost in costs]
    assert all(case.old[0] != case.new[0] for case in outcome.cases.values() if "centre" in case.name)


def test_nan_is_an_error():
    """A negative power has no square root."""
    with pytest.raises(ArithmeticError):
        Samplers().setup(faulty(power=-1.0))


@pytest.mark.slow
def test_at_most_one_of_twenty_comparisons_of_all_samplers_under_new_seeds_alarms(measuring):
    measure = measuring(**{name: name for name in Samplers.params[0] if name != "normalising-flow"})
    # Each seed serves two comparisons, which halves the work.
    outcomes = [compare(measure, measure, [""], seeds=(seed, seed + 1)) for seed in range(20)]
    alarms = [outcome.regressions for outcome in outcomes if outcome.regressions]
    rerun = [case.name for outcome in outcomes for case in outcome.cases.values() if len(case.old) > 1]
    print(f"{len(alarms)} alarms among 20 times {len(outcomes[0].cases)} costs. Rerun: {rerun}")
    assert len(alarms) <= 1, alarms
