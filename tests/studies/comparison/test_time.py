"""On made-up clocks, so that no test depends on the machine."""

import time
from dataclasses import replace

import numpy as np
import pytest

import samplerbench as sb
from samplerbench.studies.comparison.pace import Pace
from samplerbench.studies.comparison.study_comparison import compare_studies
from samplerbench.studies.results import Results


def timed(
    results, cpu=1.0, wall=None, machine=1.0, power=1.0, seconds=1e-3, spread=(0.97, 1.0, 1.03), others=0.0
):
    """`machine` slows the yardstick, and its `power` slows the sampler."""
    for details, luck in zip(results.details.values(), spread, strict=True):
        details["pace"] |= {"others_cores": others, "queue_known": True}
        for stretch in details["pace"]["stretches"]:
            base = stretch["evaluations"] * seconds * machine**power * luck
            stretch.update(
                cpu_seconds=base * cpu, seconds=base * (wall or cpu), queued=0.0, yardstick=1e-3 * machine
            )
    return results


def times(old, new):
    return {each.quantity: each for each in compare_studies(old, new) if each.aspect == "time"}


@pytest.mark.parametrize(
    ("change", "verdicts"),
    [
        ({"cpu": 1.5}, ["worse", "worse"]),
        ({"cpu": 1 / 1.5}, ["better", "better"]),
        ({"wall": 1.5}, ["no change", "worse"]),
        ({"cpu": 1.2}, ["no change", "no change"]),
        ({"machine": 2.0}, ["no change", "no change"]),
        ({"machine": 1 / 1.3, "cpu": 1.5}, ["worse", "worse"]),
        ({"machine": 1 / 1.7, "power": 0.4}, ["no change", "no change"]),
        ({"machine": 1.7, "power": 0.65, "cpu": 1.6}, ["worse", "worse"]),
        ({"spread": (1, 1, 4)}, ["no change", "no change"]),
    ],
    ids=str,
)
def test_only_a_large_and_sure_change_of_the_code_counts(folder, change, verdicts):
    found = times(timed(Results(folder())), timed(Results(folder()), **change))
    assert [found[clock].verdict for clock in ("CPU seconds", "seconds")] == verdicts


def test_the_time_is_that_of_one_evaluation(folder):
    row = times(timed(Results(folder())), timed(Results(folder()), cpu=1.5, machine=2, power=0.7))["seconds"]
    assert (row.old, row.new) == pytest.approx((1e-3 / 1024, 1.5e-3 / 1024), rel=1e-3)


def test_a_very_short_cell_shows_nothing(folder):
    row = times(*(timed(Results(folder()), cpu=cpu, seconds=1e-5) for cpu in (1, 2)))["seconds"]
    assert row.verdict == "no change"
    assert row.detectable > row.old


def test_false_alarms_are_rare_when_whole_runs_drift_and_a_slowdown_is_still_caught(folder):
    rng, (old, new) = np.random.default_rng(0), (Results(folder()) for _ in range(2))

    def alarms(slowdown):
        for _ in range(40):
            for results, factor in ((old, 1), (new, slowdown)):
                machine, unseen = np.exp(rng.normal(0, [0.15, 0.03]))
                timed(results, factor * unseen, machine=machine, spread=np.exp(rng.normal(0, 0.05, 3)))
            yield times(old, new)["seconds"].verdict == "worse"

    assert sum(alarms(1)) <= 1
    assert sum(alarms(1.5)) >= 32


@pytest.mark.parametrize(("column", "value"), [("machine", "another"), ("threads", 99)])
def test_times_are_not_compared_across_machines_or_threads(folder, column, value):
    new = timed(Results(folder()), cpu=10)
    new.frame[column] = value
    (row,) = times(timed(Results(folder())), new).values()
    assert row.verdict == "cannot tell"
    assert column in row.note


def test_several_threads_on_a_busy_machine_are_compared_by_cpu_time_alone(folder):
    old, new = timed(Results(folder())), timed(Results(folder()), wall=3, others=1.0)
    old.frame["threads"] = new.frame["threads"] = 2
    assert [row.verdict for row in times(old, new).values()] == ["no change", "cannot tell"]


def test_the_stretches_of_a_cell_add_up_to_its_budget(folder):
    for details in Results(folder()).details.values():
        assert sum(stretch["evaluations"] for stretch in details["pace"]["stretches"]) == 64
        assert details["pace"]["yardstick"] == Pace().record["yardstick"]


@pytest.mark.parametrize("tick", [0.0156, 0.0], ids=["stored", "not stored, and no yardstick"])
def test_a_slowdown_is_caught_under_a_coarse_clock(folder, tick):
    def coarse(slowdown):
        results = timed(Results(folder()), cpu=slowdown, seconds=1e-4)
        for details in results.details.values():
            details["pace"]["tick"] = tick
            for stretch in details["pace"]["stretches"]:
                stretch["cpu_seconds"] = stretch["cpu_seconds"] // 0.0156 * 0.0156
                stretch["yardstick"] *= bool(tick)
        return results

    assert times(coarse(1), coarse(6.7))["seconds"].verdict == "worse"
    assert "worse" not in {row.verdict for row in times(coarse(1), coarse(1.1)).values()}


def test_the_yardstick_does_not_use_a_coarse_clock(monkeypatch):
    fine = time.process_time
    monkeypatch.setattr(time, "process_time", lambda: fine() // 0.0156 * 0.0156)
    pace, run = Pace(), sb.sample("ula", "gaussian", chains=4, steps=1)
    list(pace.watch(iter([(1, run)] * 8)))
    assert pace.record["tick"] == pytest.approx(0.0156)
    assert all(stretch["yardstick"] > 0 for stretch in pace.record["stretches"])


def test_a_cells_seconds_leave_out_the_wait_for_a_core(monkeypatch):
    clocks = iter([(0.0, 0.0, 0.0), (4.0, 1.0, 3.0), (4.0, 1.0, 3.0)])  # wall, CPU and queue
    monkeypatch.setattr("samplerbench.studies.comparison.pace._clocks", lambda: next(clocks))
    pace, run = Pace(), sb.sample("ula", "gaussian", chains=4, steps=1)
    list(pace.watch(iter([(1, replace(run, seconds=4.0))])))
    assert pace.working_seconds == 1
