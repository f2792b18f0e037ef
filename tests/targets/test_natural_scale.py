"""The eight schools, and through them all that a constrained target goes through."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import integrate, stats

import samplerbench as sb
from samplerbench.cli.app import main
from samplerbench.conformance.targets import check_target
from samplerbench.metrics.scoring import differs
from samplerbench.studies.plan import make_plan
from samplerbench.targets.posteriors import transforms
from samplerbench.targets.posteriors.posterior import FreePosterior

Y = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
SIGMA = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
NAMES = [*(f"theta[{j}]" for j in range(1, 9)), "mu", "tau"]
SCHOOLS = sb.target("eight-schools")


def test_the_quadrature_matches_scipy():
    """Given τ, (θ, μ, y) is jointly normal."""

    def integrand(tau):
        prior = 25 + np.diag(np.append(np.full(8, tau**2), 0))
        of_y = prior[:8, :8] + np.diag(SIGMA**2)
        gain = np.linalg.solve(of_y, prior[:8]).T
        mean, variance = np.append(gain @ Y, tau), np.append(np.diag(prior - gain @ prior[:8]), 0)
        weight = stats.halfcauchy.pdf(tau, scale=5) * stats.multivariate_normal.pdf(Y, cov=of_y)
        return 1e14 * weight * np.concatenate([[1], mean, variance + mean**2])

    total = integrate.quad_vec(integrand, 0, 5000, epsrel=1e-11, points=[5, 20, 100])[0]
    mean, square = total[1:].reshape(2, 10) / total[0]
    assert SCHOOLS.log_normaliser == pytest.approx(np.log(total[0] / 1e14), abs=1e-9)
    np.testing.assert_allclose(SCHOOLS.mean, mean, rtol=1e-9)
    np.testing.assert_allclose(SCHOOLS.variance, square - mean**2, rtol=1e-9)


def test_the_potential_is_the_joint_density_with_its_constants():
    x = SCHOOLS.draw(100)
    theta, mu, tau = x[:, :8], x[:, 8:9], x[:, 9:]
    joint = (stats.norm.logpdf(Y, theta, SIGMA) + stats.norm.logpdf(theta, mu, tau)).sum(axis=1)
    joint += (stats.norm.logpdf(mu, 0, 5) + stats.halfcauchy.logpdf(tau, scale=5))[:, 0]
    np.testing.assert_allclose(SCHOOLS.potential(x), -joint, rtol=1e-12)
    assert (SCHOOLS.potential(x * np.append(np.ones(9), -1)) == np.inf).all()


CONSTRAINTS = {
    "child": transforms.non_centred("high", "positive"),
    "rest": transforms.below_complement("share"),
    "high": transforms.above("low"),
    "low": transforms.REAL,
    "positive": transforms.POSITIVE,
    "share": transforms.FRACTION,
}


@given(z=arrays(np.float64, (2, 3, 6), elements=st.floats(-8, 8)))
def test_transforms_keep_their_constraints_and_invert(z):
    rules = transforms.rules_of(CONSTRAINTS)
    x = transforms.constrain(rules, z)
    child, rest, high, low, positive, share = x.T
    assert ((low < high) & (positive > 0) & (share > 0) & (rest > 0) & (share + rest < 1)).all()
    np.testing.assert_allclose(child, high + positive * z.T[0], atol=1e-9)
    np.testing.assert_allclose(transforms.unconstrain(rules, x), z, atol=1e-6)


def test_the_suite_sees_a_jacobian_that_is_left_out():
    class WithoutJacobian(FreePosterior):
        def potential(self, x):
            return self.natural.potential(self.natural.to_natural(x))

    broken = sb.target("eight-schools:centred=true")
    vars(broken)["free"] = WithoutJacobian(broken)
    failed = {found.check for found in check_target(broken) if not found.passed}
    assert failed >= {"draws, on the free scale", "normaliser, on the free scale"}


@sb.sampler
def plain_walk(x, target, noise, step=0.5):
    y = x + step * noise.normal(x.shape)
    return np.where(
        (np.log(noise.uniform(len(x))) < target.potential(x) - target.potential(y))[:, None], y, x
    )


@pytest.mark.parametrize(
    "algorithm", ["mala:step=0.2", "exact", plain_walk], ids=["compiled", "exact", "NumPy"]
)
def test_chains_keep_the_natural_moments(algorithm):
    run = sb.sample(algorithm, SCHOOLS, chains=4000, steps=100, keep=3, start="target")
    assert np.abs((run.positions.mean(axis=0) - SCHOOLS.mean) / np.sqrt(SCHOOLS.variance / 4000)).max() < 4
    assert run.acceptance is None or run.acceptance > 0.1
    assert (run.draws[..., -1] > 0).all()
    np.testing.assert_array_equal(run.draws[:, -1], run.positions)


def test_an_external_sampler_gets_a_free_start_and_a_free_target():
    @sb.external
    def standing(target, start, evaluations, seed):
        np.testing.assert_allclose(start[0], [*[0.5] * 8, 1, np.log(4)])
        assert np.isfinite(target.potential(-start)).all()
        return start[:, None]

    point = [*[3.0] * 8, 1.0, 4.0]
    np.testing.assert_allclose(
        sb.sample(standing, SCHOOLS, chains=2, steps=5, start=point).draws[0, 0], point
    )


@pytest.mark.parametrize("start", [[*[1.0] * 9, -2.0], [*[1.0] * 9, 0.0], {"mean": 0.0, "variance": 1.0}])
def test_a_start_outside_the_support_names_the_parameter(start):
    with pytest.raises(
        sb.Error, match=r"starts at tau = .*outside the support of eight-schools.*natural scale"
    ):
        sb.sample("mala", SCHOOLS, chains=64, steps=1, start=start)


def test_the_default_start_can_be_passed_on():
    runs = [sb.sample("mala", SCHOOLS, chains=8, steps=1, start=start) for start in (None, SCHOOLS.start)]
    np.testing.assert_array_equal(runs[0].positions, runs[1].positions)


def test_a_chain_that_overflows_on_the_natural_scale_has_diverged():
    @sb.sampler
    def leap(x, target, noise):
        return x + np.append(np.zeros(9), 300)

    assert sb.sample(leap, "eight-schools:centred=true", chains=4, steps=1).diverged.all()


def test_a_target_that_has_been_compiled_can_be_pickled():
    target = sb.target("eight-schools:centred=true")
    z = target.free.draw(3000)
    potential, saved = target.free.potential(z), pickle.dumps(target)
    np.testing.assert_array_equal(pickle.loads(saved).free.potential(z), potential)


def test_scores_tell_the_natural_scale_from_the_free_one():
    x = SCHOOLS.draw(512, seed=5)[:, None]
    frame = sb.score(x, SCHOOLS, ["w2", "kl", "ksd"])
    assert not differs(frame)
    assert "on the free scale" in frame.loc["ksd", "note"]
    wrong = sb.score(SCHOOLS.to_free(x), SCHOOLS, ["w2", "kl"])
    assert (wrong["value"] > 3 * wrong["floor"]).all()
    with pytest.raises(sb.Error, match=r"outside the support.*natural scale"):
        sb.score(SCHOOLS.to_free(x), SCHOOLS, "ksd")


def test_kl_of_a_truncated_posterior_is_the_log_of_the_mass_that_is_kept():
    x = SCHOOLS.draw(20_000, seed=3)
    kept = x[x[:, -1] > 3]
    kl = sb.score(kept[:512, None], SCHOOLS, "kl").iloc[0]
    assert kl["value"] == pytest.approx(-np.log(len(kept) / len(x)), abs=kl["high"] - kl["low"])
    assert kl["high"] - kl["low"] < 0.4


def test_columns_are_matched_by_name(tmp_path):
    table = pd.DataFrame(SCHOOLS.draw(512, seed=5), columns=NAMES)
    clean = sb.score(table.to_numpy(), SCHOOLS, "w2")
    # Another order, and counted from 0 as ArviZ does.
    other = table.set_axis([*(f"theta[{j}]" for j in range(8)), "mu", "tau"], axis=1).iloc[
        :, [8, 9, *range(8)]
    ]
    other.to_csv(tmp_path / "draws.csv", index=False)
    for draws in (other, sb.read_draws(tmp_path / "draws.csv")):
        assert sb.score(draws, SCHOOLS, "w2").equals(clean)
    with pytest.raises(sb.Error, match=r"log_tau.*natural scale"):
        sb.score(table.rename(columns={"tau": "log_tau"}), SCHOOLS, "w2")
    study = {"algorithms": ["mala"], "targets": ["eight-schools"], "chains": 512}
    start = make_plan(study | {"start": tmp_path / "draws.csv"}).cells[0].start_points()
    np.testing.assert_allclose(start, table)


@pytest.mark.parametrize("suffix", [".csv", ".npz", ".parquet"])
def test_files_hold_the_natural_scale_and_the_names(tmp_path, suffix):
    path = tmp_path / f"draws{suffix}"
    assert (
        main(["sample", "mala", "eight-schools", "--chains", "64", "--steps", "5", "--out", str(path)]) == 0
    )
    draws = sb.read_draws(path)
    assert draws.names == NAMES
    np.testing.assert_array_equal(draws.values, sb.sample("mala", SCHOOLS, chains=64, steps=5).draws)
