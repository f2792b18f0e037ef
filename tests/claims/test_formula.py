import math

import numpy as np
import pytest

import samplerbench as sb
from samplerbench.claims.formula import Formula


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2*sqrt(m)", 4.0),
        ("-m^2", -16.0),
        ("2*m^-1", 0.5),
        ("1 − 1/3", 2 / 3),
        ("max(m, 5) + log(e) + exp(0)*pi", 6 + math.pi),
        ("m <= 4", 1.0),
        ("-(m < 4)", 0.0),
        (0.25, 0.25),
    ],
)
def test_arithmetic(text, expected):
    assert Formula(text).value({"m": 4.0}.get) == pytest.approx(expected)


def test_names_take_arrays():
    formula = Formula("(1 - h)^k")
    assert formula.names == {"h", "k"}
    assert formula.values({"h": 0.5, "k": np.arange(3)}.get).tolist() == [1, 0.5, 0.25]


@pytest.mark.parametrize(
    "text",
    [
        "m.real",
        "open('x')",
        "[m]",
        "'a'",
        "lambda: 1",
        "m if m else 1",
        "2m",
        "",
        "sqrt(1, 2)",
        "1j",
        "-" * 400 + "1",
    ],
)
def test_anything_else_is_refused(text):
    with pytest.raises(sb.Error):
        Formula(text)


def test_a_huge_power_overflows_at_once():
    with pytest.raises(sb.Error, match="comes to inf"):
        Formula("9^9^9^9").value(float)
