"""The models of posteriordb: on data that the tests write, and against Stan's draws."""

import json
import zipfile

import numpy as np
import pytest
from scipy import stats

import samplerbench as sb
from samplerbench.conformance.targets import check_target
from samplerbench.core.errors import Unsupported
from samplerbench.metrics.diagnostics.ess import mean_ess
from samplerbench.metrics.scoring import differs
from samplerbench.studies.plan import make_plan
from samplerbench.targets.posteriors.posteriordb import IN_NUMPY

normal = stats.norm.logpdf
RNG = np.random.default_rng(0)
Y, X = RNG.normal(size=1200), RNG.normal(size=(12, 3))


def schools(x):
    prior = normal(x[:3], x[3], x[4]).sum() + normal(x[3], 0, 5) + stats.cauchy.logpdf(x[4], 0, 5)
    return prior + normal(Y[:3], x[:3], [1, 2, 3]).sum()


def linear(x):
    return normal(Y[:2], X[:2] @ x[:3], x[3]).sum() + normal(x, 0, 10).sum()


def kid_scores(x):
    return normal(Y[:12], x[0] + x[1] * X[:, 0], x[2]).sum() + stats.cauchy.logpdf(x[2], 0, 2.5)


def autoregression(x):
    means = [x[0] + x[1] * Y[t - 1] + x[2] * Y[t - 2] for t in range(2, 20)]
    return normal(Y[2:20], means, x[3]).sum() + normal(x[:3], 0, 10).sum() + stats.cauchy.logpdf(x[3], 0, 2.5)


def mixture(x):
    each = np.logaddexp(np.log(x[4]) + normal(Y, x[0], x[2]), np.log1p(-x[4]) + normal(Y, x[1], x[3]))
    return each.sum() + normal(x[:4], 0, 2).sum() + stats.beta.logpdf(x[4], 5, 5)


def garch(x):
    scales = [0.7]
    for y in Y[:19]:
        scales.append(np.sqrt(x[1] + x[2] * (y - x[0]) ** 2 + x[3] * scales[-1] ** 2))
    return normal(Y[:20], x[0], scales).sum()


KIDS = {"N": 12, "kid_score": Y[:12], "mom_iq": X[:, 0]}
CASES = {
    "arK-arK": (autoregression, {"K": 2, "T": 20, "y": Y[:20]}),
    "eight_schools-eight_schools_noncentered": (schools, {"J": 3, "y": Y[:3], "sigma": [1, 2, 3]}),
    "garch-garch11": (garch, {"T": 20, "y": Y[:20], "sigma1": 0.7}),
    "kidiq-kidscore_momiq": (kid_scores, KIDS),
    "low_dim_gauss_mix-low_dim_gauss_mix": (mixture, {"N": 1200, "y": Y}),
    "sblrc-blr": (linear, {"N": 2, "D": 3, "X": X[:2], "y": Y[:2]}),  # fewer data than coefficients
}


def kid_draws(seed, n):
    """Any law inside the support will do as a reference."""
    return np.random.default_rng(seed).normal([0, 0, 1], 0.1, (n, 3))


SCHOOL = {"N": 100, "kid_score": Y[:100], "mom_iq": Y[100:200]}  # each parameter is known to about 0.1


def school_draws(seed, n):
    """From the posterior. Under a flat prior RSS/σ² is χ², and rejection adds the Cauchy."""
    rng, design = np.random.default_rng(seed), np.column_stack([np.ones(100), SCHOOL["mom_iq"]])
    fit, squares = np.linalg.lstsq(design, SCHOOL["kid_score"])[:2]
    sigma = np.sqrt(squares / rng.chisquare(100 - 3, 2 * n))
    sigma = sigma[rng.random(2 * n) < 1 / (1 + (sigma / 2.5) ** 2)][:n, None]
    return np.hstack(
        [fit + sigma * rng.multivariate_normal([0, 0], np.linalg.inv(design.T @ design), n), sigma]
    )


def write(folder, name="kidiq-kidscore_momiq", data=KIDS, draws=None):
    columns = (kid_draws(0, 2000) if draws is None else draws).T
    chains = [dict(zip(["beta[1]", "beta[2]", "sigma"], columns, strict=True))]
    for place, content in [
        (f"data/data/{name.partition('-')[0]}", data),
        (f"reference_posteriors/draws/draws/{name}", chains),
    ]:
        path = folder / "posterior_database" / f"{place}.json.zip"
        path.parent.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(path.stem, json.dumps(content, default=np.ndarray.tolist))
    return f"posteriordb:posterior={name},folder={folder}"


def slopes(function, z):
    return np.stack([(function(z + h) - function(z - h)) / 2e-6 for h in 1e-6 * np.eye(z.shape[1])], axis=-1)


@pytest.fixture(autouse=True)
def _no_folder_is_named(monkeypatch):
    monkeypatch.delenv("POSTERIORDB", raising=False)


@pytest.mark.parametrize("name", IN_NUMPY)
def test_each_model_is_traced(tmp_path, name):
    write(tmp_path, name, CASES[name][1])
    target = sb.target("posteriordb", posterior=name, folder=tmp_path)
    start = target.to_natural(np.zeros(target.dim))
    assert not sb.sample("mala:step=0.01", target, chains=4, steps=2, start=start).not_compiled


