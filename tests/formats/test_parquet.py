import numpy as np
import pandas as pd
import pytest

import samplerbench as sb
from samplerbench.formats import limits


@pytest.fixture
def frame(points):
    return pd.DataFrame(points, columns=["mu", "sigma", "tau"])


@pytest.mark.parametrize(
    "label",
    [
        lambda frame: frame.set_index(
            pd.MultiIndex.from_product([[0, 1], range(20)], names=["chain", "draw"])
        ),
        lambda frame: frame.assign(chain=pd.Categorical(np.repeat(["a", "b"], 20)), sampler="nuts"),
        lambda frame: frame.set_index(np.tile(np.arange(20), 2)),
    ],
)
def test_chains(label, frame, points, saved):
    np.testing.assert_array_equal(
        sb.read_draws(saved(label(frame).to_parquet())).values, points.reshape(2, 20, 3)
    )


def test_faults(frame, saved, refusal):
    assert "cut off" in refusal(saved(frame.to_parquet()[:-20]))
    assert "no draws" in refusal(saved(frame[:0].to_parquet()))
    assert "Column when holds datetime" in refusal(saved(frame.assign(when=pd.Timestamp(0)).to_parquet()))
    assert "Column x holds list" in refusal(saved(frame.assign(x=[[1.0]] * 40).to_parquet()))
    frame.loc[4, "tau"] = None
    assert "Row 5, column tau" in refusal(saved(frame.to_parquet()))


def test_only_chosen_columns_count_towards_the_limit(frame, saved, refusal, monkeypatch):
    monkeypatch.setattr(limits, "NUMBERS", 100)
    assert "120 numbers, and the limit is 100" in refusal(saved(frame.to_parquet()))
    assert sb.read_draws(saved(frame.to_parquet()), columns="mu,tau").values.shape == (1, 40, 2)
