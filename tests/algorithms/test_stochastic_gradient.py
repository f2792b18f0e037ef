"""On the squared loss the target is Gaussian and the gradient's noise is additive, so variances are known."""

import numpy as np
import pytest
from scipy.linalg import solve_discrete_lyapunov

import samplerbench as sb

GAME = "exponential-weights:rounds=32,eta=0.125,share=0.75,loss=squared"
PRECISION, MEAN, H, CHAINS = 5.0, 0.4, 0.1, 40_000
NOISE = 4**2 * 0.75 / 2  # (η·rounds)²·Var(y)/batch


def sghmc_variance(friction):
    step = np.array([[1, H], [-H * PRECISION, 1 - H * friction - H**2 * PRECISION]])
    return solve_discrete_lyapunov(step, np.diag([0, H**2 * NOISE + 2 * friction * H]))[0, 0]


CONTRACTED = 1 - (1 - H * PRECISION) ** 2


@pytest.mark.parametrize(
    ("spec", "variance", "cost"),
    [
        ("sgld:batch=2", (2 * H + H**2 * NOISE) / CONTRACTED, 1 / 16),
        ("svrg-langevin:batch=2,epoch=10", 2 * H / CONTRACTED, (1 + 9 / 8) / 10),
        ("sgd:batch=2,decay=0", H**2 * NOISE / CONTRACTED, 1 / 16),
        ("sghmc:batch=2,friction=3", sghmc_variance(3), 1 / 16),
        ("sgd-sampler", 2 * H / CONTRACTED, 1),
        ("sgd-sampler:noise=normal", 2 * H / CONTRACTED, 1),
    ],
)
def test_stationary_moments_and_cost(spec, variance, cost):
    run = sb.sample(sb.algorithm(spec, step=H), GAME, chains=CHAINS, steps=100)
    assert abs(run.positions.mean() - MEAN) < 4 * np.sqrt(variance / CHAINS)
    assert run.positions.var() == pytest.approx(variance, rel=4 * np.sqrt(2.5 / CHAINS))
    assert run.evaluations == pytest.approx(100 * cost)


def test_a_numpy_sgld_takes_the_same_path_at_the_same_cost():
    @sb.sampler
    def plain(x, target, noise, step=0.001):
        gradient = target.minibatch_gradient(x, noise.integers(target.data_size, (len(x), 8)))
        return x - step * gradient + np.sqrt(2 * step) * noise.normal(x.shape)

    ours, theirs = (
        sb.sample(a, "logistic-regression", chains=50, steps=40) for a in ("sgld:step=0.001,batch=8", plain)
    )
    np.testing.assert_allclose(ours.positions, theirs.positions, atol=1e-10)
    assert ours.evaluations == theirs.evaluations == 40 * 8 / 256


@pytest.mark.parametrize(
    ("spec", "target", "message"),
    [("sgld", "gaussian", "no minibatches"), ("sgld:batch=33", GAME, "32 data")],
)
def test_refusals(spec, target, message):
    with pytest.raises(sb.Error, match=message):
        sb.sample(spec, target, steps=1)
