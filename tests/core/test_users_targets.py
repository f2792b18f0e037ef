import pickle
import time

import numpy as np
import pandas as pd
import pytest

import samplerbench as sb
from samplerbench.conformance.targets import check_target
from samplerbench.core.plugins import load_plugin
from samplerbench.formats.writing import write_draws
from samplerbench.studies.plan import make_plan

DRAWS = np.random.default_rng(0).normal(size=(2000, 2))


def bowl(**facts):
    return sb.Target.from_functions(2, lambda x: (x**2).sum(1) / 2, lambda x: x, **facts)


def test_functions_of_one_point_give_the_run_of_their_batched_twins():
    single = sb.Target.from_functions(2, lambda x: x @ x / 2, lambda x: x, batched=False)
    first, second = (sb.sample("mala:step=0.3", t, chains=2, steps=20) for t in (single, bowl()))
    np.testing.assert_allclose(first.positions, second.positions, atol=1e-12)
    with pytest.raises(sb.Error, match="batched=False"):
        sb.Target.from_functions(2, lambda x: np.sum(x**2)).potential(DRAWS)
    with pytest.raises(sb.Error, match=r"shape \(2,\) at one point"):
        sb.Target.from_functions(2, lambda x: x**2, batched=False).potential(DRAWS)


def test_reference_draws_score_a_shift():
    shifted = np.random.default_rng(1).normal(size=(512, 2)) + np.array([1, 0])
    score = sb.score(shifted, bowl(reference=DRAWS), metrics="w2").loc["w2"]
    assert score.floor < score.low < 1 < score.high


def test_a_reference_file_lies_beside_its_plugin_is_matched_by_name_and_keys_the_cells(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import samplerbench as sb\n"
        "mine = sb.Target.from_functions(2, lambda x: x.sum(1), reference='ref.csv', names=['a', 'b'])\n"
    )
    fingerprints = set()
    for draws in (DRAWS, DRAWS + 1):
        pd.DataFrame({"b": draws[:, 1], "a": draws[:, 0]}).to_csv(tmp_path / "ref.csv", index=False)
        (target,) = load_plugin(tmp_path / "mine.py")
        np.testing.assert_allclose(target.truth.reference_draws, draws[None])
        fingerprints.add(target.fingerprint)
    assert len(fingerprints) == 2


@pytest.mark.parametrize(
    ("facts", "message"),
    [
        ({"reference": DRAWS.T}, r"Give \(n, 2\)"),
        ({"reference": [[0, 0], [0, np.nan]]}, "NaN or inf in row 1"),
        ({"reference": "absent.csv"}, "absent.csv"),
        ({"names": ["a", "a"]}, "2 different names"),
    ],
)
def test_bad_facts_are_refused(facts, message):
    with pytest.raises(sb.Error, match=message):
        bowl(**facts)


def test_check_holds_correlated_reference_draws_against_the_potential():
    run = sb.sample("mala:step=0.05", "gaussian:dim=2", chains=8, steps=8000, keep=8000, start="target")
    for scale, sound in ((1, True), (1.5, False)):
        findings = {found.check: found.passed for found in check_target(bowl(reference=scale * run.draws))}
        assert findings["reference draws"] == sound


def test_a_study_offers_stein_discrepancy_only_where_there_are_no_draws():
    targets = [bowl(name="bare"), bowl(name="known", reference=DRAWS)]
    cells = make_plan({"algorithms": ["ula"], "targets": targets, "repeats": 1}).cells
    assert [[metric.label for metric in cell.metrics] for cell in cells] == [["ksd"], ["w2", "kl", "tv"]]


@pytest.mark.extras
def test_a_jax_density_is_float64_at_any_batch_size_and_compiles_once():
    jax, cloudpickle = pytest.importorskip("jax"), pytest.importorskip("cloudpickle")
    traces = []

    def log_density(x):
        traces.append(time.time())
        return -(x**2 / 2 + jax.numpy.log(jax.numpy.cosh(x))).sum()

    target, twin = sb.Target.from_jax(2, log_density), sb.target("log-cosh:dim=2")
    target.potential(DRAWS[:1])
    compiled = len(traces)
    for size in (0, 1, 3, 5, 17, 128, 129, 256, 300, 2000):
        x = DRAWS[:size]
        np.testing.assert_allclose(target.potential(x), twin.potential(x), atol=1e-13)
        np.testing.assert_allclose(target.gradient(x), twin.gradient(x), atol=1e-13)
    assert len(traces) == compiled
    assert not jax.config.jax_enable_x64
    assert np.array_equal(pickle.loads(cloudpickle.dumps(target)).gradient(DRAWS), target.gradient(DRAWS))
    for wrong in (lambda x: -(x**2), lambda x: x.sum().astype("float32")):
        with pytest.raises(sb.Error, match="returns one float64"):
            sb.Target.from_jax(2, wrong).potential(DRAWS)


NAMES = [
    "mu",
    "theta[1,1]",
    "theta[1,2]",
    "theta[2,1]",
    "theta[2,2]",
    "b[low]",
    "b[high]",
    "c[2,1]",
    "c[1,2]",
]


def test_a_netcdf_file_reads_back_with_its_names(tmp_path):
    values = np.random.default_rng(0).normal(size=(3, 5, len(NAMES)))
    write_draws(tmp_path / "a.nc", values, names=NAMES)
    draws = sb.read_draws(tmp_path / "a.nc")
    assert draws.names == NAMES
    assert np.array_equal(draws.values, values)


@pytest.mark.extras
def test_arviz_reads_a_run_and_its_file_alike(tmp_path):
    arviz = pytest.importorskip("arviz")
    target = sb.Target.from_functions(len(NAMES), lambda x: (x**2).sum(1), names=NAMES)
    run = sb.sample("rwm:step=0.3", target, chains=4, steps=50, keep=50)
    write_draws(tmp_path / "a.nc", run.draws, names=NAMES)
    for data in (run.to_arviz(), arviz.from_netcdf(tmp_path / "a.nc")):
        assert np.array_equal(data.posterior["theta"].sel(theta_dim_0=1, theta_dim_1=2), run.draws[..., 2])
        means = arviz.summary(data, kind="stats", round_to="none")["mean"]
        assert [name.replace(" ", "") for name in means.index] == NAMES
        np.testing.assert_allclose(means, run.draws.mean(axis=(0, 1)))
    run.to_arviz().to_netcdf(tmp_path / "b.nc")
    np.testing.assert_array_equal(sb.read_draws(tmp_path / "b.nc", columns=NAMES).values, run.draws)


@pytest.mark.extras
@pytest.mark.usefixtures("toys")
def test_weights_reach_arviz_by_resampling_and_chains_that_blew_up_do_not():
    pytest.importorskip("arviz")
    data = sb.sample("toy-importance", "gaussian", chains=20_000, steps=1).to_arviz()
    assert float(data.posterior["x"].var()) == pytest.approx(1, abs=0.06)  # unweighted, it is 4
    with pytest.raises(sb.Error, match="blew up"):
        sb.sample("ula:step=3", "gaussian", chains=4, steps=100).to_arviz()
