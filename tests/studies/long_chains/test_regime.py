import tomllib
import tracemalloc

import numpy as np
import pytest

import samplerbench as sb
from samplerbench.cli.app import main
from samplerbench.core.moments import Moments
from samplerbench.reports.repeating import study_file
from samplerbench.studies.plan import make_plan
from samplerbench.studies.results import Results


@sb.sampler
def plain_langevin(x, target, noise, step=0.1):
    return x - step * target.gradient(x) + np.sqrt(2 * step) * noise.normal(x.shape)


def langevin_draws(target, x, seed, step):
    rng = np.random.default_rng(seed)
    while True:
        yield (x := x - step * target.gradient(x) + np.sqrt(2 * step) * rng.standard_normal(x.shape))


@sb.external(independent=True, adapts="step")
def yielding(target, start, evaluations, seed, step=None, warmup=100):
    return langevin_draws(target, start + 50, seed, 0.2)


@sb.external(independent=True)
def returning(target, start, evaluations, seed):
    draws = langevin_draws(target, start, seed, 0.2)
    return np.stack([next(draws) for _ in range(evaluations)], axis=1)


class KnownByMoments(sb.Target):
    error: float = 0.0

    def potential(self, x):
        return np.sum(x**2, axis=1) / 2

    def gradient(self, x):
        return x

    @property
    def moments(self):
        one = np.ones(self.dim)
        return Moments(0 * one, one, one, 2 * one, 0 * one, self.error * one)


@pytest.mark.parametrize(("algorithm", "warmup"), [("ula:step=0.2", 0), (yielding, 100), (returning, 0)])
def test_langevin_has_the_ess_and_bias_of_its_closed_form(algorithm, warmup, last_rows):
    rows = last_rows(algorithms=[algorithm], targets=["gaussian:dim=2"], start="target", evaluations=6000)
    ess, b2 = rows["ess-per-evaluation"], rows["b2"]
    assert ess["value"] == pytest.approx(0.2 / 1.8, rel=0.15)  # (1 − ρ)/(1 + ρ), to 3 standard errors
    assert b2["low"] < (1 / 0.9 - 1) ** 2 / 2 + 5.6 / 6000 < b2["high"] < 0.03
    assert (ess["warmup_evaluations"], ess["evaluations"]) == (warmup, 6000)
    assert rows["r-hat"]["value"] < 1.01
    assert rows["ess-per-second"]["value"] == pytest.approx(ess["value"] * 8 * 6000 / ess["seconds"])
    assert np.isnan(rows["divergences"]["value"])  # not 0: it cannot tell them


def test_mala_needs_the_published_count(stored):
    study = {"algorithms": ["mala:step=0.2394", "exact"], "targets": ["gaussian:dim=100"], "start": "target"}
    table = sb.report(stored(**study, chains=128, evaluations=1000, metrics=["b2"])).tables["long-chains"]
    mala, exact = table.to_dict("records")
    assert mala["evaluations-to-b2_low"] < 535 < mala["evaluations-to-b2_high"] < 600
    assert exact["evaluations-to-b2"] == pytest.approx(100, rel=0.07)


@pytest.mark.parametrize(
    ("algorithm", "mass", "warms_up"),
    [
        ("nuts", "diagonal", True),
        ("nuts:mass=dense", "dense", True),
        ("mala", "diagonal", True),
        ("mala:step=0.1", "none", False),
        ("mala:warmup=0", "none", False),
        (plain_langevin, "diagonal", True),
    ],
)
def test_warm_ups_are_alike_unless_the_spec_says_otherwise(algorithm, mass, warms_up, last_rows):
    row = last_rows(algorithms=[algorithm], metrics=["b2"], evaluations=300)["b2"]
    assert (row["status"], row["mass"], row["warmup_evaluations"] > 0) == ("ok", mass, warms_up)
    assert row["evaluations"] == pytest.approx(300, rel=0.05)


def pcn(x, target, noise, step=0.5):
    y = np.sqrt(1 - step**2) * x + step * noise.normal(x.shape)
    log_ratio = target.potential(x) - target.potential(y) + np.sum(y**2 - x**2, axis=1) / 2
    return np.where(noise.accept(log_ratio)[:, None], y, x)


def walk(x, target, noise, step=0.5):
    y = x + step * noise.normal(x.shape)
    return np.where(noise.accept(target.potential(x) - target.potential(y))[:, None], y, x)


@pytest.mark.parametrize(("step", "warms_up"), [(pcn, False), (walk, True)])
def test_a_step_that_depends_on_the_origin_gets_no_warm_up(step, warms_up, last_rows):
    algorithm = sb.sampler(promise="keeps-target")(step)
    row = last_rows(algorithms=[algorithm], metrics=["r-hat"])["r-hat"]
    assert (row["status"], row["warmup_evaluations"] > 0) == ("ok", warms_up)


def test_a_step_that_cannot_warm_up_runs_without(last_rows):
    @sb.sampler(promise="keeps-target")
    def blind(x, target, noise, step=0.5):
        return np.sqrt(1 - step**2) * x + step * noise.normal(x.shape)

    row = last_rows(algorithms=[blind], metrics=["r-hat"])["r-hat"]
    assert (row["status"], row["mass"]) == ("ok", "none")


