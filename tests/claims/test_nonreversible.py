import pytest

import samplerbench as sb

CLAIM = """
[[claim]]
name = "mine"
algorithm = "nonreversible-langevin:step=1e-5,strength={strength}"
target = "gaussian:dim=2,condition=100"
quantity = "time-gap"
value = "{value}"
"""


def test_the_best_strength_raises_the_gap_to_the_mean_precision():
    (row,) = sb.verify("nonreversible-gap").itertuples()
    assert (row.verdict, row.measured) == ("tight", pytest.approx(50.5, rel=1e-3))


def test_no_strength_lowers_the_gap():
    assert set(sb.verify("nonreversible-never-slower").verdict) <= {"holds", "tight"}


@pytest.mark.parametrize(
    ("strength", "value", "gap"),
    [(0, "(m + L)/2", 1.0), (3, "(m + L)/2", 50.5 - (49.5**2 - 900) ** 0.5), (20, "L", 50.5)],
)
def test_a_gap_that_is_claimed_too_wide_is_violated(tmp_path, strength, value, gap):
    """The gap is the least real part of an eigenvalue of (I + J)·diag(m, L)."""
    (file := tmp_path / "claim.toml").write_text(CLAIM.format(strength=strength, value=value))
    (row,) = sb.verify(file).itertuples()
    assert (row.verdict, row.measured) == ("violated", pytest.approx(gap, rel=1e-3))
