"""The store of chunks, and what a search makes of it."""

import json
import os
import shutil
from contextlib import closing
from dataclasses import replace
from itertools import islice

import pytest
import torch
from helpers import assert_refused, ffmpeg, run

from artstvg_cli import cache
from artstvg_cli.features import FeatureSource
from artstvg_cli.model.checkpoint import load_model
from artstvg_cli.model.device import choose_runtime
from artstvg_cli.model.encoders import visual
from artstvg_cli.video import open_footage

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


@pytest.fixture(scope="module")
def source(backbones):
    model = load_model("open")
    config = replace(model.config.encoder, window_frames=4, min_patches=40, max_patches=40)
    config = replace(config, appearance_crops=2, appearance_px=64, motion_px=64)
    return FeatureSource(config, model.references, choose_runtime("cpu"), use_cache=True)


def assert_same(windows, expected):
    for window, other in zip(windows, expected, strict=True):
        torch.testing.assert_close(window._asdict(), other._asdict(), atol=1e-6, rtol=0)


@pytest.mark.parametrize("name", ["seeks.mp4", "cannot_seek.ts"])
def test_a_stopped_run_resumes_to_the_same_windows(source, bikes, tmp_path, monkeypatch, name):
    # A still street with the film in one corner, so that patches are reused; and then the film.
    inset = "[0]trim=end_frame=1,tpad=stop=99:stop_mode=clone[a];[0]scale=200:-2[b];"
    joined = inset + "[a][b]overlay=shortest=1[c];[0]trim=end=4[d];[c][d]concat"
    ffmpeg("-i", bikes, "-filter_complex", joined, "-r", "30000/1001", tmp_path / name)
    monkeypatch.setattr(visual, "BOOKMARK_FRAMES", 6)
    monkeypatch.setattr(source, "use_cache", False)
    whole = open_footage(tmp_path / name)
    expected = list(source.windows(whole))
    source.use_cache = True
    for count in (3, 5, len(expected) - 1):
        with closing(source.windows(open_footage(tmp_path / name))) as windows:
            assert_same(islice(windows, count), expected[:count])
    assert len(list(cache.folder().glob("*/*"))) >= 2 and not source.is_cached(whole)
    assert_same(source.windows(open_footage(tmp_path / name)), expected)

    monkeypatch.setattr(source, "_encode", None)  # from here on, all must come from the cache
    moved = open_footage(shutil.copy(tmp_path / name, tmp_path / f"moved-{name}"))
    assert_same(source.windows(moved), expected)
    assert moved.end_s == whole.end_s
    best = FeatureSource(source.config.at("best"), source.references, source.runtime, True)
    with (tmp_path / name).open("ab") as file:
        file.write(b"\0")
    assert not best.is_cached(moved) and not source.is_cached(open_footage(tmp_path / name))


def test_index_fills_the_cache_and_clear_empties_it(backbones, bikes, tmp_path):
    (tmp_path / "bad.mp4").write_text("not a video")
    done = run("index", tmp_path / "bad.mp4", bikes, "--end", 1, "--quality", "fast")
    assert done.returncode == 3 and "bad.mp4" in done.stderr and "indexed" in done.stdout
    model = load_model("open")
    settings = model.config.encoder.at("fast"), model.references, choose_runtime("auto", "fast")
    assert FeatureSource(*settings, True).is_cached(open_footage(bikes, (0, 1)))
    facts = json.loads(run("cache", "info", "--json").stdout)
    assert facts["videos"] == 1 and facts["bytes"] > 10_000
    assert run("cache", "clear").returncode == 0 and cache.usage() == (0, 0)