@pytest.mark.parametrize("name", IN_NUMPY)
def test_each_model_is_its_density_on_both_scales(tmp_path, name):
    log_density, data = CASES[name]
    target = sb.target(write(tmp_path, name, data))
    z = np.random.default_rng(1).normal(size=(21, target.dim))
    x = target.to_natural(z)
    expected = -np.array([log_density(point) for point in x])
    assert np.ptp(target.potential(x) - expected) < 1e-11 * np.abs(expected).max()
    log_jacobian = np.linalg.slogdet(slopes(target.to_natural, z))[1]
    np.testing.assert_allclose(target.potential(x) - target.free.potential(z), log_jacobian, atol=1e-6)
    for scale, points in ((target, x), (target.free, z)):
        np.testing.assert_allclose(
            scale.gradient(points), slopes(scale.potential, points), rtol=1e-5, atol=1e-4
        )
        for function in (scale.potential, scale.gradient):  # so many points go through the trace
            np.testing.assert_allclose(function(np.tile(points, (200, 1)))[:21], function(points), rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "start", "fault"),
    [
        ("garch-garch11", [0, 1, 0.6, 0.5], "beta1 = 0.5"),
        ("garch-garch11", [0, 1, 1.5, 0.5], "alpha1 = 1.5"),
        ("low_dim_gauss_mix-low_dim_gauss_mix", [1, -1, 1, 1, 0.5], r"mu\[2\] = -1"),
    ],
)
def test_a_start_that_breaks_a_joint_constraint_is_refused(tmp_path, name, start, fault):
    target = sb.target(write(tmp_path, name, CASES[name][1]))
    assert target.potential([start]) == np.inf
    with pytest.raises(sb.Error, match=f"{fault}, outside the support"):
        sb.sample("mala:step=0.01", target, steps=1, start=start)


def test_the_folder_is_found_however_it_is_named(tmp_path, monkeypatch):
    fingerprint = sb.target(write(tmp_path / "2024")).fingerprint
    monkeypatch.chdir(tmp_path)
    for folder in ("2024", "2024/posterior_database/"):
        assert sb.target(f"posteriordb:posterior=KidIQ,folder={folder}").fingerprint == fingerprint
    assert sb.target("posteriordb", posterior="kidiq", folder=tmp_path / "2024").fingerprint == fingerprint
    monkeypatch.setenv("POSTERIORDB", "2024")
    assert sb.target("posteriordb:posterior=kidiq").spec == "posteriordb:posterior=kidiq-kidscore_momiq"


def test_a_study_finds_the_folder_from_its_file_and_notices_new_data(tmp_path):
    def cell(folder, data):
        write(folder / "db", data=data)
        (folder / "study.toml").write_text(
            'algorithms = ["mala"]\ntargets = ["posteriordb:posterior=kidiq,folder=db"]'
        )
        return make_plan(folder / "study.toml").cells[0]

    first, moved = cell(tmp_path / "a", KIDS), cell(tmp_path / "b", KIDS)
    assert (first.key, first.seed) == (moved.key, moved.seed)
    assert cell(tmp_path / "a", KIDS | {"kid_score": Y[1:13]}).key != first.key


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data": {"N": 12, "mom_iq": X[:, 0]}}, "kid_score must be given"),
        ({"data": KIDS | {"N": 11}}, r"mom_iq must be of shape \(11,\), not \(12,\)"),
        ({"data": KIDS | {"N": 1.5}}, "N must be a whole number"),
        ({"data": KIDS | {"mom_iq": np.full(12, np.nan)}}, "mom_iq must be finite"),
        ({"data": KIDS | {"mom_iq": ["NA"] * 12}}, "mom_iq must be an array of real numbers"),
        ({"data": [1, 2]}, "N must be given"),
        ({"draws": kid_draws(0, 100) - 1}, "sigma lie outside its support"),
        ({"draws": kid_draws(0, 10)}, "too few"),
    ],
)
def test_bad_files_are_refused_by_name(tmp_path, changes, message):
    with pytest.raises(sb.Error, match=rf"kidiq.*json\.zip.*{message}"):
        sb.score(kid_draws(1, 100)[:, None], write(tmp_path, **changes), "w2")


def test_what_is_missing_is_named(tmp_path):
    spec = write(tmp_path)
    with pytest.raises(Unsupported, match=r"No posteriordb folder is named.*POSTERIORDB"):
        sb.target("posteriordb")
    for wrong, message in [
        (f"{spec}/nowhere", "nowhere does not exist"),
        (spec.replace("kidiq-kidscore_momiq", "garch"), r"has no .*garch\.json\.zip"),
        (spec.replace("momiq", "momhs"), "Unknown posterior.*nearest is 'kidiq-kidscore_momiq'"),
        (f"{spec},dim=4", "has dimension 3, not 4"),
    ]:
        with pytest.raises(sb.Error, match=message):
            make_plan({"algorithms": ["mala"], "targets": [wrong]})
    (tmp_path / "posterior_database/data/data/kidiq.json.zip").write_text("cut off")
    with pytest.raises(sb.Error, match=r"Cannot read kidiq\.json in"):
        sb.target(spec)


