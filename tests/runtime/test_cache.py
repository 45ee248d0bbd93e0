"""The store of chunks."""

import os
import sqlite3
import time
from contextlib import closing

import numpy as np
import pytest
from helpers import assert_refused, run

from artstvg_cli.core import files
from artstvg_cli.runtime import cache
from artstvg_cli.runtime.array_cache import ArrayCache, get_or_compute
from artstvg_cli.runtime.file_facts import CHECKSUM
from artstvg_cli.runtime.table import Table

CHUNKS = [bytes([number]) * 1000 for number in range(3)]


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ARTSTVG_CACHE_DIR", str(tmp_path / "cache"))


def fill(key):
    entry = cache.Cache().entry(key)
    for data in CHUNKS[len(list(entry.read())) :]:
        entry.append(data)


def stored(key):
    return list(cache.Cache().entry(key).read())


@pytest.mark.parametrize("harm", [os.remove, lambda path: os.truncate(path, 500)])
def test_an_entry_is_read_up_to_its_damage_and_mended_from_there(harm):
    fill("a")
    harm(next(p for p in cache.Cache().folder.glob("*/*") if p.read_bytes().endswith(CHUNKS[1])))
    assert (stored("a"), stored("b")) == (CHUNKS[:1], [])
    fill("a")
    assert stored("a") == CHUNKS


def test_two_runs_at_once_never_mix_their_chunks():
    one, other = cache.Cache().entry("a"), cache.Cache().entry("a")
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
    for entry in cache.Cache().folder.iterdir():
        os.utime(entry, (0, 0))
    stored("used"), fill("new")
    assert [len(stored(key)) for key in ("used", "idle", "new")] == [3, 0, 3]
    monkeypatch.setenv(cache.CAP_VARIABLE, "2.5e-6")
    fill("too long")
    assert stored("too long") == CHUNKS[:2] and cache.Cache().usage().size_bytes < 2500
    assert_refused(run("cache", "info", ARTSTVG_CACHE_GB="lots"), 2, "ARTSTVG_CACHE_GB")


def test_a_run_evicts_neither_what_it_has_used_nor_what_it_will(tmp_path, monkeypatch):
    monkeypatch.setenv(cache.CAP_VARIABLE, "7e-6")  # two entries

    def search(*names):
        """Returns the videos that had to be indexed."""
        run, indexed = cache.Cache(), ""
        run.begin_run(tmp_path / name for name in names)
        for name in names:
            content = run.files.get(tmp_path / name, [], CHECKSUM, lambda name=name: name * 64)
            entry = run.entry(name, content)
            missing = CHUNKS[len(list(entry.read())) :]
            indexed += name if missing else ""
            for data in missing:
                entry.append(data)
        return indexed

    monkeypatch.setattr("artstvg_cli.runtime.file_facts.settled_state", lambda: "untouched")
    assert [search(*"bcd"), search(*"bcd"), search(*"abcd")] == ["bcd", "d", "ad"]
    assert [search("d"), search("d")] == ["d", ""]  # another run may evict them


def test_a_table_gives_only_intact_parts_and_replaces_a_damaged_file(tmp_path):
    table = Table(tmp_path / "things.sqlite")
    table.put("a", CHUNKS), table.put("b", CHUNKS), table.put("b", CHUNKS[:1])
    assert ([*table.get("a")], [*table.get("b")]) == (CHUNKS, CHUNKS[:1])
    table.path.write_bytes(table.path.read_bytes().replace(b"\1" * 100, b"\7" * 100))
    assert [*table.get("a")] == CHUNKS[:1]
    table.path.write_bytes(b"not a database" * 100)
    assert [*table.get("a")] == table.names() == []
    table.put("a", CHUNKS)
    assert [*table.get("a")] == CHUNKS


def test_an_array_is_computed_once_unless_it_is_damaged_or_unwanted():
    asked = []

    def work(keys):
        asked.append(keys)
        return ((key, np.float32([len(key)])) for key in keys if key != "lost")

    def values(scope, *keys):
        return get_or_compute(
            keys, work, lambda key: (ArrayCache(scope and cache.Cache(), scope), key)
        )

    assert values("a", "é\udcff", "lost", "é\udcff") == {"é\udcff": 2}
    assert values("a", "é\udcff") == {"é\udcff": 2} and len(asked) == 1
    assert cache.Cache().usage() == (0, 36)
    os.truncate(next(cache.Cache().folder.glob("*/*")), 34)
    for scope in "a", "b", None, None:
        assert values(scope, "é\udcff") == {"é\udcff": 2}
    assert len(asked) == 5
    cache.Cache().clear()
    assert cache.Cache().usage() == (0, 0)


