import numpy as np
import pytest
from scipy import stats

import samplerbench as sb
from samplerbench.conformance.targets import check_target
from samplerbench.targets.convex_outside_ball.pl_function import PLFunction


def failed(target):
    return [found.check for found in check_target(target) if not found.passed]


def test_the_pl_function_is_not_convex_and_its_constant_is_sharp():
    target, x = sb.target("pl-function"), np.linspace(1e-4, 20, 200_000)
    values, slopes = x**2 + 3 * np.sin(x) ** 2, 2 * x + 3 * np.sin(2 * x)
    np.testing.assert_allclose(target.potential(x[:, None]), values)
    assert target.pl < (slopes**2 / (2 * values)).min() < 1.005 * target.pl
    assert target.hessian([[np.pi / 2]])[0, 0, 0] == pytest.approx(-4)


def test_a_pl_constant_that_is_too_large_is_caught():
    class Boastful(PLFunction):
        pl = 0.19

    assert failed(Boastful()) == ["pl"]


def test_the_dirichlet_is_scipys_and_is_infinite_outside():
    target = sb.target("dirichlet:dim=3,concentration=2,ratio=8")
    x = target.draw(20)
    expected = stats.dirichlet([2, 4, 8, 16]).logpdf(x.T)
    np.testing.assert_allclose(-target.potential(x) - target.truth.log_normaliser, expected)
    outside = [[0.0, 0.2, 0.2], [-0.1, 0.2, 0.2], [0.5, 0.25, 0.25], [2.0, 2.0, -4.0]]
    assert (target.potential(outside) == np.inf).all()
    assert np.isnan(target.gradient(outside)).all()


@pytest.mark.parametrize(
    "fault", [lambda h: 1.001 * h, lambda h: h * np.eye(2), lambda h: h + 0.01 * np.array([[0, 1], [-1, 0]])]
)
def test_a_wrong_hessian_is_caught(fault):
    sound = sb.target("radial")
    wrong = sb.Target.from_functions(
        2, sound.potential, sound.gradient, hessian=lambda x: fault(sound.hessian(x))
    )
    assert "hessian" in failed(wrong)