def test_moments_are_enough_and_their_error_enters_the_floor(last_rows):
    sure, unsure = (last_rows(targets=[KnownByMoments(dim=4, error=error)])["b2"] for error in (0.0, 0.2))
    assert sure["value"] == pytest.approx(unsure["value"], rel=2)
    assert sure["floor"] < 0.002 < 0.2**2 / 2 < unsure["floor"]
    assert unsure["low"] == 0 < sure["low"]
    draws = np.random.default_rng(0).standard_normal((4000, 4))
    right, wrong = (sb.score(scale * draws, KnownByMoments(dim=4), metrics=["b2"]) for scale in (1, 1.1))
    assert right["value"].item() < right["floor"].item() < wrong["low"].item()


def test_trouble_is_named(last_rows):
    assert last_rows(algorithms=["ula:step=3"])["b2"]["status"] == "diverged"
    assert "optimiser" in last_rows(algorithms=["gradient-descent"])["b2"]["note"]
    rows = last_rows(algorithms=["nuts"], targets=["eight-schools:centred=true"], evaluations=4000)
    assert rows["divergences"]["value"] > 0


def test_memory_does_not_follow_the_length(last_rows):
    peaks = []
    for budget in (300, 40_000, 320_000):  # the first compiles
        tracemalloc.start()
        last_rows(algorithms=["ula:step=0.2"], evaluations=budget, metrics=["ess-per-evaluation"])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1] < 320_000 * 8 * 4 * 8 / 2


def test_a_study_is_tuned_reported_and_resumed(stored, capsys):
    algorithms = [{"spec": "ula", "label": "<Ours>"}, "mala", "mala:step=0.002"]
    out = stored(algorithms=algorithms, trials=8, evaluations=4000)
    results = Results(out)
    (tuning,) = results.tunings
    assert (tuning.algorithm, tuning.metric) == ("<Ours>", "b2, b2-max")
    assert 0.02 < tuning.chosen["step"] < 0.25  # longer ones keep a bias above 0.01
    assert main(["report", str(out)]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "diagonal for <Ours> and mala; none for mala:step=0.002" in printed
    assert "not reached" in printed
    assert "<Ours>" not in (out / "report.html").read_text(encoding="utf-8")
    board = sb.report(out).leaderboard.groupby("algorithm")["rank"].first()
    assert board["mala"] == 1 < board["mala:step=0.002"]

    written = {path: path.stat().st_mtime_ns for path in (out / "cells").iterdir()}
    again = tomllib.loads(study_file(results.manifest["study"]))
    assert (again["regime"], again["algorithms"]) == ("long", algorithms)
    stored(algorithms=algorithms, trials=8, evaluations=4000)
    assert written == {path: path.stat().st_mtime_ns for path in (out / "cells").iterdir()}


def test_regimes_are_ranked_apart_and_unequal_masses_are_told(stored):
    same = {
        "algorithms": ["nuts", "mala"],
        "metrics": ["b2"],
        "chains": 32,
        "evaluations": 300,
        "tune": False,
    }
    answer = sb.report(stored("long", **same), stored("wide", **same, regime="ensemble")).answer
    assert "they differ in: regime" in answer
    assert answer.count("same kind of mass matrix") == 1
    assert "dense for nuts; none for mala" in answer


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"regime": "short"}, "'ensemble' or 'long'"),
        ({"regime": "ensemble", "metrics": ["b2-max"]}, 'regime = "long"'),
        ({"metrics": ["ess-per-evalution"]}, "nearest is 'ess-per-evaluation'"),
        ({"tune": "w2"}, "tuned on b2"),
        ({"algorithms": [{"spec": "mala", "label": 3}]}, "one line of text"),
        ({"algorithms": [{"spec": "mala", "label": "ula"}, "ula"]}, "both be shown"),
        ({"algorithms": [{"spec": "mala", "label": "exact"}]}, "exact draws"),
        ({"algorithms": [{"command": "./sampler"}]}, "has no {out}"),
    ],
)
def test_bad_studies_are_refused(changes, cause):
    with pytest.raises(sb.Error, match=cause):
        make_plan({"regime": "long", "algorithms": ["mala"], "targets": ["gaussian"]} | changes)


@pytest.mark.extras
def test_library_samplers_run_long_and_tell_their_divergences(last_rows):
    pytest.importorskip("blackjax")
    row = last_rows(algorithms=["blackjax-nuts"], targets=["eight-schools:centred=true"], evaluations=4000)
    assert row["divergences"]["value"] > 0
    assert row["divergences"]["warmup_evaluations"] > 160
    assert row["divergences"]["evaluations"] == pytest.approx(4000, rel=0.02)
    run = sb.sample("numpyro-nuts", "eight-schools:centred=true", chains=8, draws=300)
    assert run.divergences.sum() > 0
    np.testing.assert_array_equal(run.divergent.sum(axis=1), run.divergences)


@pytest.mark.slow
def test_a_cluster_gives_the_same_numbers(stored, tmp_path):
    distributed = pytest.importorskip("distributed")
    here = sb.load(out := stored(algorithms=[{"spec": plain_langevin, "label": "Ours"}], tune=False))
    study = tomllib.loads(study_file(Results(out).manifest["study"]))
    study["algorithms"] = [{"spec": plain_langevin, "label": "Ours"}]
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, dashboard_address=None) as cluster:
        there = sb.run(study, tmp_path / "there", scheduler=cluster.scheduler_address)
    untimed = here["metric"] != "ess-per-second"
    np.testing.assert_array_equal(here["value"][untimed], there["value"][untimed])
