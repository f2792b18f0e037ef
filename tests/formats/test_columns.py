import itertools

import numpy as np
import pandas as pd
import pytest

import samplerbench as sb

_FILES = itertools.count()


@pytest.fixture
def with_columns(saved):
    """A new CSV file in which each named column stays within 0.1 above its given level."""

    def save(levels):
        number = next(_FILES)
        noise = np.random.default_rng(number).uniform(0, 0.1, (12, len(levels)))
        frame = pd.DataFrame(noise + list(levels.values()), columns=list(levels))
        return saved(frame.to_csv(index=False), f"{number}.csv")

    return save


def levels(draws):
    return np.floor(draws.values[-1, 0]).tolist()


MATRIX = {"mu": 0, "theta[1,1]": 1, "theta[2,1]": 2, "theta[1,2]": 3, "theta[2,2]": 4, "theta_raw": 5}


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (None, [0, 1, 2, 3, 4, 5]),
        ("theta", [1, 2, 3, 4]),
        ("theta[1,2],mu", [3, 0]),
        (" theta[1, 2] , MU,", [3, 0]),
        (["theta.2.1", "theta_raw"], [2, 5]),
        ([6, 1], [5, 0]),
        ("2,3", [1, 2]),
    ],
)
def test_choosing(columns, expected, with_columns):
    assert levels(sb.read_draws(with_columns(MATRIX), columns=columns)) == expected


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ("thetta", "The nearest is 'theta'"),
        ("theta[3,1]", "Choose from theta[1,1]"),
        ("theta,theta[1,1]", "theta[1,1] twice"),
        ("0", "no column '0'"),
        ("7", "no column '7'"),
    ],
)
def test_a_wrong_choice(columns, expected, with_columns, refusal):
    assert expected in refusal(with_columns(MATRIX), columns=columns)


@pytest.mark.parametrize("form", ["theta[{}]", "theta.{}", "theta.{}.", "x{}", "x_{}"])
def test_ten_comes_after_two(form, with_columns):
    in_text_order = dict(sorted((form.format(at), at) for at in range(1, 13)))
    assert levels(sb.read_draws(with_columns(in_text_order))) == list(range(1, 13))


@pytest.mark.parametrize(
    "second",
    [
        {"b[2]": 2, "a": 0, "b[1]": 1},
        {"B.1": 1, "B.2": 2, "A": 0, "lp__": 9},
        {"b[0]": 1, "b[1]": 2, "a": 0},
        {"b[west]": 1, "b[east]": 2, "a": 0},
    ],
)
def test_files_are_matched_by_name(second, with_columns):
    paths = with_columns({"a": 0, "b[1]": 1, "b[2]": 2}), with_columns(second)
    assert levels(sb.read_draws(*paths)) == [0, 1, 2]
    draws = sb.read_draws(paths[0], columns="b[1],a")
    assert levels(sb.read_draws(paths[1], like=draws)) == [1, 0]
    reference = sb.read_draws(paths[1])
    assert [levels(reference)[at] for at in reference.columns_matching(draws)] == [1, 0]


def test_labels_are_matched_as_labels(with_columns):
    paths = with_columns({"b[west]": 1, "b[east]": 2}), with_columns({"b[east]": 2, "b[west]": 1})
    assert levels(sb.read_draws(*paths)) == [1, 2]


def test_case_tells_names_apart_where_it_must(with_columns, refusal):
    both = with_columns({"sigma": 1, "Sigma": 2})
    assert levels(sb.read_draws(both, with_columns({"Sigma": 2, "sigma": 1}))) == [1, 2]
    assert "lacks Sigma" in refusal(both, with_columns({"sigma": 1}))


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ({"a": 0, "b[1]": 1}, "it lacks b[2]"),
        ({"a": 0, "b[1]": 1, "b[2]": 2, "c": 3}, "only it has c"),
        ({"a": 0, "b[0]": 0, "b[1]": 1, "b[2]": 2}, "counted from 0"),
        ({"x": 0, "y": 1, "z": 2}, "Name them alike"),
    ],
)
def test_files_that_do_not_match(second, expected, with_columns, refusal):
    assert expected in refusal(with_columns({"a": 0, "b[1]": 1, "b[2]": 2}), with_columns(second))


def test_without_names_columns_are_matched_by_position(with_columns, saved, refusal):
    bare = saved(np.arange(3) + np.random.default_rng(0).uniform(0, 0.1, (12, 3)))
    draws = sb.read_draws(with_columns({"c": 0, "b": 1, "a": 2}), bare, columns="a,c")
    assert levels(draws) == [2, 0]
    assert "matched by position" in draws.reading
    assert levels(sb.read_draws(bare, like=sb.read_draws(bare, columns="3,1,2"))) == [2, 0, 1]
    assert "no names to match" in refusal(with_columns({"a": 0, "b": 1}), bare)