def test_a_files_state_changes_with_it_and_a_new_one_has_none(tmp_path, monkeypatch):
    (path := tmp_path / "a.mp4").write_bytes(b"one")
    assert files.settled_state(path) is None
    monkeypatch.setattr(files, "_COARSEST_CLOCK_NS", 0)
    time.sleep(0.05)
    state, facts = files.settled_state(path), path.stat()
    path.write_bytes(b"two")
    os.utime(path, ns=(facts.st_atime_ns, facts.st_mtime_ns))
    time.sleep(0.05)
    assert state and files.settled_state(path) not in (state, None)


def test_new_contents_are_noticed_where_a_file_system_keeps_every_date(tmp_path, monkeypatch):
    (path := tmp_path / "a.ts").write_bytes(bytes(10**6))
    monkeypatch.setattr(files, "_COARSEST_CLOCK_NS", -(10**12))
    facts = path.stat()
    monkeypatch.setattr(type(path), "stat", lambda _, **__: facts)
    before = files.settled_state(path), files.sha256(path)
    path.write_bytes(bytes(500_000) + b"x" * 100_000 + bytes(400_000))
    assert not {files.settled_state(path), files.sha256(path)} & set(before)


@pytest.mark.parametrize("is_left_open", [False, True])
def test_only_its_owner_can_read_the_cache(tmp_path, is_left_open):
    if is_left_open:  # as earlier releases made it
        cache.Cache().folder.mkdir(0o755, parents=True)
    fill("a"), cache.Cache().store("b").put("c", b"d")
    paths = [
        cache.Cache().folder,
        *cache.Cache().folder.rglob("*"),
    ]
    if not is_left_open:
        paths.append(tmp_path / "cache")
    assert len(paths) >= 7 and {path.stat().st_mode & 0o077 for path in paths} == {0}


def test_reading_the_table_writes_nothing_and_waits_for_no_other_reader(tmp_path, monkeypatch):
    monkeypatch.setattr("artstvg_cli.runtime.table._WAIT_S", 0)
    (table := Table(tmp_path / "things.sqlite")).put("a", CHUNKS)
    before = table.path.read_bytes()
    with closing(sqlite3.connect(table.path)) as other:
        assert other.execute("PRAGMA auto_vacuum").fetchone() == (1,)
        reading = other.execute("SELECT * FROM parts")
        assert reading.fetchone() and [*table.get("a")] == CHUNKS and table.names() == ["a"]
    assert table.path.read_bytes() == before


@pytest.mark.parametrize("is_renamed", [False, True])
def test_a_video_is_cleared_whatever_it_and_the_machine_were_called(
    tmp_path, monkeypatch, is_renamed
):
    (video := tmp_path / "a.mp4").write_text("footage")
    monkeypatch.setattr("platform.node", lambda: "at home")
    checksum = cache.Cache().files.get(video, [video], CHECKSUM, lambda: files.sha256(video))
    (entry := cache.Cache().entry("a", checksum)).append(CHUNKS[0])
    cache.Cache().visits.put(entry.name, CHUNKS)
    monkeypatch.setattr("platform.node", lambda: "at work")
    video.rename(other := tmp_path / "b.mp4")
    assert cache.Cache().clear_videos(other if is_renamed else video).videos == 1
    assert cache.Cache().usage() == (0, 0) and not cache.Cache().visits.names()


def test_others_can_write_while_a_names_parts_are_being_worked_out(tmp_path, monkeypatch):
    monkeypatch.setattr("artstvg_cli.runtime.table._WAIT_S", 0.1)
    table = Table(tmp_path / "things.sqlite")

    def slowly():
        yield b"first"
        table.put("other", [b"its own"])
        yield b"second"

    table.put("slow", slowly())
    assert [*table.get("slow"), *table.get("other")] == [b"first", b"second", b"its own"]
