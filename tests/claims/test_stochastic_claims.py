import numpy as np
import pytest
from scipy import stats
from scipy.integrate import cumulative_simpson

import samplerbench as sb
from samplerbench.claims import catalogue
from samplerbench.laws.discrete_noise import sde_bias

CLAIMS = [catalogue.entry(name) for name in ("sgd-clt", "exponential-weights-regret")]


def bias(spec, target="gaussian"):
    target = sb.target(target)
    return sde_bias(sb.algorithm(spec).prepared(target), target).w2.value


def test_the_law_matches_the_product_of_characteristic_functions():
    step, t, x = 0.01, np.linspace(0, 12, 400), np.linspace(-5, 6, 4001)
    scaled = np.outer(np.sqrt(2 * step) * (1 - step) ** np.arange(1500), t)
    transform = (0.2 * np.exp(2j * scaled) + 0.8 * np.exp(-0.5j * scaled)).prod(axis=0)
    density = np.trapezoid((np.exp(-1j * np.outer(x, t)) * transform).real, t) / np.pi
    normal = stats.norm.ppf(cumulative_simpson(density, x=x, initial=0).clip(1e-12, 1 - 1e-12))
    assert bias("sgd-sampler:step=0.01") == pytest.approx(
        np.sqrt(np.trapezoid(density * (x - normal) ** 2, x)), rel=2e-3
    )


def test_the_bias_has_its_asymptotic_constants():
    assert bias("sgd-sampler:step=0.0001") == pytest.approx(2 / 9 * 1.5 * 0.01, rel=0.01)  # E T³ = 1.5
    assert bias("sgd-sampler:step=0.004,share=0.5") == pytest.approx(0.323 * 0.004, rel=0.01)


def test_minibatch_sgd_has_that_law_at_the_scale_of_the_root_of_its_step():
    """On the squared loss, x′ = (1 − 2h)x + h·y with y = ±1, whose deviation is 0.8 and skewness −1.5."""
    game, h = "exponential-weights:rounds=10,eta=0.1,share=0.8,loss=squared", 0.002
    width = 0.8 * np.sqrt(h / 4)
    expected = width * bias(f"sgd-sampler:step={2 * h}")
    assert bias(f"sgd:step={h},decay=0,batch=1", game) == pytest.approx(expected, rel=5e-3)


def test_noise_with_a_density_is_refused():
    with pytest.raises(sb.Error, match="one uniform"):
        bias("sgd-sampler:noise=normal")


def test_sgd_is_tight_in_the_accuracy_and_far_below_the_bound_in_the_dimension():
    frame = sb.verify("sgd-clt").groupby("variable")
    assert frame["verdict"].unique().map(list).to_dict() == {"accuracy": ["tight"], "dim": ["holds"]}
    np.testing.assert_allclose(frame["measured"].mean(), [-2, 1], atol=0.03)


def test_skewed_noise_is_not_as_good_as_symmetric_noise():
    claim = CLAIMS[0] | {"order": {"accuracy": -1}, "sweep": {"accuracy": CLAIMS[0]["sweep"]["accuracy"]}}
    assert set(sb.verify(claim | {"target": "gaussian", "fixed": {}})["verdict"]) == {"violated"}


@pytest.mark.slow
def test_regret_grows_as_the_root_of_the_rounds_unless_the_rate_is_held():
    assert set(sb.verify("exponential-weights-regret")["verdict"]) <= {"holds", "tight"}
    assert set(sb.verify(CLAIMS[1] | {"target": "exponential-weights:eta=1"})["verdict"]) == {"violated"}
