"""Every built-in target passes the suite, and each kind of fault fails the check that is meant for it."""

import numpy as np
import pytest

from samplerbench.conformance.targets import check_target
from samplerbench.core.errors import Error
from samplerbench.core.registry import built_in, resolve
from samplerbench.core.target import Factor, Target


def failures(target, seed=0):
    return {finding.check: finding.detail for finding in check_target(target, seed) if not finding.passed}


def in_dims(*dims):
    for name in built_in(Target):
        for dim in dims:
            try:
                yield resolve(Target, name, dim=dim).spec
            except Error:  # its dimension is fixed
                continue


SETTINGS = [
    "gaussian:dim=10,condition=100,rotated=true",
    "gaussian:dim=4,condition=1e4,precision=0.01",
    "log-cosh:condition=1",
    "log-cosh:dim=5,condition=100,precision=1e-4",
    "huber:condition=1e4,precision=1e6",
    "radial:dim=30,condition=1e6",
    "two-well:a=40",
    "two-well:dim=10,a=3,stiffness=4",
    "rippled:amplitude=20,frequency=50",
    "double-well:beta=1e6",
    "double-well:beta=1e-6",
    "two-gaussians:separation=2,weight=0.5",
    "two-gaussians:separation=100,weight=1e-6",
    "banana:bend=1",
    "rosenbrock:dim=3,stiffness=100",
    "funnel:scale=0.5",
    "student-t:dim=3,df=1e4",
    "ring:radius=0.01,width=100",
    "ring:dim=3,radius=1,width=0.05",
    "ring:dim=3,width=1,core=1",
    "eight-schools",
    "eight-schools:centred=true",
    "brownian-motion",
    "item-response",
    "stochastic-volatility",
    "cox-process",
    "sparse-logistic-regression",
    "phi-four",
]
# What has no closed form or quadrature, and so is not declared. The regression has draws up to 16 dimensions.
UNKNOWN = {
    "logistic-regression": {"draws", "normaliser", "mean", "variance", "quantiles"},
    "muller-brown": {"quantiles"},
} | dict.fromkeys(
    ["item-response", "stochastic-volatility", "cox-process", "sparse-logistic-regression", "phi-four"],
    frozenset({"draws", "normaliser", "mean", "variance"}),
)
COSTLY = ["gaussian:dim=300,condition=1e4,rotated=true", "forty-modes:seed=3", "huber:dim=10000"]


@pytest.mark.parametrize(
    "spec",
    [
        *in_dims(1, 2, 20),
        *SETTINGS,
        *(pytest.param(spec, marks=pytest.mark.slow) for spec in [*in_dims(3, 300), *COSTLY]),
    ],
)
def test_built_in_targets_pass(spec):
    findings = check_target(spec)
    assert [one for one in findings if not one.passed] == []
    # No Gaussian overlaps ten curved valleys, so bridge sampling cannot test their normaliser.
    untested = {one.check for one in findings if one.detail.startswith("cannot tell")}
    hard = resolve(Target, spec).family == "hard-geometry" and resolve(Target, spec).dim >= 20
    if "exact draws" not in resolve(Target, spec).offers:  # test_hard_models.py tests it on a run
        untested -= {"curvature", "curvature, on the free scale"}
    assert untested <= ({"normaliser"} if hard else set())
    expected = {"potential", "gradient", "draws", "normaliser", "mean", "variance"}
    if resolve(Target, spec).family not in ("hard-geometry", "posterior"):
        expected |= {"minimiser", "quantiles"}
    assert {finding.check for finding in findings} >= expected - UNKNOWN.get(spec.partition(":")[0], set())


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in built_in(Target) if name != "posteriordb"])
def test_no_false_alarm_over_seeds(name):
    assert not any(failures(name, seed) for seed in range(1, 11))


def altered(spec, **changes):
    """The target with some facts or methods replaced. Each change is given the sound target first."""
    sound = resolve(Target, spec)

    def member(key, change):
        if callable(getattr(sound, key)):
            return lambda _, *arguments: change(sound, *arguments)
        return property(lambda _: change(sound))

    changes.setdefault("factors", lambda t: t.factors)
    members = {key: member(key, change) for key, change in changes.items()}
    return type("Altered", (type(sound),), members)(**sound.parameters)


def drawn_from(spec, other):
    return altered(spec, compute_draws=lambda _, n, rng: resolve(Target, other).compute_draws(n, rng))


def one_wrong_coordinate(target, x):
    return target.gradient(x) * np.where(np.arange(target.dim) == 7, 1.001, 1)


def wrong_far_out(target, x):
    return np.clip(target.gradient(x), -15, 15)


def shuffled_columns(target, n, rng):
    return rng.permuted(target.compute_draws(n, rng), axis=0)


def clipped_tails(target, levels):
    return target.truth.quantiles(np.clip(levels, 1e-7, 1 - 1e-7))


