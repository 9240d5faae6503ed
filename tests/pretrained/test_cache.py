import contextlib
import os
import sqlite3

import numpy as np
import pytest
from numpy.testing import assert_allclose

from keras_llda.common.errors import InputError, TopicWarning
from keras_llda.encoders.pretrained import embed
from keras_llda.encoders.pretrained.cache import VectorCache


@pytest.fixture(autouse=True)
def open_umask():
    earlier = os.umask(0o022)
    yield
    os.umask(earlier)


def mode(path):
    return path.stat().st_mode & 0o7777


def keys(count):
    return [b"%d" % number for number in range(count)]


def fill(encoder, count=100):
    """Adds about 0.1 MB."""
    VectorCache(encoder).write(keys(count), np.ones((count, 240)))


def kept(encoder):
    return len(dict(VectorCache(encoder).read(keys(1000))))


def old_cache(folder):
    folder.mkdir(exist_ok=True)
    path = folder / f"{'ab' * 16}.sqlite"
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE vectors (key BLOB PRIMARY KEY, checksum INT, vector BLOB)")
    return path


def test_a_new_cache_is_private(text_backbone, cache):
    embed(text_backbone, ["star"])
    assert [mode(path) for path in (cache, *cache.iterdir())] == [0o700, 0o600]


def test_a_cache_that_was_left_open_is_closed(cache):
    old_cache(cache)
    fill("a")
    (file,) = cache.iterdir()
    assert (mode(cache), mode(file)) == (0o700, 0o600)
    file.chmod(0o644)
    assert kept("a") == 100
    assert mode(file) == 0o600


@pytest.mark.parametrize("shared", [0o1777, 0o755])
def test_a_folder_with_other_uses_is_left_as_it_is(cache, shared):
    old, other = old_cache(cache), cache / f"{'cd' * 16}.sqlite"
    other.write_text("another program's")
    cache.chmod(shared)
    fill("a")
    assert (mode(cache), mode(other), old.exists()) == (shared, 0o644, False)
    assert mode(VectorCache("a").path) == 0o600


def test_a_link_in_place_of_the_file_is_not_followed(cache, tmp_path):
    cache.mkdir()
    (tmp_path / "other").touch()
    VectorCache("a").path.symlink_to(tmp_path / "other")
    with pytest.warns(TopicWarning, match="is a link"):
        fill("a")
    assert (tmp_path / "other").read_bytes() == b""


def test_what_any_encoder_used_longest_ago_goes_first(monkeypatch):
    monkeypatch.setenv("KERAS_LLDA_CACHE_MB", "0.35")
    for encoder in "abc":
        fill(encoder)
    assert kept("a") == 100
    fill("d", 50)
    assert VectorCache("a").path.stat().st_size <= 350_000
    assert [kept(encoder) for encoder in "acd"] == [100, 100, 50]
    assert 0 < kept("b") < 100


def test_the_file_shrinks_to_a_lowered_limit(monkeypatch):
    fill("a", 1000)
    monkeypatch.setenv("KERAS_LLDA_CACHE_MB", "0.2")
    kept("b")
    assert 100_000 < VectorCache("a").path.stat().st_size <= 200_000


def test_a_limit_of_zero_turns_it_off(text_backbone, cache, monkeypatch):
    monkeypatch.setenv("KERAS_LLDA_CACHE_MB", "0")
    assert_allclose(embed(text_backbone, ["star"])[0], text_backbone(["star"]), atol=1e-5)
    assert not cache.exists()


@pytest.mark.parametrize("limit", ["2GB", "-1", "nan", "inf"])
def test_a_mistyped_limit_is_explained(monkeypatch, limit):
    monkeypatch.setenv("KERAS_LLDA_CACHE_MB", limit)
    with pytest.raises(InputError, match="must be a number of megabytes"):
        fill("a")
