"""Faults of users' samplers and metrics are named by `check`, and the worst when a study starts."""

import json

import numpy as np
import pytest

import samplerbench as sb
from samplerbench.cli.app import main
from samplerbench.conformance.algorithms import check_algorithm
from samplerbench.conformance.metrics import check_metric
from samplerbench.core.algorithm import ConformanceCase
from samplerbench.engine.interaction import chains_interact
from samplerbench.studies.cell_runner import check_first_step
from samplerbench.studies.plan import make_plan


def start_study(algorithm="ula", target="gaussian:dim=2", metric="w2"):
    study = {"algorithms": [algorithm], "targets": [target], "metrics": [metric], "chains": 64}
    check_first_step(make_plan(study).cells[0])


def failed(findings):
    return " ".join(f"{found.check}: {found.detail}" for found in findings if not found.passed)


def unseeded(x, target, noise):
    return x + noise.normal(x.shape) + np.random.default_rng().normal(size=x.shape)


def fixed_seed(x, target, noise, index=0):
    return x + np.random.default_rng(index).normal(size=x.shape)


def changes_x(x, target, noise):
    x += noise.normal(x.shape)
    return x


def changes_v(x, v, target, noise):
    v -= target.gradient(x)
    return x + v, v


def changes_scale(x, target, noise, scale=None):
    scale /= scale.max()
    return scale * x


def changes_start(target, start, evaluations, seed):
    start -= target.gradient(start) / 2
    return start[:, None]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: sb.sampler(unseeded), "draws its own random numbers: one seed"),
        (lambda: sb.sampler(fixed_seed), "draws its own random numbers: equal chains"),
        (lambda: sb.sampler(changes_x), "changes x in place"),
        (lambda: sb.sampler(velocity=True)(changes_v), "changes v in place"),
        (lambda: sb.sampler(changes_scale)(scale=np.array([2.0])), "changes its parameter scale in place"),
        (lambda: sb.external(changes_start), "changes start in place"),
    ],
)
def test_a_side_effect_is_named_when_a_study_starts_and_by_check(make, cause, monkeypatch):
    with pytest.raises(sb.Error, match=cause):
        start_study(make())
    monkeypatch.setattr(
        sb.Algorithm, "conformance", ConformanceCase(("gaussian",), chains=8, steps=1, approach=1)
    )
    assert cause in failed(check_algorithm(sb.algorithm(make())))


@pytest.mark.parametrize(
    "step",
    [
        lambda x, target, noise: x - 0.1 * target.gradient(x),
        lambda x, target, noise: 0.9 * x + 0.01 * x.argsort(axis=0).argsort(axis=0),  # parts equal chains
        lambda x, target, noise: (x + np.roll(x, 2, axis=0)) / 2,  # depends on the order of the rows
        lambda x, target, noise: (x + np.roll(x, 1, axis=0)) / 2,  # and on its next neighbour
    ],
)
def test_a_deterministic_rule_is_not_taken_for_a_random_one(step):
    assert start_study(sb.sampler(step)) is None


def test_a_target_that_changes_its_argument_or_ignores_its_generator_is_named():
    def potential(x):
        x **= 2
        return x.sum(1)

    with pytest.raises(sb.Error, match="changes the x of its potential in place"):
        start_study("rwm:step=1", sb.Target.from_functions(2, potential))
    loose = sb.Target.from_functions(1, np.ravel, draw=lambda n, rng: np.random.default_rng().random((n, 1)))
    with pytest.raises(sb.Error, match="Take all randomness from `rng`"):
        start_study("rwm:step=1", loose)


