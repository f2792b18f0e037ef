import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from samplerbench.core.numerics import cos_octant, exp, exp_negative, log, sin_octant


def assert_within_ulps(ours, reference, ulps=3):
    assert abs(ours - reference) <= ulps * math.ulp(reference)


@given(st.floats(min_value=5e-324, allow_infinity=False) | st.floats(0.5, 2))
def test_log_matches_the_c_library(x):
    assert_within_ulps(log(x), math.log(x))


@given(st.floats(-745, 709.7))
def test_exp_matches_the_c_library(x):
    assert_within_ulps(exp(x), math.exp(x))
    assert_within_ulps(exp_negative(-abs(x)), math.exp(max(-abs(x), -500)))


@given(st.floats(-math.pi / 4, math.pi / 4))
def test_sine_and_cosine_match_the_c_library(x):
    assert_within_ulps(sin_octant(x), math.sin(x))
    assert_within_ulps(cos_octant(x), math.cos(x))


@pytest.mark.parametrize("x", [0.0, -0.0, -1.0, math.inf, -math.inf, math.nan, -math.nan, 1e308, -1e308])
def test_special_values_follow_ieee(x):
    with np.errstate(all="ignore"):
        np.testing.assert_allclose([exp(x), log(x)], [np.exp(x), np.log(x)], rtol=1e-15)
