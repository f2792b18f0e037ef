"""One model in three languages, against its closed form.

p ~ Dirichlet(2, 2, 2) with counts (5, 1, 3); rate ~ Gamma(2, 1) with Poisson counts (3, 6); and
low ~ U(0, rate), whose support moves with rate. So p ~ Dirichlet(7, 3, 5) and rate ~ Gamma(11, 3).
"""

import json
import os
import pickle
import zipfile

import cloudpickle
import numpy as np
import pytest
from scipy import stats

import samplerbench as sb
from samplerbench.core.errors import Unsupported

COUNTS, EVENTS = np.array([5, 1, 3]), np.array([3, 6])
STAN = """
data { array[3] int counts; array[2] int events; }
parameters { simplex[3] p; real<lower=0> rate; real<lower=0, upper=rate> low; }
model {
  if (rate > 50) reject("too high");
  p ~ dirichlet([2, 2, 2]');
  rate ~ gamma(2, 1);
  low ~ uniform(0, rate);
  counts ~ multinomial(p);
  events ~ poisson(rate);
}
"""
OTHER_LANGUAGE = [pytest.mark.models, pytest.mark.slow]


def in_numpyro(_):
    import numpyro
    import numpyro.distributions as dist

    def model(counts, events=None):
        p = numpyro.sample("p", dist.Dirichlet(np.full(3, 2.0)))
        rate = numpyro.sample("rate", dist.Gamma(2.0, 1.0))
        numpyro.sample("low", dist.Uniform(0.0, rate))
        numpyro.sample("counts", dist.Multinomial(9, p), obs=counts)
        numpyro.sample("events", dist.Poisson(rate), obs=events)

    return sb.Target.from_numpyro(model, COUNTS, events=EVENTS)


def in_pymc(_):
    pm = pytest.importorskip("pymc")
    with pm.Model() as model:
        p = pm.Dirichlet("p", np.full(3, 2.0))
        rate = pm.Gamma("rate", 2.0, 1.0)
        pm.Uniform("low", 0.0, rate)
        pm.Multinomial("counts", 9, p, observed=COUNTS)
        pm.Poisson("events", rate, observed=pm.Data("seen", EVENTS))
    return sb.Target.from_pymc(model)


def require_stan():
    pytest.importorskip("bridgestan")
    if "BRIDGESTAN" not in os.environ:
        pytest.skip("BRIDGESTAN does not name BridgeStan's source")


def in_stan(folder, program=STAN, data=None):
    require_stan()
    (folder / "model.stan").write_text(program)
    return sb.Target.from_stan(folder / "model.stan", data=data or {"counts": COUNTS, "events": EVENTS})


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(in_numpyro, marks=[pytest.mark.extras, pytest.mark.models]),
        pytest.param(in_pymc, marks=OTHER_LANGUAGE),
        pytest.param(in_stan, marks=OTHER_LANGUAGE),
    ],
)
def target(request, tmp_path_factory):
    return request.param(tmp_path_factory.mktemp("model"))


def exact_draws(n):
    rng = np.random.default_rng(0)
    rate = rng.gamma(11, 1 / 3, n)
    return np.column_stack([rng.dirichlet([7, 3, 5], n), rate, rng.uniform(0, rate)])


def test_the_natural_scale_has_the_models_names_and_density(target):
    assert target.names in [(*(f"p[{k + first}]" for k in range(3)), "rate", "low") for first in (0, 1)]
    assert (target.dim, target.free.dim) == (5, 4)
    x = exact_draws(50)
    exact = stats.dirichlet([7, 3, 5]).logpdf(x[:, :3].T) + stats.gamma(11, scale=1 / 3).logpdf(x[:, 3])
    assert np.ptp(target.potential(x) + exact - np.log(x[:, 3])) < 1e-9
    outside = [[0.5, 0.5, 0.5, 1, 0.5], [0.2, 0.3, 0.5, -1, 0.5], [0.2, 0.3, 0.5, 1, 2]]
    assert np.isposinf(target.potential(outside)).all()


