"""The store of chunks."""

import os

import pytest
from helpers import assert_refused, run

from artstvg_cli.runtime import cache

CHUNKS = [bytes([number]) * 1000 for number in range(3)]


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ARTSTVG_CACHE_DIR", str(tmp_path / "cache"))


def fill(key):
    entry = cache.Entry(key)
    for data in CHUNKS[len(list(entry.read())) :]:
        entry.append(data)


def stored(key):
    return list(cache.Entry(key).read())


@pytest.mark.parametrize("harm", [os.remove, lambda path: os.truncate(path, 500)])
def test_an_entry_is_read_up_to_its_damage_and_mended_from_there(harm):
    fill("a")
    harm(next(p for p in cache.folder().glob("*/*") if p.read_bytes().endswith(CHUNKS[1])))
    assert (stored("a"), stored("b")) == (CHUNKS[:1], [])
    fill("a")
    assert stored("a") == CHUNKS


def test_two_runs_at_once_never_mix_their_chunks():
    one, other = cache.Entry("a"), cache.Entry("a")
    for entry, data in (one, b"1a"), (other, b"2a"), (other, b"2b"), (one, b"1b"):
        entry.append(data)
    assert stored("a") == [b"2a", b"2b"]


def test_a_cache_that_cannot_be_written_costs_only_the_entry(tmp_path):
    (tmp_path / "cache").write_text("a file is in the way")
    fill("a")
    assert stored("a") == []


def test_the_cap_holds_and_the_least_recently_used_go_first(monkeypatch):
    monkeypatch.setenv(cache.CAP_VARIABLE, "7e-6")
    fill("used"), fill("idle")
    for entry in cache.folder().iterdir():
        os.utime(entry, (0, 0))
    stored("used"), fill("new")
    assert [len(stored(key)) for key in ("used", "idle", "new")] == [3, 0, 3]
    monkeypatch.setenv(cache.CAP_VARIABLE, "2.5e-6")
    fill("too long")
    assert stored("too long") == CHUNKS[:2] and cache.usage().size_bytes < 2500
    assert_refused(run("cache", "info", ARTSTVG_CACHE_GB="lots"), 2, "ARTSTVG_CACHE_GB")
