import os

import pytest
import torch

from artstvg_cli import cache
from artstvg_cli.model.encoders.window import Window


@pytest.fixture
def video(tmp_path, monkeypatch):
    monkeypatch.setenv("ARTSTVG_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "video").write_bytes(b"pictures")
    return tmp_path / "video"


def fill(video, settings="a"):
    entry = cache.Entry(video, settings)
    for value in range(3):
        entry.append(Window(*(torch.full([1000], value) for _ in Window._fields)))
    assert cache.Entry(video, settings).summary() is None
    entry.commit({"end_s": 1.5})
    entry.discard()


def test_an_entry_belongs_to_its_content_and_settings(video):
    fill(video)
    moved = video.rename(video.with_name("moved"))
    assert cache.Entry(moved, "a").summary() == {"end_s": 1.5}
    assert [int(window.box[0]) for window in cache.Entry(moved, "a").windows()] == [0, 1, 2]
    assert cache.Entry(moved, "b").summary() is None
    moved.write_bytes(b"Pictures")
    assert cache.Entry(moved, "a").summary() is None


@pytest.mark.parametrize("harm", [os.remove, lambda path: os.truncate(path, 20)])
@pytest.mark.parametrize("name", ["00000002.safetensors", "index.json"])
def test_a_damaged_entry_is_a_miss_and_is_replaced(video, name, harm):
    fill(video)
    harm(next(cache.cache_folder().rglob(name)))
    fill(video)
    assert cache.Entry(video, "a").summary()


def test_a_cache_that_cannot_be_written_costs_only_the_entry(video, monkeypatch):
    monkeypatch.setenv("ARTSTVG_CACHE_DIR", str(video / "under a file"))
    fill(video)
    assert cache.Entry(video, "a").summary() is None


def test_the_oldest_entry_goes_when_the_cache_is_full(video, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 700_000)
    fill(video, "old")
    os.utime(next(cache.cache_folder().glob("*/*")), (0, 0))
    fill(video, "new")
    assert [bool(cache.Entry(video, name).summary()) for name in ("old", "new")] == [False, True]
