import io
import pickle
import zipfile

import numpy as np
import pytest

import samplerbench as sb


@pytest.fixture
def archived(tmp_path):
    def save(**arrays):
        np.savez_compressed(tmp_path / "draws.npz", **arrays)
        return tmp_path / "draws.npz"

    return save


@pytest.mark.parametrize(
    ("shape", "read_as"),
    [((50,), (1, 50, 1)), ((50, 3), (1, 50, 3)), ((4, 50, 3), (4, 50, 3)), ((50, 1, 3), (50, 1, 3))],
)
@pytest.mark.parametrize("dtype", ["f8", "f4", ">f8", "i8"])
def test_plain_shapes(shape, read_as, dtype, saved):
    array = np.asfortranarray(100 * np.random.default_rng(0).normal(size=shape)).astype(dtype)
    values = sb.read_draws(saved(array)).values
    assert values.dtype == np.float64
    np.testing.assert_array_equal(values, array.reshape(read_as))


@pytest.mark.parametrize("shape", [(3, 500), (40, 40), (500, 4, 3), (4, 3, 500), (20, 20, 20)])
def test_an_ambiguous_shape_is_refused(shape, saved, refusal):
    message = refusal(saved(np.random.default_rng(0).normal(size=shape)))
    assert "ambiguous" in message
    assert "--axes" in message


def test_correlation_or_the_dimension_settles_a_shape(chains, saved):
    for shape, options in [((200, 20, 2), {}), ((2, 20, 50), {"dim": 50})]:
        np.testing.assert_array_equal(sb.read_draws(saved(chains(shape)), **options).values, chains(shape))


@pytest.mark.parametrize(
    ("axes", "store"),
    [
        ("draw,chain,dim", lambda x: x.swapaxes(0, 1)),
        ("(Steps, Walkers, dim)", lambda x: x.swapaxes(0, 1)),
        (["dim", "chain", "draw"], lambda x: x.transpose(2, 0, 1)),
        ("chain=4,draw,dim", lambda x: x.reshape(-1, 3)),
        ("draw,chain=4,dim", lambda x: x.swapaxes(0, 1).reshape(-1, 3)),
        ("dim,chain=4,draw", lambda x: x.reshape(-1, 3).T),
    ],
)
def test_axes_arrange_draws_and_weights(axes, store, chains, archived):
    values = chains((4, 50, 3))
    weights = np.take(store(values), 0, axis=store(values).shape.index(3))
    draws = sb.read_draws(archived(draws=store(values), log_weights=weights), axes=axes)
    np.testing.assert_array_equal(draws.values, values)
    np.testing.assert_array_equal(draws.log_weights, values[:, :, 0])


@pytest.mark.parametrize(
    "axes", ["draw,draw", "time,dim", "draw=4,dim", "chain=0,draw,dim", "chain=2,dim", ""]
)
def test_unreadable_axes(axes, points, saved):
    with pytest.raises(sb.Error, match="Cannot read the axes"):
        sb.read_draws(saved(points), axes=axes)


def test_axes_that_do_not_fit(points, saved, refusal):
    assert "does not fit its shape, (40, 3)" in refusal(saved(points), axes="chain,draw,dim")
    assert "do not divide into 7 chains" in refusal(saved(points), axes="chain=7,draw,dim")


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_nothing_is_unpickled(saved, archived, refusal, tmp_path):
    trap = Trap(tmp_path / "unpickled")
    objects = np.array([trap, trap])
    for path in (saved(objects), archived(draws=objects), saved(pickle.dumps(trap), "pickle.npy")):
        assert "pickle" in refusal(path).partition(": ")[2]
    assert not trap.path.exists()


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (np.zeros((0, 3)), "no draws"),
        (np.ones((9, 2), complex), "real numbers"),
        (np.array([["a"], ["b"]]), "real numbers"),
        (np.ones((2, 9, 2, 2)), "shape (2, 9, 2, 2)"),
        (np.array([[1, 2], [3, np.inf], [5, 6]]), "draw 2, column x[2]: the value is inf"),
    ],
)
def test_arrays_that_are_no_draws(array, expected, saved, refusal):
    assert expected in refusal(saved(array))


def test_cut_off_files(points, saved, archived, refusal):
    for whole in (saved(points).read_bytes(), archived(draws=points).read_bytes()):
        for length in (7, 40, 200, len(whole) - 8):
            assert "cut off" in refusal(saved(whole[:length], "cut"))


def test_arrays_saved_one_after_another(points, saved, refusal):
    assert "several arrays" in refusal(saved(saved(points).read_bytes() * 2, "twice.npy"))


def test_a_header_that_promises_far_more_than_the_file_holds(saved, refusal, tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**10, 2)}
    )
    with zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive:
        archive.writestr("draws.npy", header.getvalue())
    for path in (saved(header.getvalue(), "huge.npy"), tmp_path / "huge.npz"):
        assert "cut off" in refusal(path)


def test_the_size_is_refused_before_reading(points, saved, archived, refusal, monkeypatch):
    paths = saved(points), archived(draws=points)
    monkeypatch.setattr("samplerbench.formats.limits.NUMBERS", 100)
    monkeypatch.setattr(np.lib.format, "read_array", None)
    for path in paths:
        assert "the limit is 100" in refusal(path)


def test_which_array_holds_the_draws(points, archived, refusal):
    for arrays in (
        {"anything": points},
        {"samples": points, "log_prob": points[:, 0]},
        {"x": points, "seed": 1},
    ):
        np.testing.assert_array_equal(sb.read_draws(archived(**arrays)).values[0], points)
    assert "which of its arrays (arr_0, arr_1)" in refusal(archived(arr_0=points, arr_1=points))
    assert sb.read_draws(archived(draws=points, names=["a", "b", "c"])).names == ["a", "b", "c"]
    assert "weights have shape (39,)" in refusal(archived(draws=points, log_weights=points[1:, 0]))


@pytest.mark.parametrize("leading", [(40,), (2, 20)])
def test_an_array_for_each_variable(leading, points, archived):
    values = points.reshape(*leading, 3)
    draws = sb.read_draws(archived(mu=values[..., 0], theta=values[..., 1:]))
    assert draws.names == ["mu", "theta[0]", "theta[1]"]
    np.testing.assert_array_equal(draws.values, values.reshape(-1, *values.shape[-2:]))


def test_records_are_a_table(points, saved):
    draws = sb.read_draws(saved(np.rec.fromarrays([np.repeat([0, 1], 20), points[:, 0]], names="chain,mu")))
    np.testing.assert_array_equal(draws.values, points[:, 0].reshape(2, 20, 1))
