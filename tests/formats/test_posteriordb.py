import json
import zipfile

import numpy as np
import pytest

import samplerbench as sb
from samplerbench.formats import limits


@pytest.fixture
def zipped(tmp_path):
    def save(content):
        with zipfile.ZipFile(tmp_path / "draws.json.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("draws.json", content if isinstance(content, str) else json.dumps(content))
        return tmp_path / "draws.json.zip"

    return save


def test_chains_are_matched_by_name(zipped, saved):
    chains = [{"b[10]": [1, 2.5], "b[2]": [3, 4]}, {"b[2]": [7, 8], "b[10]": [5, 6]}]
    for path in (zipped(chains), saved(json.dumps(chains), "draws.json")):
        draws = sb.read_draws(path)
        assert draws.names == ["b[2]", "b[10]"]
        np.testing.assert_array_equal(draws.values, [[[3, 1], [4, 2.5]], [[7, 5], [8, 6]]])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ({"N": 8, "y": [1, 2]}, "not a list of chains"),
        ([], "not a list of chains"),
        ([{"a": []}], "no draws"),
        ([{"a": [1, 2]}, {"a": [1]}], "Chain 2 has 1 draw of a, not 2"),
        ([{"a": [1]}, {"a": [1], "b": [2]}], "Only one of chains 1 and 2 has b"),
        ([{"a": [1, "NA"]}], 'Chain 1, draw 2, column a: "NA"'),
        ([{"a": [1, None]}], "Chain 1, draw 2, column a: null"),
        ([{"a": [1, np.nan]}], "Chain 1, draw 2, column a"),
        ('[{"a": [1, 2', "cut off"),
    ],
)
def test_faults(content, expected, zipped, refusal):
    assert expected in refusal(zipped(content))


def test_the_limit_is_on_the_unpacked_size(zipped, refusal, monkeypatch):
    monkeypatch.setattr(limits, "JSON_BYTES", 10_000)
    path = zipped([{"a": [0] * 10_000}])
    assert path.stat().st_size < 1000
    assert "the limit is 10,000" in refusal(path)
