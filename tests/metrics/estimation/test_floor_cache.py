import numpy as np
import pandas as pd
import pytest

import samplerbench as sb
from samplerbench.metrics.estimation import calibrated, floor_cache

DRAWS = 1.3 * np.random.default_rng(0).standard_normal((128, 1, 1))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv(floor_cache.FOLDER_VARIABLE, str(tmp_path / "floors"))
    return tmp_path / "floors"


def normal(scale=1.0, offset=0.0):
    """Each has the same name and source, and differs only in what its functions close over."""
    return sb.Target.from_functions(
        1,
        lambda x: np.sum((x / scale) ** 2, axis=1) / 2 + offset,
        draw=lambda n, rng: scale * rng.standard_normal((n, 1)),
    )


def uncached(monkeypatch, *arguments, **options):
    with monkeypatch.context() as patch:
        patch.setenv(floor_cache.FOLDER_VARIABLE, "")
        return sb.score(*arguments, **options)


def same(first, second):
    pd.testing.assert_frame_equal(first, second, check_exact=True)


def test_a_stored_floor_gives_the_same_bits_without_being_measured(folder, monkeypatch):
    expected = uncached(monkeypatch, DRAWS, normal())
    assert not folder.exists()
    same(sb.score(DRAWS, normal()), expected)
    monkeypatch.setattr(calibrated, "exact_samples", None)
    same(sb.score(DRAWS, normal()), expected)


@pytest.mark.parametrize("other", [{"scale": 2.0}, {"offset": 5.0}])
def test_other_draws_or_another_potential_get_their_own_floor(folder, monkeypatch, other):
    sb.score(DRAWS, normal())
    same(sb.score(DRAWS, normal(**other)), uncached(monkeypatch, DRAWS, normal(**other)))


def test_other_reference_draws_seeds_and_sizes_get_their_own_floor(folder, monkeypatch):
    pool = normal().draw(512)[:, None]
    for reference, seed, size in [(pool, 0, 128), (2 * pool, 0, 128), (pool, 1, 128), (pool, 0, 64)]:
        options = {"reference": reference, "seed": seed, "metrics": "w2"}
        same(sb.score(DRAWS[:size], **options), uncached(monkeypatch, DRAWS[:size], **options))
    assert len(list(folder.iterdir())) == 4


def test_other_source_gets_its_own_floor(folder, monkeypatch):
    sb.score(DRAWS, normal(), "w2")
    monkeypatch.setattr(floor_cache, "_arithmetic", lambda: "edited")
    sb.score(DRAWS, normal(), "w2")
    assert len(list(folder.iterdir())) == 2


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda good: good[:-40], lambda good: good[:300] + bytes(8) + good[308:]]
)
def test_a_damaged_file_is_replaced(folder, damage):
    expected = sb.score(DRAWS, normal(), "w2")
    (file,) = folder.iterdir()
    file.write_bytes(bad := damage(file.read_bytes()))
    same(sb.score(DRAWS, normal(), "w2"), expected)
    assert file.read_bytes() != bad


def test_a_folder_that_cannot_be_written_costs_only_time(folder, monkeypatch):
    folder.write_text("a file is in the way")
    same(sb.score(DRAWS, normal(), "w2"), uncached(monkeypatch, DRAWS, normal(), "w2"))