ROTATED = "gaussian:dim=10,condition=100,rotated=true"
FAR_APART = "two-gaussians:dim=50,separation=30"
FAULTS = {
    "gradient-coordinate": (
        "gradient",
        lambda: altered("log-cosh:dim=20", gradient=one_wrong_coordinate),
    ),
    "gradient-tails": ("gradient", lambda: altered("huber", gradient=wrong_far_out)),
    "m-far-out": ("m", lambda: altered("log-cosh", m=lambda t: 1.01)),
    "m-rotated": ("m", lambda: altered(ROTATED, m=lambda t: 1.01)),
    "R-of-one-dimension": ("m", lambda: altered("double-well:dim=5", R=lambda t: 0.95 * t.R)),
    "R-missing": ("m", lambda: altered("two-well", R=lambda t: None)),
    "R-but-strongly-convex": ("m", lambda: altered("huber", R=lambda t: 1.0)),
    "not-convex": ("m", lambda: altered("two-well", R=lambda t: 0.0)),
    "L-rotated": ("L", lambda: altered(ROTATED, L=lambda t: 99.0)),
    "L-ignores-the-ridge": ("L", lambda: altered("two-gaussians", L=lambda t: 1.0)),
    "L-of-a-quartic": ("L", lambda: altered("double-well", L=lambda t: 100.0)),
    "curvature": ("curvature", lambda: altered("four-bars", curvature=lambda t: 1.0)),
    "minimiser-local": ("minimiser", lambda: altered(FAR_APART, minimiser=lambda t: -t.minimiser)),
    "minimiser-off": ("minimiser", lambda: altered("radial:dim=9", minimiser=lambda t: t.minimiser + 1e-3)),
    "draws-wide": ("draws", lambda: drawn_from("gaussian:dim=20", "gaussian:dim=20,precision=0.97")),
    "draws-shape": ("draws", lambda: drawn_from("log-cosh", "huber")),
    "draws-dependence": ("draws", lambda: altered(ROTATED, compute_draws=shuffled_columns)),
    "draws-mode-weights": ("draws", lambda: drawn_from(FAR_APART, FAR_APART + ",weight=0.75")),
    "draws-lost-mode": ("draws", lambda: drawn_from("two-gaussians", "two-gaussians:weight=1e-9")),
    "draws-repeated": (
        "draws",
        lambda: altered("huber", compute_draws=lambda t, n, rng: t.compute_draws(n, rng).repeat(2, 0)[:n]),
    ),
    "draws-unseeded": (
        "draws",
        lambda: altered("huber", compute_draws=lambda t, n, _: t.compute_draws(n, np.random.default_rng())),
    ),
    "normaliser-line": (
        "normaliser",
        lambda: altered("rippled", log_normaliser=lambda t: t.log_normaliser + 1e-5),
    ),
    "normaliser-bridge": (
        "normaliser",
        lambda: altered("radial:dim=20", log_normaliser=lambda t: t.log_normaliser + 0.02),
    ),
    "mean-line": ("mean", lambda: altered("two-gaussians", mean=lambda t: t.mean + 1e-4)),
    "mean-by-draws": ("mean", lambda: altered("radial:dim=5", mean=lambda t: t.mean + 0.03)),
    "variance-product": ("variance", lambda: altered("huber:dim=5", variance=lambda t: t.variance * 1.0001)),
    "variance-by-draws": ("variance", lambda: altered(ROTATED, variance=lambda t: t.variance * 1.05)),
    "quantiles-tails": ("quantiles", lambda: altered("log-cosh", quantiles=clipped_tails)),
    "quantiles-by-draws": (
        "quantiles",
        lambda: altered("radial:dim=5", quantiles=lambda t, u: t.quantiles(u) * 1.05),
    ),
    "modes-nominal": (
        "modes",
        lambda: altered("two-gaussians:separation=6", mode_weights=lambda t: np.array([0.8, 0.2])),
    ),
    "modes-swapped": ("modes", lambda: altered(FAR_APART, mode_weights=lambda t: t.mode_weights[::-1])),
    "modes-half-declared": ("modes", lambda: altered("two-well", mode_weights=lambda t: None)),
    "gaussian-transposed": (
        "gaussian form",
        lambda: altered(
            ROTATED,
            gradient=lambda t, x: t.gradient(x),
            gaussian_form=lambda t: t.gaussian_form._replace(rotation=t.gaussian_form.rotation.T),
        ),
    ),
    "not-gaussian": (
        "gaussian form",
        lambda: altered(
            "huber", gaussian_form=lambda t: resolve(Target, "gaussian:precision=2").gaussian_form
        ),
    ),
    "not-a-product": (
        "factors",
        lambda: altered("radial", factors=lambda t: (Factor(t.replace(dim=1), np.arange(2)),)),
    ),
    "factor-missing": ("factors", lambda: altered("two-well:dim=3", factors=lambda t: t.factors[:1])),
    "factor-unsound": (
        "factors",
        lambda: altered(
            "huber:dim=3", factors=lambda t: (Factor(altered("huber", L=lambda _: 1.5), np.arange(3)),)
        ),
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_fails_its_check(fault):
    check, build = FAULTS[fault]
    found = failures(build())
    assert check in found
    assert "raised" not in found[check]


def banana(x):
    return x[:, 0] ** 2 / 2 + (x[:, 1] - x[:, 0] ** 2) ** 2 / 2


def banana_draws(n, rng):
    z = rng.normal(size=(n, 2))
    return np.column_stack([z[:, 0], z[:, 1] + z[:, 0] ** 2])


def funnel(x):
    return x[:, 0] ** 2 / 18 + 2 * x[:, 0] + (x[:, 1:] ** 2).sum(1) * np.exp(-x[:, 0]) / 2


def funnel_gradient(x):
    pull = x[:, 1:] * np.exp(-x[:, :1])
    return np.column_stack([x[:, 0] / 9 + 2 - (pull * x[:, 1:]).sum(1) / 2, pull])


def funnel_draws(n, rng):
    neck = 3 * rng.normal(size=(n, 1))
    return np.hstack([neck, np.exp(neck / 2) * rng.normal(size=(n, 4))])


USERS = {
    "bare": {"dim": 3, "potential": lambda x: (x**4).sum(1)},
    "no-gradient": {"dim": 2, "potential": banana, "draw": banana_draws, "log_normaliser": np.log(2 * np.pi)},
    "no-draws": {
        "dim": 2,
        "potential": lambda x: 50 * ((x - 20) ** 2).sum(1),
        "gradient": lambda x: 100 * (x - 20),
        "m": 100,
        "L": 100,
        "log_normaliser": np.log(2 * np.pi / 100),
    },
    "kinked": {
        "dim": 3,
        "potential": lambda x: np.abs(x).sum(1),
        "gradient": lambda x: np.where(x < 0, -1.0, 1.0),
        "draw": lambda n, rng: rng.laplace(size=(n, 3)),
        "log_normaliser": 3 * np.log(2),
    },
    "heavy-tailed": {
        "dim": 1,
        "potential": lambda x: np.log1p(x[:, 0] ** 2),
        "gradient": lambda x: 2 * x / (1 + x**2),
        "draw": lambda n, rng: rng.standard_cauchy((n, 1)),
        "L": 2,
        "log_normaliser": np.log(np.pi),
    },
    "half-line": {
        "dim": 1,
        "potential": lambda x: np.where(x[:, 0] > 0, x[:, 0], np.inf),
        "gradient": np.ones_like,
        "draw": lambda n, rng: rng.exponential(size=(n, 1)),
        "log_normaliser": 0,
    },
    "nan-outside": {
        "dim": 1,
        "potential": lambda x: x[:, 0] - 2 * np.log(x[:, 0]),
        "gradient": lambda x: 1 - 2 / x,
        "draw": lambda n, rng: rng.gamma(3, size=(n, 1)),
        "log_normaliser": np.log(2),
    },
    "funnel": {
        "dim": 5,
        "potential": funnel,
        "gradient": funnel_gradient,
        "draw": funnel_draws,
        "log_normaliser": np.log(3) + 2.5 * np.log(2 * np.pi),
    },
}


@pytest.mark.parametrize("name", USERS)
def test_users_targets_pass_until_their_normaliser_is_wrong(name):
    given = USERS[name]
    assert failures(Target.from_functions(**given)) == {}
    if "log_normaliser" in given:
        wrong = given | {"log_normaliser": given["log_normaliser"] + 0.5}
        assert set(failures(Target.from_functions(**wrong))) == {"normaliser"}


def test_wrong_draws_are_seen_without_a_gradient():
    wide = Target.from_functions(
        30, lambda x: (x**2).sum(1) / 2, draw=lambda n, rng: rng.normal(0, 1.01, (n, 30))
    )
    assert "balance" in failures(wide)["draws"]


def test_what_cannot_be_tested_is_said():
    findings = check_target(Target.from_functions(5, lambda x: (x**2).sum(1), log_normaliser=123, L=2))
    assert [one.check for one in findings if one.detail.startswith("cannot tell")] == ["L", "normaliser"]


@pytest.mark.parametrize(
    ("potential", "message"),
    [
        (lambda x: x**2, "must have shape (256,)"),
        (lambda x: (x**2).sum(1) - (x**2).sum(1).min(), "depends on the other points"),
        (lambda x: np.full(len(x), np.nan), "finite at none"),
        (lambda x: 1 // 0, "ZeroDivisionError"),
    ],
)
def test_a_broken_potential_is_a_finding(potential, message):
    assert message in failures(Target.from_functions(2, potential))["potential"]


def test_a_dimension_beyond_the_limit_is_refused():
    with pytest.raises(Error, match="up to 10,000 dimensions"):
        check_target("gaussian:dim=10001")
