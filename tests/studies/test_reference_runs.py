"""A reference is right within its errors, or it is refused."""

import math

import numpy as np
import pytest

import samplerbench as sb
from samplerbench.cli.app import main
from samplerbench.core.models.model import CompiledModel
from samplerbench.core.reference import Reference
from samplerbench.core.target import ModelTarget
from samplerbench.metrics.scoring import differs
from samplerbench.studies.reference_runs import Refused

SHAPE = np.array([2.0, 5.0])
LOG_GAMMA = {
    "dim": 2,
    "potential": lambda x: np.sum(np.exp(x) - SHAPE * x, axis=1),
    "gradient": lambda x: np.exp(x) - SHAPE,
}


@pytest.fixture(scope="module")
def made():
    return sb.make_reference(sb.Target.from_functions(**LOG_GAMMA), draws=512)


def scores(found, exact):
    return np.array(
        [
            (found.mean - exact.mean) / found.mean_error,
            (found.square_mean - exact.square_mean) / found.square_mean_error,
        ]
    )


def test_it_agrees_with_quadrature_on_brownian_motion():
    found, exact = sb.make_reference("brownian-motion").moments, sb.target("brownian-motion").truth.moments
    assert np.abs(scores(found, exact)).max() < 4.5
    assert found.mean_error[1] < 0.001  # so that Inference Gym's 0.1011 is far outside
    np.testing.assert_allclose(found.square_variance, exact.square_variance, rtol=0.15)


def test_a_users_target_takes_it_or_its_file(made, tmp_path):
    made.save(tmp_path / "truth.json")
    given, read = (
        sb.Target.from_functions(**LOG_GAMMA, reference=each) for each in (made, tmp_path / "truth.json")
    )
    np.testing.assert_array_equal(given.truth.moments, read.truth.moments)
    assert given.fingerprint == read.fingerprint != ""
    x = np.log(np.random.default_rng(0).gamma(SHAPE, size=(200_000, 2)))
    assert (np.abs(made.moments.mean - x.mean(axis=0)) < 5 * made.moments.mean_error).all()
    np.testing.assert_allclose(made.moments.square_variance, np.var(x**2, axis=0), rtol=0.2)
    assert not differs(sb.score(x[:512, None], read, "w2"))
    assert differs(sb.score(x[:512, None] + 0.3, read, "w2"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"potential": lambda x: np.sum(np.exp(x) - 1.001 * SHAPE * x, axis=1)}, "the potential has changed"),
        ({"dim": 3}, "it has 2 coordinates, not 3"),
    ],
)
def test_it_is_refused_for_another_target(made, changes, message):
    with pytest.raises(sb.Error, match=message):
        sb.Target.from_functions(**LOG_GAMMA | changes, reference=made)


def test_a_damaged_file_is_named(made, tmp_path):
    made.save(path := tmp_path / "truth.json")
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(sb.Error, match=r"truth\.json is not a whole reference"):
        sb.Target.from_functions(**LOG_GAMMA, reference=path)


def test_the_command_makes_a_file_that_a_spec_can_name(tmp_path, capsys):
    spec, path = "cox-process:side=2", tmp_path / "truth.json"
    arguments = ["reference", spec, "--draws", "1000", "--keep", "0", "--out", str(path)]
    assert main(arguments) == 0
    target = sb.target(f"{spec},reference={path}")
    np.testing.assert_array_equal(target.truth.moments, Reference.read(path).moments)
    assert "reference draws" not in target.offers
    assert not sb.sample("mala", sb.target(spec, reference=path), chains=4, steps=2).not_compiled
    assert main(arguments) == 2
    assert "exists" in capsys.readouterr().err
    with pytest.raises(sb.Error, match="the potential has changed"):
        sb.target(f"{spec},seed=1,reference={path}")


def test_separated_modes_are_refused_though_the_default_start_is_in_one(tmp_path, capsys):
    assert (
        main(
            [
                "reference",
                "two-gaussians:dim=2,separation=30",
                "--draws",
                "256",
                "--out",
                str(tmp_path / "a.json"),
            ]
        )
        == 1
    )
    assert "have not mixed" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("eight-schools:centred=true", "diverged"),
        pytest.param("funnel", "diverged", marks=pytest.mark.slow),
        pytest.param("student-t:dim=2,df=3", "tails are too heavy", marks=pytest.mark.slow),
    ],
)
def test_hard_shapes_are_refused(spec, message):
    with pytest.raises(Refused, match=message):
        sb.make_reference(spec)


def test_a_sampler_that_breaks_its_promise_is_caught_by_the_other():
    @sb.sampler(promise="keeps-target", independent=True)
    def too_warm(x, target, noise):
        y = x + 1.5 * noise.normal(x.shape)
        return np.where(noise.accept(0.95 * (target.potential(x) - target.potential(y)))[:, None], y, x)

    with pytest.raises(Refused, match=r"disagree by .* on the mean square"):
        sb.make_reference("gaussian:dim=2", samplers=["mala", too_warm], draws=10_000)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"samplers": ["nuts", "nuts:max_depth=5"]}, "two different samplers"),
        ({"samplers": "nuts"}, "two different samplers"),
        ({"samplers": ["nuts", "ula"]}, "ula cannot make a reference"),
        ({"draws": 10}, "draws"),
        ({"keep": 1000}, "keep is at most 256"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(sb.Error, match=message):
        sb.make_reference("gaussian:dim=2", **options)


@pytest.mark.slow
def test_the_standard_errors_are_calibrated():
    target = sb.target("log-cosh:dim=20,condition=100")
    found = [sb.make_reference(target, draws=512, seed=seed).moments for seed in range(10)]
    errors = [(each.square_mean - target.variance) / each.square_mean_error for each in found]
    assert 0.7 < np.sqrt(np.mean(np.square(errors))) < 1.1


class Shares(CompiledModel):
    """A Beta(a, 3) share, its complement, and an entry that is always 1."""

    names, free_dim = ("share", "rest", "one"), 1

    def __init__(self, a):
        self.a = a

    def free_potential(self, z):
        return (self.a + 3) * np.logaddexp(0, z[:, 0]) - self.a * z[:, 0]

    def free_gradient(self, z):
        return (self.a + 3) / (1 + np.exp(-z)) - self.a

    def plain_potential(self, z):
        return self.free_potential(z) + z[:, 0] - 2 * np.logaddexp(0, z[:, 0])

    def constrain(self, z):
        return 1 / (1 + np.exp(z * [-1, 1, 0])) * [1, 1, 2]

    def unconstrain(self, x):
        return np.log(x[:, :1] / x[:, 1:2])


def test_a_model_may_have_more_coordinates_than_its_chains():
    reference = sb.make_reference(ModelTarget.of(Shares(2)), draws=256)
    moments = ModelTarget.of(Shares(2)).with_reference(reference).truth.moments
    assert (np.abs(moments.mean - [0.4, 0.6, 1]) <= 4.5 * moments.mean_error).all()
    with pytest.raises(sb.Error, match="the potential has changed"):
        ModelTarget.of(Shares(2.5)).with_reference(reference)


@pytest.mark.slow
def test_scouts_stay_near_if_the_potential_raises_far_out():
    def potential(x):
        return x[0] ** 2 / 2 + 0 * math.log(60 - abs(x[0]))

    target = sb.Target.from_functions(1, potential, lambda x: x, batched=False, L=1)
    assert sb.make_reference(target, draws=256).made["widest_scout"] == 2