def test_draws_that_a_file_has_rounded_stay_in_the_support(target):
    x = exact_draws(50)
    np.testing.assert_allclose(target.to_free(x.round(6)), target.to_free(x), atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["nuts:step=0.3", "hmc:step=1.2"])  # whose long step Stan often rejects
def test_a_call_by_address_equals_one_through_python(target, sampler):
    free = target.free
    wrapped = sb.Target.from_functions(free.dim, free.potential, free.gradient)
    ours, plain = (sb.sample(sampler, each, chains=7, draws=8, start=0.5) for each in (free, wrapped))
    np.testing.assert_allclose(ours.draws, plain.draws, atol=1e-8)
    assert ours.evaluations == plain.evaluations


def test_nuts_gives_the_closed_form(target):
    run = sb.sample("nuts", target, chains=16, draws=400)
    exact = np.array([7 / 15, 3 / 15, 5 / 15, 11 / 3, 11 / 6])
    exact_squares = np.array([56 / 240, 12 / 240, 30 / 240, 132 / 9, 132 / 27])
    for means, truth in ((run.draws.mean(1), exact), ((run.draws**2).mean(1), exact_squares)):
        assert (np.abs(means.mean(0) - truth) < stats.t(15).isf(1e-4) * means.std(0, ddof=1) / 4).all()
    assert run.names == target.names


@pytest.mark.slow
def test_it_enters_a_study_with_a_reference(target, tmp_path):
    known = pickle.loads(cloudpickle.dumps(target.with_reference(exact_draws(4000))))
    known.register("model")
    study = {"algorithms": ["mala:step=0.1"], "targets": [known], "chains": 128, "evaluations": 128}
    frame = sb.run(study | {"metrics": ["w2", "ksd"], "repeats": 1}, tmp_path, workers=1)
    assert set(frame["status"]) == {"ok"}
    last = frame[frame["checkpoint"] == 128]
    assert (last["value"] < 2 * last["floor"]).all()


@pytest.mark.extras
@pytest.mark.models
def test_numpyro_refuses_discrete_variables_and_subsampling():
    import numpyro
    import numpyro.distributions as dist

    def subsampled():
        with numpyro.plate("rows", 10, subsample_size=3):
            numpyro.sample("x", dist.Normal())

    with pytest.raises(sb.Error, match=r"discrete latent variables \(k\)"):
        sb.Target.from_numpyro(lambda: numpyro.sample("k", dist.Poisson(3.0)))
    with pytest.raises(sb.Error, match="subsamples"):
        sb.Target.from_numpyro(subsampled)


REFUSED = """
import numpyro
import samplerbench as sb

discrete = sb.Target.from_numpyro(lambda: numpyro.sample("k", numpyro.distributions.Poisson(3.0)))
uninstalled = sb.Target.from_stan("model.stan").with_reference("draws.csv")
sound = sb.Target.from_functions(1, lambda x: x[:, 0] ** 2, lambda x: 2 * x)
"""


@pytest.mark.extras
@pytest.mark.models
def test_a_refused_model_in_a_plug_in_skips_only_its_own_cells(tmp_path, monkeypatch):
    monkeypatch.setattr("samplerbench.core.extras._version", lambda name: None if "stan" in name else "1")
    (plugin := tmp_path / "models.py").write_text(REFUSED)
    study = {"regime": "long", "algorithms": ["mala:step=0.3"], "chains": 4, "evaluations": 500, "repeats": 1}
    study |= {"plugins": [plugin], "targets": ["discrete", "uninstalled", "sound"], "metrics": ["r-hat"]}
    rows = sb.run(study, tmp_path / "out", workers=1).groupby("target").last()
    assert dict(rows["status"]) == {"discrete": "skipped", "uninstalled": "skipped", "sound": "ok"}
    assert "discrete latent variables (k)" in rows["note"]["discrete"]
    assert "needs bridgestan" in rows["note"]["uninstalled"]
    with pytest.raises(Unsupported, match="discrete"):
        sb.target("discrete")