@pytest.mark.parametrize(
    ("named", "reason"), [("", "No posteriordb folder is named"), ("nowhere", "does not exist")]
)
def test_without_the_folder_a_study_skips_its_cells(tmp_path, monkeypatch, named, reason):
    monkeypatch.setenv("POSTERIORDB", named)
    study = {
        "algorithms": ["mala"],
        "targets": ["posteriordb:posterior=arK", "eight-schools"],
        "metrics": ["w2"],
    }
    results = sb.run(study | {"chains": 64, "evaluations": 4, "repeats": 1}, out=tmp_path)
    skipped, scored = (results[results["target"] == spec] for spec in study["targets"])
    assert (set(skipped["status"]), set(scored["status"])) == ({"skipped"}, {"ok"})
    assert skipped["note"].str.contains(reason).all()
    page = (tmp_path / "report.html").read_text()
    assert "on the free scale" in page
    assert "dimension 1." not in page


def test_the_floor_carries_the_error_of_the_reference(tmp_path):
    """b² of n exact draws against m reference draws is 1/n + 1/m on average, and 1/n against the truth."""
    x = school_draws(1, 20_000)[:, None]
    few, many = (
        sb.score(x, write(tmp_path, data=SCHOOL, draws=school_draws(0, m)), "b2") for m in (400, 20_000)
    )
    assert few["floor"].item() > 10 * many["floor"].item()
    assert few["value"].item() > many["floor"].item()  # so that a floor without that error would be passed
    assert not differs(few)


def test_scores_against_reference_draws_see_a_fault(tmp_path):
    target = sb.target(write(tmp_path, data=SCHOOL, draws=school_draws(0, 2000)))
    x = school_draws(1, 500)[:, None]
    assert not differs(sb.score(x, target))
    shifted = sb.score(x + np.array([0.1, 0, 0]), target)
    assert (shifted["low"] > shifted["floor"]).all()
    assert shifted.loc["w2", "value"] == pytest.approx(0.1, abs=4 * 0.1 * np.sqrt(1 / 500 + 1 / 1500))


def test_the_suite_refuses_reference_draws_of_another_law(tmp_path):
    assert [found.check for found in check_target(write(tmp_path)) if not found.passed] == ["reference draws"]


def published(shared_data, name):
    return sb.target("posteriordb", posterior=name, folder=shared_data / "posteriordb")


def mean_and_error(draws):
    points = draws.reshape(-1, draws.shape[2])
    return points.mean(axis=0), points.std(axis=0) / np.sqrt(mean_ess(draws))


@pytest.mark.parametrize("name", IN_NUMPY)
def test_stans_draws_follow_our_density(shared_data, name):
    target = published(shared_data, name)
    findings = {found.check: found for found in check_target(target)}
    assert [found for found in findings.values() if not found.passed] == []
    assert "Stein" in findings["reference draws"].detail
    assert not sb.sample("ula", target, chains=32, steps=500).diverged.any()


def test_the_quadrature_agrees_with_stans_eight_schools(shared_data):
    exact, theirs = sb.target("eight-schools"), published(shared_data, "eight_schools")
    draws = theirs.reference_draws
    assert exact.names == theirs.names
    np.testing.assert_array_equal(exact.potential(draws[0]), theirs.potential(draws[0]))
    for what, values, truth in [
        ("mean", draws, exact.mean),
        ("variance", (draws - exact.mean) ** 2, exact.variance),
    ]:
        mean, error = mean_and_error(values)
        print(f"{what}: worst z {(worst := np.abs((mean - truth) / error).max()):.2f}")
        assert worst < 4


@pytest.mark.slow
@pytest.mark.parametrize("name", IN_NUMPY)
def test_nuts_matches_the_reference_means(shared_data, name):
    target, chains = published(shared_data, name), 64
    run = sb.sample("nuts", target, chains=chains, draws=1000)
    means, (reference, error) = run.draws.mean(axis=1), mean_and_error(target.truth.reference_draws)
    errors = np.hypot(error, means.std(axis=0, ddof=1) / np.sqrt(chains))
    worst = np.abs((means.mean(axis=0) - reference) / errors).max()
    print(f"{name}: worst z {worst:.2f}, with {run.evaluations:.0f} evaluations a chain")
    assert worst < 4
    # Chains that had not mixed would pass by their large errors.
    assert (errors < 0.015 * target.truth.reference_draws.std(axis=(0, 1))).all()


def test_no_default_comes_from_the_reference_draws(tmp_path):
    near, far = (sb.target(write(tmp_path / str(k), draws=k * kid_draws(0, 2000))) for k in (1, 50))
    runs = [sb.sample("mala", target, chains=8, steps=5) for target in (near, far)]
    assert near.reference_draws.mean() != far.reference_draws.mean()
    assert runs[0].algorithm.step == runs[1].algorithm.step
    np.testing.assert_array_equal(runs[0].positions, runs[1].positions)