def mean_error(fault):
    class MeanError(sb.Metric):
        name = "mean-error"

        def estimate(self, sample, target, seed):
            x = sample.points[:, 0]
            if fault == "in place":
                x -= 0.01
            error = 1.0 if fault == "blind" else abs(x.mean())
            error += 1e-3 * np.random.default_rng().random() * (fault == "random")
            margin = (0.2 if fault == "narrow" else 1.96) * x.std() / np.sqrt(len(x))
            return error if fault == "bare" else sb.Estimate(error, error - margin, error + margin, "mean")

    return MeanError()


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("in place", "changes the sample in place"),
        ("random", "one seed gave two estimates"),
        ("blind", "scores faulty draws worse"),
        ("narrow", "as wide as its noise"),
        ("bare", "must return an sb.Estimate"),
    ],
)
def test_each_check_of_a_metric_can_fail(fault, cause):
    assert failed(check_metric(mean_error(None))) == ""
    assert cause in failed(check_metric(mean_error(fault)))
    if fault in ("in place", "random"):
        with pytest.raises(sb.Error, match=cause):
            start_study(metric=mean_error(fault))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["w2", "kl", "tv", "ksd", "mmd", "r-hat", "ess-bulk"])
def test_our_own_metrics_pass(name):
    from samplerbench.core.registry import resolve

    findings = check_metric(resolve(sb.Metric, name))
    assert (failed(findings), len(findings)) == ("", 4)


@sb.external(independent=True)
def walker(target, start, evaluations, seed, fault=""):
    rng = np.random.default_rng(0 if fault == "seed" else seed)
    x = np.full_like(start, 3.0) if fault == "start" else start
    potential = (lambda x: (x**2).sum(1) / 2) if fault == "uncounted" else target.potential
    for _ in range(evaluations):
        y = x + rng.normal(size=(1, 1) if fault == "shared" else x.shape)
        x = np.where((np.log(rng.random(len(x))) < potential(x) - potential(y))[:, None], y, x)
        for k in range(2 * evaluations * (fault == "budget")):
            potential(x + k)
        yield x


@pytest.mark.parametrize(
    ("fault", "check"),
    [
        ("", ""),
        ("seed", "varies with its seed"),
        ("start", "begins at its start"),
        ("uncounted", "is counted"),
        ("budget", "keeps to its budget"),
        ("shared", "has independent chains"),
    ],
)
def test_each_check_of_an_external_sampler_can_fail(fault, check, monkeypatch):
    monkeypatch.setattr(walker, "conformance", ConformanceCase(("gaussian",), chains=256, approach=50))
    failures = failed(check_algorithm(walker(fault=fault)))
    assert check in failures if fault else failures == ""


def test_a_generator_is_stopped_at_its_budget_and_may_declare_its_chains_independent():
    run, whole = (sb.sample(walker, "gaussian", chains=9, evaluations=50, keep=keep) for keep in (3, 49))
    assert (run.evaluations, run.steps) == (50, 49)
    assert np.array_equal(run.draws, whole.draws[:, -3:])
    assert not chains_interact(walker(), sb.target("gaussian"), run.positions)


def test_the_target_may_not_be_evaluated_off_the_clock():
    @sb.external
    def hidden(target, start, evaluations, seed):
        with target.untimed():
            return target.gradient(start)[:, None]

    with pytest.raises(sb.Error, match="Only compile there"):
        sb.sample(hidden, "gaussian", evaluations=1)


def test_sample_names_the_line_of_a_plugin_that_raised(tmp_path, capsys):
    (tmp_path / "mine.py").write_text(
        "import numpy as np, samplerbench as sb\n@sb.sampler\n"
        "def singular(x, target, noise): return x @ np.linalg.inv(np.zeros((1, 1)))\n"
    )
    files = ["--plugin", str(tmp_path / "mine.py"), "--out", str(tmp_path / "x.nc")]
    assert main(["sample", "singular", "gaussian", *files]) == 1
    assert "raised LinAlgError: Singular matrix (mine.py, line 3)" in capsys.readouterr().err


def test_check_does_not_pass_over_a_class_without_a_name(tmp_path, capsys):
    (plugin := tmp_path / "mine.py").write_text(
        "import samplerbench as sb\n"
        "sound = sb.Target.from_functions(1, lambda x: x[:, 0] ** 2, lambda x: 2 * x)\n"
        "class Base(sb.Target):\n"
        "    def gradient(self, x): return x\n"
        "class Wrong(Base):\n"
        "    def potential(self, x): return x[:, 0] ** 2\n"
    )
    assert main(["check", str(plugin), "--json"]) == 1
    failed = [(row["name"], row["check"]) for row in json.loads(capsys.readouterr().out) if not row["passed"]]
    assert failed == [("Wrong", "gradient")]