@pytest.mark.models
@pytest.mark.slow
def test_pymc_refuses_discrete_variables():
    pm = pytest.importorskip("pymc")
    with pm.Model() as model:
        pm.Poisson("k", 3)
    with pytest.raises(sb.Error, match=r"discrete latent variables \(k\)"):
        sb.Target.from_pymc(model)


@pytest.mark.models
@pytest.mark.slow
def test_stans_rejections_and_faults_are_told_apart(tmp_path, monkeypatch):
    assert np.isposinf(in_stan(tmp_path).potential([[0.2, 0.3, 0.5, 60, 1]]))
    with pytest.raises(sb.Error, match=r"data do not fit.*events"):
        in_stan(tmp_path, data={"counts": COUNTS})
    with pytest.raises(sb.Error, match="not valid Stan"):
        in_stan(tmp_path, program="parameters { real x }")
    monkeypatch.setattr("bridgestan.compile.MAKE", "no-such-make")
    with pytest.raises(Unsupported, match="make and a C"):
        in_stan(tmp_path)


SHIFTED = """
data { real y; }
parameters { real<lower=0> scale; vector[2] raw; }
transformed parameters {
  vector[2] effect = y + scale * cumulative_sum(raw);
  vector[2] squares = square(raw);
}
model { scale ~ gamma(11, 3); raw ~ std_normal(); }
"""


def in_posteriordb(folder, columns):
    """A database of one posterior, whose reference draws have another name and only these columns."""
    require_stan()
    rng = np.random.default_rng(0)
    scale, raw = rng.gamma(11, 1 / 3, 2000), rng.standard_normal((2, 2000))
    vectors = {"raw": raw, "effect": 5 + scale * raw.cumsum(axis=0), "squares": raw**2}
    chain = {f"{name}[{k + 1}]": vectors[name][k].tolist() for name in columns for k in (1, 0)}
    entry = {"data_name": "five", "model_name": "shifted", "reference_posterior_name": "other"}
    for place, content in {
        "posteriors/five-shifted.json": json.dumps(entry),
        "models/stan/shifted.stan": SHIFTED,
        "data/data/five.json.zip": json.dumps({"y": 5}),
        "reference_posteriors/draws/draws/other.json.zip": json.dumps([chain | {"scale": scale.tolist()}]),
    }.items():
        (path := folder / place).parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".zip":
            with zipfile.ZipFile(path, "w") as archive:
                archive.writestr(path.stem, content)
        else:
            path.write_text(content)
    return sb.target("posteriordb", posterior="five", folder=folder), np.column_stack([scale, *raw])


@pytest.mark.models
@pytest.mark.slow
@pytest.mark.parametrize("columns", [["raw", "effect"], ["effect"]])
def test_posteriordbs_draws_become_those_of_the_programs_parameters(tmp_path, columns):
    target, parameters = in_posteriordb(tmp_path, columns)
    assert target.names == ("scale", "raw[1]", "raw[2]")
    np.testing.assert_allclose(target.truth.reference_draws[0], parameters, atol=1e-9)


@pytest.mark.models
@pytest.mark.slow
@pytest.mark.parametrize("columns", [[], ["squares"]])
def test_draws_that_do_not_determine_the_parameters_are_refused(tmp_path, columns):
    with pytest.raises(sb.Error, match=r"other\.json\.zip: The draws lack raw"):
        _ = in_posteriordb(tmp_path, columns)[0].truth.reference_draws


@pytest.mark.models
@pytest.mark.slow
def test_a_stan_posterior_of_posteriordb_enters_a_study_of_long_chains(tmp_path):
    study = {"regime": "long", "algorithms": ["nuts"], "chains": 4, "evaluations": 4000, "repeats": 1}
    target = in_posteriordb(tmp_path, ["effect"])[0]
    frame = sb.run(study | {"targets": [target.spec], "checkpoints": 1}, tmp_path / "out", workers=1)
    assert set(frame["status"]) == {"ok"}
    assert frame.query("metric == 'b2'")["value"].item() < 0.01
